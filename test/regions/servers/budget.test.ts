import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { contract, createClient, type OriginOptions } from '../../../src/index.js'
import { redisStore } from '../../../src/store/redis/index.js'
import { until } from '../../support/redis.js'
import { NAMES, startRegions } from './support.js'

const v1 = contract('plan').version(1, z.object({ id: z.number() }))
const v2 = v1.version(2, z.object({ id: z.number(), tier: z.string() }), { hydrate: { tier: 'background' } })

/** Three regions that each have `entries` to migrate, and an origin that takes 10 ms. */
async function migration(limits: OriginOptions, entries: number) {
  const regions = await startRegions({ maxLag: '1h' })
  const origin = { running: 0, most: 0, calls: [] as string[] }
  const caches = NAMES.map((name) => {
    async function tier() {
      origin.calls.push(name)
      origin.most = Math.max(origin.most, ++origin.running)
      await sleep(10)
      origin.running--
      return 'gold'
    }
    const { client } = regions.join(name, { origins: { 'plan.tier': limits } })
    return client.cache(v2, { ttl: '1h', hydrate: { tier } })
  })
  await regions.met(...NAMES)
  for (const name of NAMES) {
    const client = createClient({ store: redisStore(regions.servers[name].url), storeTimeout: '10s' })
    await client
      .cache(v1, { ttl: '1h' })
      .setMany(Array.from({ length: entries }, (_, id) => [id, { id }] as const))
    await client.close()
  }
  return { ...regions, origin, caches }
}

test('three backfills share one budget, and one throttle that only home takes', async () => {
  const { origin, caches, command } = await migration({ concurrency: 2 }, 100)
  await expect(command('us', 'throttle plan.tier --pause')).rejects.toThrow('give the URL of "eu"')
  await command('eu', 'throttle plan.tier --pause')
  const backfills = [command('us', 'backfill plan'), caches[0].backfill(), caches[2].backfill()] as const
  await sleep(3000)
  expect(origin.calls).toEqual([])
  await command('eu', 'throttle plan.tier --resume')
  const [{ stderr }] = await Promise.all(backfills)
  expect([origin.calls.length, origin.running, origin.most]).toEqual([300, 0, 2])
  expect(stderr).toContain('That covered only the region us. Run it with the URL of each other one: ap, eu.')
})

test("a partition keeps the budget, and the cut-off region's callers are served from its share", async () => {
  const limits = { concurrency: 3, maxWait: '30s', overBudget: 'reject' } as const
  const { origin, caches, cutOff } = await migration(limits, 10_000)
  const [eu, us] = caches
  const stop = new AbortController()
  const backfill = eu.backfill({ signal: stop.signal }).catch(() => {})
  await until('home uses the whole budget', async () => origin.most === 3)

  cutOff('us')
  await us.get(9999)
  await Promise.all(Array.from({ length: 50 }, (_, id) => us.get(id, { need: ['tier'] })))
  stop.abort()
  await backfill
  const meanwhile = origin.calls.slice(origin.calls.indexOf('us'), origin.calls.lastIndexOf('us') + 1)
  expect(meanwhile.filter((name) => name === 'us').length).toBe(50)
  expect(meanwhile).toContain('eu')
  expect(origin.most).toBe(3)
})
