import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { type Client, createClient } from '../../../src/index.js'
import { regionalStore } from '../../../src/regions/index.js'
import { redisStore } from '../../../src/store/redis/index.js'
import { storeConformance } from '../../../src/testing/index.js'
import { startCluster, startRedis } from '../../support/redis.js'
import { user } from '../world.js'
import { NAMES, startRegions } from './support.js'

/** Long enough that nothing is dropped for its age, so that only a removal can explain a fresh read. */
const PATIENT = { maxLag: '1h' }

function users(client: Client, db: { row: number; loads?: number }, options: object = {}) {
  const load = async () => {
    db.loads = (db.loads ?? 0) + 1
    return { row: db.row }
  }
  const cache = client.cache(user, { ttl: '1h', tags: (_, key) => [`tag of ${key}`], load, ...options })
  return Object.assign(cache, { rowOf: async (key: string) => (await cache.get(key)).row })
}

test('every kind of invalidation, and revoke, reaches both other regions and a local tier', async () => {
  const { join, met, command } = await startRegions(PATIENT)
  const db = { row: 1 }
  const { client } = join('eu')
  const eu = users(client, db)
  const us = users(join('us').client, db, { local: { ttl: '1h', maxBytes: 100_000 } })
  const ap = users(join('ap').client, db)
  await met(...NAMES)
  const revoke = async () =>
    expect((await command('eu', 'revoke user --version 1 --yes')).stdout).toContain(
      '(ap, us) will drop every entry',
    )

  for (const write of [
    () => eu.delete('a'),
    () => eu.set('a', { row: db.row }),
    () => eu.update('a', () => ({ row: db.row })),
    () => eu.invalidating(['a'], () => {}),
    () => client.invalidateTags(['tag of a']),
    () => eu.clear(),
    revoke,
  ]) {
    // A sweep that is still under way would remove the entries by itself.
    await sleep(1200)
    const before = db.row
    for (const cache of [eu, us, ap, us]) await cache.get('a')
    db.row++
    expect([await us.rowOf('a'), await ap.rowOf('a')]).toEqual([before, before])
    await write()
    await expect.poll(() => Promise.all([us.rowOf('a'), ap.rowOf('a')])).toEqual([db.row, db.row])
  }
})

test('what a killed writer owes to a region that is cut off shows in status, and is delivered', async () => {
  const { join, met, urlsFrom, cutOff, mend, command } = await startRegions(PATIENT)
  const db = { row: 1 }
  const [us, ap] = [users(join('us').client, db), users(join('ap').client, db)]
  await met('us', 'ap')
  await Promise.all([us.get('a'), ap.get('a')])
  cutOff('us')
  db.row = 2
  const writer = spawn(process.execPath, ['test/regions/servers/writer.mjs', JSON.stringify(urlsFrom('eu'))])
  expect(await once(writer, 'exit')).toEqual([null, 'SIGKILL'])

  const backlogs = async () =>
    JSON.parse((await command('eu', 'status --json')).stdout).regions.others.map(({ name, backlog }) => [
      name,
      backlog,
    ])
  await expect.poll(() => ap.rowOf('a')).toBe(2)
  await expect.poll(backlogs).toEqual([
    ['ap', 0],
    ['us', 1],
  ])
  expect(await us.rowOf('a')).toBe(1)
  mend('us')
  await expect.poll(() => us.rowOf('a')).toBe(2)
  await expect.poll(backlogs).toEqual([
    ['ap', 0],
    ['us', 0],
  ])
})

test('in a partition nothing older than maxLag is served, and hot keys stay cached', async () => {
  const { join, met, cutOff, mend, command } = await startRegions({ maxLag: 3000 })
  const db = { row: 1, loads: 0 }
  const { client, events } = join('us')
  const [eu, us] = [
    users(join('eu').client, { row: 0 }),
    users(client, db, { local: { ttl: '1h', maxBytes: 100_000 } }),
  ]
  await met('eu', 'us')
  await us.get('a')
  cutOff('us')
  db.row = 2
  await eu.delete('a')
  await sleep(3000)
  expect(await us.rowOf('a')).toBe(2)

  const [loads, began] = [db.loads, Date.now()]
  for (let reads = 0; reads < 200; reads++) await us.get('a')
  expect(db.loads - loads).toBeLessThanOrEqual(Math.ceil((Date.now() - began) / 3000))
  await expect.poll(() => events).toContainEqual({ region: 'eu', isBehind: true })
  expect((await command('us', 'status')).stdout).toMatch(/^eu +\d+s +0 +not heard from$/m)
  mend('us')
  await expect.poll(() => events).toContainEqual({ region: 'eu', isBehind: false })
})

