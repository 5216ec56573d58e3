// A Redis client may send a command again when its reply was lost. A conditional put that is refused may
// therefore be the repeat of one that applied, and was then overwritten by another writer:
//
//   1. A's put applies, and the reply is lost.
//   2. B reads A's value, and writes its own on top.
//   3. A's client resends the put. It is refused, and the key holds no trace of A.
//
// If A now tried again, its change would apply twice. So the put travels with a receipt: a put of a unique
// key, on condition that the key is absent. The receipt applies only the first time that the command runs.
//
// A put whose condition can come true again, such as "if absent", has the opposite trouble: its repeat may apply,
// and undo a delete. Such a put names its receipt as its `guard`, and the store then refuses the repeat.

import { StoreError } from '../base/errors.js'
import { STAMP_BYTES } from '../entry/format.js'
import type { Write, WriteResult } from './store.js'

const RECEIPT_BYTES = Buffer.from('1')
const SHORTEST_TTL_MS = 10_000
/** A deadline can be extended to five times the timeout. A receipt outlasts that with room to spare. */
const TTL_IN_TIMEOUTS = 8

/** How long a receipt stays in the store. A reply that takes longer than this proves nothing. */
export function receiptTtl(timeout: number): number {
  return Math.max(SHORTEST_TTL_MS, TTL_IN_TIMEOUTS * timeout)
}

export function receiptWrite(key: string, ttl: number): Write {
  return { key, when: 'absent', action: 'put', bytes: RECEIPT_BYTES, ttl }
}

/** Whether the write at this place in a call comes just after the receipt that guards it. */
export function isGuarded(writes: readonly Write[], at: number): boolean {
  const guard = writes[at]?.guard
  return guard !== undefined && writes[at - 1]?.key === guard
}

/**
 * What became of a write, given its own result and its receipt's. `receipt` is `undefined` if there was none,
 * or if it may have expired. Throws a `StoreError` if the write may or may not have applied.
 */
export function outcomeOf(write: Write, result: WriteResult, receipt: WriteResult | undefined): WriteResult {
  if (result.applied) return result
  if (write.action === 'put' && hasSameStamp(result.current, write.bytes)) {
    return { applied: true, current: null }
  }
  if (receipt?.applied && !result.wasSentAlone) return result
  throw new StoreError(
    'The outcome of a write is unknown: it was refused, but it may have been sent twice and applied the first time. Read the key before you try again.',
  )
}

function hasSameStamp(held: Buffer | null, bytes: Buffer): boolean {
  return held?.subarray(0, STAMP_BYTES).equals(bytes.subarray(0, STAMP_BYTES)) ?? false
}
