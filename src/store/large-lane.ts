import { type Deferred, deferred } from '../base/deferred.js'
import { StoreError } from '../base/errors.js'
import {
  failWrite,
  type QueuedRead,
  type QueuedWrite,
  readBatches,
  readCommand,
  sizeOfWrite,
  writeBatches,
  writeCommand,
} from './batches.js'
import type { Command, LinkOptions } from './server-link.js'
import type { Store } from './store.js'
import { LARGE_BYTES, type ValueSizes } from './value-sizes.js'

/** A value that is larger than this goes alone. */
export const MAX_BYTES_IN_FLIGHT = 4 * 1024 * 1024
/** How many times the store's timeout a read or write may wait in the lane before it is given up. */
export const MAX_WAIT_IN_TIMEOUTS = 20

interface Waiting {
  readonly key: string
  readonly queuedAt: number
  /** What it was counted as when it was sent. */
  bytes: number
  /** Made only if someone waits for the lane to settle. */
  done?: Deferred<void>
}

type WaitingWrite = Waiting & QueuedWrite
/** All the reads of one key that came before it was sent. */
type WaitingRead = Waiting & QueuedRead & { readonly readers: QueuedRead[] }
type Transfer = WaitingWrite | WaitingRead

/**
 * A queue for the reads and writes of large values. A connection answers in order, so a small command waits for
 * every byte that was sent or asked for before it. The lane keeps few bytes in flight, which lets small commands
 * in between, and it starts each command's deadline only when that command is sent.
 */
export class LargeLane {
  /** Writes, and reads that are known to be large or must follow a write, in the order of the calls. */
  readonly #ordered = new Set<Transfer>()
  /** Reads that are only guessed to be large. They take turns with the rest, so a wrong guess shows early. */
  readonly #guessed = new Set<Transfer>()
  readonly #inFlight = new Set<Transfer>()
  readonly #joinableReads = new Map<string, WaitingRead>()
  /** The last unsent write of each key. Whatever comes later for that key must not overtake it. */
  readonly #lastWrites = new Map<string, WaitingWrite>()
  #bytesInFlight = 0
  #isTurnOfGuessed = false

  constructor(
    private readonly store: Store,
    private readonly sizes: ValueSizes,
    private readonly options: LinkOptions,
    /** Called when there is room for more, and more is waiting. */
    private readonly onRoom: () => void,
  ) {}

  get hasWaiting(): boolean {
    return this.#ordered.size + this.#guessed.size > 0
  }

