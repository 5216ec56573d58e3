import { expect, onTestFinished, test, vi } from 'vitest'
import { redisStore } from '../../src/store/redis/index.js'
import { put } from '../../src/testing/conformance-kit.js'
import { startCluster, type TestRedis, until } from '../support/redis.js'

test('the first scan after a rest outlives the connection to a primary that was replaced', async () => {
  const cluster = await startCluster()
  onTestFinished(cluster.stop)
  const [replaced, ...others] = cluster.nodes as [TestRedis, TestRedis, TestRedis]
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
  onTestFinished(() => void vi.useRealTimers())
  const store = redisStore(cluster.url)
  onTestFinished(store.retain())
  await store.write([put('a', '')])
  await store.read(['b'])
  await vi.advanceTimersByTimeAsync(5000)
  await vi.advanceTimersByTimeAsync(5000)
  vi.useRealTimers()

  // The others forget the first primary, and one of them takes its slots.
  const id = await replaced.command<string>('cluster', 'myid')
  replaced.pause()
  onTestFinished(replaced.resume)
  for (const node of others) await node.command('cluster', 'forget', id)
  await others[0].command('cluster', 'addslots', ...Array.from({ length: 5462 }, (_, slot) => slot))
  for (const node of others) {
    await until('every slot is served', async () => {
      const info = await node.command<string>('cluster', 'info')
      return /cluster_state:ok/.test(info) && /slots_ok:16384/.test(info)
    })
  }

  const found: string[] = []
  let cursor: string | undefined
  do {
    const page = await store.scan('a', cursor, 1000)
    found.push(...page.keys)
    cursor = page.cursor
  } while (cursor !== undefined)
  expect(found).toEqual(['a'])
})
