import { afterAll, beforeAll, expect, test } from 'vitest'
import { revoke } from '../../src/ops/revoke.js'
import { status } from '../../src/ops/status.js'
import { throttle } from '../../src/ops/throttle.js'
import { user, V1, V2, V3 } from '../cli/project.js'
import { startCluster, type TestCluster, until } from '../support/redis.js'
import { changesOf, fleet, ids } from './support.js'

let cluster: TestCluster
beforeAll(async () => {
  cluster = await startCluster()
})
afterAll(() => cluster.stop())

const CACHE = `
import { createClient } from 'stillwarm'
import { redisStore } from 'stillwarm/redis'
import { user } from './user.contract.js'
export const client = createClient({
  store: redisStore(process.env.REDIS_URL!),
  prefix: process.env.PREFIX,
  storeTimeout: '20s',
  origins: { payments: { concurrency: 2, perSecond: 1000 } },
})
const fetchMany = (keys: string[]) => new Map(keys.filter((key) => key !== 'unknown').map((key) => [key, 'pro']))
export const users = client.cache(user, { ttl: '1h', hydrate: { tier: { origin: 'payments', batchSize: 50, fetchMany } } })
await client.ready()
`

test('plan runs the real steps, names what fails, gates a deploy and writes nothing', async () => {
  const up = `up: (v) => { if (v.name === '7') throw new Error('bad row'); return v.name === '8' ? undefined : { name: v.name, roles: [v.role] } }`
  const app = fleet(cluster.url, {
    'user.contract.ts': user(V1, V2.replace(/up: .*\] }\),/, `${up},`), V3),
    'cache.ts': CACHE,
  })
  const old = await app.old({}, { codec: 'compact' })
  await old.fill(ids(202))
  await old.client.close()
  const before = await changesOf(...cluster.nodes)

  const [assumed, bound, gated] = await Promise.all([
    app.json('plan --max-reloads 1% --latency 100ms'),
    app.json('plan --from cache.ts'),
    app.run('plan user --max-reloads 0.5%'),
  ])
  expect(assumed).toMatchObject({
    code: 0,
    assumptions: expect.arrayContaining([expect.stringContaining('--from')]),
  })
  expect(assumed.contracts).toMatchObject([
    {
      entries: { total: 202, hydrate: 200, reload: 1, fail: 1 },
      examples: { reload: [{ key: '8' }], fail: [{ key: '7', why: expect.stringContaining('bad row') }] },
      origins: [
        { name: 'user', calls: 2 },
        { name: 'user.tier', calls: 200, seconds: 2 },
      ],
      flush: { loads: 202 },
    },
  ])
  expect(bound.contracts).toMatchObject([
    { entries: { fail: 2 }, origins: [{ name: 'payments', calls: 4, concurrency: 2 }] },
  ])
  expect(gated).toMatchObject({ code: 1, out: expect.stringContaining('past --max-reloads') })
  expect(await changesOf(...cluster.nodes)).toEqual(before)
})

test('plan counts the calls that a backfill then makes, when only some entries are old', async () => {
  const counted = CACHE.replace('=> new Map(', "=> (console.error('call'), new Map(").replace(
    "'pro']))",
    "'pro'])))",
  )
  const app = fleet(cluster.url, { 'user.contract.ts': user(V1, V2, V3), 'cache.ts': counted })
  const [old, next] = await Promise.all([app.old(), app.next()])
  await old.fill(ids(420))
  // If its heartbeat brought a sample of reads in mid-scan, the hottest keys would get a call of their own.
  await old.client.close()
  await next.cache.setMany(ids(2000, 420).map((name) => [name, { name, roles: [], tier: 'pro' }]))
  const { contracts } = await app.json('plan --from cache.ts')
  const { err } = await app.run('backfill user --from cache.ts')
  expect([contracts[0].origins[0].calls, err.match(/^call$/gm)?.length]).toEqual([9, 9])
})

