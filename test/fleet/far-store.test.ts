import { describe, expect, test } from 'vitest'
import { fleet, metered, range, user1, user3, V2, v1, v3 } from '../support/fleet.js'

const ttl = '1h'
const need = ['paymentTier']

/** Old entries, an origin whose calls take 20 ms, and instances that are `trip` ms from the store. */
async function far(count, trip = 20) {
  const world = fleet()
  await world
    .client()
    .cache(v1, { ttl })
    .setMany(range(count).map((id) => [id, user1(id)]))
  const store = { ...world.store }
  for (const name of ['read', 'write', 'scan', 'claim', 'roster', 'tally']) {
    store[name] = async (...args) => {
      await world.sleep(trip / 2)
      return world.store[name](...args).finally(() => world.sleep(trip / 2))
    }
  }
  const fetch = metered(world, 20, () => 'pro')
  const instance = (limits, hydrator = { fetch }) =>
    world
      .client({ store, origins: { payments: limits } })
      .cache(v3, { ttl, hydrate: { paymentTier: { origin: 'payments', ...hydrator } } })
  return { ...world, far: store, fetch, instance }
}

const perSecond = ({ startedAt }) => (1000 * startedAt.length) / (startedAt.at(-1) - startedAt[0] + 20)

describe('a backfill 20 ms from the store', () => {
  test('keeps its slots busy, and makes each call once', async () => {
    const { clock, instance, fetch } = await far(600)
    expect(await clock.run(instance({ concurrency: 10 }).backfill())).toMatchObject({ completed: 600 })
    expect({ ...fetch }).toMatchObject({ calls: 600, peak: 10 })
    expect(perSecond(fetch)).toBeGreaterThan(0.8 * 500)
  })

  test.each([50, 400])('comes near a rate of %d, and never passes it', async (rate) => {
    const { clock, instance, fetch } = await far(2.5 * rate)
    await clock.run(instance({ concurrency: 10, perSecond: rate }).backfill())
    const times = fetch.startedAt
    expect(Math.min(...times.slice(rate).map((time, at) => time - times[at]))).toBeGreaterThanOrEqual(1000)
    expect(perSecond(fetch)).toBeGreaterThan(0.8 * rate)
  })

  test('reloads as quickly', async () => {
    const world = await far(600)
    const load = metered(world, 20, (id) => user3(id))
    const cache = world
      .client({ store: world.far, origins: { user: { concurrency: 4 } } })
      .cache(v1.version(2, V2, { reload: true }), { ttl, load })
    await world.clock.run(cache.backfill())
    expect({ ...load }).toMatchObject({ calls: 600, peak: 4 })
    expect(perSecond(load)).toBeGreaterThan(0.8 * 200)
  })

  test('takes few locks in vain where maxLoads, and not the budget, holds it back', async () => {
    const world = await far(200)
    let locks = 0
    const { write } = world.far
    world.far.write = (writes) => {
      locks += writes.filter(({ action }) => action === 'mint').length
      return write(writes)
    }
    const load = metered(world, 20, (id) => user3(id))
    const cache = world
      .client({ store: world.far })
      .cache(v1.version(2, V2, { reload: true }), { ttl, load, maxLoads: 2 })
    expect(await world.clock.run(cache.backfill())).toMatchObject({ completed: 200 })
    expect(load.peak).toBe(2)
    expect(locks).toBeLessThan(300)
  })

  test('shares the budget with another, within its limit', async () => {
    const world = await far(600)
    const caches = range(2).map(() => world.instance({ concurrency: 6 }))
    await world.clock.run(
      Promise.all(caches.map((cache, at) => cache.getMany(range(600).filter((id) => id % 2 === at)))),
    )
    await world.idle()
    expect({ ...world.fetch }).toMatchObject({ calls: 600, peak: 6 })
    expect(perSecond(world.fetch)).toBeGreaterThan(0.7 * 300)
  })

  test('makes way for a caller on another instance, two round trips later at most than if it reused no slot', async () => {
    async function meanWait(isReusing) {
      const world = await far(500)
      const { claim } = world.far
      if (!isReusing) world.far.claim = (key, it) => claim(key, { ...it, roundTrip: undefined })
      const limits = { concurrency: 2, overBudget: 'reject' }
      const other = world.instance(limits)
      world.instance(limits).backfill()
      await world.clock.advance(500)
      let waited = 0
      for (const id of range(8).map((at) => `late${at}`)) {
        await world.put(`sw:user:${id}`, await world.raw('sw:user:499'))
        const askedAt = world.clock.now()
        await world.clock.run(other.get(id, { need }))
        waited += world.clock.now() - askedAt
        await world.clock.advance(203)
      }
      expect(world.fetch.peak).toBe(2)
      return waited / 8
    }
    const [reusing, claiming] = [await meanWait(true), await meanWait(false)]
    expect(reusing).toBeLessThanOrEqual(claiming + 2 * 20)
  })

  test('begins no call after it is aborted, and leaves no lock', async () => {
    const world = await far(400)
    const stop = new AbortController()
    const backfill = world.instance({ concurrency: 10 }).backfill({ signal: stop.signal })
    await world.clock.advance(600)
    const calls = world.fetch.calls
    stop.abort(new Error('stopped'))
    await expect(world.clock.run(backfill)).rejects.toThrow('stopped')
    await world.idle()
    expect(world.fetch.calls).toBe(calls)
    expect((await world.store.scan('sw!lock', undefined, 10_000)).keys).toEqual([])
  })
})

