import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { fleet } from './fleet.js'
import { DIRECTIONS } from './releases.js'

for (const [reading, beating] of DIRECTIONS) {
  describe(`${reading.name} reads the heartbeats of ${beating.name}`, () => {
    test('its `status` counts the instance, knows its origins, and sees it leave', async () => {
      const { join, server, prefix } = fleet()
      async function status() {
        const args = [reading.bin, 'status', '--json', '--url', server.url, '--prefix', prefix]
        return JSON.parse((await promisify(execFile)(process.execPath, args)).stdout)
      }
      const [own, other] = [join(reading), join(beating)]
      own.cache('v1')
      other.cache('v3', { hydrate: { tier: { origin: 'payments', fetch: () => 'pro' } } })
      await Promise.all([own.client.ready(), other.client.ready()])

      const { contracts, origins, unknownInstances } = await status()
      expect(contracts).toMatchObject([{ name: 'user', instances: { 1: 1, 3: 1 }, newest: 3 }])
      expect(origins).toContainEqual(expect.objectContaining({ name: 'payments' }))
      expect(unknownInstances).toBe(0)

      await other.client.close()
      expect((await status()).contracts[0].instances).toEqual({ 1: 1 })
    })

    test('its client reports another shape under the same number, and no conflict otherwise', async () => {
      const { join, errors } = fleet()
      const other = join(beating)
      other.cache('v3')
      other.cache('word')
      await other.client.ready()

      const own = join(reading)
      own.cache('v3')
      await own.client.ready()
      expect(errors).toEqual([])

      own.client.cache(reading.stillwarm.contract('word').version(1, z.number()), { ttl: '1h' })
      await own.client.ready()
      // The other would report the same conflict at its next heartbeat.
      await other.client.close()
      const reported = errors.splice(0).filter((it) => it instanceof reading.stillwarm.VersionConflictError)
      expect(reported).toMatchObject([{ message: expect.stringContaining('word v1') }])
    })
  })
}
