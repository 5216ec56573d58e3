import { LOAD_LEASE_HEAD, STAMP_BYTES, stampOf } from '../entry/format.js'
import type { Condition, Write, WriteResult } from '../store/store.js'
import type { Runtime } from './runtime.js'

/** True while the key holds this entry, with any layers appended since, or this lease. */
export function sameWrite(bytes: Buffer): { readonly startsWith: Buffer } {
  return { startsWith: stampOf(bytes) }
}

export function takeLease(runtime: Runtime, key: string, when: Condition): Promise<WriteResult | undefined> {
  return runtime.link.tryWrite(minting(runtime, key, when))
}

export function takeLocks(runtime: Runtime, keys: readonly string[]): Promise<(WriteResult | undefined)[]> {
  return runtime.link.tryWriteAll(keys.map((key) => minting(runtime, key, 'absent')))
}

function minting({ leaseMs }: Runtime, key: string, when: Condition): Write {
  return { key, when, action: 'mint', bytes: LOAD_LEASE_HEAD, ttl: leaseMs }
}

export function giveUp({ link }: Runtime, key: string, lease: Buffer): Promise<unknown> {
  return link.tryWrite({ key, when: sameWrite(lease), action: 'remove' })
}

/** Whether a put took effect. A client that resends after a lost reply sees its own put refuse the repeat. */
export function tookEffect(result: WriteResult | undefined, bytes: Buffer): boolean {
  return result !== undefined && (result.applied || isSameWrite(result.current, bytes))
}

export function isSameWrite(seen: Buffer | null | undefined, bytes: Buffer): boolean {
  if (!seen || seen.length < STAMP_BYTES) return false
  for (let at = 0; at < STAMP_BYTES; at++) if (seen[at] !== bytes[at]) return false
  return true
}
