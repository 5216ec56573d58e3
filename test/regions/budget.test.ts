import { expect, test, vi } from 'vitest'
import { z } from 'zod'
import { sleep } from '../../src/base/clock.js'
import { contract, createClient, memoryStore, type OriginOptions } from '../../src/index.js'
import { encodeThrottle } from '../../src/origin/throttle.js'
import { Block } from '../../src/regions/block.js'
import type { StoreLink } from '../../src/store/link.js'
import { fakeClock } from '../../src/testing/index.js'
import { threeRegions } from './world.js'

const v1 = contract('plan').version(1, z.object({ id: z.number() }))
const v2 = v1.version(2, z.object({ id: z.number(), tier: z.string() }), { hydrate: { tier: 'background' } })

const PATIENT = { maxWait: '20s', overBudget: 'reject' } as const
const NINE = ['eu', 'us', 'ap'].flatMap((region) => [region, region, region])

/** An instance for each name, in regions that each have `entries` to migrate, and an origin that takes `callMs`. */
async function migration(names: string[], limits: OriginOptions | OriginOptions[], entries: number) {
  const world = threeRegions()
  const { clock, stores } = world
  const origin = { callMs: 10, running: 0, most: 0, calls: [] as { region: string; at: number }[] }
  const regions = names.map((region, at) => {
    const origins = { 'plan.tier': Array.isArray(limits) ? limits[at] : limits }
    const instance = world.join(region, { origins })
    async function tier() {
      origin.calls.push({ region, at: clock.now() })
      origin.most = Math.max(origin.most, ++origin.running)
      await sleep(clock, origin.callMs)
      origin.running--
      return 'gold'
    }
    return { ...instance, cache: instance.client.cache(v2, { ttl: '1h', hydrate: { tier } }) }
  })
  await clock.advance(3000)
  for (const region of new Set(names)) {
    const old = createClient({ store: stores[region], clock }).cache(v1, { ttl: '1h' })
    await clock.run(old.setMany(Array.from({ length: entries }, (_, id) => [id, { id }] as const)))
  }
  const throttle = (bytes: Buffer) =>
    stores.eu.write([{ key: 'sw!throttle:plan.tier', when: 'always', action: 'put', bytes, ttl: 600_000 }])
  const busiestSecond = (since = 0) => {
    const times = origin.calls.map(({ at }) => at).filter((at) => at >= since)
    return Math.max(...times.map((from) => times.filter((at) => at >= from && at < from + 1000).length))
  }
  const backfill = () => Promise.all(regions.map(({ cache }) => cache.backfill()))
  /** Has the instances take turns to read a new key, and gives how long each caller waited for its field. */
  async function readInTurn(count: number, everyMs: number) {
    const waits = []
    for (let id = 0; id < count; id++) {
      const began = clock.now()
      const read = regions[id % regions.length].cache.get(id, { need: ['tier'] })
      waits.push(read.then(() => clock.now() - began))
      await clock.advance(everyMs)
    }
    return clock.run(Promise.all(waits))
  }
  return { ...world, origin, regions, throttle, busiestSecond, backfill, readInTurn }
}

test('three migrations share one concurrency, and each gets its turn', async () => {
  const { clock, origin, backfill } = await migration(['eu', 'us', 'ap'], { concurrency: 2 }, 300)
  await clock.run(backfill())
  expect([origin.calls.length, origin.most]).toEqual([900, 2])
  expect(new Set(origin.calls.slice(0, 600).map(({ region }) => region)).size).toBe(3)
})

test('three migrations share one rate, and use most of it', async () => {
  const { clock, backfill, busiestSecond } = await migration(
    ['eu', 'us', 'ap'],
    { concurrency: 8, perSecond: 60 },
    200,
  )
  const began = clock.now()
  await clock.run(backfill())
  expect(busiestSecond()).toBeLessThanOrEqual(60)
  expect(600 / ((clock.now() - began) / 1000)).toBeGreaterThan(0.7 * 60)
})

test('distance from home does not starve a migration', async () => {
  const { clock, backfill } = await migration(['us'], { concurrency: 2 }, 1000)
  const began = clock.now()
  await clock.run(backfill())
  // The budget allows 200 calls a second. With a trip home for each call, it would be about 22.
  expect(1000 / ((clock.now() - began) / 1000)).toBeGreaterThan(140)
})

