import { describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { contract } from '../../src/index.js'
import {
  deferred,
  fleet,
  metered,
  never,
  range,
  user1,
  user2,
  user3,
  V2,
  v1,
  v3,
  words,
} from '../support/fleet.js'

const ttl = '1h'
const counts = contract('count').version(1, z.number())
const codeOf = (promise) =>
  promise.then(
    () => 'ok',
    (error) => error.code ?? error,
  )

function givingUpAfter(world, ms) {
  const controller = new AbortController()
  world.clock.after(ms, () => controller.abort('gone'))
  return { signal: controller.signal }
}

describe.each([
  ['load', (load) => ({ load }), 20],
  ['loadMany', (load) => ({ loadMany: async ([key]) => new Map([[key, await load()]]) }), 20],
])('at twice the capacity of %s', (_, optionsWith, maxLoads) => {
  test('callers who give up after a second are still served at 95% of that capacity', async () => {
    const world = fleet()
    const load = metered(world, 200, () => 1)
    const cache = world.client().cache(counts, { ttl, maxLoads, ...optionsWith(load) })
    const reads = []
    for (let n = 0; n < 2000; n++) {
      // A context of its own keeps each read out of the others' bulk calls.
      reads.push(codeOf(cache.get(n, { ...givingUpAfter(world, 1000), context: n })))
      await world.clock.advance(5)
    }
    const late = (await world.clock.run(Promise.all(reads))).slice(1000, 1800)
    expect(late.filter((it) => it === 'ok').length).toBeGreaterThan(0.95 * 400)
    expect(load.peak).toBe(maxLoads)
  })
})

describe('a read that is queued', () => {
  async function queued() {
    const world = fleet()
    const client = world.client()
    const first = deferred()
    const load = vi.fn((key) => (key === 'first' ? first.promise : key))
    const cache = client.cache(words, { ttl, maxLoads: 1, load })
    cache.get('first')
    await world.turn()
    return { ...world, client, cache, load, free: () => first.resolve('first'), other: world.client() }
  }

  test('is counted, and leaves the queue when its last caller does', async () => {
    const world = await queued()
    const reads = [100, 200].map((ms) => codeOf(world.cache.getMany(['a'], givingUpAfter(world, ms))))
    await world.clock.advance(150)
    expect(world.client.stats().queued).toBe(1)
    await world.clock.advance(100)
    expect([await Promise.all(reads), world.client.stats().queued]).toEqual([['gone', 'gone'], 0])
    world.free()
    await world.turn()
    expect(world.load).toHaveBeenCalledOnce()
  })

  test('holds up no other instance, and takes what that one stored', async () => {
    const world = await queued()
    const reading = world.cache.get('a')
    await world.turn()
    expect(await world.other.cache(words, { ttl, load: () => 'theirs' }).get('a')).toBe('theirs')
    world.free()
    expect(await reading).toBe('theirs')
  })
})

test('a caller who has gone takes no call over the budget', async () => {
  const world = fleet()
  await world
    .client()
    .cache(v1, { ttl })
    .setMany(range(5).map((id) => [id, user1(id)]))
  const paymentTier = metered(world, 2000, () => 'pro')
  const client = world.client({ origins: { 'user.paymentTier': { concurrency: 1 } } })
  const cache = client.cache(v3, { ttl, hydrate: { paymentTier } })
  await world.clock.run(
    codeOf(cache.getMany(range(5), { need: ['paymentTier'], ...givingUpAfter(world, 100) })),
  )
  await world.idle()
  expect({ ...paymentTier }).toMatchObject({ calls: 5, peak: 1 })
})

test('nor does one who goes while a job that is over the budget takes its lock', async () => {
  const world = fleet()
  await world
    .client()
    .cache(v1, { ttl })
    .setMany(range(2).map((id) => [id, user1(id)]))
  const [locking, paymentTier] = [deferred(), metered(world, 5000, () => 'pro')]
  const isSecondLock = ({ key }) => key.includes('!lock') && key.includes(':user:1')
  const write = async (writes) => {
    if (writes.some(isSecondLock)) await locking.promise
    return world.store.write(writes)
  }
  const origins = { 'user.paymentTier': { concurrency: 1, maxWait: 10 } }
  const client = world.client({ origins, store: { ...world.store, write } })
  const cache = client.cache(v3, { ttl, hydrate: { paymentTier } })
  await world.clock.run(cache.get('0'))
  await world.clock.advance(100)
  const reading = cache.get('1', { need: ['paymentTier'], ...givingUpAfter(world, 30) })
  expect(await world.clock.run(codeOf(reading))).toBe('gone')
  locking.resolve()
  await world.idle()
  expect(paymentTier.peak).toBe(1)
})

test('nor do the other reads of a getMany that has failed', async () => {
  const world = fleet()
  await world
    .client()
    .cache(v1, { ttl })
    .setMany(range(5).map((id) => [id, user1(id)]))
  const paymentTier = metered(world, 5000, () => 'pro')
  const client = world.client({ origins: { 'user.paymentTier': { concurrency: 1 } } })
  const load = () => Promise.reject('down')
  const cache = client.cache(v3, { ttl, load, hydrate: { paymentTier } })
  const reading = cache.getMany([...range(5), 'missing'], { need: ['paymentTier'] })
  expect(await world.clock.run(codeOf(reading))).toBe('down')
  await world.idle()
  expect({ ...paymentTier }).toMatchObject({ calls: 5, peak: 1 })
})

test('a reload that is queued past its budget holds no lock, and leaves the queue with its caller', async () => {
  const world = fleet()
  await world
    .client()
    .cache(v1, { ttl })
    .setMany(range(5).map((id) => [id, user1(id)]))
  const reloading = v1.version(2, V2, { reload: true })
  const origins = { user: { concurrency: 1, maxWait: 10, overBudget: 'call' } }
  const load = metered(world, 5000, (id) => user2(id))
  const cache = world.client({ origins }).cache(reloading, { ttl, maxLoads: 2, load })
  const reading = codeOf(cache.getMany(range(5), givingUpAfter(world, 200)))
  await world.clock.advance(100)
  const startedAt = world.clock.now()
  const other = world.client({ origins }).cache(reloading, { ttl, load: (id) => user2(id) })
  expect(await world.clock.run(other.get('4'))).toEqual(user2('4'))
  expect(world.clock.now() - startedAt).toBeLessThan(50)
  await world.clock.run(reading)
  await world.clock.advance(6000)
  // The two that had begun have ended, and the rest go on one at a time, within the budget.
  expect(load.calls).toBe(3)
})

test('a loader that ignores its signal keeps its slot, for ten timeouts at most', async () => {
  const world = fleet()
  const load = vi.fn(never)
  const cache = world.client().cache(counts, { ttl, maxLoads: 2, timeout: 200, load })
  const calls = []
  for (let n = 0; n < 25; n++) {
    cache.get(n).catch(() => {})
    await world.clock.advance(100)
    calls.push(load.mock.calls.length)
  }
  expect([calls[18], calls[24]]).toEqual([2, 4])
})

describe('a loader that reads its own cache', () => {
  const depthOf = (cache) => async (key) => (key.length === 1 ? 1 : 1 + (await cache().get(key.slice(1))))

  test('makes progress in a burst past maxLoads, with no more at work than that', async () => {
    const world = fleet()
    const work = metered(world, 10, () => 0)
    const cache = world
      .client()
      .cache(counts, { ttl, maxLoads: 4, load: (key) => work().then(() => depthOf(() => cache)(key)) })
    const keys = [...'abcdefghijklmnopqrst'].flatMap((letter) => [`xx${letter}`, `x${letter}`])
    expect(await world.clock.run(cache.getMany(keys))).toEqual(keys.map((key) => key.length))
    expect({ ...work }).toMatchObject({ calls: 60, peak: 4 })
  })

  test('makes progress when two full caches read each other', async () => {
    const world = fleet()
    const client = world.client()
    const options = (other) => ({ ttl, maxLoads: 1, load: depthOf(other) })
    const one = client.cache(
      counts,
      options(() => two),
    )
    const two = client.cache(
      contract('other').version(1, z.number()),
      options(() => one),
    )
    expect(await world.clock.run(Promise.all([one.get('xxa'), two.get('xxb')]))).toEqual([3, 3])
  })

  test('makes progress when it needs a key of its own bulk call', async () => {
    const world = fleet()
    const depth = depthOf(() => cache)
    const loadMany = async (keys) =>
      new Map(await Promise.all(keys.map(async (key) => [key, await depth(key)])))
    const cache = world.client().cache(counts, { ttl, loadMany })
    expect(await world.clock.run(cache.getMany(['xxa', 'xa', 'a']))).toEqual([3, 2, 1])
  })

  test.each([
    ['its own key', { a: 'a' }, ['a'], 1],
    ['a key whose loader reads the first', { a: 'b', b: 'a' }, ['a'], 1],
    ['a key whose load began apart', { a: 'b', b: 'a' }, ['a', 'b'], 1],
    ['a key that another instance is loading', { a: 'b', b: 'a' }, ['a', 'b'], 2],
  ])('is told of a cycle through %s, and then stops', async (_, next, keys, instances) => {
    const world = fleet()
    const load = vi.fn((cache, key) => world.sleep(5).then(() => cache.get(next[key])))
    const caches = range(instances).map((at) =>
      world.client().cache(counts, { ttl, load: (key) => load(caches[at], key) }),
    )
    const startedAt = world.clock.now()
    const results = await world.clock.run(
      Promise.allSettled(keys.map((key, at) => caches[at % instances].get(key))),
    )
    for (const { reason } of results)
      expect(reason).toMatchObject({ code: 'LOAD_CYCLE', message: expect.stringMatching(/^count: /) })
    expect(world.clock.now() - startedAt).toBeLessThan(next.a === 'a' ? 20 : instances === 1 ? 600 : 2000)
    const calls = load.mock.calls.length
    await world.clock.advance(100_000)
    expect(load).toHaveBeenCalledTimes(calls)
  })

  test('is told of a cycle through a cache that it has bound anew', async () => {
    const world = fleet()
    const client = world.client()
    const bind = () => client.cache(counts, { ttl, load: (key) => bind().get(key) })
    expect(await world.clock.run(codeOf(bind().get('a')))).toBe('LOAD_CYCLE')
  })

  test('is told of no cycle through a read that it does not wait for', async () => {
    const world = fleet()
    const prefetches = []
    const load = async (key) => {
      if (key === 'posts') return 1 + (await cache.get('user'))
      prefetches.push(cache.get('posts'))
      return world.sleep(50).then(() => 1)
    }
    const cache = world.client().cache(counts, { ttl, load })
    expect([await world.clock.run(cache.get('posts')), await prefetches[0]]).toEqual([2, 2])
  })

  test('shares one slow load with the loaders of other instances', async () => {
    const world = fleet()
    const slow = metered(world, 5000, () => 1)
    const caches = range(3).map((at) =>
      world
        .client()
        .cache(counts, { ttl, load: (key) => (key === 'shared' ? slow() : caches[at].get('shared')) }),
    )
    expect(await world.clock.run(Promise.all(caches.map((cache, at) => cache.get(at))))).toEqual([1, 1, 1])
    expect(slow.calls).toBe(1)
  })

  test('makes progress through the function of an update', async () => {
    const world = fleet()
    const client = world.client()
    const totals = client.cache(contract('total').version(1, z.number()), { ttl })
    const load = (key) => (key === 'leaf' ? 1 : totals.update(key, () => cache.get('leaf')))
    const cache = client.cache(counts, { ttl, maxLoads: 1, load })
    expect(await world.clock.run(cache.getMany(['a', 'b']))).toEqual([1, 1])
  })

  test('is told of a cycle through a bulk call, and through a hydrator', async () => {
    const world = fleet()
    const client = world.client()
    const bulk = client.cache(counts, { ttl, loadMany: (keys) => bulk.getMany(keys.map((key) => 1 - key)) })
    expect(await world.clock.run(codeOf(bulk.getMany([0, 1])))).toBe('LOAD_CYCLE')

    await client.cache(v1, { ttl }).set('a', user1('a'))
    const need = { need: ['paymentTier'] }
    const users = client.cache(v3, {
      ttl,
      load: user3,
      hydrate: { paymentTier: (id) => users.get(id, need) },
    })
    const error = await world.clock.run(users.get('a', need).catch((reason) => reason))
    expect(error.cause.code).toBe('LOAD_CYCLE')
  })
})