  /** Queues the writes that belong in the lane, and returns the others. */
  divertWrites(writes: readonly QueuedWrite[]): readonly QueuedWrite[] {
    return writes.filter((queued) => {
      const { key, write } = queued
      if (write.action === 'put') this.sizes.record(key, write.bytes)
      const bytes = sizeOfWrite(queued)
      const isSmall = bytes < LARGE_BYTES
      if (isSmall && !this.hasWaiting) return true
      // A read that comes after this write expects to see it, so it cannot join one that came before.
      this.#joinableReads.delete(key)
      if (isSmall && !this.#lastWrites.has(key)) return true
      const waiting = { ...queued, bytes, queuedAt: this.options.clock.now() }
      this.#ordered.add(waiting)
      this.#lastWrites.set(key, waiting)
      return false
    })
  }

  /** Queues the reads that belong in the lane, and returns the others. */
  divertReads(reads: readonly QueuedRead[]): readonly QueuedRead[] {
    if (this.sizes.isEmpty && !this.hasWaiting) return reads
    return reads.filter((read) => {
      const followsWrite = this.#lastWrites.has(read.key)
      if (!followsWrite && this.sizes.expected(read.key) === 0) return true
      const joined = this.#joinableReads.get(read.key)
      if (joined) joined.readers.push(read)
      else this.#queueRead(read, followsWrite || this.sizes.isKnown(read.key) ? this.#ordered : this.#guessed)
      return false
    })
  }

  /** Takes what there is room for now. Each command is to be sent under a deadline of its own. */
  takeCommands(): Command[] {
    const { store, sizes, options } = this
    this.#dropOverdue()
    const writes: WaitingWrite[] = []
    const reads: WaitingRead[] = []
    for (let next = this.#takeNext(); next; next = this.#takeNext()) {
      if ('write' in next) writes.push(next)
      else reads.push(next)
    }
    return [
      ...writeBatches(store, writes).map((batch) =>
        this.#tracked(batch, writeCommand(store, batch, options)),
      ),
      ...readBatches(store, reads, undefined, ({ bytes }) => bytes).map((batch) =>
        this.#tracked(batch, readCommand(store, batch, sizes)),
      ),
    ]
  }

  /** Resolves once everything that is in the lane now has been answered, or given up on. */
  settled(): Promise<unknown> {
    const transfers = [...this.#ordered, ...this.#guessed, ...this.#inFlight]
    for (const transfer of transfers) transfer.done ??= deferred()
    return Promise.all(transfers.map((transfer) => transfer.done?.promise))
  }

  #queueRead(read: QueuedRead, queue: Set<Transfer>): void {
    const readers = [read]
    const reply: QueuedRead['reply'] = {
      resolve(seen) {
        for (const reader of readers) reader.reply.resolve(seen)
      },
    }
    const waiting = { key: read.key, reply, readers, bytes: 0, queuedAt: this.options.clock.now() }
    queue.add(waiting)
    this.#joinableReads.set(read.key, waiting)
  }

  #takeNext(): Transfer | undefined {
    const isGuessed = this.#guessed.size > 0 && (this.#isTurnOfGuessed || this.#ordered.size === 0)
    const [next] = isGuessed ? this.#guessed : this.#ordered
    if (!next) return undefined
    // A read is weighed only now, because the replies that came while it waited may have changed the estimate.
    if (!('write' in next)) next.bytes = this.sizes.expected(next.key)
    const isTooMuch = this.#bytesInFlight > 0 && this.#bytesInFlight + next.bytes > MAX_BYTES_IN_FLIGHT
    if (isTooMuch && next.bytes >= LARGE_BYTES) return undefined
    // What turns out to be small holds nothing up, so it does not use up its queue's turn.
    if (next.bytes >= LARGE_BYTES) this.#isTurnOfGuessed = !isGuessed
    this.#dequeue(next)
    this.#inFlight.add(next)
    this.#bytesInFlight += next.bytes
    return next
  }

  #dequeue(transfer: Transfer): void {
    const { key } = transfer
    if (!this.#ordered.delete(transfer)) this.#guessed.delete(transfer)
    if (this.#lastWrites.get(key) === transfer) this.#lastWrites.delete(key)
    // A read that has been sent may predate a delete that has resolved, so nobody joins it any more.
    if (this.#joinableReads.get(key) === transfer) this.#joinableReads.delete(key)
  }

  /** Bounds the wait, and with it the queue, when large values are asked for faster than they can travel. */
  #dropOverdue(): void {
    const { clock, timeout, onError } = this.options
    const maxWait = MAX_WAIT_IN_TIMEOUTS * timeout
    const now = clock.now()
    let error: StoreError | undefined
    for (const queue of [this.#ordered, this.#guessed]) {
      for (const transfer of queue) {
        if (now - transfer.queuedAt <= maxWait) break
        error ??= new StoreError(
          `A large value waited over ${maxWait} ms behind others on the way to or from the store. Move fewer at once, or raise storeTimeout.`,
        )
        this.#dequeue(transfer)
        if ('write' in transfer) failWrite(transfer, error)
        else transfer.reply.resolve(undefined)
        transfer.done?.resolve()
      }
    }
    if (error) onError(error)
  }

  /** Wraps a command so that its bytes stop counting once it is answered or has failed. */
  #tracked(batch: readonly Transfer[], command: Command): Command {
    const release = (): void => {
      for (const transfer of batch) {
        if (this.#inFlight.delete(transfer)) this.#bytesInFlight -= transfer.bytes
        transfer.done?.resolve()
      }
      if (this.hasWaiting) this.onRoom()
    }
    return {
      key: command.key,
      send: (onProgress) => command.send(onProgress).then(release),
      fail(error) {
        command.fail(error)
        release()
      },
    }
  }
}