test('instances that wait for the only slot leave the rate to the one that has it', async () => {
  const { origin, readInTurn, busiestSecond } = await migration(
    NINE,
    { ...PATIENT, concurrency: 1, perSecond: 12 },
    100,
  )
  await readInTurn(100, 30)
  expect(busiestSecond()).toBeLessThanOrEqual(12)
  expect(100 / ((origin.calls[99].at - origin.calls[0].at) / 1000)).toBeGreaterThan(0.6 * 12)
})

test('a slot goes back when its work runs out, so that callers elsewhere do not wait out its term', async () => {
  const { readInTurn } = await migration(NINE, { ...PATIENT, concurrency: 1 }, 30)
  expect(Math.max(...(await readInTurn(30, 250)))).toBeLessThan(600)
})

test('the lowest limits in any region apply to all', async () => {
  const limits = [{ concurrency: 1, perSecond: 20 }, { concurrency: 8 }]
  const { clock, origin, regions, busiestSecond } = await migration(['ap', 'us'], limits, 80)
  await clock.run(regions[0].cache.get(0, { need: ['tier'] }))
  await clock.advance(1000)
  await clock.run(regions[1].cache.backfill())
  expect([origin.calls.length, origin.most]).toEqual([81, 1])
  expect(busiestSecond()).toBeLessThanOrEqual(20)
})

test("home's throttle slows, pauses and resumes every region", async () => {
  const { clock, origin, backfill, throttle, busiestSecond } = await migration(
    ['us', 'ap'],
    { concurrency: 2 },
    300,
  )
  await throttle(encodeThrottle({ perSecond: 5 }))
  const done = backfill()
  await clock.advance(5000)
  expect(busiestSecond()).toBe(5)

  await throttle(encodeThrottle({ paused: true }))
  await clock.advance(2000)
  const calls = origin.calls.length
  await clock.advance(10_000)
  expect(origin.calls.length).toBe(calls)

  await throttle(encodeThrottle({}))
  await clock.run(done)
  expect(origin.calls.length).toBe(600)
})

test('the lowest rate applies to all when it is under a call a second', async () => {
  const { clock, origin, regions } = await migration(
    ['ap', 'us'],
    [{ perSecond: 0.25 }, { perSecond: 10 }],
    20,
  )
  await clock.run(regions[0].cache.get(0))
  await clock.advance(1000)
  regions[1].cache.backfill()
  await clock.advance(15_000)
  expect(origin.calls.length).toBe(4)
})

test.for([1, 50])(
  'a very low throttle that is raised to %i a second holds up no later call',
  async (perSecond) => {
    const { clock, origin, backfill, throttle } = await migration(['us'], {}, 200)
    await throttle(encodeThrottle({ perSecond: 0.001 }))
    backfill()
    await clock.advance(3000)
    expect(origin.calls.length).toBe(1)
    await throttle(encodeThrottle({ perSecond }))
    await clock.advance(6000)
    expect(origin.calls.length).toBeGreaterThan(3 * perSecond)
  },
)

test.for([
  ['back', -3_600_000],
  ['forward', 3_600_000],
] as const)('a clock that is set %s neither stops the rate nor lifts it', async ([, step]) => {
  const { clock, origin, regions, backfill, busiestSecond } = await migration(['us'], { perSecond: 20 }, 100)
  backfill()
  while (origin.calls.length < 40) await clock.advance(10)
  regions[0].stepClock(step)
  await clock.advance(6000)
  expect([origin.calls.length, busiestSecond()]).toEqual([100, 20])
})

test('a long call keeps its slot when the clock is set forward', async () => {
  const { clock, origin, regions } = await migration(['us', 'eu'], { concurrency: 1 }, 1)
  origin.callMs = 4000
  regions[0].cache.get(0)
  while (origin.calls.length === 0) await clock.advance(10)
  regions[0].stepClock(3_600_000)
  regions[1].cache.get(0)
  await clock.advance(5000)
  expect([origin.calls.length, origin.most]).toEqual([2, 1])
})

test('an instance that closes leaves the rate to the others a second later', async () => {
  const { clock, origin, regions, busiestSecond } = await migration(['us', 'eu'], { perSecond: 10 }, 20)
  for (let id = 0; id < 10; id++) regions[0].cache.get(id)
  while (origin.calls.length < 10) await clock.advance(10)
  await clock.advance(20)
  await clock.run(regions[0].client.close())
  regions[1].cache.backfill()
  await clock.advance(2000)
  expect([origin.calls.length, busiestSecond()]).toEqual([20, 10])
})

