import fc from 'fast-check'
import { Redis } from 'ioredis'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { readBatches } from '../../src/store/batches.js'
import { hashSlotOf, routingKey } from '../../src/store/redis/hash-slot.js'
import { redisStore } from '../../src/store/redis/index.js'
import type { Store } from '../../src/store/store.js'
import { APPLIED, createKit, put, remove } from '../../src/testing/conformance-kit.js'
import {
  startCluster,
  startRedis,
  startSentinel,
  type TestCluster,
  type TestRedis,
  until,
} from '../support/redis.js'
import { type Connected, clusterClients, listen, sentinelClients } from '../support/redis-clients.js'

function open({ createStore, close }: Connected): Store {
  const store = createStore()
  const release = store.retain()
  onTestFinished(() => release().finally(close))
  return store
}

/** The keys of a whole scan, sorted. `between` runs after each page. */
async function scanAll(store: Store, prefix: string, count: number, between = async () => {}) {
  const found = new Set<string>()
  let cursor: string | undefined
  do {
    const page = await store.scan(prefix, cursor, count)
    for (const key of page.keys) found.add(key)
    cursor = page.cursor
    await between()
  } while (cursor !== undefined)
  return [...found].sort()
}

describe('a cluster', () => {
  let cluster: TestCluster
  let first: TestRedis
  beforeAll(async () => {
    cluster = await startCluster()
    first = cluster.nodes[0] as TestRedis
  })
  afterAll(() => cluster.stop())

  test('slots are those that Redis gives', async () => {
    const redis = new Redis(first.url)
    onTestFinished(() => redis.disconnect())
    const keys = fc.string({ unit: fc.constantFrom('{', '}', '{}', 'a', 'b', 'é', '😀', '\ud800') })
    const agrees = fc.asyncProperty(keys, async (key) => {
      const slot = await redis.cluster('KEYSLOT', key)
      expect([hashSlotOf(key), hashSlotOf(routingKey(key))]).toEqual([slot, slot])
    })
    await fc.assert(agrees, { numRuns: 1000 })
    expect(new Set(Array.from({ length: 109_758 }, (_, number) => hashSlotOf(`${number}`))).size).toBe(16_384)
  })

  test('a plain URL of a node is told what to write instead', async () => {
    const store = redisStore(first.url)
    onTestFinished(store.retain())
    await expect(store.read(['a'])).rejects.toThrow('redis+cluster://')
  })

  test.each(Object.entries(clusterClients))(
    'batches through %s survive a moving slot',
    async (client, connect) => {
      const store = open(await connect(cluster, 'app:'))
      const keys = ['a', 'b', 'c', 'missing'].map((name) => `{${client}}${name}`)
      const [a, b, c] = keys as [string, string, string]
      await store.write([put(a, '0'), put(b, '0'), put(c, '0')])
      const useAll = async (value: string): Promise<void> => {
        const results = await store.write([remove(a), put(a, value), put(b, value), put(c, value)])
        expect(results).toEqual([APPLIED, APPLIED, APPLIED, APPLIED])
        expect((await store.read(keys)).map(String)).toEqual([value, value, value, 'null'])
      }
      await cluster.moveSlot(store.partition?.(a) as number, () => useAll('1'))
      await useAll('2')
    },
  )

  test.each(Object.entries(clusterClients))(
    'a read of many slots through %s takes one command for each, and follows every redirection',
    async (client, connect) => {
      const store = open(await connect(cluster, 'app:'))
      const all = Array.from({ length: 90 }, (_, index) => `${client} ${index}`)
      await Promise.all(all.map((key) => store.write([put(key, key)])))
      const keys = all.filter((key) => store.shard?.(key) === store.shard?.(all[0] as string))
      const expectRead = async (wanted: string[]) =>
        expect((await store.read(wanted)).map(String)).toEqual(wanted)

      await Promise.all(cluster.nodes.map((node) => node.command('config', 'resetstat')))
      await expectRead(keys)
      const stats = await Promise.all(cluster.nodes.map((node) => node.command('info', 'commandstats')))
      expect(stats.join().match(/mget:calls=\d+/g)).toEqual([`mget:calls=${keys.length}`])

      // First the old primary answers ASK for this key, and then MOVED.
      await cluster.moveSlot(store.partition?.(keys[1] as string) as number, () => expectRead(keys))
      await expectRead(keys)
      await until(
        'the client knows',
        () => store.shard?.(keys[1] as string) !== store.shard?.(keys[0] as string),
      )
      await expectRead(all)
    },
  )

  test('a link reads a batch for each primary, but gives a wrapper of the store one slot at a time', async () => {
    const store = open({ createStore: () => redisStore(cluster.url), close() {} })
    await store.read(['connect'])
    const reads = Array.from({ length: 12 }, (_, index) => ({ key: `k${index}`, reply: { resolve() {} } }))
    expect(readBatches(store, reads)).toHaveLength(3)
    expect(readBatches({ ...store, read: (keys) => store.read(keys) }, reads)).toHaveLength(12)
  })

  test('a scan goes on in another store, and finds keys that moved behind it', async () => {
    const connected = await (clusterClients.URL as (typeof clusterClients)[string])(cluster, '')
    const stores = [open(connected), open(connected)] as const
    const keys = Array.from({ length: 30 }, (_, index) => `moving:${index}`)
    for (const key of keys) await stores[0].write([put(key, '')])
    const found = new Set<string>()
    let cursor: string | undefined
    let pages = 0
    do {
      const page = await (stores[pages % 2] as Store).scan('moving:', cursor, 1000)
      for (const key of page.keys) found.add(key)
      cursor = page.cursor
      if (pages++ === 0) for (const key of keys) await cluster.moveSlot(hashSlotOf(key))
    } while (cursor !== undefined)
    expect([...found].sort()).toEqual(keys.sort())
  })

  test.each(Object.entries(clusterClients))(
    'a scan through %s finds the keys of a slot that is still half moved when it ends',
    async (client, connect) => {
      const store = open(await connect(cluster, ''))
      const keys = ['a', 'b'].map((name) => `{half ${client}}${name}`)
      await store.write(keys.map((key) => put(key, '')))
      // The slot goes round all three primaries, so one move is to a primary that the scan has done with.
      for (const _ of cluster.nodes) {
        const found = new Set<string>()
        let cursor: string | undefined
        const step = async (): Promise<void> => {
          const page = await store.scan(`{half ${client}}`, cursor, 1000)
          for (const key of page.keys) found.add(key)
          cursor = page.cursor
        }
        await step()
        await step()
        await cluster.moveSlot(hashSlotOf(keys[0] as string), async () => {
          while (cursor !== undefined) await step()
          expect([...found].sort()).toEqual(keys)
          expect(await scanAll(store, `{half ${client}}`, 1000)).toEqual(keys)
        })
      }
    },
  )

  test('a scan that cannot catch up with a slot rejects', async () => {
    const store = open({ createStore: () => redisStore(cluster.url), close() {} })
    const scanning = scanAll(store, 'chased', 1000, () => cluster.moveSlot(hashSlotOf('chased')))
    await expect(scanning).rejects.toMatchObject({
      code: 'STORE_UNAVAILABLE',
      message: expect.stringContaining('Hash slots kept moving'),
    })
  })

  test('a scan rejects while a slot is leaving for a primary that does not say it takes it', async () => {
    const store = open({ createStore: () => redisStore(cluster.url), close() {} })
    const other = await cluster.nodes[1]?.command<string>('cluster', 'myid')
    await first.command('cluster', 'setslot', 0, 'migrating', other as string)
    onTestFinished(async () => void (await first.command('cluster', 'setslot', 0, 'stable')))
    await expect(store.scan('', undefined, 1000)).rejects.toThrow('Hash slot 0 is on, or is moving to')
  })

  test('no read goes to a replica', async () => {
    const replica = await startRedis({ args: ['--cluster-enabled', 'yes'] })
    onTestFinished(replica.stop)
    await replica.command('cluster', 'meet', '127.0.0.1', first.port)
    const id = await first.command<string>('cluster', 'myid')
    await until('the replica follows', () => replica.command('cluster', 'replicate', id))
    await until('the replica is offered', async () => {
      await first.command('publish', 'replicated', '')
      return (await first.command<unknown[][]>('cluster', 'slots')).some((range) => range.length > 3)
    })
    for (const connect of Object.values(clusterClients)) {
      const store = open(await connect(cluster, ''))
      for (let index = 0; index < 50; index++) await store.read([`${index}`, `{${index}}`, `${index}.`])
    }
    expect(await replica.command('info', 'commandstats')).not.toContain('mget')
  })
})

