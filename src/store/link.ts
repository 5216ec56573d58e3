import { type Deferred, deferred } from '../base/deferred.js'
import { StoreError } from '../base/errors.js'
import { GatheredReply, Gathering } from './gathering.js'
import { type Command, failAll, Line, type LineOptions } from './line.js'
import { outcomeOf, Receipts } from './receipts.js'
import type { Store, Write, WriteResult } from './store.js'

/** What a key holds: bytes, `null` for nothing, or `undefined` if the store did not say. */
export type Seen = Buffer | null | undefined

// A turn's keys go in a few commands, so that Redis works on one while this process decodes another.
const COMMANDS_PER_TURN = 4
const FEWEST_KEYS = 16
const MOST_KEYS = 128
/** The rest of a bulk job waits a turn, so that it blocks neither this process nor the store. */
const KEYS_PER_TURN = 1024
const LONE_FLUSHES = 4
const RESOLVED = Promise.resolve()

interface QueuedRead {
  readonly key: string
  readonly reply: { resolve(seen: Seen): void }
}

interface SharedRead extends QueuedRead {
  readonly reply: Deferred<Seen>
}

interface QueuedWrite {
  readonly key: string
  readonly write: Write
  readonly reply: { resolve(result: WriteResult | undefined): void }
  /** With none, a failure resolves to `undefined`. */
  readonly reject: ((error: StoreError) => void) | undefined
  /** Sent just before the write, in the same command. */
  readonly receipt: Receipt | undefined
}

interface Receipt {
  readonly write: Write
  result?: WriteResult | undefined
}

/** One client's way to its store: commands are batched for each turn of the event loop, and none waits for ever. */
export class StoreLink {
  // Reads are shared only until they are sent. One already sent may predate a delete that has resolved.
  #reads = new Map<string, SharedRead>()
  readonly #bulkReads: QueuedRead[] = []
  readonly #writes: QueuedWrite[] = []
  #scheduled = false
  #loneFlushes = 0
  #closed = false
  /** One for each shard, and `#main` for the whole store if it has none, or a command's is not known. */
  readonly #lines = new Map<string | undefined, Line>()
  readonly #main: Line
  readonly #receipts: Receipts

  constructor(
    readonly store: Store,
    private readonly options: LineOptions,
  ) {
    this.#main = this.#lineFor(undefined)
    this.#receipts = new Receipts(store, options.timeout)
  }

  get isAvailable(): boolean {
    return !this.#main.isCutOff && !this.#closed
  }

  /** Whether the store, or any shard of it, is being bypassed. */
  get isCircuitOpen(): boolean {
    return [...this.#lines.values()].some((line) => line.isCutOff)
  }

  get #queued(): number {
    return this.#reads.size + this.#bulkReads.length + this.#writes.length
  }

  get #isIdle(): boolean {
    for (const line of this.#lines.values()) if (!line.isIdle) return false
    return true
  }

  /** Never rejects. */
  read(key: string): Promise<Seen> {
    let queued = this.#reads.get(key)
    if (!queued) {
      queued = { key, reply: deferred() }
      this.#reads.set(key, queued)
      this.#schedule()
    }
    return queued.reply.promise
  }

  /** Like `read` for each key. */
  readAll(keys: readonly string[]): Promise<Seen[]> {
    const gathering = new Gathering<Buffer | null>(keys.length)
    for (let at = 0; at < keys.length; at++) {
      this.#bulkReads.push({ key: keys[at] as string, reply: new GatheredReply(gathering, at) })
    }
    if (keys.length > 0) this.#schedule()
    return gathering.answers
  }

  /** Writes reach the store in the order of the calls. Rejects with a `StoreError`. */
  write(write: Write): Promise<WriteResult> {
    const reply = deferred<WriteResult>()
    this.#enqueue(write, reply, reply.reject)
    return reply.promise
  }

  /**
   * Like `write`, for a conditional put that the caller will make again if it is refused. A refusal from here
   * means that the put never applied, even if the store's client resent it. When that cannot be known, this
   * rejects with a `StoreError`. `receipts.ts` says how.
   *
   * The put's bytes must begin with a stamp of their own, and its condition must not be able to come true
   * twice. `start` begins the receipt's key, and `id` must be unique across the fleet for each call.
   */
  async writeOnce(write: Write, start: string, id: string): Promise<WriteResult> {
    const { clock } = this.options
    const receiptWrite = this.#receipts.for(write.key, start, id)
    const receipt: Receipt | undefined = receiptWrite && { write: receiptWrite }
    const reply = deferred<WriteResult>()
    const queuedAt = clock.now()
    this.#enqueue(write, reply, reply.reject, receipt)
    const result = await reply.promise
    // A stalled process accepts a reply of any age, and by then the first run's receipt may have expired.
    const isInTime = clock.now() - queuedAt < this.#receipts.ttl
    return outcomeOf(write, result, isInTime ? receipt?.result : undefined)
  }

  /** Like `write`, for one that can be done without: gives `undefined` if the store did not answer. */
  tryWrite(write: Write): Promise<WriteResult | undefined> {
    const reply = deferred<WriteResult | undefined>()
    this.#enqueue(write, reply)
    return reply.promise
  }

  /** Like `tryWrite` for each. */
  tryWriteAll(writes: readonly Write[]): Promise<(WriteResult | undefined)[]> {
    const gathering = new Gathering<WriteResult>(writes.length)
    for (let at = 0; at < writes.length; at++)
      this.#enqueue(writes[at] as Write, new GatheredReply(gathering, at))
    return gathering.answers
  }

