// Each region has a store of its own, and keeps in it a log of the keys that it has invalidated (log.ts). The other
// regions read that log, remove the same keys, and note the time up to which they have done so (relay.ts). No value
// crosses, and no caller's command goes to another region.
//
// The promise is that a read which begins `maxLag` after an invalidation resolved, in any region, gets nothing
// older. An entry is served only if, for each other region, either that region's log was applied up to less than
// `maxLag` ago, or the entry's data was read less than `maxLag` ago (trust.ts). The races:
//
// - The writer dies. A write and its record are sent together, and it resolves only when both are in. With one of
//   them alone it never resolved, and promised nothing. The record needs no result: the origin changed before the
//   write was called, so a removal is right at any time after, and a needless one costs a miss. Readers pull, so a
//   region that has no instance left still hands over what it owes.
// - The writer dies inside `invalidating`. Its block travels as a hold, which lapses no sooner (holds.ts).
// - The reader dies. Progress is saved after the removals, by compare-and-set, so they are at worst repeated.
// - A command is resent, or comes late. A removal only removes. Whatever stores something is conditional on bytes
//   that cannot come back, or puts back a record of progress that is old, and so still true.
// - A load is in flight. Its lease is in the item's key, and the removal takes it. A tag's invalidation bumps the
//   tally first, as it does in its own region. A load's commit is no change, and is not recorded.
// - A load is slow. An entry is as old as the start of its load, and so is its lease (loads.ts).
// - A failover loses a record or a removal. The instance that sent it makes up for it (outbox.ts, replay.ts).
// - The log overflows, or is evicted, flushed or rolled back. The reader finds that its place is gone, and lays a
//   floor in the same write that moves its place: nothing from before then is served, and a sweep removes it. A
//   `clear` travels as a floor too, since the regions hold different keys.
// - The record of progress is lost, or there never was one. It begins anew with a floor.
// - A region had no instance, or an instance is new or was frozen. It reads the record before it serves an entry,
//   and an old record vouches for nothing older than `maxLag`.
// - Clocks differ. Progress, floors and ages are all on the reading region's clock, and holds travel as durations.
//   The time heard is taken before the log is asked for. Only go-live times are translated (go-live.ts).
//
// Budgets are claimed at home, in blocks (allowance.ts). A region that is cut off has a share of each (shares.ts).

import { StoreLink } from '../store/link.js'
import type { Store, WriteResult } from '../store/store.js'
import { RegionEmitter, type RegionEvents } from './events.js'
import { RegionalFleet } from './fleet.js'
import { RegionKeys } from './keys.js'
import { type RegionalStoreOptions, toSettings } from './options.js'
import { subscribeTiers } from './tiers.js'

export type { RegionalStoreOptions, RegionEvents }

/** What {@link regionalStore} gives. */
export interface RegionalStore extends Store {
  /** Says that each region holds values of its own, so that `adopt` refuses it, as `writeBehind` does for a queue. */
  readonly isRegional: true
  /**
   * Listens for an event, until the result is called. With no listener, one that needs attention is a process warning.
   *
   * @example
   * ```ts
   * import type { RegionalStore } from 'stillwarm/regions'
   *
   * declare const store: RegionalStore
   *
   * store.on('lag', ({ region, isBehind }) => log(region, isBehind ? 'is cut off' : 'is back'))
   * ```
   */
  on<Name extends keyof RegionEvents>(
    name: Name,
    listener: (event: RegionEvents[Name]) => unknown,
  ): () => void
}

/** For the store's own commands. It allows for opening a connection to the other side of the world. */
const TIMEOUT_MS = 2000

/**
 * A store for a fleet in several regions, each with a store of its own. Reads and loads stay `here`. An invalidation
 * resolves once it is applied and recorded here, and reaches every other region as a removal. Budgets are claimed at
 * `home`.
 *
 * @example
 * ```ts
 * import { createClient } from 'stillwarm'
 * import { redisStore } from 'stillwarm/redis'
 * import { regionalStore } from 'stillwarm/regions'
 *
 * const regions = { eu: redisStore('redis://cache.eu.internal'), us: redisStore('redis://cache.us.internal') }
 * const client = createClient({ store: regionalStore({ here: 'us', home: 'eu', regions }) })
 * ```
 */
