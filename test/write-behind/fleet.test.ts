import { describe, expect, it } from 'vitest'
import { memoryStore } from '../../src/index.js'
import { regionalStore } from '../../src/regions/index.js'
import { faultyStore } from '../../src/testing/faulty-store.js'
import { metered, range } from '../support/fleet.js'
import { behindFleet, counts } from './support.js'

describe('instances at different distances from the queue', () => {
  const at = (world, latency, options = {}, seed = latency) =>
    world.instance(counts, {
      ...options,
      queue: faultyStore(world.queue, { clock: world.clock, seed, latency }),
    })

  /** Has each cache write again and again, until the result is called. */
  function keepWriting(caches, write) {
    let isOver = false
    const writing = caches.map(async (cache, who) => {
      for (let serial = 0; !isOver; serial++) await write(cache, who, serial)
    })
    return () => {
      isOver = true
      return Promise.all(writing)
    }
  }

  it('all make progress, though there are 24, and together never pass maxPending', async () => {
    const world = behindFleet()
    const options = { maxPending: 30, saveMany: metered(world, 200, world.save) }
    const caches = range(24).map((who) => at(world, +who % 4 ? 2 : 20, options, +who + 1))
    const written = caches.map(() => 0)
    let [acknowledged, most] = [0, 0]
    const stop = keepWriting(caches, async (cache, who, serial) => {
      await cache.set(`${who}-${serial}`, 1)
      written[who]++
      most = Math.max(most, ++acknowledged - world.rows.size)
    })
    await world.clock.advance(4000)
    expect([Math.min(...written) > 0, most]).toEqual([true, 30])
    await world.run(stop().then(() => caches[0].flush()))
    expect(world.rows.size).toBe(acknowledged)
  })

  it.each([
    ['other keys', (who, serial) => `${who}-${serial}`],
    ['the same key', () => 'k'],
  ])('let a far one write while near ones never stop writing %s', async (_, keyOf) => {
    const world = behindFleet()
    const near = [1, 2, 3].map((seed) => at(world, 4, { timeout: '3s' }, seed))
    const far = at(world, 160, { timeout: '5s', client: { storeTimeout: '1s' } })
    const stop = keepWriting(near, (cache, who, serial) => cache.set(keyOf(who, serial), 1))
    for (const value of [2, 3]) await expect(world.run(far.set('k', value))).resolves.toBeUndefined()
    await world.run(stop())
  })

  it('let a far one save the rest of a batch, though it cannot keep up with one of its keys', async () => {
    const world = behindFleet()
    const near = at(world, 2, { client: world.withoutBudget })
    await world.run(near.setMany(['hot', 'cold'].map((key) => [key, 1])))
    const stop = keepWriting([near], (cache) => cache.set('hot', 2))
    const far = at(world, 80)
    await world.clock.advance(4000)
    expect(world.rows.get('cold')).toBe(1)
    await world.run(stop().then(() => far.flush()))
    expect(world.rows.get('hot')).toBe(2)
  })

  it('never take a write as replaced by an update that did not see it', async () => {
    const world = behindFleet()
    const stop = keepWriting([at(world, 4)], (cache) => cache.update('k', (it = 0) => it + 1))
    const far = at(world, 80)
    const setting = far.set('k', 1_000_000)
    await world.clock.advance(1000)
    await world.run(Promise.all([stop(), setting]).then(() => far.flush()))
    expect(world.rows.get('k')).toBeGreaterThanOrEqual(1_000_000)
  })
})

describe('regions that share one queue', () => {
  function twoRegions() {
    const world = behindFleet()
    const { clock } = world
    const stores = { eu: world.store, us: memoryStore({ clock }) }
    const storeIn = (here) => {
      const wire = ([name, store]) => [name, faultyStore(store, { clock, latency: name === here ? 0 : 80 })]
      const regions = Object.fromEntries(Object.entries(stores).map(wire))
      return regionalStore({ here, home: 'eu', regions, clock })
    }
    const join = (here) => world.instance(counts, { delay: '1h', client: { store: storeIn(here) } })
    return { world, storeIn, eu: join('eu'), us: join('us') }
  }

  it("read each other's writes before they are saved, lose no update, and save on closing", async () => {
    const { world, eu, us } = twoRegions()
    world.rows.set('k', 0)
    await world.clock.advance(2000)
    expect(await world.run(us.get('k'))).toBe(0)
    await world.run(eu.set('k', 10).then(() => world.sleep(1000)))
    expect([await world.run(us.get('k')), world.batches]).toEqual([10, []])

    await world.run(Promise.all([eu, us, eu, us].map((cache) => cache.update('k', (it) => it + 1))))
    await world.run(Promise.all([us.set('k2', 1), eu.get('k2'), us.client.close()]))
    await world.clock.advance(1000)
    expect(await world.run(eu.getMany(['k', 'k2']))).toEqual([14, 1])
    expect(Object.fromEntries(world.rows)).toEqual({ k: 14, k2: 1 })
  })
})

it('refuses a regional store as the queue, even one that is said never to evict', () => {
  const world = behindFleet()
  const { clock } = world
  const regions = { eu: memoryStore({ clock }), us: memoryStore({ clock }) }
  const queue = regionalStore({ here: 'eu', home: 'eu', regions, clock })
  expect(() => world.instance(counts, { queue, queueNeverEvicts: true })).toThrow(/cannot be a regionalStore/)
})
