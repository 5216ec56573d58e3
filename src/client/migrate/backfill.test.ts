import { describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { fleet, metered, range, user1, user2, user3, V2, v1, v3, words } from '../../../test/support/fleet.js'
import { contract } from '../../index.js'
import { encodeThrottle } from '../../origin/throttle.js'
import { decodeReport } from '../../registry/backfill-order.js'

const ttl = '1h'
const need = ['paymentTier']

async function warm(count, older = { ttl }) {
  const world = fleet()
  await world
    .client()
    .cache(v1, older)
    .setMany(range(count).map((id) => [id, user1(id)]))
  const instance = (fetch, limits = {}) =>
    world
      .client({ origins: { payments: limits } })
      .cache(v3, { ttl, hydrate: { paymentTier: { origin: 'payments', fetch } } })
  const throttle = (limits) =>
    limits ? world.put('sw!throttle:payments', encodeThrottle(limits)) : world.remove('sw!throttle:payments')
  return { ...world, instance, throttle, fetch: metered(world, 20, () => 'pro') }
}

describe('backfill', () => {
  test('it completes every entry under the budget, moves no expiry, and has nothing to do twice', async () => {
    const { instance, fetch, clock, raw, client } = await warm(300, { ttl: 10_000 })
    const writtenAt = clock.now()
    const cache = instance(fetch, { concurrency: 4 })
    await cache.set('new', user3('new'))
    const onProgress = vi.fn()
    const counts = { scanned: 301, completed: 300, skipped: 1, failed: 0 }
    expect(await clock.run(cache.backfill({ onProgress }))).toEqual(counts)
    expect(onProgress).toHaveBeenLastCalledWith(counts)
    expect(await cache.backfill()).toEqual({ scanned: 301, completed: 0, skipped: 301, failed: 0 })
    expect({ ...fetch }).toMatchObject({ calls: 300, peak: 4 })
    expect(await cache.getMany(range(300))).toEqual(range(300).map((id) => user3(id)))
    expect(await client().cache(v1, { ttl }).get('7')).toStrictEqual(user1('7'))
    await clock.advance(writtenAt + 10_001 - clock.now())
    expect(await raw('sw:user:7')).toBeNull()
  })

  test('on several instances at once, each entry is fetched once', async () => {
    const { instance, fetch, clock } = await warm(200)
    const all = await clock.run(Promise.all(range(3).map(() => instance(fetch).backfill())))
    expect(all.reduce((sum, { completed }) => sum + completed, 0)).toBe(200)
    expect({ ...fetch }).toMatchObject({ calls: 200, peak: 10 })
  })

  test('only its last call is short, even if its reads are answered out of order', async () => {
    const { client, store, sleep, clock } = await warm(420)
    const read = async (keys) => {
      if (keys.includes('sw:user:0')) await sleep(20)
      return store.read(keys)
    }
    const fetchMany = vi.fn((ids) => new Map(ids.map((id) => [id, 'pro'])))
    const hydrate = { paymentTier: { batchSize: 150, fetchMany } }
    await clock.run(
      client({ store: { ...store, read } })
        .cache(v3, { ttl, hydrate })
        .backfill(),
    )
    expect(fetchMany.mock.calls.map(([ids]) => ids.length).sort()).toEqual([120, 150, 150])
  })

  test('an abort ends its calls, and the next run goes on from there', async () => {
    const { instance, fetch, clock, idle } = await warm(200)
    const controller = new AbortController()
    const onProgress = ({ completed }) => completed === 50 && controller.abort('enough')
    await expect(clock.run(instance(fetch).backfill({ signal: controller.signal, onProgress }))).rejects.toBe(
      'enough',
    )
    await idle()
    const before = fetch.calls
    expect(before).toBeLessThanOrEqual(70)
    expect(await clock.run(instance(fetch).backfill())).toMatchObject({
      completed: 200 - before,
      skipped: before,
    })
  })

  test('it stays behind waiting callers', async () => {
    const { instance, fetch, clock } = await warm(500)
    const cache = instance(fetch, { concurrency: 1 })
    const backfill = cache.backfill()
    await clock.advance(100)
    const askedAt = clock.now()
    await clock.run(cache.get('499', { need }))
    expect(clock.now() - askedAt).toBeLessThan(60)
    await clock.run(backfill)
  })

  test.each([
    ['some', (id) => id.endsWith('7'), 10],
    ['all', () => true, 100],
  ])('when the origin fails for %s keys, it counts them and ends', async (_, fails, failed) => {
    const { instance, clock, takeErrors } = await warm(100)
    const cache = instance((id) => (fails(id) ? Promise.reject(new Error('down')) : 'pro'))
    const startedAt = clock.now()
    expect(await clock.run(cache.backfill())).toEqual({
      scanned: 100,
      completed: 100 - failed,
      skipped: 0,
      failed,
    })
    expect(clock.now() - startedAt).toBeLessThan(10_000)
    expect(takeErrors().length).toBeGreaterThanOrEqual(10)
  })

  test('it reloads what cannot migrate, and gives the loader each key in its own type', async () => {
    const world = fleet()
    const keys = [42, '43', ['a', 1], { org: 7, name: '8' }, '~x']
    await world
      .client()
      .cache(v1, { ttl })
      .setMany(keys.map((key) => [key, user1('a')]))
    const load = vi.fn(() => user2('a'))
    const client = world.client({ origins: { user: { overBudget: 'reject' } } })
    expect(await client.cache(v1.version(2, V2, { reload: true }), { ttl, load }).backfill()).toMatchObject({
      completed: 5,
    })
    expect(load.mock.calls.map(([key]) => key)).toEqual(expect.arrayContaining(keys))
  })

  test('it goes on to fields that a fetched one reveals', async () => {
    const world = fleet()
    const first = contract('team').version(1, z.object({}))
    const last = first
      .version(2, z.object({ plan: z.object({}) }), { hydrate: { plan: 'background' } })
      .version(3, z.object({ plan: z.object({ seats: z.number() }) }), {
        hydrate: { 'plan.seats': 'background' },
      })
    await world.client().cache(first, { ttl }).set('a', {})
    const cache = world.client().cache(last, { ttl, hydrate: { plan: () => ({}), 'plan.seats': () => 5 } })
    expect(await cache.backfill()).toMatchObject({ completed: 1 })
    expect(await cache.peek('a')).toEqual({ plan: { seats: 5 } })
  })

  test('one live instance takes an order from the store, and stops when it is withdrawn', async () => {
    const { instance, fetch, clock, put, raw, remove } = await warm(2000)
    for (const _ of range(3)) instance(fetch)
    const order = (id) => put('sw!backfill:user', Buffer.from(JSON.stringify({ id, version: 3 })))
    await clock.advance(1)
    await order('first')
    await clock.advance(6000)
    expect(decodeReport(await raw('sw!backfill-report:first'))).toMatchObject({ state: 'running', failed: 0 })
    await remove('sw!backfill:user')
    await clock.advance(600)
    const before = fetch.calls
    await clock.advance(2000)
    expect([before > 0, before < 2000, fetch.calls]).toEqual([true, true, before])

    await order('second')
    await clock.advance(20_000)
    const report = decodeReport(await raw('sw!backfill-report:second'))
    expect(report).toEqual({
      state: 'done',
      scanned: 2000,
      completed: 2000 - before,
      skipped: before,
      failed: 0,
    })
  })
})

test('a throttle lowers, raises, pauses and restores the budget within two seconds', async () => {
  const { instance, fetch, clock, throttle } = await warm(6000)
  const backfills = Promise.all(range(2).map(() => instance(fetch).backfill()))
  for (const [limits, peak] of [
    [{ concurrency: 2 }, 2],
    [{ concurrency: 20 }, 20],
    [{ paused: true }, 0],
    [undefined, 10],
  ]) {
    await throttle(limits)
    await clock.advance(1000)
    fetch.peak = 0
    await clock.advance(peak === 0 ? 6000 : 500)
    expect(fetch.peak).toBe(peak)
  }
  expect((await clock.run(backfills)).map(({ failed }) => failed)).toEqual([0, 0])
})

describe('a branch', () => {
  async function branched() {
    const world = await warm(3)
    const snapshot = async () => {
      const { keys } = await world.store.scan('sw', undefined, 1000)
      const own = keys.filter((key) => !key.startsWith('sw!branch')).sort()
      return [own, await world.store.read(own)]
    }
    const client = world.client({ branch: 'pr-12' })
    const cache = client.cache(v3, {
      ttl,
      load: (id) => user3(id, 'Branch'),
      hydrate: { paymentTier: () => 'pro' },
    })
    return { ...world, snapshot, branch: client, cache, base: world.client().cache(v1, { ttl }) }
  }

  test('it is warm at once, and never changes a byte of the base', async () => {
    const { cache, branch, base, snapshot, clock, client } = await branched()
    await clock.advance(1)
    const before = await snapshot()
    expect(await cache.read('0', { need })).toMatchObject({ value: user3('0'), source: 'store' })
    await cache.set('1', user3('1', 'Set'))
    await cache.delete('2')
    expect((await cache.getMany([...range(3), 'new'])).map(({ name }) => name)).toEqual([
      'Ada',
      'Set',
      'Branch',
      'Branch',
    ])
    await cache.update('0', (user) => user)
    await cache.expire('1')
    await branch.invalidateTags(['tag'])
    await cache.backfill()
    await cache.clear()
    expect(await cache.peek('0')).toBeUndefined()
    expect(await snapshot()).toEqual(before)
    for (const other of [base, client({ branch: 'pr-13' }).cache(v1, { ttl })]) {
      expect(await other.getMany([...range(3), 'new'])).toEqual([
        ...range(3).map((id) => user1(id)),
        undefined,
      ])
    }
  })

  test('a backfill counts each entry once, whether the base, the branch or both have it', async () => {
    const { cache } = await branched()
    await cache.get('0', { need })
    await cache.set('1', user3('1'))
    await cache.set('new', user3('new'))
    expect(await cache.backfill()).toEqual({ scanned: 4, completed: 1, skipped: 3, failed: 0 })
  })

  test('what it hydrated goes with the base entry', async () => {
    const { cache, base } = await branched()
    await cache.backfill()
    expect(await cache.peek('0')).toEqual(user3('0'))
    await base.set('0', user1('0', 'Changed'))
    await base.delete('1')
    expect([await cache.peek('0'), await cache.peek('1')]).toEqual([user2('0', 'Changed'), undefined])
  })

  test("its own write hides the base's older value even after it expires", async () => {
    const { cache, clock } = await branched()
    await cache.set('0', user3('0', 'Set'), { ttl: 100 })
    await clock.advance(200)
    expect(await cache.peek('0')).toBeUndefined()
  })

  test("the base's invalidations reach it, local tier and all, and its own stay in it", async () => {
    const world = fleet()
    const options = { ttl, tags: (word) => [word], local: { maxBytes: 10_000, ttl } }
    const [base, branch] = [world.client(), world.client({ branch: 'pr-12' })]
    const [inBase, inBranch] = [base, branch].map((client) => client.cache(words, options))
    await inBase.setMany([
      ['a', 'a'],
      ['b', 'b'],
    ])
    await world.turn()
    await inBranch.getMany(['a', 'b'])
    expect((await inBranch.read('a')).source).toBe('local')
    await base.invalidateTags(['a'])
    await branch.invalidateTags(['b'])
    await world.turn()
    expect([await inBranch.getMany(['a', 'b']), await inBase.get('b')]).toEqual([[undefined, undefined], 'b'])
  })
})