export function regionalStore(options: RegionalStoreOptions): RegionalStore {
  const { stores, ...settings } = toSettings(options)
  const local = stores.get(settings.here) as Store
  const events = new RegionEmitter()
  /** The longest prefix comes first, since `a:b` and `a` may both be in use. */
  let fleets: RegionalFleet[] = []
  let links: StoreLink[] = []
  let users = 0

  /** A store is not told its clients' prefix. Each client's first heartbeat shows it, before the client reads. */
  function fleetNamedBy(controlKey: string): RegionalFleet | undefined {
    const prefix = controlKey.slice(0, Math.max(0, controlKey.indexOf('!')))
    const known = fleets.find(({ context }) => context.keys.prefix === prefix)
    if (known || !prefix || users === 0) return known
    const keys = new RegionKeys(prefix)
    // These links report nothing. Whoever sent a command hears of its failure.
    const linking = {
      clock: settings.clock,
      timeout: TIMEOUT_MS,
      probeKey: keys.control('probe:'),
      onError() {},
      onCircuit() {},
    }
    const own = new Map([...stores].map(([name, store]) => [name, new StoreLink(store, linking)]))
    const linkTo = (region: string): StoreLink => own.get(region) as StoreLink
    const fleet = new RegionalFleet({ ...settings, keys, events, link: linkTo(settings.here), linkTo })
    links.push(...own.values())
    fleets = [...fleets, fleet].sort((a, b) => b.context.keys.prefix.length - a.context.keys.prefix.length)
    return fleet
  }

  function fleetOf(key: string): RegionalFleet | undefined {
    return fleets.find(
      ({ context: { keys } }) => key.startsWith(keys.allItems) || key.startsWith(keys.control('')),
    )
  }

  async function readScreened(keys: readonly string[]): Promise<(Buffer | null)[]> {
    const found = await local.read(keys)
    return Promise.all(
      keys.map((key, at) => fleetOf(key)?.screen(key, found[at] ?? null) ?? found[at] ?? null),
    )
  }

  return {
    now: () => local.now(),
    isRemote: local.isRemote,
    isRegional: true,
    // That is asked of a load's commit, which is not recorded. Under `replicaLag` its batch may wait for a read.
    writesInOneTrip: local.writesInOneTrip && settings.replicaLag === 0,
    evicts: local.evicts,
    partition: local.partition?.bind(local),
    shard: local.shard?.bind(local),
    watch: local.watch?.bind(local),
    addToSet: local.addToSet?.bind(local),
    on: (name, listener) => events.on(name, listener),

    read(keys) {
      const now = local.now()
      let isAllTrusted = true
      for (const { follower, trust, budgets } of fleets) {
        follower.noteUse()
        isAllTrusted &&= now < trust.allUntil && !budgets.mayPause
      }
      return isAllTrusted ? local.read(keys) : readScreened(keys)
    },

    write(writes): Promise<WriteResult[]> {
      // A batch comes from one client, and so from one fleet.
      for (const { key, notify } of writes) {
        const fleet = notify === undefined ? fleetOf(key) : fleetNamedBy(notify)
        if (fleet) return fleet.write(writes)
      }
      return local.write(writes)
    },

    async claim(key, claim) {
      if (claim.sequence === 0 && /^[^!]+!budget:/.test(key))
        return (stores.get(settings.home) as Store).claim(key, claim)
      const fleet = fleetNamedBy(key)
      const start = fleet?.context.keys.budget('')
      // A branch has budgets of its own, and stays in its region.
      if (!fleet || !start || !key.startsWith(start)) return local.claim(key, claim)
      return fleet.budgets.claim(key.slice(start.length), claim)
    },

    roster(key, change) {
      // A command that only looks, such as `verify`, starts no work.
      if (change) fleetNamedBy(key)
      return local.roster(key, change)
    },

    subscribe(channel, subscriber) {
      const fleet = fleetNamedBy(channel)
      if (channel !== fleet?.context.keys.changes) return local.subscribe(channel, subscriber)
      fleet.follower.noteUse()
      return subscribeTiers(local, channel, fleet.trust, subscriber)
    },

    scan: (prefix, cursor, count) => local.scan(prefix, cursor, count),
    tally: (key, request) => local.tally(key, request),

    retain() {
      const releases = [...stores.values()].map((store) => store.retain())
      let isReleased = false
      users++
      return async () => {
        if (isReleased) return
        isReleased = true
        if (--users === 0) {
          const [closing, closingLinks] = [fleets, links]
          ;[fleets, links] = [[], []]
          await Promise.all(closing.map((fleet) => fleet.close()))
          // What is still on its way is background work, which another instance repeats.
          for (const link of closingLinks) link.close()
        }
        await Promise.all(releases.map((release) => release()))
      }
    },
  }
}
