import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, it, onTestFinished } from 'vitest'
import { INSPECT } from '../../../src/client/inspect.js'
import { createClient } from '../../../src/index.js'
import { revoke } from '../../../src/ops/revoke.js'
import { redisStore } from '../../../src/store/redis/index.js'
import { writeBehind } from '../../../src/write-behind/index.js'
import { startProxy } from '../../chaos/support/proxy.js'
import { range, user1, user2, v1, v2 } from '../../support/fleet.js'
import { startCluster, startRedis, until } from '../../support/redis.js'
import { counts } from '../support.js'

/** The cache and its queue share the server. */
function cacheOn(url, options = {}, declared = counts) {
  const rows = new Map()
  const store = redisStore(url)
  const client = createClient({ store, storeTimeout: '10s' })
  client.on('error', () => {})
  onTestFinished(() => client.close())
  const cache = writeBehind(client, declared, {
    ttl: '1h',
    delay: '1h',
    queue: store,
    load: (key) => rows.get(key),
    saveMany: (writes) => writes.forEach((value, key) => void rows.set(key, value)),
    ...options,
  })
  return { client, cache, rows }
}

async function redisWith(...args) {
  const redis = await startRedis({ args })
  onTestFinished(() => redis.stop())
  return redis
}

it('refuses an allkeys policy, whoever vouches for it', async () => {
  const redis = await redisWith('--maxmemory-policy', 'allkeys-lru')
  const { cache } = cacheOn(redis.url, { queueNeverEvicts: true })
  await expect(cache.set('k', 1)).rejects.toThrow('the queue may evict keys')
  expect(await redis.command('keys', 'sw!queue:*')).toEqual([])
})

it('refuses a host that will not say, unless the user vouches for it', async () => {
  const redis = await redisWith()
  await redis.command('acl', 'setuser', 'default', '-info')
  await expect(cacheOn(redis.url).cache.set('k', 1)).rejects.toThrow('does not say whether it evicts')
  await cacheOn(redis.url, { queueNeverEvicts: true }).cache.set('k', 1)
})

it('loses no write while volatile-lru evicts all that it can', async () => {
  const redis = await redisWith('--maxmemory-policy', 'volatile-lru')
  const { cache, rows } = cacheOn(redis.url)
  await cache.setMany(range(50).map((key) => [key, 1]))
  await cache.getMany(range(50))
  await redis.command('config', 'set', 'maxmemory', '1')
  await redis.command('set', 'more', 'x').catch(() => {})
  expect(await redis.command('keys', 'sw:*')).toEqual([])
  await redis.command('config', 'set', 'maxmemory', '0')
  expect(await cache.getMany(range(50))).toEqual(Array(50).fill(1))
  await cache.flush()
  expect(rows.size).toBe(50)
})

it('loses no write to revoke', async () => {
  const redis = await redisWith()
  const { cache, rows } = cacheOn(redis.url, {}, v2)
  await cache.set('u', user2('u'))
  await cache.get('u')
  await revoke(cache[INSPECT], 'user', { version: 2, yes: true })
  expect(await cache.peek('u')).toBeUndefined()
  expect(await cacheOn(redis.url, {}, v1).cache.get('u')).toEqual(user1('u'))
  await cache.flush()
  expect(rows.get('u')).toEqual(user2('u'))
})

it('works on a cluster', async () => {
  const cluster = await startCluster()
  onTestFinished(() => cluster.stop())
  const { cache, rows } = cacheOn(cluster.url)
  await cache.setMany(range(1000).map((key) => [key, 1]))
  await Promise.all(range(5).map(() => cache.update('7', (it) => it + 1)))
  await cache.setMany(range(30).map((key) => [`held${key}`, 1]))
  const held = await Promise.all(cluster.nodes.map((node) => node.command<string[]>('keys', 'sw!queue:*')))
  expect(held.filter((keys) => keys.length > 0)).toHaveLength(1)
  await cache.flush()
  expect([rows.size, rows.get('7')]).toEqual([1030, 6])
})

it('holds 24 instances to maxPending, and lets each of them write', async () => {
  const redis = await redisWith()
  const rows = new Set()
  const saveMany = (writes) => sleep(100).then(() => writes.forEach((_, key) => void rows.add(key)))
  const caches = range(24).map(() => cacheOn(redis.url, { maxPending: 40, delay: 20, saveMany }).cache)
  let [acknowledged, most] = [0, 0]
  async function write(cache, who) {
    for (const key of range(8)) {
      await cache.set(`${who}-${key}`, 1)
      most = Math.max(most, ++acknowledged - rows.size)
    }
  }
  await Promise.all(caches.map(write))
  await caches[0].flush()
  expect(rows.size).toBe(192)
  expect(most).toBeLessThanOrEqual(40)
})

describe("a failover of the queue's Redis", () => {
  async function replicated(options = {}) {
    const [cacheRedis, primary] = await Promise.all([redisWith(), redisWith()])
    const replica = await redisWith('--replicaof', '127.0.0.1', `${primary.port}`)
    const proxy = await startProxy(primary.port)
    const offsetOf = async (server) =>
      Number(/master_repl_offset:(\d+)/.exec(await server.command('info', 'replication'))[1])
    await until('the replica follows', async () =>
      /master_link_status:up/.test(await replica.command('info')),
    )
    return {
      ...cacheOn(cacheRedis.url, { queue: redisStore(proxy.url), ...options }),
      /** Lets the replica catch up, and then keeps all further writes from it. */
      async lag() {
        const target = await offsetOf(primary)
        await until('the replica has caught up', async () => (await offsetOf(replica)) >= target)
        await replica.command('config', 'set', 'masteruser', 'nobody', 'masterauth', 'wrong')
        await replica.command('client', 'kill', 'type', 'master')
      },
      async promote() {
        await replica.command('replicaof', 'no', 'one')
        proxy.cut()
        proxy.mend(replica.port)
      },
    }
  }

  it('loses the unsaved writes that the replica lacked, and saves again those that it still had', async () => {
    const { cache, rows, lag, promote } = await replicated()
    await cache.set('replicated', 1)
    await lag()
    await cache.set('replicated', 2)
    await cache.set('saved', 2)
    await cache.flush()
    await cache.setMany([
      ['lost', 2],
      ['cached', 2],
    ])
    await cache.get('cached')
    await promote()

    await until('the queue is back', () => cache.flush().then(() => true))
    expect(Object.fromEntries(rows)).toEqual({ replicated: 1, saved: 2 })
    expect(await cache.getMany(['replicated', 'saved', 'lost', 'cached'])).toEqual([1, 2, undefined, 2])
  })

  it('reorders nothing at an origin that compares sequences', async () => {
    const row = { value: 0, sequence: 0, calls: 0 }
    function saveMany(writes, { sequences }) {
      row.calls++
      if (sequences.get('k') >= row.sequence)
        Object.assign(row, { value: writes.get('k'), sequence: sequences.get('k') })
    }
    const { cache, lag, promote } = await replicated({ saveMany })
    await cache.set('k', 1)
    await lag()
    await cache.set('k', 2).then(() => cache.flush())
    await promote()
    await until('the queue is back', () => cache.flush().then(() => true))
    expect(row).toMatchObject({ value: 2, calls: 2 })
    await cache.set('k', 3).then(() => cache.flush())
    expect(row.value).toBe(3)
  })
})
