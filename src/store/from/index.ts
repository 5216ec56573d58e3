import { type Clock, systemClock } from '../../base/clock.js'
import { OptionError, StoreError } from '../../base/errors.js'
import { checkOptionNames, optionError, toCount } from '../../base/options.js'
import type { Store, Subscriber } from '../store.js'
import type { StoreBackend } from './backend.js'
import { controlsOn } from './controls.js'
import { RowItems } from './items.js'
import { Rows } from './rows.js'

/** The options of {@link storeFrom}. */
export interface StoreFromOptions {
  /** This process's clock, for pauses between attempts and to follow a remote `now`. Default: the system's. */
  readonly clock?: Clock | undefined
}

const REQUIRED = ['read', 'compareAndSet', 'scan', 'now'] as const
const OPTIONAL = ['claim', 'roster', 'tally', 'subscribe', 'watch', 'retain', 'partition', 'shard'] as const

/**
 * Makes a whole {@link Store} of any database that can read a row, and replace it if it is unchanged. Conditional
 * writes, expiry, budgets, rosters and tallies are built on top. Dropping expired rows, to free their space, is
 * left to the backend. Check the result with `storeConformance` from `stillwarm/testing`.
 *
 * Without a native `tally`, each load of a tagged cache reads a row of up to 200 KB.
 *
 * @example
 * ```ts
 * import { createClient, type Row, storeFrom } from 'stillwarm'
 *
 * const rows = new Map<string, Row>()
 * const store = storeFrom({
 *   now: () => Date.now(),
 *   read: (keys) => keys.map((key) => rows.get(key)),
 *   compareAndSet: (changes) =>
 *     changes.map(({ key, expected, next }) => {
 *       if ((rows.get(key)?.version ?? null) !== expected) return false
 *       if (next) rows.set(key, next)
 *       else rows.delete(key)
 *       return true
 *     }),
 *   scan: (prefix) => ({ keys: [...rows.keys()].filter((key) => key.startsWith(prefix)), cursor: undefined }),
 * })
 * const client = createClient({ store })
 * ```
 */
export function storeFrom(backend: StoreBackend, options: StoreFromOptions = {}): Store {
  checkBackend(backend)
  checkOptionNames('storeFrom', options, ['clock'])
  const { clock = systemClock } = options
  if (typeof clock?.now !== 'function') throw optionError('clock', 'a Clock', clock)
  const rows = new Rows(backend, clock)
  const items = new RowItems(rows)
  const controls = controlsOn(rows)
  return {
    now: () => rows.time.now(),
    read: (keys) => items.read(keys),
    write: (writes) => items.write(writes),
    scan: async (prefix, cursor, count) => backend.scan(prefix, cursor, toCount('count', count)),
    claim: backend.claim?.bind(backend) ?? controls.claim,
    roster: backend.roster?.bind(backend) ?? controls.roster,
    tally: backend.tally?.bind(backend) ?? controls.tally,
    subscribe: backend.subscribe?.bind(backend) ?? refuseSubscription,
    retain: backend.retain?.bind(backend) ?? (() => async () => {}),
    watch: backend.watch?.bind(backend),
    partition: backend.partition?.bind(backend),
    shard: backend.shard?.bind(backend),
    isRemote: backend.isRemote,
    evicts: backend.evicts,
  }
}

/** A backend may hold a password, so the error does not show it. */
function checkBackend(backend: StoreBackend): void {
  const given = OPTIONAL.filter((name) => backend?.[name] !== undefined)
  const wrong = [...REQUIRED, ...given].filter((name) => typeof backend?.[name] !== 'function')
  if (wrong.length === 0) return
  throw new OptionError(`storeFrom needs an object in which these are functions: ${wrong.join(', ')}.`)
}

/** The subscriber is never told `up`, so its local tiers keep nothing. */
function refuseSubscription(_channel: string, subscriber: Subscriber): () => void {
  let isWanted = true
  const reason = new StoreError(
    "This store has no subscribe(), so a local tier could not hear of deletes, and is bypassed. Add subscribe() to the store's backend, or drop the local option.",
  )
  queueMicrotask(() => isWanted && subscriber.refused?.(reason))
  return () => {
    isWanted = false
  }
}
