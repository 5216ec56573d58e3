import { expect, test, vi } from 'vitest'
import { MAX_UNCONFIRMED } from '../../src/client/entries/unconfirmed.js'
import { memoryStore } from '../../src/index.js'
import { fleet, metered, range, user1, user3, v1, v3, words } from '../support/fleet.js'

const ttl = '1h'

function outage(options = {}) {
  const world = fleet()
  const line = world.line()
  const client = world.client({ store: line.store })
  const cache = client.cache(words, { ttl, load: () => 'loaded', ...options })
  const timed = async (promise) => {
    const startedAt = world.clock.now()
    return [await world.clock.run(promise), world.clock.now() - startedAt]
  }
  const codes = () => [...new Set(world.takeErrors().map(({ code }) => code))]
  return { ...world, line, client, cache, timed, codes, other: world.client().cache(words, { ttl }) }
}

test('a silent store costs one storeTimeout, and recovers by itself', async () => {
  const { cache, client, line, clock, timed, codes } = outage()
  const circuit = vi.fn()
  client.on('circuit', circuit)
  await cache.set('a', 'stored')
  line.state = 'silent'
  expect(await timed(cache.get('a'))).toEqual(['loaded', 500])
  expect(await timed(cache.get('a'))).toEqual(['loaded', 0])
  expect(client.stats().circuitOpen).toBe(true)

  line.state = 'up'
  await clock.advance(1000)
  expect(await cache.get('a')).toBe('stored')
  expect(circuit.mock.calls).toEqual([[{ open: true }], [{ open: false }]])
  expect(codes()).toEqual(['STORE_UNAVAILABLE'])
})

test('without a store, reads share loads, but never one that began before they did', async () => {
  let truth = 'old'
  const world = outage({ load: (...args) => load(...args) })
  const slow = metered(world, 100, (seen) => seen)
  const load = () => slow(truth)
  world.line.state = 'failing'
  const early = range(50).map(() => world.cache.get('a'))
  await world.clock.advance(10)
  truth = 'new'
  const late = range(50).map(() => world.cache.get('a'))
  expect(new Set(await world.clock.run(Promise.all(early)))).toEqual(new Set(['old']))
  expect(new Set(await world.clock.run(Promise.all(late)))).toEqual(new Set(['new']))
  expect({ ...slow }).toMatchObject({ calls: 2, peak: 1 })
  world.codes()
})

test('a load begun without a lease is not stored, even if the store is back by its end', async () => {
  const world = outage({
    load: () => {
      world.line.state = 'up'
      return 'loaded'
    },
  })
  world.line.state = 'failing'
  expect(await world.cache.get('a')).toBe('loaded')
  expect(await world.raw('sw:word:a')).toBeNull()
  world.codes()
})

test.each([
  ['delete', (cache) => cache.delete('a')],
  ['set', (cache) => cache.set('a', 'new')],
  ['expire', (cache) => cache.expire('a')],
  ['update', (cache) => cache.update('a', () => 'new')],
  ['clear', (cache) => cache.clear()],
  ['invalidateTags', (_, client) => client.invalidateTags(['tag'])],
])('a failed %s rejects, and this process does not trust the key again', async (_, write) => {
  const { cache, client, line, clock, codes } = outage({ tags: () => ['tag'] })
  await cache.set('a', 'old')
  line.state = 'failing'
  await expect(clock.run(write(cache, client))).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' })
  line.state = 'up'
  expect(await cache.get('a')).toBe('loaded')
  codes()
})

test('a failed delete reaches the fleet once the store is back, with no read', async () => {
  const { cache, other, line, clock, codes } = outage()
  await cache.set('a', 'old')
  line.state = 'silent'
  await clock.run(cache.delete('a').catch(() => {}))
  line.state = 'up'
  await clock.advance(1000)
  expect(await other.get('a')).toBeUndefined()
  codes()
})

test('past the bound on remembered failures, nothing older is trusted', async () => {
  const { cache, line, clock, codes } = outage()
  await cache.set('last', 'old')
  line.state = 'failing'
  await cache.deleteMany([...range(MAX_UNCONFIRMED), 'last']).catch(() => {})
  line.state = 'up'
  await clock.advance(1)
  expect(await cache.read('last')).toMatchObject({ value: 'loaded', source: 'origin' })
  expect(await cache.read('last')).toMatchObject({ value: 'loaded', source: 'store' })
  codes()
})

test('a store that reads but cannot write still serves hits and misses', async () => {
  const world = fleet()
  await world.client().cache(words, { ttl }).set('a', 'stored')
  const store = { ...world.store, write: () => Promise.reject(new Error('READONLY')) }
  const cache = world.client({ store }).cache(words, { ttl, load: () => 'loaded' })
  expect(await cache.getMany(['b', 'a'])).toEqual(['loaded', 'stored'])
  expect(await cache.get('a')).toBe('stored')
  expect(world.takeErrors()[0].message).toMatch(/READONLY/)
})

test('a stalled event loop is not taken for a dead store', async () => {
  const world = fleet()
  let stall = 0
  // A stall is timers that fire late, with the answer close behind them.
  const clock = { ...world.clock, now: () => world.clock.now() + stall }
  const read = (keys) => world.sleep(600).then(() => world.store.read(keys))
  await world.client().cache(words, { ttl }).set('a', 'stored')
  const reading = world
    .client({ clock, store: { ...world.store, read } })
    .cache(words, { ttl })
    .get('a')
  await world.turn()
  stall = 3000
  expect(await world.clock.run(reading)).toBe('stored')
})

test('a full store serves misses, keeps entries that it cannot add to, and drops one that it cannot overwrite', async () => {
  const world = fleet()
  const store = memoryStore({ clock: world.clock, maxBytes: 5000 })
  const big = 'x'.repeat(5000)
  const older = world.client({ store }).cache(v1, { ttl, load: (id) => user1(id, big) })
  expect(await older.get('big')).toEqual(user1('big', big))

  await older.set('a', user1('a'))
  const newer = world.client({ store }).cache(v3, { ttl, load: (id) => user3(id, big) })
  expect(await newer.get('a', { need: ['paymentTier'] })).toEqual(user3('a', big))
  expect(await older.peek('a')).toEqual(user1('a'))

  await expect(older.set('a', user1('a', big))).rejects.toThrow(/no room/)
  expect(await newer.peek('a')).toBeUndefined()
  expect(world.takeErrors()).toHaveLength(3)
})
