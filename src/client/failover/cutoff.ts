import { type Entry, idOf, ticketOf } from '../../entry/format.js'
import { oldKeyOf } from '../../entry/layers.js'

/** What tells the entries from before this client's writes of a key from those that came after. */
export interface Cutoff {
  /** An entry whose load began by this time, on the store's clock, is from before. */
  readonly time: number
  /** So is one with a lower ticket, such as a recent `update` of an entry that came back. */
  readonly ticket: number
  /** Like `time`, but an entry that is marked as expired may stay. */
  readonly expiredAt: number
  /** The write id of the entry that this client stored, which no time may condemn. */
  readonly own?: string | undefined
}

/**
 * An entry is stamped before it is sent, and a cutoff after its write was answered. Those trips are as long as
 * either instance's error about the store's clock, which leaves only the rounding of each to a millisecond.
 * What lies within this margin counts as earlier, since that costs a load and the opposite is a wrong answer.
 */
const ROUNDING_MS = 2

export const NO_CUTOFF: Cutoff = { time: 0, ticket: 0, expiredAt: 0 }

export function afterRemoval(now: number): Cutoff {
  return { time: now + ROUNDING_MS, ticket: Math.floor(now), expiredAt: 0 }
}

export function afterExpire(earlier: Cutoff, now: number): Cutoff {
  return { ...earlier, expiredAt: now + ROUNDING_MS }
}

/** A `set` is ordered by its ticket, which is exact. It has no `stored` entry if a later write overtook it. */
export function afterSet(earlier: Cutoff, now: number, ticket: number, stored: Buffer | undefined): Cutoff {
  const time = Math.max(earlier.time, Math.min(ticket, Math.floor(now)) - 1)
  return { time, ticket, expiredAt: 0, own: stored && idOf(stored) }
}

/** An update keeps the ticket of the entry that it edits, so only the time tells the two apart. */
export function afterUpdate(earlier: Cutoff, now: number, stored: Buffer): Cutoff {
  return { time: now + ROUNDING_MS, ticket: earlier.ticket, expiredAt: 0, own: idOf(stored) }
}

export function isBefore(entry: Entry, { time, ticket, expiredAt, own }: Cutoff): boolean {
  // Release 0.1.0 writes no ticket.
  const hasTicket = entry.ticket !== undefined || entry.expired
  if ((hasTicket ? ticketOf(entry) : entry.writtenAt) < ticket) return true
  // An adopted entry is as old as its old key, whose age is unknown.
  if (oldKeyOf(entry)?.cause === 'adopt') return true
  const loadBegan = entry.writtenAt - entry.loadTime
  return (loadBegan <= time && idOf(entry.bytes) !== own) || (loadBegan <= expiredAt && !entry.expired)
}