test('a cluster URL fails for a dead primary alone, and recovers after the whole cluster was down', async () => {
  const cluster = await startCluster()
  onTestFinished(cluster.stop)
  const store = open({ createStore: () => redisStore(cluster.url), close() {} })
  const { write, text } = createKit(store, '', async () => {})
  // On the first and the last primary.
  const [alive, dead] = ['b', 'a']
  await Promise.all([write(put(alive, 'alive')), write(put(dead, 'dead'))])
  await cluster.nodes[2]?.stop()
  await expect(text(dead)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' })
  expect(await text(alive)).toBe('alive')
  await cluster.stop()
  await expect(text(alive)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' })
  await Promise.all(cluster.nodes.map((node) => node.restart()))
  expect(await until('it is back', () => write(put(dead, 'back')))).toEqual(APPLIED)
})

test('a scan, and a read of several slots, find a primary that took over while its client was idle', async () => {
  const cluster = await startCluster()
  onTestFinished(cluster.stop)
  const first = cluster.nodes[0] as TestRedis
  const replica = await startRedis({ args: ['--cluster-enabled', 'yes'] })
  onTestFinished(replica.stop)
  await replica.command('cluster', 'meet', '127.0.0.1', first.port)
  const id = await first.command<string>('cluster', 'myid')
  await until('the replica follows', () => replica.command('cluster', 'replicate', id))
  const stores = []
  const readers = []
  for (const connect of Object.values(clusterClients)) {
    readers.push(open(await connect(cluster, '')))
    // A prefix with a hash tag keeps a client from ever being sent to the new primary.
    for (const prefix of ['', '{a}']) stores.push(open(await connect(cluster, prefix)))
  }
  // With no prefix, it is on the first primary.
  for (const store of stores) await store.write([put('b', '')])
  for (const store of readers) expect(await store.read(['f', 'j'])).toEqual([null, null])
  await until('the replica has it', () => replica.command('dbsize'))
  // A primary that has not heard of every slot refuses all keys, and goes on doing so for seconds after it has.
  await until('the replica knows the cluster', async () =>
    /cluster_state:ok/.test(await replica.command('cluster', 'info')),
  )
  await replica.command('cluster', 'failover', 'takeover')
  const successor = new RegExp(`:${replica.port}@\\S+ \\S*master .* 0-`)
  for (const node of cluster.nodes) {
    await until('the nodes know', async () => successor.test(await node.command('cluster', 'nodes')))
  }
  for (const store of stores) expect(await scanAll(store, 'b', 1000)).toEqual(['b'])

  for (const key of ['f', 'j']) await replica.command('set', key, 'new')
  for (const store of readers) expect((await store.read(['f', 'j'])).map(String)).toEqual(['new', 'new'])
  expect(await first.command('info', 'errorstats')).toContain('MOVED')
})

test('a scan starts over on a server that has restarted, and works for a user who may not ask', async () => {
  const server = await startRedis()
  onTestFinished(server.stop)
  const store = open({ createStore: () => redisStore(server.url), close() {} })
  const keys = Array.from({ length: 200 }, (_, index) => `k${index}`).sort()
  const fill = () => store.write(keys.map((key) => put(key, '')))
  // As a heartbeat does, this has the probe after each connection write beside the control keys, and not under `k`.
  await store.roster('sw!instances')
  await fill()
  let pages = 0
  // Each process orders its keys by a seed of its own, as a replica that takes over does.
  const found = await scanAll(store, 'k', 20, async () => {
    if (++pages !== 4) return
    await server.restart()
    await until('it is back', fill)
  })
  expect(found).toEqual(keys)
  await server.command('acl', 'setuser', 'default', '-info')
  expect(await scanAll(store, 'k', 20)).toEqual(keys)
})

test('every client follows a Sentinel failover, and its subscription reports the gap', async () => {
  const set = await startSentinel()
  onTestFinished(set.stop)
  const fleet = []
  for (const [client, connect] of Object.entries(sentinelClients)) {
    const store = open(await connect(set, ''))
    const events = listen(store, client)
    await until(`${client} is subscribed`, () => events.includes('up'))
    fleet.push({ client, store, events })
  }
  await set.failover()
  for (const { client, store, events } of fleet) {
    await until(`${client} hears its own write`, async () => {
      await store.write([{ ...put(client, 'after'), notify: client }])
      return events.includes(client)
    })
    expect(events.slice(0, 3)).toEqual(['up', 'down', 'up'])
    expect(await set.primary.command('get', client)).toBe('after')
  }
})
