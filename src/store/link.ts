import { deferred } from '../base/deferred.js'
import { StoreError } from '../base/errors.js'
import {
  keysPerCommand,
  type QueuedRead,
  type QueuedWrite,
  type Receipt,
  readBatches,
  readCommand,
  type Seen,
  writeBatches,
  writeCommand,
} from './batches.js'
import { BulkReplies, BulkReply } from './bulk-replies.js'
import { ColocatedKeys } from './colocated-keys.js'
import { LargeLane } from './large-lane.js'
import { outcomeOf, receiptTtl, receiptWrite } from './receipts.js'
import { type Command, failAll, type LinkOptions, ServerLink } from './server-link.js'
import type { Store, Write, WriteResult } from './store.js'
import { ValueSizes } from './value-sizes.js'

export type { Seen }

/** The rest of a bulk job waits for the next turn, so that it blocks neither this process nor the store. */
const KEYS_PER_TURN = 1024
/** After this many flushes in a row of a single command, the link stops waiting for the end of the turn. */
const LONE_FLUSHES = 4
const RESOLVED = Promise.resolve()

/** A class, and its own reply, for the reason that `client/read/request.ts` gives. */
class SharedRead implements QueuedRead {
  readonly reply = this
  resolve!: (seen: Seen) => void
  readonly promise = new Promise<Seen>((resolve) => {
    this.resolve = resolve
  })

  constructor(readonly key: string) {}
}

/**
 * One client's way to its store. It batches the reads and writes of each turn of the event loop, sends large
 * values in a lane of their own, and puts every command under a deadline and a circuit breaker.
 */
export class StoreLink {
  // Reads are shared only until they are sent. One already sent may predate a delete that has resolved.
  #reads = new Map<string, SharedRead>()
  readonly #bulkReads: QueuedRead[] = []
  readonly #writes: QueuedWrite[] = []
  #scheduled = false
  #loneFlushes = 0
  #closed = false
  /** One for each shard. `#main` serves a store that has no shards, and commands whose shard is not known. */
  readonly #servers = new Map<string | undefined, ServerLink>()
  readonly #main: ServerLink
  readonly #colocated: ColocatedKeys
  readonly #sizes = new ValueSizes()
  readonly #largeLane: LargeLane

  constructor(
    readonly store: Store,
    private readonly options: LinkOptions,
  ) {
    this.#colocated = new ColocatedKeys(store)
    this.#largeLane = new LargeLane(store, this.#sizes, options, () => this.#schedule())
    this.#main = this.#serverFor(undefined)
  }

  get isAvailable(): boolean {
    return !this.#main.isCircuitOpen && !this.#closed
  }

  /** Like `isAvailable`, for the shard that holds this key. */
  isAvailableFor(key: string): boolean {
    return !this.#closed && !this.#serverFor(key).isCircuitOpen
  }

  /** Whether the store, or any shard of it, is being bypassed. */
  get isCircuitOpen(): boolean {
    return [...this.#servers.values()].some((server) => server.isCircuitOpen)
  }

  // This and the next are not getters, since V8 calls a private getter by a slow path.
  #queued(): number {
    return this.#reads.size + this.#bulkReads.length + this.#writes.length
  }

  /** Whether nothing is in flight, and no server is being bypassed. */
  #isIdle(): boolean {
    for (const server of this.#servers.values()) if (!server.isIdle || server.isCircuitOpen) return false
    return true
  }

  /** Reads one key. It never rejects: if the store fails, it gives `undefined`. */
  read(key: string): Promise<Seen> {
    let queued = this.#reads.get(key)
    if (!queued) {
      queued = new SharedRead(key)
      this.#reads.set(key, queued)
      this.#schedule()
    }
    return queued.promise
  }

  /** Like `read` for each key. */
  readAll(keys: readonly string[]): Promise<Seen[]> {
    const replies = new BulkReplies<Buffer | null>(keys.length)
    for (let at = 0; at < keys.length; at++) {
      this.#bulkReads.push({ key: keys[at] as string, reply: new BulkReply(replies, at) })
    }
    if (keys.length > 0) this.#schedule()
    return replies.promise
  }

