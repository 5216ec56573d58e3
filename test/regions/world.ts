import { z } from 'zod'
import { type ClientOptions, contract, createClient, memoryStore, type Store } from '../../src/index.js'
import { type RegionalStoreOptions, regionalStore } from '../../src/regions/index.js'
import { type FaultyStore, fakeClock, faultyStore } from '../../src/testing/index.js'

export const user = contract('user').version(1, z.object({ row: z.number() }))

/** Three regions on memory stores and one injected clock, with a database that they share. */
export function threeRegions(shared: Partial<RegionalStoreOptions> = {}, skews: Record<string, number> = {}) {
  const clock = fakeClock()
  const storeIn = (name: string) =>
    memoryStore({ clock: { ...clock, now: () => clock.now() + (skews[name] ?? 0) } })
  const stores: Record<string, Store> = { eu: storeIn('eu'), us: storeIn('us'), ap: storeIn('ap') }
  const wires: { from: string; to: string; store: FaultyStore }[] = []
  const db = { row: 1, loads: 0, loadTime: 0 }

  function join(here: string, options: ClientOptions = {}, cacheOptions: object = {}) {
    const own = Object.entries(stores).map(([to, store]) => ({
      from: here,
      to,
      store: faultyStore(store, { clock, latency: to === here ? 0 : 80, seed: wires.length + 1 }),
    }))
    wires.push(...own)
    const regions = Object.fromEntries(own.map(({ to, store }) => [to, store]))
    let step = 0
    const ownClock = { ...clock, now: () => clock.now() + step }
    const store = regionalStore({ here, home: 'eu', regions, clock: ownClock, ...shared })
    const events: object[] = []
    const errors: Error[] = []
    store.on('lag', ({ region, isBehind }) => events.push({ region, isBehind }))
    store.on('drop', ({ region }) => events.push({ dropped: region }))
    store.on('error', (error) => errors.push(error))
    const client = createClient({ store, clock: ownClock, ...options })
    client.on('error', (error) => errors.push(error))
    const cache = client.cache(user, {
      ttl: '1d',
      tags: (_, key) => [`tag of ${key}`],
      async load() {
        const { row } = db
        db.loads++
        if (db.loadTime) await new Promise<void>((done) => clock.after(db.loadTime, done))
        return { row }
      },
      ...cacheOptions,
    })
    const kill = () => {
      for (const wire of own) wire.store.silence()
      wires.splice(wires.indexOf(own[0]), own.length)
    }
    const rowOf = async (key: string) => (await clock.run(cache.get(key))).row
    /** Changes this process's time of day. Its timers and the stores' clocks go on as they were. */
    const stepClock = (ms: number) => {
      step += ms
    }
    return { store, client, cache, events, errors, kill, rowOf, stepClock, wireTo: regions }
  }

  const keysIn = async (region: string, start: string) =>
    (await stores[region].scan(start, undefined, 1e6)).keys
  /** The wires to and from a region; or with `only`, just those from it to that region's store. */
  const between = (region: string, only?: string) =>
    wires.filter(({ from, to }) =>
      only ? from === region && to === only : from !== to && [from, to].includes(region),
    )
  return {
    clock,
    stores,
    db,
    join,
    /** Lets new regions meet, and reload what they cached before they had. */
    settle: () => clock.advance(35_000),
    cutOff: (region: string, only?: string) => between(region, only).map(({ store }) => store.silence()),
    mend: (region: string) => between(region).map(({ store }) => store.recover()),
    keysIn,
    async evict(region: string, start: string) {
      const keys = await keysIn(region, start)
      await stores[region].write(keys.map((key) => ({ key, when: 'always', action: 'remove' })))
    },
  }
}
