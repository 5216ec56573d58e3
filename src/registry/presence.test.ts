import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { fleet, v1, v2, v3 } from '../../test/support/fleet.js'
import { publish } from '../gate/publish.js'
import { recordCode } from '../gate/records.js'
import { contract, memoryStore } from '../index.js'
import { Keyspace } from '../store/keyspace.js'
import { StoreLink } from '../store/link.js'
import { encodeBuild, HEARTBEAT_MS, INSTANCE_TTL_MS, toFleet } from './fleet.js'
import { decodePublished, encodePublished } from './published.js'
import { survey } from './registry.js'
import { retirementOf } from './retirement.js'

const MINUTE = 60_000
const KEY = 'sw!registry'
const rival = contract('user').version(1, z.string())

function world() {
  const base = fleet()
  const { store, clock } = base
  const link = new StoreLink(store, { clock, timeout: 500, probeKey: 'probe', onError() {}, onCircuit() {} })
  const place = { link, keyspace: new Keyspace('sw') }
  const look = () => clock.run(survey(place))
  return {
    ...base,
    look,
    publish: (...contracts) => clock.run(publish(recordCode(contracts, new Map(), false), place)),
    start(given, options = {}, cache = {}) {
      const client = base.client(options)
      client.cache(given, { ttl: MINUTE, ...cache })
      return client
    },
    async retirement(number) {
      const { fleet, now } = await look()
      return retirementOf(fleet, 'user', number, now)
    },
    published: async () =>
      [...(await look()).published.contracts].map(([name, it]) => `${name} ${it.versions.length}`),
  }
}

test('a version is live, then cached, then safe, also when its instance dies without a word', async () => {
  const w = world()
  const line = w.line()
  w.start(v1, { store: line.store }, { load: () => undefined, notFoundTtl: 2 * MINUTE, staleIfError: MINUTE })
  w.start(v2)
  await w.turn()
  expect(await w.retirement(1)).toEqual({ state: 'live', instances: 1 })
  const until = w.clock.now() + INSTANCE_TTL_MS + 3 * MINUTE
  line.state = 'silent'
  await w.clock.advance(INSTANCE_TTL_MS)
  expect(await w.retirement(1)).toEqual({ state: 'cached', until })
  await w.clock.advance(3 * MINUTE)
  expect(await w.retirement(1)).toEqual({ state: 'safe' })
  expect(w.takeErrors()).toHaveLength(1)
})

test('a record that is too young says unknown', async () => {
  const w = world()
  expect(await w.retirement(1)).toEqual({ state: 'unknown' })
  w.start(v2)
  await w.clock.advance(2 * MINUTE)
  expect(await w.retirement(1)).toEqual({ state: 'safe' })
  await w.remove('sw!builds')
  expect(await w.retirement(1)).toEqual({ state: 'unknown' })
  await w.clock.advance(MINUTE)
  expect(await w.retirement(1)).toMatchObject({ state: 'unknown', until: expect.any(Number) })
})

test('an instance that closes at once leaves the roster, and a record of its entries', async () => {
  const w = world()
  await w.start(v1).close()
  expect(await w.retirement(1)).toMatchObject({ state: 'cached' })
})

test('caches that are bound one by one leave one build, and heartbeats hold nothing up', async () => {
  const w = world()
  const client = w.start(v1)
  await w.turn()
  client.cache(contract('other').version(1, z.string()), { ttl: MINUTE })
  await client.idle()
  await w.turn()
  expect((await w.look()).fleet.builds).toMatchObject([{ instances: 1, uses: [{}, {}] }])
  // The timer that commands share for their deadlines outlasts them by a few milliseconds.
  await w.clock.advance(10)
  expect(w.clock.strongTimers).toBe(0)
})

