import { expect, test, vi } from 'vitest'
import { fleet, user1, user2, V2, v1, words } from '../support/fleet.js'

const ttl = '1h'

test.each([{}, { notFoundTtl: 0 }])('an item is found once it has been created (%o)', async (options) => {
  const world = fleet()
  const load = vi.fn(() => 'word').mockReturnValueOnce(undefined)
  const cache = world.client().cache(words, { ttl, load, ...options })
  expect([await cache.get('a'), await world.raw('sw:word:a')]).toEqual([undefined, null])
  expect(await cache.get('a')).toBe('word')
})

test('nor does it go by the "not found" of a cache that remembers it', async () => {
  const world = fleet()
  await world
    .client()
    .cache(words, { ttl, notFoundTtl: ttl, load: () => undefined })
    .get('a')
  expect(
    await world
      .client()
      .cache(words, { ttl, load: () => 'word' })
      .get('a'),
  ).toBe('word')
})

test('or by that of a reload', async () => {
  const world = fleet()
  await world.client().cache(v1, { ttl }).set('a', user1('a'))
  const load = vi.fn(user2).mockReturnValueOnce(undefined)
  const client = world.client({ origins: { user: { overBudget: 'call' } } })
  const cache = client.cache(v1.version(2, V2, { reload: true }), { ttl, load: (id) => load(id) })
  expect([await cache.get('a'), await cache.get('a')]).toEqual([undefined, user2('a')])
})

test('a refresh that finds nothing ends the stale value', async () => {
  const world = fleet()
  const cache = world.client().cache(words, { ttl: 1000, staleWhileRevalidate: ttl, load: () => undefined })
  await cache.set('a', 'gone')
  await world.clock.advance(1001)
  expect(await cache.get('a')).toBe('gone')
  await world.idle()
  expect(await cache.get('a')).toBeUndefined()
})

test('update creates an item that is not found', async () => {
  const cache = fleet()
    .client()
    .cache(words, { ttl, load: () => undefined })
  expect([await cache.update('a', (it = 'new') => it), await cache.peek('a')]).toEqual(['new', 'new'])
})

test('keyTags reach a "not found" that is remembered, and a value beside its own tags', async () => {
  const world = fleet()
  const client = world.client()
  const load = vi.fn(() => 'word').mockReturnValueOnce(undefined)
  const options = {
    ttl,
    notFoundTtl: ttl,
    load,
    keyTags: ([team]) => [`team:${team}`],
    tags: (word) => [word],
  }
  const cache = client.cache(words, options)
  expect([await cache.get([7, 'a']), await cache.get([7, 'a'])]).toEqual([undefined, undefined])
  for (const tag of ['team:7', 'word', 'team:7']) {
    await client.invalidateTags([tag])
    expect(await cache.read([7, 'a'])).toMatchObject({ value: 'word', source: 'origin' })
  }
})

test('a "not found" that lacks a key tag is not served', async () => {
  const world = fleet()
  await world
    .client()
    .cache(words, { ttl, notFoundTtl: ttl, load: () => undefined })
    .get('a')
  const cache = world
    .client()
    .cache(words, { ttl, notFoundTtl: ttl, load: () => 'word', keyTags: () => ['all'] })
  expect(await cache.get('a')).toBe('word')
})
