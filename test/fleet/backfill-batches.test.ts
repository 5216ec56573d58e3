import { expect, test, vi } from 'vitest'
import { z } from 'zod'
import { contract } from '../../src/index.js'
import { encodeThrottle } from '../../src/origin/throttle.js'
import { fleet, metered, never, range, user1, user3, v1, v3 } from '../support/fleet.js'

const ttl = '1h'
const CALL_MS = 40
const tiers = (keys) => new Map(keys.map((key) => [key, 'pro']))

async function warm(count, isOld = (_) => true) {
  const world = fleet()
  const [old, current] = [v1, v3].map((version) => world.client().cache(version, { ttl }))
  // A few at a time, since the memory store scans in the order of writing.
  for (const ids = range(count); ids.length > 0; ) {
    await Promise.all(
      ids.splice(0, 50).map((id) => (isOld(id) ? old.set(id, user1(id)) : current.set(id, user3(id)))),
    )
  }
  const fetchMany = metered(world, CALL_MS, tiers)
  const bind = ({ batchSize = 100, store = world.store, fetch = fetchMany, ...limits } = {}) => {
    const client = world.client({ store, origins: { payments: limits } })
    const paymentTier = { origin: 'payments', batchSize, fetchMany: fetch }
    return { client, cache: client.cache(v3, { ttl, hydrate: { paymentTier } }) }
  }
  const pause = () => world.put('sw!throttle:payments', encodeThrottle({ paused: true }))
  return { ...world, fetchMany, bind, pause, resume: () => world.remove('sw!throttle:payments') }
}

/** A store whose scan gives the first `count` keys, and then waits to be let go on. */
function stalling(store, count) {
  let goOn = () => {}
  const stalled = new Promise((resolve) => (goOn = resolve))
  const scan = (prefix, cursor) =>
    cursor === undefined
      ? store.scan(prefix, cursor, count)
      : stalled.then(() => store.scan(prefix, cursor, 1e6))
  return { store: { ...store, scan }, goOn }
}

test.each([
  ['one entry in seven is old', 7, 100, 5],
  ['the batch size is odd', 1, 33, 91],
  ['batches are large', 1, 700, 5],
])('every call but the last is full when %s', async (_, every, batchSize, calls) => {
  const { bind, fetchMany, clock, store, sleep } = await warm(3000, (id) => id % every === 0)
  const scan = (prefix, cursor) => sleep(5).then(() => store.scan(prefix, cursor, 300))
  const counts = await clock.run(bind({ batchSize, store: { ...store, scan } }).cache.backfill())
  expect([counts.completed, fetchMany.calls]).toEqual([Math.ceil(3000 / every), calls])
})

test.each([
  [10, 100],
  [40, 100],
  [4, 1000],
])('it keeps %i slots busy with batches of %i', async (concurrency, batchSize) => {
  const { bind, fetchMany, clock } = await warm(8000)
  const startedAt = clock.now()
  await clock.run(bind({ concurrency, batchSize }).cache.backfill())
  expect(fetchMany.peak).toBe(concurrency)
  expect(clock.now() - startedAt).toBeLessThan(1.25 * CALL_MS * (8000 / batchSize / concurrency))
})

test('fields with batches of different sizes do not wait for each other', async () => {
  const world = fleet()
  const first = contract('pair').version(1, z.object({}))
  const second = first.version(2, z.object({ a: z.string(), b: z.string() }), {
    hydrate: { a: 'background', b: 'background' },
  })
  await world
    .client()
    .cache(first, { ttl })
    .setMany(range(5000).map((id) => [id, {}]))
  const [a, b] = [vi.fn(tiers), vi.fn(tiers)]
  const hydrate = { a: { fetchMany: a, batchSize: 7 }, b: { fetchMany: b, batchSize: 50_000 } }
  const counts = await world.clock.run(world.client().cache(second, { ttl, hydrate }).backfill())
  expect([counts.completed, a.mock.calls.length, b.mock.calls.length]).toEqual([5000, 715, 5])
})

test('with several wide hydrators it leaves room for the jobs that reads offer', async () => {
  const count = 3
  const world = fleet()
  const each = (value) => Object.fromEntries(range(count).map((at) => [`field${at}`, value]))
  const first = contract('wide').version(1, z.object({}))
  const second = first.version(2, z.object(each(z.string())), { hydrate: each('background') })
  await world
    .client()
    .cache(first, { ttl })
    .setMany(range(10_400).map((id) => [id, {}]))
  const client = world.client()
  const cache = client.cache(second, { ttl, hydrate: each({ fetchMany: never, batchSize: 1000 }) })
  const ended = expect(cache.backfill()).rejects.toThrow('closed')
  await world.turn()
  await cache.get('10399')
  expect(client.stats()).toMatchObject({ drops: 0, hydrations: expect.toSatisfy((it) => it >= 6 * count) })
  await world.clock.run(client.close())
  await ended
})