  /** Runs any other operation under the same deadline and breaker. Rejects with a `StoreError`. */
  call<T>(operation: (store: Store) => Promise<T>, key?: string): Promise<T> {
    return new Promise((resolve, fail) => {
      this.#send([{ key, send: () => operation(this.store).then(resolve), fail }])
    })
  }

  /** Resolves once everything asked for so far has been answered, or given up on. */
  async settled(): Promise<void> {
    while (this.#queued > 0) this.#flush()
    await Promise.all([...this.#lines.values()].map((line) => line.settled()))
  }

  async close(): Promise<void> {
    const settled = this.settled()
    this.#closed = true
    await settled
    for (const line of this.#lines.values()) line.close()
  }

  #enqueue(
    write: Write,
    reply: QueuedWrite['reply'],
    reject?: QueuedWrite['reject'],
    receipt?: Receipt,
  ): void {
    this.#schedule()
    this.#writes.push({ key: write.key, write, reply, reject, receipt })
  }

  #schedule(): void {
    if (this.#scheduled) return
    this.#scheduled = true
    // Waiting for the end of the turn gathers separate requests' commands. When they have been coming one
    // at a time, there is nothing to gather. A local store waits all the same, so that timers get a turn.
    const isAlone = this.#loneFlushes >= LONE_FLUSHES && this.#isIdle && this.store.isRemote
    if (isAlone) RESOLVED.then(this.#flushScheduled)
    else this.options.clock.defer(this.#flushScheduled)
  }

  readonly #flushScheduled = (): void => {
    this.#scheduled = false
    const isLone = this.#queued === 1 && this.#isIdle
    this.#loneFlushes = isLone ? this.#loneFlushes + 1 : 0
    this.#flush()
    if (this.#queued > 0) this.#schedule()
  }

  #flush(): void {
    const commands: Command[] = []
    for (const batch of this.#split(this.#writes.splice(0, KEYS_PER_TURN))) {
      commands.push(this.#writeCommand(batch))
    }
    for (const batch of this.#split(this.#takeReads())) commands.push(this.#readCommand(batch))
    if (commands.length > 0) this.#send(commands)
  }

  #takeReads(): QueuedRead[] {
    const taken: QueuedRead[] = []
    for (const queued of this.#reads.values()) if (taken.push(queued) === KEYS_PER_TURN) break
    if (taken.length === this.#reads.size) this.#reads = new Map()
    else for (const { key } of taken) this.#reads.delete(key)
    return this.#bulkReads.length > 0 ? taken.concat(this.#bulkReads.splice(0, KEYS_PER_TURN)) : taken
  }

  #split<T extends { readonly key: string }>(queued: readonly T[]): T[][] {
    const size = Math.min(MOST_KEYS, Math.max(FEWEST_KEYS, Math.ceil(queued.length / COMMANDS_PER_TURN)))
    const batches: T[][] = []
    const { partition } = this.store
    if (!partition) {
      for (let at = 0; at < queued.length; at += size) batches.push(queued.slice(at, at + size))
      return batches
    }
    const filling = new Map<number, T[]>()
    for (const one of queued) {
      const part = partition.call(this.store, one.key)
      const batch = filling.get(part)
      if (batch && batch.length < size) batch.push(one)
      else filling.set(part, batches[batches.push([one]) - 1] as T[])
    }
    return batches
  }

  #readCommand(batch: readonly QueuedRead[]): Command {
    const answer = (found: readonly Seen[]): void => {
      for (let at = 0; at < batch.length; at++) batch[at]?.reply.resolve(found[at])
    }
    const keys = batch.map(({ key }) => key)
    return { key: keys[0], send: () => this.store.read(keys).then(answer), fail: () => answer([]) }
  }

  #writeCommand(batch: readonly QueuedWrite[]): Command {
    return {
      key: batch[0]?.key,
      send: async () => {
        const writes: Write[] = []
        for (const { write, receipt } of batch) {
          if (receipt) writes.push(receipt.write)
          writes.push(write)
        }
        const results = await this.store.write(writes)
        let noRoom: StoreError | undefined
        let at = 0
        for (const queued of batch) {
          if (queued.receipt) queued.receipt.result = results[at++]
          const result = results[at++] as WriteResult
          if (result.full) {
            noRoom ??= new StoreError('The store has no room for a write.')
            failWrite(queued, noRoom)
          } else queued.reply.resolve(result)
        }
        if (noRoom) this.options.onError(noRoom)
      },
      fail(error) {
        for (const queued of batch) failWrite(queued, error)
      },
    }
  }

  #send(commands: readonly Command[]): void {
    if (this.#closed) failAll(commands, new StoreError('The client is closed.'))
    else if (!this.store.shard) this.#main.send(commands)
    else {
      const byLine = new Map<Line, Command[]>()
      for (const command of commands) {
        const line = this.#lineFor(command.key)
        if (!byLine.get(line)?.push(command)) byLine.set(line, [command])
      }
      for (const [line, own] of byLine) line.send(own)
    }
  }

  #lineFor(key: string | undefined): Line {
    const shard = key === undefined ? undefined : this.store.shard?.(key)
    const line = this.#lines.get(shard) ?? new Line(this.store, this.options)
    this.#lines.set(shard, line)
    return line
  }
}

function failWrite({ reply, reject }: QueuedWrite, error: StoreError): void {
  if (reject) reject(error)
  else reply.resolve(undefined)
}
