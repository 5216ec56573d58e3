import { expect, test } from 'vitest'
import { z } from 'zod'
import { deferred, fleet, range, user1, user3, v1, v3, words } from '../../../test/support/fleet.js'
import { contract } from '../../index.js'

const ttl = '1h'
const local = { maxBytes: 100_000, ttl: '1m' }
const tags = () => ['tag']
const sourceOf = async (cache, key = 'a') => (await cache.read(key)).source

/** A cache with 'a' in its local tier, on a store whose messages the test delivers. */
async function warm(options = {}) {
  const world = fleet()
  const held = []
  const wire = { subscriber: undefined }
  const subscribe = (channel, subscriber) => {
    wire.subscriber = subscriber
    return world.store.subscribe(channel, {
      up: () => subscriber.up(),
      down: () => subscriber.down(),
      message: (key) => held.push(key),
    })
  }
  const store = { ...world.store, subscribe }
  const client = world.client({ store })
  const cache = client.cache(words, { ttl, local, tags, ...options })
  const otherClient = world.client()
  const other = otherClient.cache(words, { ttl, tags })
  await other.set('a', 'old')
  const deliver = async () => {
    await world.turn()
    for (const key of held.splice(0)) wire.subscriber.message(key)
  }
  await deliver()
  expect([await sourceOf(cache), await sourceOf(cache)]).toEqual(['store', 'local'])
  return { ...world, store, client, cache, otherClient, other, deliver, wire }
}

const changes = [
  ['set', (cache) => cache.set('a', 'new'), 'new'],
  ['update', (cache) => cache.update('a', () => 'new'), 'new'],
  ['delete', (cache) => cache.delete('a'), undefined],
  ['expire', (cache) => cache.expire('a'), undefined],
  ['clear', (cache) => cache.clear(), undefined],
  ['invalidateTags', (_, client) => client.invalidateTags(['tag']), undefined],
]

test.each(changes)('this process sees its own %s at once', async (_, change, expected) => {
  const { cache, client } = await warm()
  await change(cache, client)
  expect(await cache.get('a')).toBe(expected)
})

test.each(changes)(
  "it sees another's %s after the message, though the writer has no local tier",
  async (_, change, expected) => {
    const { cache, other, otherClient, deliver } = await warm()
    await change(other, otherClient)
    await deliver()
    expect(await cache.get('a')).toBe(expected)
  },
)

test('refilled in the middle of a delete, it holds nothing old once the delete resolves', async () => {
  const world = await warm()
  const arrival = deferred()
  const { write } = world.store
  world.store.write = (writes) => arrival.promise.then(() => write(writes))
  const deleting = world.cache.delete('a')
  expect([await sourceOf(world.cache), await sourceOf(world.cache)]).toEqual(['store', 'local'])
  arrival.resolve()
  await deleting
  expect(await world.cache.get('a')).toBeUndefined()
})

test.each([
  ['another', 'local'],
  ['tag', 'store'],
])('a read that an invalidation of the tag "%s" overtakes is next served from %s', async (tag, source) => {
  const world = await warm()
  await world.other.set('b', 'old')
  await world.deliver()
  const reading = world.cache.get('b')
  world.wire.subscriber.message(`sw!tag:${tag}`)
  await reading
  expect(await sourceOf(world.cache, 'b')).toBe(source)
})

test('an answer that a change overtook is not kept', async () => {
  const world = await warm()
  await world.other.set('b', 'old')
  await world.deliver()
  const reply = deferred()
  const { read } = world.store
  world.store.read = (keys) => read(keys).then((found) => reply.promise.then(() => found))
  const reading = world.cache.get('b')
  await world.turn()
  await world.other.set('b', 'new')
  await world.deliver()
  reply.resolve()
  expect([await reading, await world.cache.get('b')]).toEqual(['old', 'new'])
})

test('it is emptied and bypassed while the subscription is down', async () => {
  const { cache, other, wire } = await warm()
  wire.subscriber.down()
  expect([await sourceOf(cache), await sourceOf(cache)]).toEqual(['store', 'store'])
  await other.set('a', 'new')
  wire.subscriber.up()
  expect([await cache.get('a'), await sourceOf(cache)]).toEqual(['new', 'local'])
})

test('a copy keeps to its own TTL, and refilling it never outlives the entry', async () => {
  const { cache, other, clock, deliver } = await warm({ local: { ...local, ttl: 400 } })
  await other.set('a', 'word', { ttl: 1000 })
  await deliver()
  for (const wait of [400, 400, 200]) {
    expect([await sourceOf(cache), await sourceOf(cache)]).toEqual(['store', 'local'])
    await clock.advance(wait)
  }
  await clock.advance(1)
  expect(await cache.get('a')).toBeUndefined()
})

test('it picks up a hydrated field', async () => {
  const world = fleet()
  await world.client().cache(v1, { ttl }).set('a', user1('a'))
  const cache = world.client().cache(v3, { ttl, local })
  await cache.get('a')
  await world
    .client()
    .cache(v3, { ttl, hydrate: { paymentTier: () => 'pro' } })
    .get('a', { need: ['paymentTier'] })
  await cache.get('a')
  expect(await cache.read('a')).toMatchObject({ value: user3('a'), source: 'local', storedVersion: 1 })
})

test('it keeps within maxBytes', async () => {
  const { cache } = await warm({ load: () => 'x'.repeat(10_000) })
  await cache.getMany(range(30))
  const sources = await Promise.all(range(30).map((id) => sourceOf(cache, id)))
  expect(sources.filter((source) => source === 'local')).toHaveLength(9)
})

test.each([false, true])('no caller can change what another is served (frozen: %s)', async (frozen) => {
  const world = fleet()
  const Rich = z.object({ list: z.array(z.date()), map: z.map(z.string(), z.set(z.number())) })
  const load = () => ({ list: [new Date(5)], map: new Map([['a', new Set([1])]]) })
  const cache = world
    .client()
    .cache(contract('rich').version(1, Rich), { ttl, load, local: { ...local, frozen } })
  await world.turn()
  ;(await cache.get('a')).list.pop()
  const value = await cache.get('a')
  for (const mutate of [
    () => value.list[0].setTime(9),
    () => value.map.get('a').add(2),
    () => value.map.clear(),
    () => value.list.pop(),
  ]) {
    if (frozen) expect(mutate).toThrow(TypeError)
    else mutate()
  }
  expect(await cache.read('a')).toMatchObject({ value: load(), source: 'local' })
  expect((await cache.get('a')) === value).toBe(frozen)
})
