import type { Cancel } from '../../base/clock.js'
import { KeyQueue } from '../../base/key-queue.js'
import { checkOptionNames } from '../../base/options.js'
import { storeFrom } from '../from/index.js'
import type { Store } from '../store.js'
import { Database, type PostgresPool } from './database.js'
import { keepListening } from './notifications.js'
import { changeRoster } from './roster.js'
import { changeRows, readRows, SERVER_START, SERVER_TIME, scanRows } from './rows.js'
import { Sweeper } from './sweeper.js'
import { Table } from './table.js'

export type { PostgresPool }

/** How far the store's idea of the time may be from what a heartbeat shows, before the server is asked again. */
const DRIFT_MS = 50

/** The options of {@link postgresStore}. */
export interface PostgresStoreOptions {
  /**
   * The table's name, as `'cache'` or, in a schema that exists, `'my_schema.cache'`. A URL can give it too, as
   * `?table=`, which is how the CLI learns it. Default: `'stillwarm_cache'`.
   */
  readonly table?: string | undefined
}

/**
 * A store in Postgres, for a fleet with no Redis. It needs the `pg` package. On first use it makes a table and a
 * function, and from then on it sweeps expired rows. A write resolves only once it is on the server's disk.
 *
 * @param postgres The primary's URL, or a `Pool` of `pg`. From a URL, the store keeps a pool of its own, which
 *   closes with the last stillwarm client that uses it. A pool of yours is never reconfigured or closed. Either
 *   way, a client with a local tier opens one more connection, to LISTEN.
 *
 * @example
 * ```ts
 * import { Pool } from 'pg'
 * import { createClient } from 'stillwarm'
 * import { postgresStore } from 'stillwarm/postgres'
 *
 * const client = createClient({ store: postgresStore('postgres://app@127.0.0.1/shop') })
 *
 * postgresStore(new Pool({ max: 4 }), { table: 'cache.entries' })
 * ```
 */
export function postgresStore(postgres: string | PostgresPool, options: PostgresStoreOptions = {}): Store {
  checkOptionNames('postgresStore', options, ['table'])
  const database = new Database(postgres)
  const table = new Table(database, options.table ?? tableIn(postgres) ?? 'stillwarm_cache')
  const sweeper = new Sweeper(table)
  const subscriptions = new Set<Cancel>()
  const watchers = new Set<() => void>()
  let serverStart: string | undefined
  let users = 0
  const rosters = new KeyQueue()

  /** Another start time may be that of a standby, which was promoted before it had the last writes. */
  function noteStart(start: string | undefined): void {
    const hasChanged = serverStart !== undefined && serverStart !== start
    serverStart = start
    if (hasChanged) for (const onChange of watchers) onChange()
  }

  const store: Store = storeFrom({
    isRemote: true,
    evicts: false,
    read: (keys) => readRows(table, keys),
    scan: (prefix, cursor, count) => scanRows(table, prefix, cursor, count),

    compareAndSet(changes) {
      sweeper.sweepIfDue()
      return changeRows(table, changes)
    },

    async now() {
      const [row] = await table.repeatable<{ time: string; start: string }>({
        text: `SELECT ${SERVER_TIME}::text AS time, ${SERVER_START}::text AS start`,
      })
      noteStart(row?.start)
      return Number(row?.time)
    },

    roster: (key, change) =>
      rosters.run([key], async () => {
        const sent = store.now()
        const { roster, time, start, hasMoreToSweep } = await changeRoster(table, key, change)
        noteStart(start)
        if (hasMoreToSweep) sweeper.sweepIfDue()
        // Only a read sets the store's clock, and an instance that is new or idle has made none lately.
        if (time < sent - DRIFT_MS || time > store.now() + DRIFT_MS) await store.read([key])
        return roster
      }),

    watch(onChange) {
      watchers.add(onChange)
      return () => void watchers.delete(onChange)
    },

    subscribe(channel, subscriber) {
      const cancel = keepListening(database, channel, subscriber)
      subscriptions.add(cancel)
      return () => {
        if (subscriptions.delete(cancel)) cancel()
      }
    },

    retain() {
      users++
      let isReleased = false
      return async () => {
        if (isReleased) return
        isReleased = true
        if (--users > 0) return
        for (const cancel of subscriptions) cancel()
        subscriptions.clear()
        sweeper.stop()
        await database.close()
      }
    },
  })
  return store
}

function tableIn(postgres: string | PostgresPool): string | null {
  return typeof postgres === 'string'
    ? new URLSearchParams(/\?.*/.exec(postgres.trim())?.[0]).get('table')
    : null
}
