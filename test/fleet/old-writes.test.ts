import { describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { contract } from '../../src/index.js'
import { fleet, metered, range, trustingV2, user1, user2, V3, v1, v2 } from '../support/fleet.js'

const ttl = '1h'
const DAY = 86_400_000
const twoRoles = (id) => ({ ...user2(id), roles: ['admin', 'billing'] })
const liveKeys = async (world) => (await world.store.scan('sw!live:', undefined, 1000)).keys

/** Old code that has cached 'before', and then new code that has been live for a moment. */
async function deployed(newer = v2, options = {}, clientOptions = {}) {
  const world = fleet()
  const older = world.client().cache(v1, { ttl, load: (id) => user1(id) })
  await older.get('before')
  const load = vi.fn(twoRoles)
  const client = world.client(clientOptions)
  const cache = client.cache(newer, { ttl, load, ...options })
  await world.clock.advance(1)
  return { ...world, newClient: world.client, older, client, cache, load }
}

test('what old code loads once new code is live is a miss, whose result is appended', async () => {
  const { older, cache, client, layers } = await deployed()
  await cache.delete('a')
  await older.get('a')
  expect(await cache.read('a')).toMatchObject({ value: twoRoles('a'), source: 'origin' })
  expect(await layers('sw:user:a')).toEqual(['value 1', 'value 2'])
  expect(await cache.read('before')).toMatchObject({ value: user2('before'), source: 'store' })
  expect(client.stats()).toMatchObject({ loads: 1, reloads: 0, budgetWaits: 0 })
})

const Plan = z.object({ plan: z.enum(['free', 'pro']).catch('free') })
const plans = contract('plan').version(1, Plan)
test.each([
  [
    'initial',
    Plan.extend({ banned: z.boolean() }),
    { initial: { banned: false } },
    { plan: 'free', banned: true },
  ],
  [
    'a wider enum behind catch',
    z.object({ plan: z.enum(['free', 'pro', 'team']) }),
    undefined,
    { plan: 'team' },
  ],
])('so it is after a step with %s', async (_, schema, step, row) => {
  const world = fleet()
  const cache = world.client().cache(plans.version(2, schema, step), { ttl, load: () => row })
  await world.clock.advance(1)
  await world
    .client()
    .cache(plans, { ttl, load: () => row })
    .get('a')
  expect(await cache.get('a')).toEqual(row)
})

test.each([
  ["says oldWrites: 'trust'", trustingV2],
  ['only drops a field', v1.version(2, z.object({ name: z.string() }), { down: 'reload' })],
])('it is a hit after a step that %s', async (_, newer) => {
  const { older, cache, load } = await deployed(newer)
  await older.get('a')
  expect((await cache.read('a')).source).toBe('store')
  expect(load).not.toHaveBeenCalled()
})

test('a cache with no loader takes old code at its word', async () => {
  const { older, newClient } = await deployed()
  await older.get('a')
  expect(await newClient().cache(v2, { ttl }).get('a')).toEqual(user2('a'))
})

test('each layer is judged by its own time, and each step by its own version', async () => {
  const world = await deployed()
  const v3 = v2.version(3, V3, { initial: { paymentTier: 'free' } })
  await world.older.getMany(['a', 'b'])
  await world.cache.get('a')
  await world.clock.advance(1)
  const newest = world.newClient().cache(v3, { ttl, load: (id) => ({ ...twoRoles(id), paymentTier: 'pro' }) })
  await world.clock.advance(1)
  await world.cache.get('b')
  expect(
    (await newest.getMany(['before', 'a', 'b'])).map((it) => `${it.roles.length} ${it.paymentTier}`),
  ).toEqual(['1 free', '2 free', '2 pro'])
})

test('those misses use no budget, and the fleet makes one load of each', async () => {
  const world = await deployed()
  await world.older.getMany(range(20))
  const load = metered(world, 50, twoRoles)
  const origins = { user: { concurrency: 1, overBudget: 'reject' } }
  const caches = range(2).map(() => world.newClient({ origins }).cache(v2, { ttl, load }))
  await world.clock.run(Promise.all(caches.map((cache) => cache.getMany(range(20)))))
  expect({ ...load }).toMatchObject({ calls: 20, peak: 20 })
})

test('a backfill reloads them, under the budget', async () => {
  const { older, cache, client, clock } = await deployed()
  await older.getMany(range(3))
  expect(await clock.run(cache.backfill())).toMatchObject({ scanned: 4, completed: 3 })
  expect(client.stats()).toMatchObject({ loads: 0, reloads: 3 })
})

describe('a version goes live', () => {
  test.each([
    ['set', (cache) => cache.set('x', user2('x'))],
    ['update', (cache) => cache.update('x', () => user2('x'))],
    ['delete', (cache) => cache.delete('x')],
    ['clear', (cache) => cache.clear()],
    ['invalidateTags', (_, client) => client.invalidateTags(['tag'])],
  ])('with the first %s of a cache that has no loader, and not with its reads', async (_, write) => {
    const world = fleet()
    const client = world.client()
    const cache = client.cache(v2, { ttl })
    await cache.get('x')
    await world.idle()
    expect(await liveKeys(world)).toEqual([])
    await write(cache, client)
    await world.idle()
    expect(await liveKeys(world)).toHaveLength(1)
  })

  test("by the store's clock, whatever the instance's own says", async () => {
    const world = fleet()
    const clock = { ...world.clock, now: () => world.clock.now() + DAY }
    world.client({ clock }).cache(v2, { ttl, load: twoRoles })
    await world.idle()
    expect(Number(await world.raw((await liveKeys(world))[0]))).toBe(world.clock.now())
  })

  test('once: the time is restored if it is lost, and outlasts a rollback of a month', async () => {
    const world = await deployed()
    const [key] = await liveKeys(world)
    const time = `${await world.raw(key)}`
    await world.remove(key)
    await world.clock.advance(100)
    const second = world.newClient()
    second.cache(v2, { ttl, load: twoRoles })
    await world.clock.advance(6000)
    expect(`${await world.raw(key)}`).toBe(time)

    await Promise.all([world.client.close(), second.close()])
    const { life } = (await world.store.write([{ key, when: 'always', action: 'inspect' }]))[0]
    expect(life).toBeGreaterThan(30 * DAY)
    await world.older.get('a')
    await world.clock.advance(1)
    expect(await world.newClient().cache(v2, { ttl, load: twoRoles }).get('a')).toEqual(twoRoles('a'))
  })
})

describe('a branch', () => {
  test("judges the base's entries by the base's record", async () => {
    const world = await deployed()
    await world.older.get('late')
    await world.clock.advance(1)
    const preview = world.newClient({ branch: 'pr' }).cache(v2, { ttl, load: twoRoles })
    expect(await preview.getMany(['before', 'late'])).toEqual([user2('before'), twoRoles('late')])
  })

  test('stays warm on a base where its version is not live, and judges its own entries by its own record', async () => {
    const world = await deployed(v2, {}, { branch: 'pr' })
    await world.older.get('base')
    await world.newClient({ branch: 'pr' }).cache(v1, { ttl }).set('own', user1('own'))
    expect(await world.cache.getMany(['base', 'own'])).toEqual([user2('base'), twoRoles('own')])
    expect(await liveKeys(world)).toEqual([])
  })
})
