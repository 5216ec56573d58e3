import { AsyncLocalStorage } from 'node:async_hooks'
import { describe, expect, test, vi } from 'vitest'
import { createClient, memoryStore } from '../../src/index.js'
import { fleet, metered, range, user1, user3, v1, v3, words } from '../support/fleet.js'

const ttl = '1h'

test("one caller's abort does not fail the others", async () => {
  const world = fleet()
  const load = vi.fn(metered(world, 50, () => 'word'))
  const cache = world.client().cache(words, { ttl, load })
  const controller = new AbortController()
  const first = cache.get('a', { signal: controller.signal }).catch((reason) => reason)
  const second = cache.get('a')
  await world.turn()
  controller.abort('gone')
  expect([await first, await world.clock.run(second)]).toEqual(['gone', 'word'])
  expect(load.mock.calls[0][1].signal.aborted).toBe(false)
  await expect(cache.get('a', { signal: controller.signal })).rejects.toBe('gone')
})

test("a caller's context reaches the calls that it waits for, and never serves another's key", async () => {
  const world = fleet()
  await world
    .client()
    .cache(v1, { ttl })
    .setMany(range(3).map((id) => [id, user1(id)]))
  const calls = []
  const record =
    (answer) =>
    (ids, { context }) => {
      calls.push(`${ids}: ${context}`)
      return new Map(ids.map((id) => [id, answer(id)]))
    }
  const hydrate = { paymentTier: { fetchMany: record(() => 'pro') } }
  const cache = world.client().cache(v3, { ttl, loadMany: record((id) => user3(id)), hydrate })
  await Promise.all([
    cache.get('0', { context: 'x', need: ['paymentTier'] }),
    cache.get('1', { context: 'y', need: ['paymentTier'] }),
    cache.get('2', { context: 'x' }),
    cache.getMany(['a', 'b'], { context: 'x' }),
    cache.get('c', { context: 'y' }),
  ])
  await world.idle()
  expect(calls.sort()).toEqual(['0: x', '1: y', '2: undefined', 'a,b: x', 'c: y'])
})

test('a call for one key runs in the AsyncLocalStorage of the read that caused it', async () => {
  const request = new AsyncLocalStorage()
  const store = memoryStore()
  await createClient({ store })
    .cache(v1, { ttl })
    .setMany([
      ['old', user1('old')],
      ['stale', user1('stale')],
    ])
  const seen = {}
  const noting = (answer) => (id) => {
    seen[id] = request.getStore() ?? 'none'
    return answer(id)
  }
  await request.run('request', async () => {
    const client = createClient({ store })
    const hydrate = { paymentTier: noting(() => 'pro') }
    const cache = client.cache(v3, { ttl, staleWhileRevalidate: '1m', load: noting(user3), hydrate })
    await cache.expire('stale')
    await cache.getMany(['old', 'stale', 'missing'])
    await client.idle()
  })
  expect(seen).toEqual({ old: 'request', stale: 'request', missing: 'request' })
})

test('waitUntil is given each background job before the read returns', async () => {
  const world = fleet()
  await world
    .client()
    .cache(v1, { ttl })
    .setMany(range(3).map((id) => [id, user1(id)]))
  const jobs = []
  const client = world.client({
    waitUntil: (job) => jobs.push(job),
    origins: { 'user.paymentTier': { concurrency: 1 } },
  })
  const cache = client.cache(v3, { ttl, hydrate: { paymentTier: metered(world, 50, () => 'pro') } })
  await cache.getMany(range(3))
  await world.clock.run(Promise.all(jobs))
  expect(await cache.getMany(range(3))).toEqual(range(3).map((id) => user3(id)))
})

describe('seeing it work', () => {
  test('events and stats count what happened, and carry no key or value', async () => {
    const world = fleet()
    await world.client().cache(v1, { ttl }).set('secret1', user1('secret1'))
    const client = world.client()
    const events = []
    for (const name of ['hit', 'miss', 'load', 'hydrate', 'budgetWait'])
      client.on(name, (event) => events.push([name, event]))
    const cache = client.cache(v3, {
      ttl,
      load: (id) => user3(id),
      hydrate: { paymentTier: metered(world, 20, () => 'pro') },
    })
    await cache.get('secret1')
    await world.idle()
    await cache.get('secret2')
    await cache.get('secret2')

    expect(events).toMatchObject([
      ['hit', { contract: 'user', source: 'store', storedVersion: 1, pending: ['paymentTier'] }],
      ['hydrate', { origin: 'user.paymentTier', field: 'paymentTier', duration: 20, ok: true }],
      ['load', { keys: 1, ok: true }],
      ['miss', { contract: 'user' }],
      ['hit', { storedVersion: 3, pending: [] }],
    ])
    const counts = {
      hits: { store: 2, local: 0 },
      hitsByVersion: { 1: 1, 3: 1 },
      pendingReads: 1,
      misses: 1,
      loads: 1,
      hydrations: 1,
    }
    expect(client.stats()).toMatchObject({ ...counts, queued: 0, storeErrors: 0, caches: { user: counts } })
    expect(JSON.stringify([events, client.stats()])).not.toContain('secret')
  })

  test('a listener that throws or rejects harms nothing', async () => {
    const world = fleet()
    const client = world.client()
    const heard = vi.fn()
    client.on('miss', () => JSON.parse('{'))
    client.on('load', () => Promise.reject(new Error('no')))
    const stop = client.on('miss', heard)
    const cache = client.cache(words, { ttl, load: (id) => id })
    expect(await cache.get('a')).toBe('a')
    stop()
    await cache.get('b')
    expect(heard).toHaveBeenCalledOnce()
    expect(world.takeErrors().map(({ code }) => code)).toEqual(range(4).map(() => 'CALLBACK_FAILED'))
    expect(() => client.on('eror', heard)).toThrow(/"eror"/)
  })

  test("with no listener, failures give one warning a minute, without the cause's words", async () => {
    const { store, clock, client } = fleet()
    await client()
      .cache(v1, { ttl })
      .setMany(range(3).map((id) => [id, user1(id)]))
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
    const paymentTier = () => Promise.reject(new Error('secret'))
    const cache = createClient({ store, clock }).cache(v3, { ttl, hydrate: { paymentTier } })
    for (const _ of range(2)) {
      await cache.getMany(range(3))
      await clock.advance(60_000)
    }
    expect(warn.mock.calls.map(([text]) => text)).toEqual(
      range(2).map(() => expect.stringMatching(/^user: "paymentTier" could not be hydrated\. Listen/)),
    )
    warn.mockRestore()
  })
})
