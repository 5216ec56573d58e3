import { expect, it, onTestFinished } from 'vitest'
import { INSPECT } from '../../../src/client/inspect.js'
import { createClient } from '../../../src/index.js'
import { revoke } from '../../../src/ops/revoke.js'
import { redisStore } from '../../../src/store/redis/index.js'
import { writeBehind } from '../../../src/write-behind/index.js'
import { range, user1, user2, v1, v2 } from '../../support/fleet.js'
import { startCluster, startRedis } from '../../support/redis.js'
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
  await cache.flush()
  expect([rows.size, rows.get('7')]).toEqual([1000, 6])
})
