import { expect, test, vi } from 'vitest'
import { z } from 'zod'
import { fleet, metered, range, user1, user3, v1, v3 } from '../../test/support/fleet.js'
import { contract } from '../index.js'
import { encodeThrottle } from '../origin/throttle.js'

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
  const bind = ({ batchSize = 100, concurrency = 10, store = world.store, fetch = fetchMany } = {}) => {
    const client = world.client({ store, origins: { payments: { concurrency } } })
    const paymentTier = { origin: 'payments', batchSize, fetchMany: fetch }
    return { client, cache: client.cache(v3, { ttl, hydrate: { paymentTier } }) }
  }
  return { ...world, fetchMany, bind }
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
  expect([counts.completed, a.mock.calls.length]).toEqual([5000, 715])
  expect(b.mock.calls.length).toBeLessThanOrEqual(5)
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

test('while its origin is paused it reads no entry again and drops nothing, and then it goes on', async () => {
  const world = await warm(3000)
  const read = vi.fn(world.store.read)
  const { cache, client } = world.bind({ store: { ...world.store, read } })
  await world.put('sw!throttle:payments', encodeThrottle({ paused: true }))
  const backfill = cache.backfill()
  await world.clock.advance(100)
  read.mockClear()
  await world.clock.advance(20_000)
  const entriesRead = read.mock.calls.flat(2).filter((key) => key.startsWith('sw:'))
  expect([entriesRead, client.stats().drops, world.fetchMany.calls]).toEqual([[], 0, 0])

  await world.remove('sw!throttle:payments')
  await world.clock.advance(2000)
  expect(await backfill).toMatchObject({ completed: 3000 })
})

test('closing the client ends a backfill that is paused', async () => {
  const world = await warm(300)
  const { cache, client } = world.bind()
  await world.put('sw!throttle:payments', encodeThrottle({ paused: true }))
  const ended = expect(cache.backfill()).rejects.toThrow('closed during a backfill')
  await world.clock.advance(3000)
  await client.close()
  await ended
})

test('an origin that stumbles after a long pause is waited for', async () => {
  const world = await warm(1000)
  let calls = 0
  const fetch = (keys) => (++calls <= 3 ? Promise.reject(new Error('down')) : tiers(keys))
  const { cache } = world.bind({ batchSize: 10, concurrency: 1, fetch })
  await world.put('sw!throttle:payments', encodeThrottle({ paused: true }))
  const backfill = cache.backfill()
  await world.clock.advance(20_000)
  await world.remove('sw!throttle:payments')
  expect(await world.clock.run(backfill)).toMatchObject({ completed: 970, failed: 30 })
  expect(world.takeErrors()).toHaveLength(30)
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