test('a read does not wait for the batch that its entry is held for', async () => {
  const world = await warm(400)
  const { store, goOn } = stalling(world.store, 250)
  const { cache } = world.bind({ batchSize: 500, store })
  const backfill = cache.backfill()
  await world.turn()
  expect(world.fetchMany.calls).toBe(0)

  await cache.get('0')
  const needed = cache.get('1', { need: ['paymentTier'] })
  await world.clock.advance(2 * CALL_MS)
  expect([await cache.peek('0'), await needed]).toEqual([user3('0'), user3('1')])
  goOn()
  expect(await world.clock.run(backfill)).toMatchObject({ completed: 400 })
})

test('an abort lets go of the entries that were held for a batch', async () => {
  const world = await warm(400)
  const { store, goOn } = stalling(world.store, 250)
  const { cache } = world.bind({ batchSize: 500, store })
  const controller = new AbortController()
  const backfill = cache.backfill({ signal: controller.signal })
  await world.turn()
  controller.abort('enough')
  goOn()
  await expect(backfill).rejects.toBe('enough')
  await world.idle()
  expect(world.fetchMany.calls).toBe(0)
})

test('while its origin is paused it is idle and reads no entry again, and then it goes on', async () => {
  const world = await warm(3000, (id) => id % 7 > 0)
  const read = vi.fn(world.store.read)
  const { cache, client } = world.bind({ concurrency: 1, store: { ...world.store, read } })
  const backfill = cache.backfill()
  await world.clock.advance(CALL_MS)
  await world.pause()
  await world.clock.advance(2000)
  read.mockClear()
  const idle = vi.fn()
  client.idle().then(idle)
  const before = [client.stats().drops, world.fetchMany.calls]
  await world.clock.advance(20_000)
  expect(read.mock.calls.flat(2).filter((key) => key.startsWith('sw:'))).toEqual([])
  expect([client.stats().drops, world.fetchMany.calls]).toEqual(before)
  expect(idle).toHaveBeenCalled()

  await world.resume()
  await world.clock.advance(2000)
  expect(world.fetchMany.calls).toBeGreaterThan(before[1])
  expect(await world.clock.run(backfill)).toMatchObject({ completed: 2571, failed: 0 })
})

test('entries that went stale during a pause are skipped', async () => {
  const world = fleet()
  const options = { ttl: 5000, staleWhileRevalidate: '1h', load: (id) => user1(id) }
  await world.client().cache(v1, options).getMany(range(150))
  const fetchMany = vi.fn(tiers)
  const hydrate = { paymentTier: { origin: 'payments', fetchMany } }
  await world.put('sw!throttle:payments', encodeThrottle({ paused: true }))
  const backfill = world.client().cache(v3, { ttl, hydrate }).backfill()
  await world.clock.advance(10_000)
  await world.remove('sw!throttle:payments')
  expect(await world.clock.run(backfill)).toMatchObject({ skipped: 150 })
  expect(fetchMany).not.toHaveBeenCalled()
})

test('a caller that the budget turns away does not fail its entry for the backfill', async () => {
  const world = await warm(200)
  const { cache } = world.bind({ batchSize: 1, concurrency: 1, maxWait: 1, overBudget: 'reject' })
  const backfill = cache.backfill()
  for (const _ of range(3)) {
    await world.clock.advance(CALL_MS / 8)
    await expect(world.clock.run(cache.get('150', { need: ['paymentTier'] }))).rejects.toThrow('no room')
  }
  expect(await world.clock.run(backfill)).toMatchObject({ completed: 200, failed: 0 })
})

test('closing the client ends a backfill that is paused', async () => {
  const world = await warm(300)
  const { cache, client } = world.bind()
  await world.pause()
  const ended = expect(cache.backfill()).rejects.toThrow('closed during a backfill')
  await world.clock.advance(3000)
  await client.close()
  await ended
})

test('an origin that was paused for failing is waited for afresh after the pause', async () => {
  const world = await warm(1000)
  let failures = Infinity
  const fetch = (keys) => (failures-- > 0 ? Promise.reject(new Error('down')) : tiers(keys))
  const backfill = world.bind({ batchSize: 10, concurrency: 1, fetch }).cache.backfill()
  await world.clock.advance(500)
  await world.pause()
  await world.clock.advance(20_000)
  failures = 1
  await world.resume()
  const { failed } = await world.clock.run(backfill)
  expect(world.takeErrors()).toHaveLength(failed)
  expect(failed).toBeLessThan(100)
})

test('aborting one backfill costs another on the same cache nothing', async () => {
  const { bind, clock } = await warm(2000)
  const { cache } = bind({ concurrency: 1 })
  const controller = new AbortController()
  const aborted = expect(cache.backfill({ signal: controller.signal })).rejects.toBe('enough')
  const other = cache.backfill()
  await clock.advance(CALL_MS)
  controller.abort('enough')
  await aborted
  expect(await clock.run(other)).toMatchObject({ completed: 2000, failed: 0 })
})
