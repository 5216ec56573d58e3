import { afterEach, beforeAll, describe, expect, test } from 'vitest'
import { until } from '../support/redis.js'
import { ids, useFleet } from './support/fleet.js'
import { ADA } from './support/origin.js'

const BUDGET = 3
const NO_ROLES = { ...ADA, roles: [] }
const NEED = { need: ['paymentTier'] }

const fleet = useFleet()
let [v1, v2, v3, otherV3] = []

beforeAll(async () => {
  const client = { origins: { payments: { concurrency: BUDGET, maxWait: '1m' } } }
  ;[v1, v2, v3, otherV3] = await Promise.all(
    [1, 2, 3, 3].map((version) => fleet.startShared({ version, client, cache: { ttl: '5m' } })),
  )
})
afterEach(() => Promise.all([v3.idle(), otherV3.idle()]))

const calls = (count) => until(`the origin has had ${count} calls`, () => fleet.origin.calls.length >= count)

describe('P1, no lies', () => {
  test('each process is served its own shape, and a field that was never held is pending until fetched', async () => {
    expect(await v1.get('a')).toStrictEqual({ name: 'Ada', role: 'admin' })
    expect(await v2.get('a')).toStrictEqual({ name: 'Ada', roles: ['admin'] })

    const { release } = fleet.origin.hold()
    const early = await v3.read('a')
    expect(early.value).toStrictEqual({ name: 'Ada', roles: ['admin'] })
    expect(early).toMatchObject({ pending: ['paymentTier'], source: 'store', storedVersion: 1 })
    const needed = otherV3.get('a', NEED)
    release()
    expect(await needed).toStrictEqual(ADA)

    await v3.idle()
    expect(await v3.read('a')).toMatchObject({ value: ADA, pending: [] })
    expect(fleet.origin.calls).toEqual(['load v1 a', 'paymentTier a'])
  })

  test('a write by old code makes the field pending again, and does not inherit it', async () => {
    await v3.set('a', ADA)
    fleet.origin.users.set('a', { ...ADA, paymentTier: 'free' })
    await v1.set('a', { name: 'Ada', role: 'viewer' })
    expect(await v3.get('a')).toStrictEqual({ name: 'Ada', roles: ['viewer'] })
    expect(await v3.get('a', NEED)).toMatchObject({ paymentTier: 'free' })
  })
})

describe('P2, both directions', () => {
  test('old processes read what a new one wrote, from the same key and with no load', async () => {
    await v3.set('a', ADA)
    expect(await v1.get('a')).toStrictEqual({ name: 'Ada', role: 'admin' })
    expect(await v2.get('a')).toStrictEqual({ name: 'Ada', roles: ['admin'] })
    expect((await fleet.server.keys()).filter((key) => key.startsWith('sw:'))).toEqual(['sw:user:a'])
    expect(fleet.origin.calls).toEqual([])
  })

  test('a value with no old form is loaded once beside the new one, and neither evicts the other', async () => {
    fleet.origin.users.set('a', NO_ROLES)
    await v3.set('a', NO_ROLES)
    for (let turn = 0; turn < 5; turn++) {
      expect(await v1.get('a')).toStrictEqual({ name: 'Ada', role: 'none' })
      expect(await v3.get('a')).toStrictEqual(NO_ROLES)
    }
    expect(fleet.origin.calls).toEqual(['load v1 a'])
  })
})

describe('P3, invalidation wins', () => {
  const GRACE = { name: 'Grace', roles: ['editor'], paymentTier: 'free' }
  const asV1 = { name: 'Grace', role: 'editor' }
  const slowWork = {
    load: { prepare: () => {}, read: () => v1.get('a'), fresh: asV1 },
    reload: { prepare: () => v3.set('a', NO_ROLES), read: () => v1.get('a'), fresh: asV1 },
    hydration: {
      prepare: () => v1.set('a', { name: 'Ada', role: 'admin' }),
      read: () => v3.get('a', NEED),
      fresh: GRACE,
    },
  }

  describe.each(Object.entries(slowWork))('during a %s', (_, { prepare, read, fresh }) => {
    test.each(['delete', 'set'])('a %s in another process is final', async (write) => {
      await prepare()
      const { stopHolding, release } = fleet.origin.hold()
      const overtaken = read()
      await calls(1)
      stopHolding()

      fleet.origin.users.set('a', GRACE)
      await (write === 'set' ? v2.set('a', { name: 'Grace', roles: ['editor'] }) : v2.delete('a'))
      // The old call still hangs, so a read that joined it would too.
      expect(await read()).toStrictEqual(fresh)

      release()
      await overtaken
      expect(await v1.get('a')).toStrictEqual(asV1)
      expect(await otherV3.get('a', NEED)).toStrictEqual(GRACE)
    })
  })
})

