import { isPlainObject } from '../base/objects.js'
import type { Keyspace } from '../store/keyspace.js'

/** Every entry that a backfill has finished with is in exactly one of the last three. */
export interface BackfillCounts {
  readonly scanned: number
  /** This run fetched what it lacked. */
  readonly completed: number
  /** It needed no origin call, or was gone, stale or done by someone else. */
  readonly skipped: number
  readonly failed: number
}

export const NO_COUNTS: BackfillCounts = { scanned: 0, completed: 0, skipped: 0, failed: 0 }

/** Asks one live instance of a version to backfill. Whoever asks keeps it alive, and ends the work by removing it. */
export interface BackfillOrder {
  readonly id: string
  readonly version: number
}

/** What the instance that took an order says of it. */
export interface BackfillReport extends BackfillCounts {
  readonly state: 'running' | 'done' | 'failed'
  /** The first line of the error, if it failed. */
  readonly error?: string | undefined
}

export const REPORT_EVERY_MS = 500

export function orderKey(keyspace: Keyspace, contract: string): string {
  return keyspace.control(`backfill:${contract}`)
}

export function reportKey(keyspace: Keyspace, order: BackfillOrder): string {
  return keyspace.control(`backfill-report:${order.id}`)
}

export function decodeOrder(bytes: Buffer | null | undefined): BackfillOrder | undefined {
  return decode(bytes, ({ id, version }) => typeof id === 'string' && Number.isInteger(version))
}

export function decodeReport(bytes: Buffer | null | undefined): BackfillReport | undefined {
  const counts = ['scanned', 'completed', 'skipped', 'failed']
  return decode(
    bytes,
    (it) => typeof it.state === 'string' && counts.every((name) => Number.isInteger(it[name])),
  )
}

function decode<T>(
  bytes: Buffer | null | undefined,
  accepts: (fields: Record<string, unknown>) => boolean,
): T | undefined {
  try {
    const parsed = bytes && JSON.parse(bytes.toString())
    return isPlainObject(parsed) && accepts(parsed) ? (parsed as T) : undefined
  } catch {
    return undefined
  }
}
