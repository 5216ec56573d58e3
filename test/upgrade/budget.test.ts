import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { fleet, range, USERS } from './fleet.js'
import { DIRECTIONS } from './releases.js'

test('a crowd of both releases keeps to one budget, and all of its work is done once', async () => {
  const { join } = fleet()
  const [releases] = DIRECTIONS
  const keysOf = (instance: number) => range(10).map((at) => `${instance}-${at}`)
  const instances = range(16)
  await join(releases[0])
    .cache('v2')
    .setMany(instances.flatMap(keysOf).map((key) => [key, USERS.v2(key)]))

  const origin = { calls: 0, inFlight: 0, peak: 0 }
  async function fetch() {
    origin.calls++
    origin.peak = Math.max(origin.peak, ++origin.inFlight)
    await sleep(30)
    origin.inFlight--
    return 'pro'
  }
  const members = instances.map((at) => join(releases[at % 2]))
  await Promise.all(
    members.map(async ({ client, cache }, at) => {
      await cache('v3', { hydrate: { tier: { origin: 'payments', fetch } } }).getMany(keysOf(at))
      await client.idle()
    }),
  )
  expect(origin.calls).toBe(160)
  expect(origin.peak).toBeLessThanOrEqual(10)
})
