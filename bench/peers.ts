import { cachified, createCacheEntry } from '@epic-web/cachified'
import KeyvRedis from '@keyv/redis'
import { createCache as createDedupe } from 'async-cache-dedupe'
import { BentoCache, bentostore } from 'bentocache'
import { memoryDriver } from 'bentocache/drivers/memory'
import { redisDriver } from 'bentocache/drivers/redis'
import { createCache as createManager } from 'cache-manager'
import { redisCacheAdapter } from 'cachified-redis-adapter'
import { Cluster, Redis } from 'ioredis'
import Keyv from 'keyv'
import { LRUCache } from 'lru-cache'
import { createClient } from 'redis'
import { type Entrant, type Stage, type Subject, TTL_MS } from './entrant.js'

const LOCAL_ITEMS = 1_000_000

function bento(store: ReturnType<typeof bentostore>, { prefix, load }: Stage): Subject {
  const cache = new BentoCache({ default: 'main', stores: { main: store }, prefix, ttl: TTL_MS })
  return {
    read: (key) => cache.getOrSet({ key, factory: () => load(key) }),
    write: (key, value) => cache.set({ key, value }),
  }
}

function dedupe(storage: object, { prefix, load }: Stage): Subject {
  const ttl = TTL_MS / 1000
  const cache = createDedupe({ ttl, storage: storage as never }).define(prefix, load)
  return {
    read: (key) => cache[prefix]?.(key),
    // Its `set` takes the key as it is stored.
    write: (key, value) => cache.set(prefix, `${prefix}~${key}`, value, ttl),
  }
}

function manager(keyv: Keyv, { load }: Stage, nonBlocking = false): Subject {
  const cache = createManager({ stores: [keyv], ttl: TTL_MS, nonBlocking })
  return { read: (key) => cache.wrap(key, () => load(key)), write: (key, value) => cache.set(key, value) }
}

function cachify(cache: Parameters<typeof cachified>[0]['cache'], { prefix, load }: Stage): Subject {
  return {
    read: (key) => cachified({ cache, key: `${prefix}:${key}`, ttl: TTL_MS, getFreshValue: () => load(key) }),
    write: async (key, value) => cache.set(`${prefix}:${key}`, createCacheEntry(value, { ttl: TTL_MS })),
  }
}

function ioredis(url: string, enableAutoPipelining: boolean): Redis | Cluster {
  const [scheme, addresses = ''] = url.split('://')
  if (scheme !== 'redis+cluster') return new Redis(url, { enableAutoPipelining })
  return new Cluster(
    addresses.split(',').map((address) => `redis://${address}`),
    { enableAutoPipelining },
  )
}

const bentoOnRedis =
  (isPipelined: boolean): Entrant =>
  async (stage) =>
    bento(bentostore().useL2Layer(redisDriver({ connection: ioredis(stage.url, isPipelined) })), stage)

const dedupeOnRedis =
  (isPipelined: boolean): Entrant =>
  async (stage) =>
    dedupe({ type: 'redis', options: { client: ioredis(stage.url, isPipelined) } }, stage)

/** Plain JSON is faster than Keyv's own serializer, which looks for buffers. */
const managerOnRedis =
  (nonBlocking: boolean): Entrant =>
  async (stage) => {
    const options = { namespace: stage.prefix, serialize: JSON.stringify, deserialize: JSON.parse }
    return manager(new Keyv(new KeyvRedis(stage.url), options), stage, nonBlocking)
  }

// node-redis pipelines by itself. ioredis gains from it under load and loses without, so both are run.
export const redisPeers: Record<string, Entrant> = {
  bentocache: bentoOnRedis(false),
  'bentocache, pipelined': bentoOnRedis(true),
  'async-cache-dedupe': dedupeOnRedis(false),
  'async-cache-dedupe, pipelined': dedupeOnRedis(true),
  'cache-manager': managerOnRedis(false),
  /** It does not wait for Redis to take a write. */
  'cache-manager, non-blocking': managerOnRedis(true),
  async cachified(stage) {
    // By default node-redis sets a timer for every command.
    const client = await createClient({ url: stage.url, commandOptions: { timeout: 0 } }).connect()
    return cachify(redisCacheAdapter(client as never), stage)
  },
}

/** Each in its fastest form, which hands every caller the same mutable object. */
export const memoryPeers: Record<string, Entrant> = {
  'bentocache, memory': async (stage) =>
    bento(bentostore().useL1Layer(memoryDriver({ maxItems: LOCAL_ITEMS, serialize: false })), stage),
  'async-cache-dedupe, memory': async (stage) =>
    dedupe({ type: 'memory', options: { size: LOCAL_ITEMS } }, stage),
  'cache-manager, memory': async (stage) => {
    const keyv = new Keyv()
    keyv.serialize = undefined
    keyv.deserialize = undefined
    return manager(keyv, stage)
  },
  'cachified, memory': async (stage) => cachify(new LRUCache({ max: LOCAL_ITEMS }) as never, stage),
}

async function filled({ url, prefix, keys, load }: Stage, isPipelined = false): Promise<Redis | Cluster> {
  const redis = ioredis(url, isPipelined)
  await Promise.all(keys.map(async (key) => redis.set(`${prefix}:${key}`, JSON.stringify(await load(key)))))
  return redis
}

const rawGet =
  (isPipelined: boolean): Entrant =>
  async (stage) => {
    const redis = await filled(stage, isPipelined)
    return { read: async (key) => JSON.parse((await redis.get(`${stage.prefix}:${key}`)) as string) }
  }

/** No cache at all: what the client and `JSON.parse` alone can do. */
export const limits: Record<string, Entrant> = {
  /** Not even Redis: the values are at hand. */
  async 'no cache'({ keys, load }) {
    const profiles = await Promise.all(keys.map(load))
    return { read: (key) => profiles[Number(key)] }
  },
  'raw GET': rawGet(false),
  'raw GET, pipelined': rawGet(true),
  async 'bare MGET'(stage) {
    const redis = await filled(stage)
    let keys: string[] = []
    let resolvers: ((value: unknown) => void)[] = []
    const flush = (): void => {
      for (let at = 0; at < keys.length; at += 16) {
        const waiting = resolvers.slice(at, at + 16)
        redis.mget(keys.slice(at, at + 16)).then((texts) => {
          for (let n = 0; n < waiting.length; n++) waiting[n]?.(JSON.parse(texts[n] as string))
        })
      }
      keys = []
      resolvers = []
    }
    const read = (key: string): Promise<unknown> =>
      new Promise((resolve) => {
        if (keys.push(`${stage.prefix}:${key}`) === 1) setImmediate(flush)
        resolvers.push(resolve)
      })
    return { read }
  },
}
