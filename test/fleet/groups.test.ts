import { expect, test, vi } from 'vitest'
import { z } from 'zod'
import { contract } from '../../src/index.js'
import { deferred, fleet, range, user1, user2, v1, v2, words } from '../support/fleet.js'

const ttl = '1h'
const byName = (user) => [`name:${user.name}`]

test('a tag invalidates its entries in every cache, and no others', async () => {
  const world = fleet()
  const users = world.client().cache(v1, { ttl, tags: byName })
  const names = world.client().cache(words, { ttl, tags: (word, key) => [`name:${word}`, `key:${key}`] })
  await users.setMany([
    ['a', user1('a')],
    ['b', user1('b', 'Bob')],
  ])
  await names.set('a', 'Ada')
  await world.client().invalidateTags(['name:Ada'])
  expect(await users.getMany(['a', 'b'])).toEqual([undefined, user1('b', 'Bob')])
  expect(await names.get('a')).toBeUndefined()
  await names.set('a', 'Ada')
  expect([await names.get('a'), await users.get('a')]).toEqual(['Ada', undefined])
})

test.each([
  ['nothing is evicted', []],
  ['the tally is evicted', ['sw!tags']],
])(
  'a load in flight is neither stored nor joined after its tag is invalidated, when %s',
  async (_, evicted) => {
    const world = fleet()
    const client = world.client()
    const slow = deferred()
    const cache = client.cache(words, {
      ttl,
      tags: () => ['tag'],
      load: vi.fn(() => 'new').mockReturnValueOnce(slow.promise),
    })
    const early = cache.get('a')
    await world.turn()
    await world.client().invalidateTags(['tag'])
    for (const key of evicted) await world.remove(key)
    const late = cache.get('a')
    await world.turn()
    slow.resolve('old')
    expect(await world.clock.run(Promise.all([early, late]))).toEqual(['old', 'new'])
    expect(await cache.read('a')).toMatchObject({ value: 'new', source: 'store' })
  },
)

test("other tags' invalidations do not cost a load its place", async () => {
  const world = fleet()
  const client = world.client()
  const load = () => client.invalidateTags(range(20)).then(() => 'word')
  const cache = client.cache(words, { ttl, tags: () => ['tag'], load })
  await cache.get('a')
  expect(await cache.peek('a')).toBe('word')
})

test("an entry whose tag's key was evicted is not trusted", async () => {
  const world = fleet()
  const cache = world.client().cache(words, { ttl, tags: () => ['tag'] })
  await cache.set('a', 'word')
  await world.remove('sw!tag:tag')
  await cache.set('b', 'word')
  expect(await cache.getMany(['a', 'b'])).toEqual([undefined, 'word'])
})

test('a tag that older code set holds for code that has no tags', async () => {
  const world = fleet()
  await world.client().cache(v1, { ttl, tags: byName }).set('a', user1('a'))
  const client = world.client()
  const newer = client.cache(v2, { ttl })
  expect(await newer.get('a')).toEqual(user2('a'))
  await client.invalidateTags(['name:Ada'])
  expect(await newer.get('a')).toBeUndefined()
})

test.each([
  ['version', v2, user2],
  ['release of the same version', v1, user1],
])(
  'a tag that a new %s adds holds for entries written without it, and the two settle',
  async (_, newer, user) => {
    const world = fleet()
    const client = world.client()
    const oldLoad = vi.fn((id) => user1(id, 'New'))
    const newLoad = vi.fn((id) => user(id, 'New'))
    const older = world.client().cache(v1, { ttl, tags: () => ['old'], load: oldLoad })
    const cache = client.cache(newer, { ttl, tags: () => ['new'], load: newLoad })
    await older.set('a', user1('a', 'Old'))
    await client.invalidateTags(['new'])
    for (const _ of range(3)) {
      expect(await cache.get('a')).toEqual(user('a', 'New'))
      await older.get('a')
    }
    expect([newLoad.mock.calls.length, oldLoad.mock.calls.length]).toEqual([1, 0])
  },
)

test('clear on user leaves user2, other prefixes and foreign keys alone', async () => {
  const world = fleet()
  const [user, user2] = ['user', 'user2'].map((name) => contract(name).version(1, z.string()))
  const caches = [
    world.client().cache(user, { ttl }),
    world.client().cache(user2, { ttl }),
    world.client({ prefix: 'sw2' }).cache(user, { ttl }),
  ]
  for (const cache of caches) await cache.setMany(range(2500).map((id) => [id, id]))
  await world.put('user:1', Buffer.from('foreign'))
  await caches[0].clear()
  const left = await Promise.all(
    caches.map(async (cache) => (await cache.getMany(range(2500))).filter(Boolean).length),
  )
  expect(left).toEqual([0, 2500, 2500])
  expect(await world.raw('user:1')).not.toBeNull()
})
