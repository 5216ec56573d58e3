import { deferred } from '../base/deferred.js'

/** The answers to many commands under one promise, which costs a bulk job far less than one for each. */
export class Gathering<T> {
  readonly #all = deferred<(T | undefined)[]>()
  readonly #answers: (T | undefined)[]
  #missing: number

  constructor(count: number) {
    this.#answers = new Array(count)
    this.#missing = count
    if (count === 0) this.#all.resolve([])
  }

  get answers(): Promise<(T | undefined)[]> {
    return this.#all.promise
  }

  /** As with a promise, only the first answer counts: one may still come after its command has timed out. */
  answer(at: number, answer: T | undefined): void {
    if (at in this.#answers) return
    this.#answers[at] = answer
    if (--this.#missing === 0) this.#all.resolve(this.#answers)
  }
}

/** Takes one command's answer to its position in a gathering. */
export class GatheredReply<T> {
  constructor(
    private readonly gathering: Gathering<T>,
    private readonly at: number,
  ) {}

  resolve(answer: T | undefined): void {
    this.gathering.answer(this.at, answer)
  }
}
