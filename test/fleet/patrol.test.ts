import { expect, test } from 'vitest'
import { z } from 'zod'
import { contract } from '../../src/index.js'
import { HEARTBEAT_MS } from '../../src/registry/fleet.js'
import { fleet, range } from '../support/fleet.js'

const ttl = '1h'
const optional = Object.fromEntries(range(5).map((at) => [`note${at}`, z.string().optional()]))
const V1 = z.object({ id: z.string(), name: z.string(), roles: z.array(z.string()), ...optional })
const first = (at) => contract(`c${at}`).version(1, V1)
const second = (at) =>
  first(at).version(2, V1.extend({ [`plan${at}`]: z.string() }), { initial: { [`plan${at}`]: 'free' } })
const contracts = range(40).map(second)
const value = { id: 'a', name: 'Ada', roles: [] }

/** A service of 40 contracts, each with a go-live record, a shape and a backfill order to watch, long after its start. */
async function service(options = {}) {
  const world = fleet()
  const looks = []
  const line = { isRefusing: (_key) => false }
  const store = {
    ...world.store,
    read(keys) {
      looks.push(...keys)
      return world.store.read(keys)
    },
    write(writes) {
      looks.push(...writes.map(({ key }) => key))
      if (writes.some(({ key }) => line.isRefusing(key))) return Promise.reject(new Error('Refused.'))
      return world.store.write(writes)
    },
  }
  const inUse = []
  function start() {
    const client = world.client({ store })
    const caches = contracts.map((it) => client.cache(it, { ttl, load: () => undefined, ...options }))
    inUse.push(caches[0])
    return caches
  }
  /** Gives the keys that were looked at. */
  async function beats(count) {
    looks.length = 0
    for (const _ of range(count)) {
      for (const cache of inUse) await cache.getMany([])
      await world.clock.advance(HEARTBEAT_MS)
    }
    return [...looks]
  }
  const keys = async (prefix) => (await world.store.scan(prefix, undefined, 10_000)).keys
  const caches = start()
  await beats(8)
  return { ...world, line, caches, start, beats, keys }
}

test('while nothing changes a heartbeat looks at few keys, and at every order before 0.1.0 would give up', async () => {
  const world = await service()
  for (const _ of range(3)) {
    const looks = await world.beats(5)
    expect(new Set(looks.filter((key) => key.startsWith('sw!backfill:'))).size).toBe(40)
    expect(looks.length).toBeLessThanOrEqual(5 * 10 + 1)
  }
})

test('a summons has its order read with each heartbeat', async () => {
  const world = await service()
  await world.store.roster('sw!builds', { member: 'summons:c7', value: 'flag', ttl: 60_000 })
  for (const _ of range(4)) expect(await world.beats(1)).toContain('sw!backfill:c7')
})

test('records and shapes that nobody needs are restored in their turn', async () => {
  const world = await service()
  const lost = [...(await world.keys('sw!live:')), ...(await world.keys('sw!attachment:shape:'))]
  expect(lost).toHaveLength(80)
  const before = await world.store.read(lost)
  for (const key of lost) await world.remove(key)
  await world.beats(6 * 40)
  expect(await world.store.read(lost)).toEqual(before)
})

test('everything is restored by the next heartbeat after a flush', async () => {
  const world = await service()
  const lost = [...(await world.keys('sw!live:')), ...(await world.keys('sw!attachment:shape:'))]
  const before = await world.store.read(lost)
  for (const key of [...lost, 'sw!builds', 'sw!instances']) await world.remove(key)
  await world.beats(1)
  expect(await world.store.read(lost)).toEqual(before)
})

test('an instance that starts without a lost record has its time put back by the next heartbeat', async () => {
  const world = await service()
  const [key] = await world.keys('sw!live:c30:')
  const before = await world.raw(key)
  await world.remove(key)
  world.start()
  await world.beats(1)
  expect(await world.raw(key)).toEqual(before)
})

test('a record that the store did not take is sent again with each heartbeat', async () => {
  const world = await service()
  const [key] = await world.keys('sw!live:c30:')
  const before = await world.raw(key)
  await world.remove(key)
  world.line.isRefusing = (it) => it === key
  await world.beats(45)
  world.line.isRefusing = () => false
  await world.beats(1)
  expect(await world.raw(key)).toEqual(before)
  expect(world.takeErrors()).not.toEqual([])
})

test.each([
  ['is gone', () => undefined],
  ['has the same start and length', (bytes) => Buffer.from(`${bytes}`.replace('roles', 'rules'))],
])('a shape that %s is repaired by the heartbeat after a reader meets it', async (_, damage) => {
  const world = await service({ codec: 'compact' })
  const reader = world.client().cache(first(30), { ttl })
  await world.beats(2)
  await world.caches[30].set('a', { ...value, plan30: 'pro' })
  const key = `sw!attachment:shape:${contracts[30].versions[1].shapeId}`
  const before = await world.raw(key)
  expect(before.length).toBeGreaterThan(128)
  const damaged = damage(before)
  await (damaged ? world.put(key, damaged) : world.remove(key))

  expect(await reader.get('a')).toBeUndefined()
  await world.beats(1)
  expect(await world.raw(key)).toEqual(before)
  expect(await reader.get('a')).toEqual(value)
})
