export const KEYS_PER_RELOAD = 100
const MOST_ENTRIES_PER_CALL = 1000
const MOST_ENTRIES_IN_CALLS = 6000

/** Bounds a backfill's memory, and leaves room in each queue for the jobs that reads offer. */
export const MOST_ENTRIES_IN_PROGRESS = 8000

/** A nested field's `batchSize` counts sites, of which an entry may have many. */
export function entriesPerCall(batchSize: number): number {
  return Math.min(batchSize, MOST_ENTRIES_PER_CALL)
}

/** How many of an origin's slots a backfill can keep busy. */
export function usableSlots(concurrency: number, batchSize: number): number {
  return Math.min(concurrency, Math.floor(MOST_ENTRIES_IN_CALLS / entriesPerCall(batchSize)))
}
