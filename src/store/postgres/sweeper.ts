import { systemClock } from '../../base/clock.js'
import { SERVER_TIME } from './rows.js'
import type { Table } from './table.js'

const SWEEP_EVERY_MS = 60_000
const ROWS_PER_STATEMENT = 1000

/**
 * SQL that deletes up to `most` expired rows which meet `condition`, and gives a row for each. It waits for no lock, so
 * it cannot deadlock with a batch, and instances that sweep at once share the work.
 */
export function sweepOf({ name }: Table, most: number, condition = 'true'): string {
  return `DELETE FROM ${name} WHERE id = ANY(ARRAY(
      SELECT id FROM ${name} WHERE expires <= ${SERVER_TIME} AND ${condition}
      ORDER BY expires LIMIT ${most} FOR UPDATE SKIP LOCKED
    )) RETURNING 1`
}

/** Frees the space of expired rows, which no read depends on. Writes prompt it, so an idle store needs no timer. */
export class Sweeper {
  #sweptAt = -Infinity
  #sweep: object | undefined

  constructor(private readonly table: Table) {}

  sweepIfDue(): void {
    const now = systemClock.now()
    if (this.#sweep || Math.abs(now - this.#sweptAt) < SWEEP_EVERY_MS) return
    this.#sweptAt = now
    // What a failed sweep leaves, the next one takes. If the server is down, callers hear of it from their own calls.
    this.#run().catch(() => {})
  }

  stop(): void {
    this.#sweep = undefined
  }

  async #run(): Promise<void> {
    const text = `WITH gone AS (${sweepOf(this.table, ROWS_PER_STATEMENT)})
      SELECT count(*) = ${ROWS_PER_STATEMENT} AS more FROM gone`
    const sweep = {}
    this.#sweep = sweep
    try {
      while (this.#sweep === sweep) {
        const [row] = await this.table.write<{ more: boolean }>({ text })
        if (!row?.more) return
      }
    } finally {
      if (this.#sweep === sweep) this.stop()
    }
  }
}
