import { setTimeout as sleep } from 'node:timers/promises'
import { redisStore } from 'stillwarm/redis'
import { expect, onTestFinished, test, vi } from 'vitest'
import { startCluster, until } from '../support/redis.js'
import { watchCommands } from './commands.js'
import { goIdle } from './idle-client.js'

test('an idle instance with 41 caches sends a cluster two commands in a minute', async () => {
  const cluster = await startCluster()
  onTestFinished(cluster.stop)
  const caches = await goIdle(redisStore(cluster.url))
  // A primary is watched for a minute after a write, which is skipped. The last refresh of the slots follows that.
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 60_000, shouldAdvanceTime: true })
  onTestFinished(() => void vi.useRealTimers())
  await sleep(7000)
  const takes = await Promise.all(cluster.nodes.map(watchCommands))
  await sleep(60_000)
  const seen = await Promise.all(takes.map((take) => take()))
  expect(seen.flatMap(({ sent }) => sent)).toEqual(['evalsha', 'evalsha'])
  await until('the local tier is back', async () => (await caches[1].read('a')).source === 'local')
})
