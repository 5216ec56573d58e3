// Release 0.1.0 misread some schemas. It wrote the fixtures here, from the contracts beside them.
import { readFileSync } from 'node:fs'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod42'
import { migrate } from '../../src/contract/migrate.js'
import { contract, createClient } from '../../src/index.js'
import { redisStore } from '../../src/store/redis/index.js'
import { startRedis, type TestRedis } from '../support/redis.js'
import { project } from './project.js'

const fixture = (name: string) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8')
const LOCK = fixture('misread-0.1.0.lock')
const STORED = Object.entries<string>(JSON.parse(fixture('misread-0.1.0.json')))
const released = (name = 'misread') =>
  project({ 'a.contract.mjs': fixture(`${name}.mjs`), 'stillwarm.lock': fixture(`${name}-0.1.0.lock`) }, [
    'zod42',
    'arktype22',
  ])
const rights = (...keys: string[]) =>
  contract('rights').version(1, z.object({ denied: z.partialRecord(z.enum(keys), z.boolean()) }))

let redis: TestRedis
beforeAll(async () => {
  redis = await startRedis()
})
afterAll(() => redis.stop())

/** Fills the store, under `prefix`, with what that release left in it. */
async function restore(prefix: string) {
  for (const [key, bytes] of STORED)
    await redis.command('SET', key.replace(/^sw/, prefix), Buffer.from(bytes, 'base64'))
  return `--url ${redis.url} --prefix ${prefix}`
}

function instance(prefix: string, given, load?) {
  const client = createClient({ store: redisStore(redis.url), prefix, storeTimeout: '10s' })
  onTestFinished(() => client.close())
  return { client, cache: client.cache(given, { ttl: '1h', load }) }
}

/** A document as release 0.1.0 reads it: without the fields that it does not know. */
const asReleased = (text: string) =>
  JSON.parse(text, (name, value) => (name === 'corrected' ? undefined : value)).contracts

test('an unchanged contract passes before and after `lock` migrates it, and the release sees no change', async () => {
  const [app, at] = [released(), await restore('pass')]
  for (const command of ['init', 'add .', 'commit -m released']) app.git(...command.split(' '))
  await instance('pass', rights('read', 'write')).client.ready()
  expect(await app.json(`check ${at}`)).toMatchObject({
    code: 0,
    notes: Array(3).fill({ rule: 'lock-outdated' }),
  })
  expect(await app.json(`publish ${at}`)).toMatchObject({ code: 0, changes: [] })
  expect((await app.json('new rights')).frozen).toEqual([])

  const changes = ['code', 'file', 'rights'].map((name) => ({
    contract: name,
    version: 1,
    change: 'migrated',
  }))
  expect(await app.json('lock')).toMatchObject({ code: 0, changes })
  expect(await app.json(`check --against HEAD ${at}`)).toMatchObject({ code: 0, notes: [] })
  expect(await app.json(`publish ${at}`)).toMatchObject({ code: 0, changes })
  expect(await app.json('lock')).toMatchObject({ code: 0, changes: [] })
  await instance('pass', rights('read', 'write')).client.ready()
  expect(await released().json(`publish ${at}`)).toMatchObject({ code: 0, changes: [] })

  expect(asReleased(app.read('stillwarm.lock'))).toEqual(asReleased(LOCK))
  expect(asReleased(String(await redis.command('GET', 'pass!registry')))).toEqual(asReleased(LOCK))

  // The release gave this edit the same id too, so only the migrated records can tell it apart.
  app.write('a.contract.mjs', fixture('misread.mjs').replace("'write'", "'erase'"))
  expect((await app.json('check')).rules).toEqual(['version-edited'])
  await expect(instance('pass', rights('read', 'erase')).client.ready()).rejects.toMatchObject({
    code: 'VERSION_CONFLICT',
  })
})

test('a lock that is not migrated can be published for the first time beside an upgraded instance', async () => {
  await instance('first', rights('read', 'write')).client.ready()
  expect((await released().json(`publish --url ${redis.url} --prefix first`)).code).toBe(0)
})

test('an entry that was stored under a misread shape is not served', async () => {
  await restore('read')
  const { cache } = instance('read', rights('read', 'write'), () => ({ denied: { write: true } }))
  expect(await cache.get('k')).toEqual({ denied: { write: true } })
})

test('a locked step that only the right shapes find fault with is noted, and a new one is refused', async () => {
  const app = released('misread-steps')
  const { code, notes } = await app.json('lock')
  expect(code).toBe(0)
  expect(notes.map((it) => `${it.contract} ${it.rule}`)).toEqual(
    expect.arrayContaining(['code compatibility-unknown', 'rights reload']),
  )
  expect((await app.json('check')).code).toBe(0)

  app.write('stillwarm.lock', '{ "format": 1, "contracts": {} }')
  expect((await app.json('lock')).rules).toContain('compatibility-unknown')
})

test('a step whose added fields the release could not see uses no older entry', () => {
  const [older, newer] = contract('rights')
    .version(1, z.object({ denied: z.object({}) }))
    .version(2, z.object({ denied: z.partialRecord(z.enum(['read']), z.boolean()) })).versions
  expect(migrate({ version: older, value: { denied: {} }, pending: [] }, newer, () => undefined)).toEqual({
    kind: 'unfit',
  })
})