describe('when many instances have background work', () => {
  async function crowd(instances) {
    const world = await far(2001, 0)
    const served = new Set()
    let claims = 0
    const { claim } = world.far
    world.far.claim = (...args) => {
      claims++
      return claim(...args)
    }
    const each = 2000 / instances
    const caches = range(instances).map((at) => {
      const fetch = () => served.add(at) && world.fetch()
      return world.instance({ concurrency: 10 }, { fetch })
    })
    await world.clock.run(
      Promise.all(caches.map((cache, at) => cache.getMany(range(2000).slice(at * each, (at + 1) * each)))),
    )
    await world.clock.advance(500)
    claims = 0
    await world.clock.advance(2000)
    return { ...world, caches, served, claimsPerSecond: claims / 2 }
  }

  test.each([20, 200])('%d of them claim at one pace, and each has its turn', async (instances) => {
    const world = await crowd(instances)
    expect(world.claimsPerSecond).toBeLessThan(600)
    expect(world.served.size).toBeGreaterThan(0.75 * instances)

    const askedAt = world.clock.now()
    await world.clock.run(world.caches[0].get('2000', { need }))
    expect(world.clock.now() - askedAt, 'a caller does not wait for a turn').toBeLessThan(60)
    await world.idle()
    expect({ ...world.fetch }).toMatchObject({ calls: 2001, peak: 10 })
  })
})

test('callers on many instances, who want most of the budget, are served as it frees', async () => {
  const world = await far(330, 2)
  const caches = range(20).map(() => world.instance({ concurrency: 10, overBudget: 'reject' }))
  const waits = []
  for (const id of range(330)) {
    const askedAt = world.clock.now()
    waits.push(caches[id % 20].get(id, { need }).then(() => world.clock.now() - askedAt))
    await world.clock.advance(3)
  }
  expect(Math.max(...(await world.clock.run(Promise.all(waits))))).toBeLessThan(150)
  expect(world.fetch.peak).toBeLessThanOrEqual(10)
})

test('instances that start under a throttle do not refill its bucket at the rate in their code', async () => {
  const world = await far(400, 2)
  await world.put('sw!throttle:payments', Buffer.from(JSON.stringify({ perSecond: 5 })))
  const start = (ids) => world.instance({ concurrency: 1, perSecond: 1000 }).getMany(ids)
  start(range(100))
  for (const at of range(40)) {
    await world.clock.advance(50)
    start([`${100 + Number(at)}`])
  }
  const times = world.fetch.startedAt
  expect(times.length).toBeGreaterThan(5)
  expect(Math.min(...times.slice(5).map((time, at) => time - times[at]))).toBeGreaterThanOrEqual(1000)
})
