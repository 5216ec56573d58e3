import { deferred } from '../base/deferred.js'

/** The replies to many commands under one promise, which costs a bulk job far less than a promise for each. */
export class BulkReplies<T> {
  readonly #all = deferred<(T | undefined)[]>()
  readonly #replies: (T | undefined)[]
  #missing: number

  constructor(count: number) {
    this.#replies = new Array(count)
    this.#missing = count
    if (count === 0) this.#all.resolve([])
  }

  get promise(): Promise<(T | undefined)[]> {
    return this.#all.promise
  }

  /** Only the first reply for a position counts, because another may come after its command has timed out. */
  resolve(at: number, reply: T | undefined): void {
    if (at in this.#replies) return
    this.#replies[at] = reply
    if (--this.#missing === 0) this.#all.resolve(this.#replies)
  }
}

/** Resolves one position of a `BulkReplies`. */
export class BulkReply<T> {
  constructor(
    private readonly replies: BulkReplies<T>,
    private readonly at: number,
  ) {}

  resolve(reply: T | undefined): void {
    this.replies.resolve(this.at, reply)
  }
}
