import { StoreError } from '../base/errors.js'
import type { Command, LinkOptions } from './server-link.js'
import type { Store, Write, WriteResult } from './store.js'
import type { ValueSizes } from './value-sizes.js'

/** What a key holds: bytes, `null` for nothing, or `undefined` if the store did not say. */
export type Seen = Buffer | null | undefined

const COMMANDS_WHEN_IDLE = 2
const FEWEST_KEYS = 16
const MOST_KEYS = 128
/** The values of one reply are decoded together. Many large ones would outlive the collector's young generation. */
const REPLY_BYTES = 256 * 1024
/**
 * A command holds no more than this, unless a single value is larger. With a script's text, that stays under the
 * lowest limit that a host is known to have, 1,000,000 bytes.
 */
export const MAX_COMMAND_BYTES = 960_000
/** Allows for a key's framing, a client's prefix, a channel and a receipt. */
const BYTES_BESIDE_KEY = 1024
/** The most that one unit of a string takes in UTF-8. */
const BYTES_PER_CHARACTER = 3
/** A batch of reads cannot be too large while no key is longer than this. */
const SHORT_KEY = (MAX_COMMAND_BYTES / MOST_KEYS - BYTES_BESIDE_KEY) / BYTES_PER_CHARACTER

export interface QueuedRead {
  readonly key: string
  readonly reply: { resolve(seen: Seen): void }
}

export interface QueuedWrite {
  readonly key: string
  readonly write: Write
  readonly reply: { resolve(result: WriteResult | undefined): void }
  /** If there is none, a failure resolves the reply to `undefined`. */
  readonly reject: ((error: StoreError) => void) | undefined
  /** Sent just before the write. The two are queued as one, so that no split can separate them. */
  readonly receipt: Receipt | undefined
}

export interface Receipt {
  readonly write: Write
  result?: WriteResult | undefined
}

/** The bytes that a write sends. A condition can be as large as a value. */
export function sizeOfWrite({ write }: QueuedWrite): number {
  const { when } = write
  return ('bytes' in write ? write.bytes.length : 0) + (typeof when === 'string' ? 0 : when.startsWith.length)
}

export function failWrite({ reply, reject }: QueuedWrite, error: StoreError): void {
  if (reject) reject(error)
  else reply.resolve(undefined)
}

/**
 * A `read` that takes keys of any partitions. If some are slow or fail, it gives `onPart` the values of the others,
 * each run of them with the position of its first.
 */
export type SpanningRead = (
  keys: readonly string[],
  onPart?: (start: number, found: readonly (Buffer | null)[]) => void,
) => ReturnType<Store['read']>

/**
 * Marks such a `read`, so that it is given a batch for each shard. The mark is on the function
 * because a store that wraps this one, with a `read` of its own, is still owed one partition at a time.
 */
export function spanningPartitions(read: SpanningRead): Store['read'] {
  return Object.assign(read, { spansPartitions: true })
}

function spansPartitions(store: Store): boolean {
  return 'spansPartitions' in store.read
}

/**
 * How many of a turn's keys go in one command. Each command costs both sides a system call, so few is best, but the
 * store should work on one while this process decodes another. So they are divided only if nothing is in flight.
 */
export function keysPerCommand(count: number, isIdle: boolean, bytesEach = 0): number {
  const forOverlap = isIdle ? Math.max(FEWEST_KEYS, Math.ceil(count / COMMANDS_WHEN_IDLE)) : count
  return Math.min(forOverlap, MOST_KEYS, Math.ceil(REPLY_BYTES / bytesEach))
}

/** Keys may share a batch if this gives the same for them. With none, any may. */
type GroupOf = ((key: string) => unknown) | undefined

