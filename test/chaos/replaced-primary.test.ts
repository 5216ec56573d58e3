import { setTimeout as sleep } from 'node:timers/promises'
import { redisStore } from 'stillwarm/redis'
import { expect, onTestFinished, test } from 'vitest'
import { put, remove } from '../../src/testing/conformance-kit.js'
import { startCluster, startRedis, until } from '../support/redis.js'

const KEY = '{replaced}'
const OF_ANOTHER_PRIMARY = '{b}'

/** A cluster in which the primary of `KEY` has a replica, and a store that has written the key. */
async function setUp() {
  const [cluster, replica] = await Promise.all([
    startCluster(),
    startRedis({ args: ['--cluster-enabled', 'yes'] }),
  ])
  onTestFinished(cluster.stop)
  onTestFinished(replica.stop)
  const slot = await replica.command<number>('cluster', 'keyslot', KEY)
  const primary = cluster.nodes[Math.floor((slot * 3) / 16_384)]
  const others = cluster.nodes.filter((node) => node !== primary)
  for (const node of cluster.nodes) await replica.command('cluster', 'meet', '127.0.0.1', node.port)
  const id = await primary.command<string>('cluster', 'myid')
  await until('the replica knows its primary', () => replica.command('cluster', 'replicate', id))
  for (const node of others)
    await until(
      'the others know the replica',
      async () => (await node.command<string[]>('cluster', 'replicas', id))[0],
    )

  const store = redisStore(cluster.url)
  onTestFinished(store.retain())
  await store.write([put(KEY, 'old')])
  await until('the replica has the key', () => replica.command('dbsize'))

  async function replaceSilently() {
    primary.pause()
    onTestFinished(primary.resume)
    await replica.command('cluster', 'failover', 'takeover')
    const isKnown = async (node) =>
      (await node.command('cluster', 'slots')).every(([, , [, port]]) => port !== primary.port)
    for (const node of others) await until('the others know', () => isKnown(node))
  }
  return { store, replica, replaceSilently }
}

test('the first delete after a rest reaches the successor of a primary that fell silent', async () => {
  const { store, replica, replaceSilently } = await setUp()
  // One period of refreshing that had a write, and one that had none.
  await sleep(10_500)
  await replaceSilently()
  // Left to the silent primary, it would reject when that connection is given up.
  expect(await store.write([remove(KEY)])).toMatchObject([{ applied: true }])
  expect(await replica.command('dbsize')).toBe(0)
})

test('a store in use finds the successor of a silent primary, with no redirection', async () => {
  const { store, replica, replaceSilently } = await setUp()
  await replaceSilently()
  await until('its map has changed', async () => {
    await store.read([OF_ANOTHER_PRIMARY])
    return store.shard(KEY) === `127.0.0.1:${replica.port}`
  })
})