test('a published conflict rejects ready(), or is one error event if nobody asked', async () => {
  const w = world()
  await w.publish(v1)
  const asker = w.start(rival)
  await expect(asker.ready()).rejects.toThrow(/user v1 has the shape \w+ here, but was published as/)
  await w.clock.advance(MINUTE)
  expect(w.takeErrors()).toEqual([])
  w.start(rival)
  await w.clock.advance(MINUTE)
  expect(w.takeErrors()).toMatchObject([{ code: 'VERSION_CONFLICT' }])
})

test('two live shapes for one number warn each side once, and publish nothing', async () => {
  const w = world()
  await w.start(v1).ready()
  await w.start(rival).ready()
  await w.clock.advance(MINUTE)
  expect(w.takeErrors().map(({ message }) => /another live instance/.test(message))).toEqual([true, true])
  expect(await w.raw(KEY)).toBeNull()
})

test.each(['silent', 'failing'])(
  'with a %s store ready() and close() resolve, and the outage is one event',
  async (state) => {
    const w = world()
    const line = Object.assign(w.line(), { state })
    const client = w.start(v1, { store: line.store })
    await w.clock.run(client.ready())
    await w.clock.advance(10 * MINUTE)
    await client.close()
    expect(w.takeErrors()).toHaveLength(1)
  },
)

test("ready() waits for the local tier's subscription no longer than storeTimeout", async () => {
  const w = world()
  const store = { ...memoryStore({ clock: w.clock }), subscribe: () => () => {} }
  const start = w.clock.now()
  await w.clock.run(w.start(v1, { store }, { local: { maxBytes: 1e6, ttl: MINUTE } }).ready())
  expect(w.clock.now() - start).toBe(500)
})

test('a lost registry is restored, and an older copy never wins', async () => {
  const w = world()
  const line = w.line()
  await w.publish(v1)
  await w.start(v1, { store: line.store }).ready()
  line.state = 'failing'
  await w.publish(v3)
  await w.start(v3).ready()
  const newest = await w.raw(KEY)
  await w.remove(KEY)
  line.state = 'up'
  await w.clock.advance(3 * HEARTBEAT_MS)
  expect(await w.raw(KEY)).toEqual(newest)
})

test('a publish just after a flush stands, and gets back the history that it lacked', async () => {
  const w = world()
  await w.publish(v2)
  await w.start(v2).ready()
  await w.clock.advance(1)
  await w.remove(KEY)
  await w.publish(contract('word').version(1, z.string()))
  await w.clock.advance(HEARTBEAT_MS)
  expect(await w.published()).toEqual(['user 2', 'word 1'])
})

test('a record in a newer format is left alone', async () => {
  const w = world()
  await w.publish(v1)
  await w.start(v1).ready()
  await w.put(KEY, Buffer.from('{"format":2}'))
  await w.clock.advance(MINUTE)
  await expect(w.publish(v1)).rejects.toThrow('newer stillwarm')
  expect(String(await w.raw(KEY))).toBe('{"format":2}')
})

test('deploys that publish at once all land, unless they disagree', async () => {
  const w = world()
  const reports = await Promise.all(
    [v1, rival, contract('word').version(1, z.string())].map((it) => w.publish(it)),
  )
  expect(reports.map(({ ok }) => ok)).toEqual([true, false, true])
  expect(await w.published()).toEqual(['user 1', 'word 1'])
})

test('format 1 is read, and written, byte for byte', () => {
  const fixture = (name) => readFileSync(new URL(`../../test/cli/fixtures/format-1.${name}`, import.meta.url))
  const published = decodePublished(fixture('registry'))
  expect(published.contracts.get('user').versions[0]).toMatchObject({ version: 1, retired: true })
  expect(encodePublished(published)).toEqual(fixture('registry'))
  const builds = { members: new Map([['id', String(fixture('build'))]]), since: 0 }
  const [{ uses, seenAt }] = toFleet({ members: new Map(), since: 0 }, builds).builds
  expect(encodeBuild(uses, seenAt)).toBe(String(fixture('build')))
})