  /** Writes to one key reach the store in the order of the calls. Rejects with a `StoreError`. */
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
    const { clock, timeout } = this.options
    const ttl = receiptTtl(timeout)
    const receipt = this.#receiptFor(write, start, id)
    const reply = deferred<WriteResult>()
    const queuedAt = clock.now()
    this.#enqueue(write, reply, reply.reject, receipt)
    const result = await reply.promise
    // A stalled process accepts a reply of any age, and by then the first run's receipt may have expired.
    const isInTime = clock.now() - queuedAt < ttl
    return outcomeOf(write, result, isInTime ? receipt?.result : undefined)
  }

  /** Like `write`, for one whose condition can come true twice. The store refuses a copy that its client resends. */
  writeGuarded(write: Write, start: string, id: string): Promise<WriteResult> {
    const receipt = this.#receiptFor(write, start, id)
    const reply = deferred<WriteResult>()
    this.#enqueue({ ...write, guard: receipt?.write.key }, reply, reply.reject, receipt)
    return reply.promise
  }

  /** Like `write`, for one that can be done without: gives `undefined` if the store did not answer. */
  tryWrite(write: Write): Promise<WriteResult | undefined> {
    const reply = deferred<WriteResult | undefined>()
    this.#enqueue(write, reply)
    return reply.promise
  }

  /** Like `tryWrite` for each. */
  tryWriteAll(writes: readonly Write[]): Promise<(WriteResult | undefined)[]> {
    const replies = new BulkReplies<WriteResult>(writes.length)
    for (let at = 0; at < writes.length; at++) this.#enqueue(writes[at] as Write, new BulkReply(replies, at))
    return replies.promise
  }

  /** Runs any other operation under the same deadline and breaker. Rejects with a `StoreError`. */
  call<T>(operation: (store: Store) => Promise<T>, key?: string): Promise<T> {
    return new Promise((resolve, fail) => {
      this.#send([{ key, send: () => operation(this.store).then(resolve), fail }])
    })
  }

  /** Resolves once everything asked for so far has been answered, or given up on. */
  async settled(): Promise<void> {
    while (this.#queued() > 0) this.#flush()
    const servers = [...this.#servers.values()]
    await Promise.all([this.#largeLane.settled(), ...servers.map((server) => server.settled())])
  }

  async close(): Promise<void> {
    const settled = this.settled()
    this.#closed = true
    await settled
    for (const server of this.#servers.values()) server.close()
  }

  /** Gives `undefined` if no key could be found in the write's own partition. */
  #receiptFor(write: Write, start: string, id: string): Receipt | undefined {
    const key = this.#colocated.beside(write.key, start, id)
    return key ? { write: receiptWrite(key, receiptTtl(this.options.timeout)) } : undefined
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
    // Waiting for the end of the turn puts the commands of separate requests in one batch. When commands have
    // been coming one at a time, that wait gains nothing and is skipped. It is never skipped for a store in
    // this process, or one that is bypassed, because a loop of reads would then keep timers and I/O from running.
    const isAlone = this.#loneFlushes >= LONE_FLUSHES && this.#isIdle() && this.store.isRemote
    if (isAlone) RESOLVED.then(this.#flushScheduled)
    else this.options.clock.defer(this.#flushScheduled)
  }

  readonly #flushScheduled = (): void => {
    this.#scheduled = false
    const isLone = this.#queued() === 1 && this.#isIdle()
    this.#loneFlushes = isLone ? this.#loneFlushes + 1 : 0
    this.#flush()
    if (this.#queued() > 0) this.#schedule()
  }

  #flush(): void {
    const { store } = this
    let writes: readonly QueuedWrite[] = this.#writes.splice(0, KEYS_PER_TURN)
    let reads: readonly QueuedRead[] = this.#takeReads()
    if (!this.#closed) {
      if (writes.length > 0) writes = this.#largeLane.divertWrites(writes)
      reads = this.#largeLane.divertReads(reads)
    }
    const isIdle = this.#isIdle()
    const commands: Command[] = []
    for (const batch of writeBatches(store, writes, keysPerCommand(writes.length, isIdle))) {
      commands.push(writeCommand(store, batch, this.options))
    }
    const maxReads = keysPerCommand(reads.length, isIdle, this.#sizes.typical)
    for (const batch of readBatches(store, reads, maxReads))
      commands.push(readCommand(store, batch, this.#sizes))
    if (commands.length > 0) this.#send(commands)

    // The lane goes last, so that a large write never overtakes an earlier small write of its key. It goes on
    // after `close()` has been called, since all that it holds was asked for before then.
    if (!this.#largeLane.hasWaiting) return
    for (const command of this.#largeLane.takeCommands()) this.#serverFor(command.key).send([command])
  }

  #takeReads(): QueuedRead[] {
    const taken: QueuedRead[] = []
    for (const queued of this.#reads.values()) if (taken.push(queued) === KEYS_PER_TURN) break
    if (taken.length === this.#reads.size) this.#reads = new Map()
    else for (const { key } of taken) this.#reads.delete(key)
    return this.#bulkReads.length > 0 ? taken.concat(this.#bulkReads.splice(0, KEYS_PER_TURN)) : taken
  }

  #send(commands: readonly Command[]): void {
    if (this.#closed) failAll(commands, new StoreError('The client is closed.'))
    else if (!this.store.shard) this.#main.send(commands)
    else {
      const byServer = new Map<ServerLink, Command[]>()
      for (const command of commands) {
        const server = this.#serverFor(command.key)
        if (!byServer.get(server)?.push(command)) byServer.set(server, [command])
      }
      for (const [server, own] of byServer) server.send(own)
    }
  }

  #serverFor(key: string | undefined): ServerLink {
    const shard = key === undefined ? undefined : this.store.shard?.(key)
    const server = this.#servers.get(shard) ?? new ServerLink(this.store, this.#colocated, this.options)
    this.#servers.set(shard, server)
    return server
  }
}