test('an instance that closes while it asks for a slot does not keep it', async () => {
  const { clock, origin, regions, stores } = await migration(['us', 'eu'], { concurrency: 1 }, 1)
  const { claim } = stores.eu
  let closing: Promise<void> | undefined
  stores.eu.claim = (key, asked) => {
    if (asked.background > 0) closing ??= regions[0].client.close()
    return claim(key, asked)
  }
  regions[0].cache.get(0)
  while (!closing) await clock.advance(10)
  await clock.run(closing)
  regions[1].cache.get(0)
  await clock.advance(500)
  expect(origin.calls).toMatchObject([{ region: 'eu' }])
})

test('a block does not use slots that its next claim has already given back', async () => {
  const clock = fakeClock()
  const home = memoryStore({ clock })
  const link = { call: async (send) => (await Promise.all([send(home), sleep(clock, 80)]))[0] } as StoreLink
  const block = new Block(link, 'budget', { instance: 'a', concurrency: 2, perSecond: undefined }, clock)
  const asking = block.exchange({ urgent: 2, background: 0 }, 2)
  await clock.run(Promise.all([asking, block.exchange({ urgent: 0, background: 0 }, 2)]))
  expect([block.grant?.inUse, block.room]).toEqual([0, 0])
})

test('with home out of reach, background work stops and waiting callers use their share', async () => {
  const { clock, origin, regions, cutOff, mend } = await migration(['us'], { ...PATIENT, concurrency: 6 }, 60)
  const [{ cache, errors }] = regions
  cutOff('eu')
  for (let id = 0; id < 20; id++) await clock.run(cache.get(id))
  await clock.advance(4000)
  expect(origin.calls).toEqual([])
  expect(errors.map(({ message }) => message)).toContainEqual(expect.stringContaining('at home, in "eu"'))

  await clock.run(Promise.all(Array.from({ length: 20 }, (_, id) => cache.get(20 + id, { need: ['tier'] }))))
  expect([origin.calls.length, origin.most]).toEqual([20, 2])

  mend('eu')
  await clock.advance(8000)
  await clock.run(cache.get(0))
  await clock.advance(1000)
  expect(origin.calls.length).toBe(21)
})

test('a caller in a region that has long been cut off does not wait for its share', async () => {
  const { clock, regions, cutOff, readInTurn } = await migration(['us'], PATIENT, 1)
  cutOff('eu')
  for (let second = 0; second < 10; second++) {
    await clock.run(regions[0].cache.peek('other'))
    await clock.advance(1000)
  }
  expect((await readInTurn(1, 0))[0]).toBeLessThan(100)
})

test('a backfill in a region that is cut off waits, and ends once home is back', async () => {
  const { clock, origin, backfill, cutOff, mend } = await migration(['us'], {}, 50)
  cutOff('eu')
  const done = backfill()
  await clock.advance(20_000)
  expect(origin.calls).toEqual([])
  mend('eu')
  await clock.run(done)
  expect(origin.calls.length).toBe(50)
})

test('the pause of a region that was cut off ends even if its clock was set back', async () => {
  const { clock, origin, regions, backfill, cutOff, mend } = await migration(['us'], {}, 5)
  cutOff('eu')
  backfill()
  // By now the paused client has stopped claiming, and so home is no longer asked.
  await clock.advance(9500)
  regions[0].stepClock(-3_600_000)
  mend('eu')
  await clock.advance(10_000)
  expect(origin.calls.length).toBe(5)
})

test('an instance whose work is done stops asking home', async () => {
  const { clock, regions, backfill } = await migration(['us'], { perSecond: 20 }, 30)
  await clock.run(backfill())
  await clock.advance(3000)
  const claim = vi.spyOn(regions[0].wireTo.eu, 'claim')
  await clock.advance(10_000)
  expect(claim).not.toHaveBeenCalled()
})

test.for([
  ['both ways', undefined],
  ['only on its way to home', 'eu'],
])('the others leave a region its share while it is cut off %s, and no longer', async ([, to]) => {
  const limits = { ...PATIENT, concurrency: 6, perSecond: 30 }
  const world = await migration(['us', 'eu'], limits, 700)
  const { clock, origin, regions, busiestSecond } = world
  const callsIn = (region: string, since: number) =>
    origin.calls.filter((call) => call.region === region && call.at > since).length
  const done = regions[1].cache.backfill()
  await clock.advance(2000)
  world.cutOff('us', to)
  const reads = Array.from({ length: 80 }, (_, id) => regions[0].cache.get(id, { need: ['tier'] }))
  await clock.run(Promise.all(reads))
  expect(busiestSecond()).toBeLessThanOrEqual(30)
  expect(callsIn('us', clock.now() - 3000)).toBeGreaterThan(0.8 * 30)
  expect(callsIn('eu', clock.now() - 3000)).toBeGreaterThan(0.8 * 60)

  world.mend('us')
  await clock.advance(9000)
  expect(busiestSecond(clock.now() - 2000)).toBe(30)
  await clock.run(done)
})