describe('P4, chosen load', () => {
  test('two processes share one budget, fetch each field once, and never call the loader', async () => {
    const keys = ids(60)
    await v1.setMany(keys.map((id) => [id, { name: 'Ada', role: 'admin' }]))
    const { release } = fleet.origin.hold()
    // Each process has work that the other lacks, so a budget for each process would show.
    await Promise.all([v3.getMany(keys.slice(0, 40)), otherV3.getMany(keys.slice(20))])
    await calls(BUDGET)

    const writes = await fleet.server.count('writes')
    await until('both have asked for more slots many times', async () => (await writes()) >= 20)
    expect(fleet.origin.calls).toHaveLength(BUDGET)

    release()
    await Promise.all([v3.idle(), otherV3.idle()])
    expect(await v3.getMany(keys)).toEqual(keys.map(() => ADA))
    expect(fleet.origin.calls.toSorted()).toEqual(keys.map((id) => `paymentTier ${id}`).sort())
    expect(fleet.origin.peak).toBe(BUDGET)
  })

  test('a miss in four processes at once is one load', async () => {
    const { release } = fleet.origin.hold()
    const first = v3.get('a')
    await calls(1)
    const reads = await fleet.server.count('reads')
    const others = [v1, v2, otherV3].map((instance) => instance.get('a'))
    await until('the others are watching the lease', async () => (await reads()) >= 20)
    release()
    expect((await Promise.all([first, ...others])).map(({ name }) => name)).toEqual(Array(4).fill('Ada'))
    expect(fleet.origin.calls).toEqual(['load v3 a'])
  })
})

describe('P5, expiry holds', () => {
  const pttl = (id) => fleet.server.life(`sw:user:${id}`)
  const migrations = {
    hydration: {
      prepare: () => v1.set('a', { name: 'Ada', role: 'admin' }),
      migrate: () => v3.get('a', NEED),
    },
    reload: { prepare: () => v3.set('a', NO_ROLES), migrate: () => v1.get('a') },
  }

  test("'5m' is a PTTL near 300000, from a load and from a set", async () => {
    const began = Date.now()
    await Promise.all([v1.get('a'), v3.set('b', ADA)])
    await v1.idle()
    for (const left of [await pttl('a'), await pttl('b')]) {
      expect(left).toBeLessThanOrEqual(300_000)
      expect(left).toBeGreaterThanOrEqual(300_000 - (Date.now() - began) - 1)
    }
  })

  test('jitter spreads expiries, and only shortens them', async () => {
    const jittered = await fleet.start({ version: 3, cache: { ttl: '5m', jitter: 0.5 } })
    const began = Date.now()
    await jittered.setMany(ids(40).map((id) => [id, ADA]))
    const left = await Promise.all(ids(40).map(pttl))
    expect(Math.max(...left)).toBeLessThanOrEqual(300_000)
    expect(Math.min(...left)).toBeGreaterThanOrEqual(150_000 - (Date.now() - began) - 1)
    expect(Math.max(...left) - Math.min(...left)).toBeGreaterThan(75_000)
  })

  describe.each(Object.entries(migrations))('a %s', (_, { prepare, migrate }) => {
    const size = () => fleet.server.size('sw:user:a')

    test('grows the entry and leaves its expiry', async () => {
      await prepare()
      // Aged by four minutes, so that a renewed TTL could not pass for the old one.
      await fleet.server.expireIn('sw:user:a', 60_000)
      const before = await size()
      await migrate()
      expect(await size()).toBeGreaterThan(before)
      expect(await pttl('a')).toSatisfy((left) => left > 0 && left <= 60_000)
    })

    test('does not revive an entry that expired meanwhile', async () => {
      await prepare()
      const { release } = fleet.origin.hold()
      const reading = migrate()
      await calls(1)
      await fleet.server.expireIn('sw:user:a', 1)
      await until('the entry has expired', async () => (await pttl('a')) === -2)
      release()
      expect(await reading).toMatchObject({ name: 'Ada' })
      expect(await pttl('a')).toBe(-2)
    })
  })
})
