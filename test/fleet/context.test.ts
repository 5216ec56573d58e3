import { AsyncLocalStorage } from 'node:async_hooks'
import { describe, expect, test, vi } from 'vitest'
import { createClient } from '../../src/index.js'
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

describe('a call takes the async context and the `context` of the read that caused it', () => {
  const request = new AsyncLocalStorage()
  const origins = { user: { overBudget: 'call', concurrency: 1 } }

  /** Has two requests read a key each, and gives what each origin call saw. */
  async function seenBy(versions, optionsWith, act = (cache, id) => cache.get(id, { context: id })) {
    const world = fleet()
    await world
      .client()
      .cache(v1, { ttl })
      .setMany(['a', 'b'].map((id) => [id, user1(id)]))
    const seen = []
    const noting =
      (answer) =>
      async (asked, { context }) => {
        await world.sleep(5)
        seen.push(`${asked} ${request.getStore()} ${context}`)
        return Array.isArray(asked) ? new Map(asked.map((id) => [id, answer(id)])) : answer(asked)
      }
    const cache = world.client({ origins }).cache(versions, { ttl, maxLoads: 1, ...optionsWith(noting) })
    await world.clock.run(Promise.all(['a', 'b'].map((id) => request.run(id, () => act(cache, id)))))
    await world.idle()
    return seen.sort()
  }
  const readAfter = (change) => (cache, id) => cache[change](id).then(() => cache.get(id, { context: id }))

  test.each(
    [
      ['a miss that had to queue', v1, (noting) => ({ load: noting(user1) }), readAfter('delete')],
      ['a refresh', v1, (noting) => ({ load: noting(user1) }), readAfter('expire')],
      [
        'a refresh in the background',
        v1,
        (noting) => ({ load: noting(user1), staleWhileRevalidate: ttl }),
        readAfter('expire'),
      ],
      ['a reload for a tag', v1, (noting) => ({ load: noting(user1), tags: () => ['tag'] })],
      ['a reload in the background', v3, (noting) => ({ load: noting(user3) })],
      ['a hydration in the background', v3, (noting) => ({ hydrate: { paymentTier: noting(() => 'pro') } })],
      [
        '`load` beside a `loadMany`',
        v1,
        (noting) => ({ load: noting(user1), loadMany: noting(user1) }),
        readAfter('delete'),
      ],
    ].map(([name, versions, optionsWith, act]) => ({ name, versions, optionsWith, act })),
  )('for $name', async ({ versions, optionsWith, act }) => {
    expect(await seenBy(versions, optionsWith, act)).toEqual(['a a a', 'b b b'])
  })

  test('but a bulk call has no async context, even for one key', async () => {
    const seen = await seenBy(v1, (noting) => ({ loadMany: noting(user1) }), readAfter('delete'))
    expect(seen).toEqual(['a undefined a', 'b undefined b'])
  })

  test('and a backfill has neither', async () => {
    const optionsWith = (noting) => ({ hydrate: { paymentTier: noting(() => 'pro') } })
    expect(await seenBy(v3, optionsWith, (cache) => cache.backfill())).toEqual([
      'a undefined undefined',
      'b undefined undefined',
    ])
  })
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