export function readBatches<T extends QueuedRead>(
  store: Store,
  reads: readonly T[],
  maxKeys = MOST_KEYS,
  sizeOf?: (one: T) => number,
): (readonly T[])[] {
  if (!spansPartitions(store)) return split(reads, maxKeys, store.partition?.bind(store), sizeOf)
  // Until the shards are known, a batch of one partition is the only kind that cannot wait on two of them.
  return split(reads, maxKeys, (key) => store.shard?.(key) ?? store.partition?.(key), sizeOf)
}

export function writeBatches<T extends QueuedWrite>(
  store: Store,
  writes: readonly T[],
  maxKeys = MOST_KEYS,
): (readonly T[])[] {
  return split(writes, maxKeys, store.partition?.bind(store), sizeOfWrite)
}

/** Divides queued reads or writes into batches of one group each, capped by keys and by bytes, in order. */
function split<T extends { readonly key: string }>(
  queued: readonly T[],
  maxKeys: number,
  groupOf: GroupOf,
  sizeOf?: (one: T) => number,
): (readonly T[])[] {
  if (queued.length <= 1) return queued.length === 0 ? [] : [queued]
  const batches: T[][] = []
  if (!groupOf && !sizeOf && queued.every(({ key }) => key.length <= SHORT_KEY)) {
    for (let at = 0; at < queued.length; at += maxKeys) batches.push(queued.slice(at, at + maxKeys))
    return batches
  }
  const filling = new Map<unknown, { readonly batch: T[]; bytes: number }>()
  for (const one of queued) {
    const group = groupOf?.(one.key)
    const bytes = (sizeOf ? sizeOf(one) : 0) + BYTES_PER_CHARACTER * one.key.length + BYTES_BESIDE_KEY
    const open = filling.get(group)
    if (open && open.batch.length < maxKeys && open.bytes + bytes <= MAX_COMMAND_BYTES) {
      open.batch.push(one)
      open.bytes += bytes
    } else {
      const batch = [one]
      batches.push(batch)
      filling.set(group, { batch, bytes })
    }
  }
  return batches
}

/** One `store.read` for a batch. It learns sizes from its reply even if that comes after the deadline. */
export function readCommand(store: Store, batch: readonly QueuedRead[], sizes: ValueSizes): Command {
  const keys = batch.map(({ key }) => key)
  const answer = (found: readonly (Buffer | null)[]): void => {
    sizes.recordReply(keys, found)
    for (let at = 0; at < batch.length; at++) batch[at]?.reply.resolve(found[at])
  }
  return {
    key: keys[0],
    send(onProgress) {
      if (!spansPartitions(store)) return store.read(keys).then(answer)
      const read: SpanningRead = store.read
      return read(keys, (start, found) => {
        for (const [at, seen] of found.entries()) batch[start + at]?.reply.resolve(seen)
        onProgress()
      }).then(answer)
    },
    fail() {
      for (const { reply } of batch) reply.resolve(undefined)
    },
    onStalled() {
      if (keys.length > 1) sizes.suspect(keys)
    },
  }
}

/** One `store.write` for a batch. */
export function writeCommand(
  store: Store,
  batch: readonly QueuedWrite[],
  { clock, onError, isNested }: Pick<LinkOptions, 'clock' | 'onError' | 'isNested'>,
): Command {
  return {
    key: batch[0]?.key,
    async send() {
      const writes: Write[] = []
      for (const { write, receipt } of batch) {
        if (receipt) writes.push(receipt.write)
        writes.push(write)
      }
      const results = await store.write(writes)
      let noRoom: StoreError | undefined
      let at = 0
      for (const queued of batch) {
        if (queued.receipt) queued.receipt.result = results[at++]
        const result = results[at++] as WriteResult
        if (result.full) {
          noRoom ??= new StoreError('The store has no room for a write.')
          failWrite(queued, noRoom)
        } else if (result.heardIn && !isNested)
          clock.after(result.heardIn, () => queued.reply.resolve(result))
        else queued.reply.resolve(result)
      }
      if (noRoom) onError(noRoom)
    },
    fail(error) {
      for (const queued of batch) failWrite(queued, error)
    },
  }
}
