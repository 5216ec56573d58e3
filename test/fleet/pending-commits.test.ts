import { AsyncLocalStorage } from 'node:async_hooks'
import { expect, test, vi } from 'vitest'
import { isEntryStamp } from '../../src/entry/format.js'
import { deferred, fleet, range, words } from '../support/fleet.js'

const UNHELD = 'unheld'

/** A client of a remote store, on whose way there every entry but `UNHELD` is held until `land`. */
function setUp(options = {}, { writesInOneTrip = true, ...clientOptions } = {}) {
  const world = fleet()
  const gate = deferred()
  const write = async (writes) => {
    if (writes.some((it) => it.action === 'put' && isEntryStamp(it.bytes) && !it.key.endsWith(UNHELD)))
      await gate.promise
    return world.store.write(writes)
  }
  const client = world.client({
    store: { ...world.store, isRemote: true, writesInOneTrip, write },
    ...clientOptions,
  })
  const load = vi.fn((key) => key.toUpperCase())
  const cache = client.cache(words, { ttl: '1h', load, ...options })
  const other = world.client()
  /** Says whether the work ends with no time passing. */
  const endsAtOnce = async (work) => {
    let hasEnded = false
    work.then(() => (hasEnded = true))
    await world.turn()
    return hasEnded
  }
  const land = async () => {
    gate.resolve()
    await world.turn()
  }
  const peek = (key) => world.clock.run(other.cache(words, { ttl: '1h' }).peek(key))
  return { world, client, cache, load, other, endsAtOnce, land, peek }
}

test.each(['idle', 'close'])(
  'a miss is answered before its commit lands, and %s waits for that',
  async (method) => {
    const { client, cache, endsAtOnce, land, peek } = setUp()
    expect(await endsAtOnce(cache.get('a'))).toBe(true)
    const waiting = client[method]()
    expect(await endsAtOnce(waiting)).toBe(false)
    await land()
    expect(await endsAtOnce(waiting)).toBe(true)
    expect(await peek('a')).toBe('A')
  },
)

test('waitUntil is given the commit, within the request of each read that shared the load', async () => {
  const request = new AsyncLocalStorage()
  const jobs = new Map()
  const { cache, endsAtOnce, land } = setUp({}, { waitUntil: (job) => jobs.set(request.getStore(), job) })
  await endsAtOnce(Promise.all(['one', 'two'].map((name) => request.run(name, () => cache.get('a')))))
  expect([...jobs.keys()]).toEqual(['one', 'two'])
  expect(await endsAtOnce(Promise.race(jobs.values()))).toBe(false)
  await land()
  expect(await endsAtOnce(Promise.all(jobs.values()))).toBe(true)
})

test("the client's next read, update and expire find the entry", async () => {
  const { world, cache, load, endsAtOnce, land } = setUp({ staleWhileRevalidate: '1m' })
  await endsAtOnce(cache.getMany(['a', 'b', 'c']))
  const calls = [cache.peek('a'), cache.update('b', (it) => `${it}!`), cache.expire('c')]
  expect(await endsAtOnce(Promise.race(calls))).toBe(false)
  await land()
  expect(await Promise.all(calls)).toEqual(['A', 'B!', undefined])
  expect(load).toHaveBeenCalledTimes(3)
  expect(await world.clock.run(cache.read('c'))).toMatchObject({ value: 'C', stale: true })
})

test('a set, delete or invalidation that overtakes the commit wins', async () => {
  const { world, cache, other, endsAtOnce, land } = setUp({ tags: (value) => [value] })
  await world.clock.run(cache.get(UNHELD))
  expect(await endsAtOnce(cache.getMany(['a', 'b', 'c', 'd']))).toBe(true)
  const writer = other.cache(words, { ttl: '1h', tags: (value) => [value] })
  await world.clock.run(Promise.all([writer.set('a', 'new'), cache.delete('b'), other.invalidateTags(['C'])]))
  await land()
  expect(await world.clock.run(Promise.all(['a', 'b', 'c', 'd'].map((key) => cache.peek(key))))).toEqual([
    'new',
    undefined,
    undefined,
    'D',
  ])
})

test("each cache's first miss waits for a commit that has tags to check", async () => {
  const { client, cache, endsAtOnce, land } = setUp({ tags: () => ['all'] })
  await endsAtOnce(client.cache(words, { ttl: '1h', load: () => undefined, notFoundTtl: 0 }).get('untagged'))
  const first = cache.get('a')
  expect(await endsAtOnce(first)).toBe(false)
  await land()
  expect(await endsAtOnce(first)).toBe(true)
})

test('every miss waits for a store whose writes take several trips', async () => {
  const { cache, endsAtOnce, land } = setUp({}, { writesInOneTrip: false })
  await endsAtOnce(cache.get(UNHELD))
  const second = cache.get('a')
  expect(await endsAtOnce(second)).toBe(false)
  await land()
  expect(await endsAtOnce(second)).toBe(true)
})

test.each(['at once', 'after idle'])(
  'the read after a miss, %s, is served by the local tier',
  async (when) => {
    const { world, client, cache, endsAtOnce, land } = setUp({ local: { maxBytes: 10_000, ttl: '1h' } })
    await world.clock.run(client.ready())
    const next = cache.get('a').then(async () => {
      if (when === 'after idle') await client.idle()
      return cache.read('a')
    })
    await endsAtOnce(next)
    await land()
    expect(await next).toMatchObject({ value: 'A', source: 'local' })
  },
)

test('what a callback throws on a loaded value still rejects the read, and frees the key', async () => {
  const tags = () => {
    throw new Error('No tags.')
  }
  const { world, cache } = setUp({ tags })
  await expect(world.clock.run(cache.get('a'))).rejects.toThrow('No tags.')
  expect(await world.raw('sw:word:a')).toBeNull()
})

test.each([
  { length: 10, reads: 1100, answered: 1024 },
  { length: 60_000, reads: 200, answered: 139 },
])('with values of $length bytes, reads past the first $answered wait for their commits', async (it) => {
  const { world, cache, land } = setUp({ load: () => 'x'.repeat(it.length) })
  let answered = 0
  for (const key of range(it.reads)) cache.get(key).then(() => answered++)
  await world.turn()
  expect(answered).toBe(it.answered)
  await land()
  expect(answered).toBe(it.reads)
})

test('a commit that is never acknowledged holds the next read for storeTimeout at most', async () => {
  const { world, cache, endsAtOnce } = setUp()
  await endsAtOnce(cache.get('a'))
  const began = world.clock.now()
  expect(await world.clock.run(cache.get('a'))).toBe('A')
  expect(world.clock.now() - began).toBeLessThanOrEqual(500)
  await world.idle()
  expect(world.takeErrors()).toMatchObject([{ code: 'STORE_UNAVAILABLE' }])
})