test('backfill --from completes every shard, says what failed, and can be undone', async () => {
  const app = fleet(cluster.url, { 'user.contract.ts': user(V1, V2, V3), 'cache.ts': CACHE })
  await (await app.old()).fill([...ids(200), 'unknown'])
  expect(await app.json('backfill user --from cache.ts')).toMatchObject({
    code: 1,
    state: 'done',
    scanned: 201,
    completed: 200,
    failed: 1,
    error: expect.stringContaining('left it out'),
  })
  const [found] = (await app.at(status)).contracts
  expect([found?.instances, found?.upcoming?.pending]).toEqual([{ 1: 1 }, { tier: 1 }])
  expect(await app.at((place) => revoke(place, 'user', { field: 'tier', yes: true }))).toMatchObject({
    pending: 200,
  })
  expect((await app.run('backfill user')).err).toContain('No live instance reads user v3')
})

test('backfill asks a live instance, stops it on Ctrl-C, and goes on when run again', async () => {
  const app = fleet(cluster.url)
  const [old, canary] = await Promise.all([app.old(), app.next()])
  await old.fill(ids(50))
  await app.at((place) => throttle(place, 'payments', { paused: true }))
  const ordered = async () => (await app.at(status)).contracts[0]?.backfill
  // ready() sends a heartbeat, which saves waiting for the next.
  const beat = () => canary.client.ready()

  const first = app.start('backfill user')
  await until('the canary takes the order', () =>
    beat().then(async () => (await ordered())?.state === 'running'),
  )
  first.interrupt()
  expect(await first.code).toBe(1)
  expect(first.seen.out).toContain('was interrupted')
  expect([await ordered(), app.origin.fetches]).toEqual([null, 0])

  await app.at((place) => throttle(place, 'payments', { reset: true }))
  const second = app.start('backfill user --json')
  await until('it is done', () => beat().then(() => second.seen.out))
  expect(await second.code).toBe(0)
  expect(JSON.parse(second.seen.out)).toMatchObject({ version: 3, scanned: 50, failed: 0 })
  expect(app.origin.fetches).toBe(50)
})

test('a branch is listed, compared, reset and deleted, and the base stays as it was', async () => {
  const app = fleet(cluster.url)
  const base = await app.old()
  await base.fill(ids(10))
  await base.client.close()
  const dumpBase = () =>
    app.at(({ link }) => Promise.all(ids(11).map((id) => link.read(`${app.prefix}:user:${id}`))))
  const before = await dumpBase()

  const { cache, client } = await app.next({ branch: 'pr-12' }, { local: { maxBytes: 1e6, ttl: '1h' } })
  const own = { name: 'own', roles: ['a'], tier: 'free' as const }
  await Promise.all([
    cache.set('0', own),
    cache.set('10', own),
    cache.delete('1'),
    cache.getMany(['2', '3'], { need: ['tier'] }),
  ])
  await until('it is kept', async () => (await cache.read('0')).source === 'local')

  const [list, diff, seen] = await Promise.all([
    app.json('branch list'),
    app.json('branch diff pr-12'),
    app.json('status --branch pr-12'),
  ])
  expect(list.branches).toMatchObject([{ name: 'pr-12', instances: 1 }])
  expect(diff.contracts).toMatchObject([{ name: 'user', added: 1, changed: 1, deleted: 1, migrated: 2 }])
  expect(seen.contracts).toMatchObject([
    { entries: { total: 10, byVersion: { 1: 8, 3: 2 }, pending: { tier: 6 } } },
  ])
  expect(
    await app.at((place) => revoke(place, 'user', { field: 'tier', version: 3 }), 'pr-12'),
  ).toMatchObject({ revoked: 4 })

  expect((await app.run('branch reset pr-13')).code).toBe(2)
  expect(await app.json('branch reset pr-12')).toMatchObject({ code: 0, removed: 5 })
  await until('the local tier hears', async () => (await cache.peek('0'))?.name === '0')
  await client.close()
  expect((await app.run('branch delete pr-12')).code).toBe(0)
  expect((await app.json('branch list')).branches).toEqual([])
  expect(await dumpBase()).toEqual(before)
})