test('a notice that is slow to reach the store counts from when it got there', async () => {
  const world = await migration(['us', 'eu'], { ...PATIENT, concurrency: 6 }, 600)
  const { clock, origin, regions, stores } = world
  const { write } = stores.us
  const arrival = clock.advance(9000)
  stores.us.write = async (writes) => {
    if (writes.some(({ key }) => key === 'sw!regions:cut-off')) await arrival
    return write(writes)
  }
  origin.callMs = 200
  world.cutOff('us', 'eu')
  regions[1].cache.backfill()
  await arrival
  await clock.advance(100)
  await clock.run(Promise.all([0, 1, 2, 3].map((id) => regions[0].cache.get(id, { need: ['tier'] }))))
  expect(origin.most).toBe(6)
})

test('a share does not go by a raised throttle, which may since have been reset', async () => {
  const world = await migration(['us'], { ...PATIENT, concurrency: 6, perSecond: 30 }, 40)
  const { clock, origin, regions, busiestSecond } = world
  await world.throttle(encodeThrottle({ concurrency: 60, perSecond: 3000 }))
  await world.readInTurn(1, 3000)
  await world.throttle(encodeThrottle({}))
  world.cutOff('us')
  origin.callMs = 100
  await clock.run(
    Promise.all(Array.from({ length: 40 }, (_, id) => regions[0].cache.get(id, { need: ['tier'] }))),
  )
  expect([origin.most, busiestSecond()]).toEqual([2, 10])
})

test("an instance at home whose claims fail is left its share, and still reads home's throttle", async () => {
  const { clock, origin, regions, throttle } = await migration(
    ['eu', 'us'],
    { ...PATIENT, concurrency: 6 },
    300,
  )
  const [{ cache, store, wireTo }, us] = regions
  const { claim } = wireTo.eu
  // As in a cluster, where one instance has lost the primary that holds the budget.
  wireTo.eu.claim = (key, asked) =>
    key.includes('!budget:') ? Promise.reject(new Error('down')) : claim(key, asked)
  const bytes = encodeThrottle({ concurrency: 6 })
  await throttle(bytes)
  origin.callMs = 200
  us.cache.backfill()
  await clock.run(Promise.all([0, 1, 2, 3].map((id) => cache.get(id, { need: ['tier'] }))))
  expect.soft(origin.most).toBe(6)
  expect(await clock.run(store.read(['sw!throttle:plan.tier']))).toEqual([bytes])
})

test('a version that went live in one region is live in all, on the clock of each', async () => {
  const named = contract('person').version(1, z.object({ name: z.string() }))
  const withRole = named.version(2, z.object({ name: z.string(), role: z.string() }), {
    initial: { role: 'guest' },
  })
  const load = async () => ({ name: 'Ada', role: 'admin' })
  const { clock, join, keysIn, evict, stores } = threeRegions({}, { eu: 300_000, us: -300_000 })
  const [us, ap] = [join('us'), join('ap')]
  await clock.advance(3000)
  const old = us.client.cache(named, { ttl: '1h' })
  await clock.run(old.set('before', { name: 'Ada' }))
  await clock.advance(2000)
  ap.client.cache(withRole, { ttl: '1h', load })
  const liveAt = clock.now()
  await clock.advance(2000)
  await clock.run(old.set('after', { name: 'Ada' }))
  await clock.advance(2000)

  const cache = us.client.cache(withRole, { ttl: '1h', load })
  expect(await clock.run(Promise.all([cache.get('before'), cache.get('after')]))).toMatchObject([
    { role: 'guest' },
    { role: 'admin' },
  ])

  // A region that has lost its copy, and the instances that knew it, gets it back from home.
  await clock.run(us.client.close())
  await evict('us', 'sw!live:')
  join('us').client.cache(withRole, { ttl: '1h', load })
  await clock.advance(2000)
  const [restored] = await stores.us.read(await keysIn('us', 'sw!live:'))
  expect(Number(restored)).toBe(liveAt - 300_000)
})
