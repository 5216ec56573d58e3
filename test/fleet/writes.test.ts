import { crc32 } from 'node:zlib'
import { describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { WRITE_LEASE_HEAD } from '../../src/entry/format.js'
import { contract } from '../../src/index.js'
import { deferred, fleet, range, words } from '../support/fleet.js'

const ttl = '1h'
const counts = contract('count').version(1, z.number())
const isCommit = ({ action, bytes }) => action === 'put' && bytes[3] === 0x45

/** A store whose replies take `ms`. */
function distant(world, ms) {
  const late =
    (name) =>
    (...args) =>
      world.store[name](...args).then((reply) => world.sleep(ms).then(() => reply))
  return { ...world.store, read: late('read'), write: late('write'), tally: late('tally') }
}

/** A store that holds back its first commit until the test lets it go. */
function holdingCommit(world) {
  const [reached, released] = [deferred(), deferred()]
  let isFirst = true
  async function write(writes) {
    if (isFirst && writes.some(isCommit)) {
      isFirst = false
      reached.resolve()
      await released.promise
    }
    return world.store.write(writes)
  }
  return { store: { ...world.store, write }, reached: reached.promise, release: released.resolve }
}

/** A word that takes `ms` to validate, and may not be 'bad'. */
const slowWords = (world, ms) =>
  contract('word').version(
    1,
    z.string().refine((word) => world.sleep(ms).then(() => word !== 'bad')),
  )

/** A tag that shares a counter of the tally with `tag`. */
function clashingWith(tag) {
  for (let n = 0; ; n++) if ((crc32(`other${n}`) - crc32(tag)) % 16_384 === 0) return `other${n}`
}

describe('a set that resolves is stored', () => {
  test('when three instances set one key faster than a round trip, and no read finds it empty', async () => {
    const world = fleet()
    const caches = range(3).map(() => world.client({ store: distant(world, 20) }).cache(counts, { ttl }))
    const reader = world.client().cache(counts, { ttl })
    await reader.set('k', -1)
    const [sets, seen] = [[], []]
    for (let n = 0; n < 300; n++) {
      sets.push(caches[n % 3].set('k', n))
      await world.clock.advance(3)
      seen.push(await reader.get('k'))
    }
    await world.clock.run(Promise.all(sets))
    expect(seen).not.toContain(undefined)
    expect(new Set(seen).size).toBeGreaterThan(20)
    expect(await reader.get('k')).toBe(299)
  })

  test.each([
    ['an empty key', false],
    ['an entry', true],
  ])('over %s, under a slow schema, while reads go on', async (_, isWarm) => {
    const world = fleet()
    const other = world.client().cache(words, { ttl })
    if (isWarm) await other.set('k', 'old')
    const setting = world.client().cache(slowWords(world, 5000), { ttl }).set('k', 'new')
    await world.clock.advance(3000)
    const reading = other.get('k')
    await world.clock.run(setting)
    expect(await world.clock.run(reading)).toBe(isWarm ? 'old' : 'new')
    expect(await other.get('k')).toBe('new')
  })

  test('over an entry that expires between its two trips', async () => {
    const world = fleet()
    const cache = world.client({ store: distant(world, 20) }).cache(words, { ttl: 60_000 })
    await world.client().cache(words, { ttl: 60_000 }).set('k', 'old')
    await world.clock.advance(59_970)
    await world.clock.run(cache.set('k', 'new'))
    expect(await world.clock.run(cache.get('k'))).toBe('new')
  })

  test.each([
    ['a synchronous schema', () => words],
    ['an asynchronous schema', (world) => slowWords(world, 50)],
  ])('while other tags are invalidated, under %s', async (_, contractOf) => {
    const world = fleet()
    const other = world.client()
    const cache = world
      .client({ store: distant(world, 20) })
      .cache(contractOf(world), { ttl, tags: () => ['mine'] })
    const setting = cache.set('k', 'new')
    await world.clock.advance(10)
    await other.invalidateTags([clashingWith('mine')])
    await world.clock.run(setting)
    expect(await world.clock.run(cache.get('k'))).toBe('new')
  })

  test('over a refresh that began before it and committed first', async () => {
    const world = fleet()
    const row = deferred()
    const other = world
      .client()
      .cache(words, { ttl: 1000, staleWhileRevalidate: ttl, load: () => row.promise })
    await other.set('k', 'first')
    await world.clock.advance(1001)
    await other.get('k')
    const wire = holdingCommit(world)
    const setting = world.client({ store: wire.store }).cache(words, { ttl }).set('k', 'new')
    await wire.reached
    row.resolve('older')
    await world.turn()
    expect(await other.peek('k')).toBe('older')
    wire.release()
    await setting
    expect(await other.peek('k')).toBe('new')
  })

  test("when another instance's set, whose lease it shares, has its value refused", async () => {
    const world = fleet()
    const refused = world.client().cache(slowWords(world, 10), { ttl }).set('k', 'bad')
    await world.turn()
    const cache = world.client().cache(slowWords(world, 50), { ttl })
    const results = await world.clock.run(Promise.allSettled([refused, cache.set('k', 'good')]))
    expect(results.map(({ status }) => status)).toEqual(['rejected', 'fulfilled'])
    expect(await cache.get('k')).toBe('good')
  })
})

describe.each([
  ['a delete', (cache) => cache.delete('k'), undefined],
  ['a delete and a load', (cache) => cache.delete('k').then(() => cache.get('k')), 'loaded'],
  ['a set', (cache) => cache.set('k', 'later'), 'later'],
  ['an expire', (cache) => cache.expire('k'), undefined],
  ['an invalidation of its tag', (_, client) => client.invalidateTags(['tag']), undefined],
])('%s that comes later', (_, write, expected) => {
  const tags = () => ['tag']

  test.each([1, 3])('beats %i sets that are under way', async (count) => {
    const world = fleet()
    const client = world.client()
    const other = client.cache(words, { ttl, tags, load: () => 'loaded' })
    await other.set('k', 'first')
    await world.clock.advance(10)
    const wire = holdingCommit(world)
    const cache = world.client({ store: wire.store }).cache(words, { ttl, tags })
    const sets = range(count).map((n) => cache.set('k', `earlier ${n}`))
    await wire.reached
    await world.clock.advance(10)
    await write(other, client)
    wire.release()
    await Promise.all(sets)
    expect(await other.peek('k')).toBe(expected)
  })
})

test('a set does not undo a delete and a set, however far the tickets had run ahead of the clock', async () => {
  const world = fleet()
  const other = world.client().cache(words, { ttl })
  for (const word of range(50)) await other.set('k', word)
  const setting = world.client().cache(slowWords(world, 10), { ttl }).set('k', 'earlier')
  await world.clock.advance(1)
  await other.delete('k')
  await other.set('k', 'later')
  await world.clock.run(setting)
  expect(await other.get('k')).toBe('later')
})

test('nor a delete that is followed by a set whose value is refused', async () => {
  const world = fleet()
  const other = world.client().cache(slowWords(world, 1), { ttl })
  await world.clock.run(other.set('k', 'first'))
  const setting = world.client().cache(slowWords(world, 100), { ttl }).set('k', 'earlier')
  await world.turn()
  await other.delete('k')
  await world.clock.run(Promise.all([setting, other.set('k', 'bad').catch(() => {})]))
  expect(await other.get('k')).toBeUndefined()
})

test.each([
  ['a load', (cache) => cache.get('k'), () => 0],
  ['a load that finds nothing', (cache) => cache.get('k'), () => undefined],
  ['an update', (cache) => cache.update('k', (n = 0) => n + 1), undefined],
])('a set over an invalidated entry is not lost to %s', async (_, race, load) => {
  const world = fleet()
  const client = world.client()
  const options = { ttl, tags: () => ['tag'] }
  const other = client.cache(counts, { ...options, load })
  await other.set('k', 1)
  await client.invalidateTags(['tag'])
  const wire = holdingCommit(world)
  const setting = world.client({ store: wire.store }).cache(counts, options).set('k', 100)
  await wire.reached
  await race(other)
  wire.release()
  await setting
  expect(await other.peek('k')).toBe(100)
})

test("a set keeps a dead writer's lease from lapsing under it", async () => {
  const world = fleet()
  await world.store.write([
    { key: 'sw:word:k', when: 'always', action: 'mint', bytes: WRITE_LEASE_HEAD, ttl: 200 },
  ])
  const cache = world.client().cache(slowWords(world, 300), { ttl })
  await world.clock.run(cache.set('k', 'new'))
  expect(await cache.get('k')).toBe('new')
})

test('a set does not wait for the lease of a later one that is queued behind it', async () => {
  const world = fleet()
  const other = world.client().cache(words, { ttl })
  await other.set('k', 'first')
  const wire = holdingCommit(world)
  const cache = world.client({ store: wire.store }).cache(words, { ttl })
  const earlier = cache.set('k', 'earlier')
  await wire.reached
  await other.delete('k')
  const later = cache.set('k', 'later')
  await world.turn()
  wire.release()
  await Promise.all([earlier, later])
  expect(await other.get('k')).toBe('later')
})

test('a set rejects if its key expired under it, since that could hide a delete', async () => {
  const world = fleet()
  const cache = world.client().cache(slowWords(world, 5000), { ttl })
  await world.client().cache(words, { ttl: 3000 }).set('k', 'old')
  await expect(world.clock.run(cache.set('k', 'new'))).rejects.toMatchObject({ code: 'WRITE_CONTENDED' })
})

test('a value that an asynchronous schema refuses leaves the entry as it was', async () => {
  const world = fleet()
  const cache = world.client().cache(slowWords(world, 10), { ttl })
  const results = await world.clock.run(Promise.allSettled([cache.set('k', 'good'), cache.set('k', 'bad')]))
  expect(results.map((it) => it.reason?.code)).toEqual([undefined, 'VALUE_INVALID'])
  expect(await cache.get('k')).toBe('good')
})

describe('writes that are not awaited end in the order of the calls', () => {
  test('of every kind, through two caches of one client', async () => {
    const world = fleet()
    const client = world.client({ store: distant(world, 20) })
    const [one, two] = range(2).map(() => client.cache(counts, { ttl }))
    const slowly = (edit) => (n) => world.sleep(100).then(() => edit(n))
    const writes = [
      [
        one.update(
          'a',
          slowly(() => 1),
        ),
        two.set('a', 2),
      ],
      [
        one.set('b', 1),
        two.update(
          'b',
          slowly((n) => n + 1),
        ),
      ],
      [
        one.update(
          'c',
          slowly(() => 1),
        ),
        two.delete('c'),
      ],
      [one.set('d', 1), two.delete('d'), one.set('d', 2)],
    ]
    await world.clock.run(Promise.all(writes.flat()))
    expect(await world.clock.run(one.getMany(['a', 'b', 'c', 'd']))).toEqual([2, 2, undefined, 2])
  })

  test('around a setMany that goes in chunks', async () => {
    const world = fleet()
    let [inFlight, most] = [0, 0]
    async function write(writes) {
      inFlight += writes.length
      most = Math.max(most, inFlight)
      await world.sleep(5)
      inFlight -= writes.length
      return world.store.write(writes)
    }
    const cache = world.client({ store: { ...world.store, write } }).cache(counts, { ttl })
    const keys = range(3000)
    const writes = [cache.set('2998', -1), cache.setMany(keys.map((key) => [key, 1])), cache.delete('2999')]
    await world.clock.run(Promise.all(writes))
    expect(await cache.getMany(keys)).toEqual(keys.map((key) => (key === '2999' ? undefined : 1)))
    expect(most).toBeLessThan(1100)
  })

  describe.each([
    ['clear', (cache) => cache.clear()],
    ['invalidateTags', (_, client) => client.invalidateTags(['tag'])],
  ])('around %s', (_, invalidate) => {
    test.each([
      ['a set behind a delete', (cache) => [cache.delete('1100'), cache.set('1100', 1)]],
      ['a setMany that goes in chunks', (cache) => [cache.setMany(range(1101).map((key) => [key, 1]))]],
    ])('that follows %s', async (_, write) => {
      const world = fleet()
      const client = world.client({ store: distant(world, 5) })
      const cache = client.cache(counts, { ttl, tags: () => ['tag'] })
      await world.clock.run(Promise.all([...write(cache), invalidate(cache, client)]))
      expect(await world.clock.run(cache.get('1100'))).toBeUndefined()
    })
  })

  test('after a clear', async () => {
    const world = fleet()
    const cache = world.client({ store: distant(world, 5) }).cache(counts, { ttl })
    await world.clock.run(
      cache.setMany([
        ['a', 5],
        ['b', 5],
        ['c', 5],
      ]),
    )
    await world.clock.run(
      Promise.all([cache.clear(), cache.set('a', 1), cache.update('b', (n = 0) => n + 1)]),
    )
    expect(await world.clock.run(cache.getMany(['a', 'b', 'c']))).toEqual([1, 1, undefined])
  })

  test("inside another cache's loader", async () => {
    const world = fleet()
    const client = world.client()
    const cache = client.cache(counts, { ttl })
    const load = () => Promise.all([cache.update('k', () => 1), cache.set('k', 2)]).then(String)
    await world.clock.run(client.cache(words, { ttl, load }).get('a'))
    expect(await cache.get('k')).toBe(2)
  })

  test('around an invalidation of their tag', async () => {
    const world = fleet()
    const client = world.client({ store: distant(world, 20) })
    const cache = client.cache(counts, { ttl, tags: () => ['tag'] })
    await world.clock.run(Promise.all([cache.set('a', 1), client.invalidateTags(['tag']), cache.set('b', 2)]))
    expect(await world.clock.run(cache.getMany(['a', 'b']))).toEqual([undefined, 2])
  })
})

describe('update', () => {
  test('that is resent after another write is not applied again, and rejects', async () => {
    const world = fleet()
    const other = world.client().cache(counts, { ttl })
    await other.set('k', 0)
    const seen = []
    async function write(writes) {
      if (!writes.some(isCommit)) return world.store.write(writes)
      await world.store.write(writes)
      seen.push(await other.update('k', (n) => n + 10))
      return world.store.write(writes)
    }
    const edit = vi.fn((n) => n + 1)
    const updating = world
      .client({ store: { ...world.store, write } })
      .cache(counts, { ttl })
      .update('k', edit)
    await expect(world.clock.run(updating)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' })
    expect([seen, edit.mock.calls.length]).toEqual([[11], 1])
  })

  test('that loses a race leaves no lease for its next try to wait on', async () => {
    const world = fleet()
    const client = world.client()
    const edit = vi.fn(() => 1).mockImplementationOnce(() => client.invalidateTags(['tag']).then(() => 1))
    const startedAt = world.clock.now()
    await world.clock.run(client.cache(counts, { ttl, tags: () => ['tag'] }).update('k', edit))
    expect([edit.mock.calls.length, world.clock.now() - startedAt < 10]).toEqual([2, true])
  })

  test("does not deadlock with another whose function writes this one's key", async () => {
    const world = fleet()
    const cache = world.client().cache(counts, { ttl })
    const deleting = (other) => vi.fn(() => 1).mockImplementationOnce(() => cache.delete(other).then(() => 1))
    const startedAt = world.clock.now()
    await world.clock.run(Promise.all([cache.update('a', deleting('b')), cache.update('b', deleting('a'))]))
    expect(world.clock.now() - startedAt).toBeLessThan(100)
  })

  test('does not hold up a write that its own loader makes', async () => {
    const world = fleet()
    const load = vi.fn(() => 1).mockImplementationOnce((key) => cache.set(key, 5).then(() => 5))
    const cache = world.client().cache(counts, { ttl, load })
    expect(await world.clock.run(cache.update('k', (n) => n + 1))).toBe(6)
  })
})

test('a value that is far too large is refused before it is encoded', async () => {
  const world = fleet()
  const huge = 'x'.repeat(17 * 1024 * 1024)
  const cache = world.client().cache(words, { ttl, load: () => huge })
  const stringify = vi.spyOn(JSON, 'stringify')
  await expect(cache.set('a', huge)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' })
  expect((await cache.get('b')).length).toBe(huge.length)
  expect(stringify.mock.calls.filter(([value]) => value === huge)).toHaveLength(0)
  stringify.mockRestore()
  expect(world.takeErrors().map(({ code }) => code)).toEqual(['LIMIT_EXCEEDED'])
})
