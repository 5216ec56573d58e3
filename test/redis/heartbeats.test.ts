import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { systemClock } from '../../src/base/clock.js'
import { contract, createClient } from '../../src/index.js'
import { encodeBuild, HEARTBEAT_MS } from '../../src/registry/fleet.js'
import { encodePublished } from '../../src/registry/published.js'
import { redisStore } from '../../src/store/redis/index.js'
import { range, v2 } from '../support/fleet.js'
import { startRedis, until } from '../support/redis.js'

const HOUR = 3_600_000

async function server() {
  const redis = await startRedis()
  const admin = new Redis(redis.url)
  const store = redisStore(redis.url)
  const release = store.retain()
  onTestFinished(async () => {
    await release()
    admin.disconnect()
    await redis.stop()
  })
  /** Runs `work`, and gives the bytes that Redis received and sent, and how often it read a whole hash. */
  async function cost(work) {
    await admin.config('RESETSTAT')
    await work()
    const info = await admin.info('all')
    const number = (name) => Number(new RegExp(`${name}(\\d+)`).exec(info)?.[1] ?? 0)
    return {
      bytes: number('total_net_input_bytes:') + number('total_net_output_bytes:'),
      scans: number('cmdstat_hgetall:calls='),
    }
  }
  return { admin, store, cost }
}

test('a heartbeat is under 1 KB, whatever the size of its build, the rosters and the published record', async () => {
  const { admin, store, cost } = await server()
  let beat: (() => void) | undefined
  const after = (ms, callback, weak) => {
    if (ms !== HEARTBEAT_MS) return systemClock.after(ms, callback, weak)
    beat = callback
    return () => {}
  }
  const client = createClient({ store, clock: { ...systemClock, after }, storeTimeout: '20s' })
  client.cache(v2, { ttl: HOUR, load: () => undefined })
  for (const at of range(60)) client.cache(contract(`word-${at}`).version(1, z.string()), { ttl: HOUR })
  await client.ready()
  async function heartbeat() {
    const fire = await until('a heartbeat is due', () => beat)
    beat = undefined
    fire()
    await until('it has ended', () => beat)
    await client.idle()
  }
  await heartbeat()
  // Going live raised the alarm, which would stand for 15 seconds.
  await store.roster('sw!builds', { member: 'alarm', value: null, ttl: 1 })
  await heartbeat()
  const alone = await cost(heartbeat)

  const [[id, text]] = (await store.roster('sw!builds')).members
  const { uses, seenAt } = JSON.parse(text)
  expect(text.length).toBeGreaterThan(10_000)
  const join = (key, member, value) => store.roster(key, { member, value, ttl: HOUR, listing: 'none' })
  await Promise.all(range(29).map((at) => join('sw!builds', at, encodeBuild(uses, seenAt - HOUR))))
  await Promise.all(range(500).map((at) => join('sw!instances', at, id)))
  const contracts = new Map(range(500).map((at) => [at, { compatibility: 'full', versions: [] }]))
  await admin.set('sw!registry', encodePublished({ publishedAt: seenAt, contracts }))
  await heartbeat()
  const inCrowd = await cost(heartbeat)

  const asking = await cost(async () => {})
  expect(alone.bytes - asking.bytes).toBeLessThan(1024)
  expect(inCrowd.bytes - asking.bytes).toBeLessThan(1024)
  const stamped = JSON.parse((await store.roster('sw!builds')).members.get(id))
  expect(stamped).toEqual({ ...JSON.parse(text), seenAt: expect.toSatisfy((it) => it > seenAt) })
  await client.close()
})

test('neither a heartbeat nor a claim reads the whole fleet', async () => {
  const { store, cost } = await server()
  const wants = { held: 0, ttl: HOUR, urgent: 0, background: 1, concurrency: 10, roundTrip: 0 }
  const round = (sequence) =>
    Promise.all(
      range(200).flatMap((instance) => [
        store.claim('budget', { ...wants, instance, sequence }),
        store.roster('instances', { member: instance, value: 'build', ttl: HOUR, listing: 'values' }),
        store.roster('calls', { member: instance, value: `${sequence}`, ttl: HOUR, listing: 'none' }),
      ]),
    )
  await round(1)
  // Each roster is read once a second.
  expect((await cost(() => round(2))).scans).toBeLessThan(20)
})
