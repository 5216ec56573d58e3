import { once } from 'node:events'
import { Cluster, Redis } from 'ioredis'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { systemClock } from '../../src/base/clock.js'
import { StoreLink } from '../../src/store/link.js'
import { redisStore } from '../../src/store/redis/index.js'
import type { Store } from '../../src/store/store.js'
import { put } from '../../src/testing/conformance-kit.js'
import { startCluster, type TestCluster, type TestRedis, until } from '../support/redis.js'
import { type Clients, type Connected, clusterClients } from '../support/redis-clients.js'

let cluster: TestCluster
beforeAll(async () => {
  cluster = await startCluster()
})
afterAll(() => cluster.stop())

async function viaIoredis({ nodes }: TestCluster, options: object): Promise<Connected> {
  const client = new Cluster([{ host: '127.0.0.1', port: nodes[0]?.port }], options).on('error', () => {})
  await once(client, 'ready')
  return { createStore: () => redisStore(client), close: () => client.disconnect() }
}

const clients: Clients<TestCluster> = {
  ...clusterClients,
  'ioredis 6, pipelining': (servers, keyPrefix) =>
    viaIoredis(servers, { keyPrefix, enableAutoPipelining: true }),
  'ioredis 6, with natMap': (servers, keyPrefix) => {
    const mapped = servers.nodes.map(({ port }) => [`127.0.0.1:${port}`, { host: 'localhost', port }])
    return viaIoredis(servers, { keyPrefix, natMap: Object.fromEntries(mapped), redisOptions: { family: 4 } })
  },
}

/** A store, and three keys in different slots of the first primary. Each holds its own name. */
async function setUp(client: string, name: string) {
  const { createStore, close } = await (clients[client] as Clients<TestCluster>[string])(cluster, 'app:')
  const store: Store = createStore()
  const release = store.retain()
  onTestFinished(() => release().finally(close))
  const all = Array.from({ length: 30 }, (_, index) => `${name} ${client} ${index}`)
  await Promise.all(all.map((key) => store.write([put(key, key)])))
  const keys = all.filter((key) => store.shard?.(key)?.endsWith(`:${cluster.nodes[0]?.port}`))
  expect(keys.length).toBeGreaterThan(2)
  return { store, keys: keys.slice(0, 3) as [string, string, string] }
}

function linkTo(store: Store): StoreLink {
  const options = { clock: systemClock, timeout: 300, probeKey: 'probe', onError() {}, onCircuit() {} }
  const link = new StoreLink(store, options)
  onTestFinished(() => link.close())
  return link
}

/** Moves a key to the second primary, behind the client's back, and silences that one. */
async function moveToSilent(store: Store, key: string): Promise<void> {
  await cluster.moveSlot(store.partition?.(key) as number)
  const silent = cluster.nodes[1] as TestRedis
  silent.pause()
  onTestFinished(silent.resume)
}

test.each(Object.keys(clients))('a read through %s does not overtake a write of its key', async (client) => {
  const { store, keys } = await setUp(client, 'order')
  const [, values] = await Promise.all([store.write([put(keys[1], 'new')]), store.read(keys)])
  expect(values.map(String)).toEqual([keys[0], 'new', keys[2]])
})

describe('a key that has moved to a failed primary', () => {
  test.each(['URL', 'node-redis 5'])(
    'costs the rest of its batch nothing if that is silent, through %s',
    async (client) => {
      const { store, keys } = await setUp(client, 'batch')
      const link = linkTo(store)
      await moveToSilent(store, keys[0])
      expect((await link.readAll(keys)).map(String)).toEqual(['undefined', keys[1], keys[2]])
      expect(link.isAvailableFor(keys[1])).toBe(true)
    },
  )

  test('costs the rest of its batch nothing if that is dead', async () => {
    const own = await startCluster()
    onTestFinished(own.stop)
    const store = redisStore(own.url)
    onTestFinished(store.retain())
    // All on the first primary.
    const keys = ['b', 'f', 'j']
    for (const key of keys) await store.write([put(key, key)])
    await own.moveSlot(store.partition?.('f') as number)
    await own.nodes[1]?.stop()
    expect((await linkTo(store).readAll(keys)).map(String)).toEqual(['b', 'undefined', 'j'])
  })

  test('does not keep its former primary bypassed', async () => {
    const { store, keys } = await setUp('URL', 'probe')
    const link = linkTo(store)
    await moveToSilent(store, keys[0])
    expect(await link.read(keys[0])).toBeUndefined()
    expect(String(await until('the others are read', () => link.read(keys[1])))).toBe(keys[1])
  })
})

test("a user's cluster client is not held up by fake timers that take microtasks, as Jest's do", async () => {
  const { store, keys } = await setUp('ioredis 6', 'fake')
  vi.useFakeTimers({ toFake: ['queueMicrotask'] })
  const reading = store.read([keys[0]])
  vi.useRealTimers()
  expect(String(await reading)).toBe(keys[0])
})

test('a store that has rested looks for replaced primaries when it next uses the tally of tags', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
  onTestFinished(() => void vi.useRealTimers())
  const store = redisStore(cluster.url)
  const release = store.retain()
  await store.read(['connect'])
  await vi.advanceTimersByTimeAsync(5000)
  await vi.advanceTimersByTimeAsync(5000)
  const asked = vi.spyOn(Redis.prototype, 'cluster')
  onTestFinished(() => asked.mockRestore())
  await store.tally('tally', { bump: ['a'], ask: [], ttl: 1000 })
  vi.useRealTimers()
  onTestFinished(release)
  expect(asked).toHaveBeenCalledWith('SLOTS')
})