test('a region whose Redis was flushed has the others drop what it may have owed them', async () => {
  const { join, met, servers, cutOff, mend } = await startRegions(PATIENT)
  const db = { row: 1 }
  const { client, events } = join('us')
  const [eu, us] = [users(join('eu').client, db), users(client, db)]
  await met('eu', 'us')
  await us.get('a')
  cutOff('us')
  db.row = 2
  await eu.delete('a')
  await servers.eu.command('flushall')
  mend('us')
  await expect.poll(() => events).toContainEqual({ dropped: 'eu' })
  expect(await us.rowOf('a')).toBe(2)
})

test('a removal that a Redis has lost is applied again once its client has reconnected', async () => {
  const { join, met, servers } = await startRegions({ maxLag: '8s' })
  const db = { row: 1 }
  const [eu, us] = [users(join('eu').client, db), users(join('us').client, db)]
  await met('eu', 'us')
  // Until then, a new region drops by age what it has cached, which would hide a removal that stayed lost.
  await expect.poll(() => servers.us.command('get', 'sw!regions:from:eu')).toContain('"floors":[]')
  for (const key of ['a', 'other']) await us.get(key)
  await expect.poll(() => us.peek('a')).toEqual({ row: 1 })
  await servers.us.command('copy', 'sw:user:a', 'on the replica')
  db.row = 2
  await eu.delete('a')
  await expect.poll(() => servers.us.command('exists', 'sw:user:a')).toBe(0)
  await sleep(1000)
  await servers.us.command('rename', 'on the replica', 'sw:user:a')
  expect(await us.rowOf('a')).toBe(1)

  await servers.us.command('client', 'kill', 'type', 'normal')
  await expect.poll(() => servers.us.command('exists', 'sw:user:a')).toBe(0)
  await expect.poll(async () => [await us.rowOf('a'), await us.rowOf('other')]).toEqual([2, 1])
})

test('many writers at once lose no invalidation', async () => {
  const { join, met, servers } = await startRegions(PATIENT)
  const keys = Array.from({ length: 3000 }, (_, at) => `key ${at}`)
  const { client, events } = join('us')
  const us = client.cache(user, { ttl: '1h' })
  const writers = Array.from({ length: 12 }, () => join('eu').client.cache(user, { ttl: '1h' }))
  await met('eu', 'us')
  await us.setMany([...keys, 'spared'].map((key) => [key, { row: 1 }] as const))
  const deleteShare = async (cache: (typeof writers)[number], share: number) => {
    for (let at = share; at < keys.length; at += writers.length) await cache.delete(keys[at])
  }
  await Promise.all(writers.map(deleteShare))
  await expect.poll(async () => `${await servers.us.command('keys', 'sw:*')}`).toBe('sw:user:spared')
  expect(events).toEqual([])
})

test('a region can be a cluster', async () => {
  const [cluster, server] = await Promise.all([startCluster(), startRedis()])
  onTestFinished(async () => void (await Promise.all([cluster.stop(), server.stop()])))
  const db = { row: 1 }
  const [eu, us] = ['eu', 'us'].map((here) => {
    const regions = { eu: redisStore(cluster.url), us: redisStore(server.url) }
    const store = regionalStore({ here, home: 'eu', regions, ...PATIENT })
    const client = createClient({ store, storeTimeout: '10s' })
    onTestFinished(() => client.close())
    return users(client, db)
  })
  const keys = Array.from({ length: 500 }, (_, at) => `key ${at}`)
  const rowsIn = async (cache: typeof eu) => new Set(await Promise.all(keys.map(cache.rowOf)))
  for (const [writer, reader] of [
    [eu, us],
    [us, eu],
  ]) {
    await rowsIn(reader)
    db.row++
    await writer.deleteMany(keys)
    await expect.poll(() => rowsIn(reader)).toEqual(new Set([db.row]))
  }
})

describe('conformance', async () => {
  const [eu, us] = await Promise.all([startRedis(), startRedis()])
  afterAll(() => Promise.all([eu.stop(), us.stop()]))
  const createStore = () =>
    regionalStore({ here: 'us', home: 'eu', regions: { eu: redisStore(eu.url), us: redisStore(us.url) } })
  for (const { name, run } of storeConformance({ createStore })) test(name, run)
})
