import { cachified } from '@epic-web/cachified'
import KeyvRedis from '@keyv/redis'
import { BentoCache, bentostore } from 'bentocache'
import { redisDriver } from 'bentocache/drivers/redis'
import { createCache } from 'cache-manager'
import { redisInsStore } from 'cache-manager-ioredis-yet'
import { caching } from 'cache-manager5'
import { redisCacheAdapter } from 'cachified-redis-adapter'
import { Cluster, Redis } from 'ioredis'
import { Keyv } from 'keyv'
import KeyvRedis2 from 'keyv-redis2'
import Keyv4 from 'keyv4'
import { createClient as createNodeRedis } from 'redis'
import { onTestFinished } from 'vitest'

export const HOUR = 3_600_000

/** An instance from before stillwarm. */
export interface OldInstance {
  get(id: string, load: () => unknown): Promise<unknown>
  set(id: string, value: unknown): Promise<unknown>
  delete(id: string): Promise<unknown>
}

export function ioredis(url: string): Redis {
  const [, address] = /^redis\+cluster:\/\/([^,]+)/.exec(url) ?? []
  const redis = address ? new Cluster([`redis://${address}`]) : new Redis(url)
  onTestFinished(() => redis.disconnect())
  return redis as Redis
}

export function bentocache(url: string, options = {}) {
  const redis = bentostore().useL2Layer(redisDriver({ connection: ioredis(url) }))
  return new BentoCache({ default: 'redis', stores: { redis }, ttl: HOUR, ...options })
}

export function keyv(url: string): Keyv {
  const store = new Keyv(new KeyvRedis(url))
  onTestFinished(() => store.disconnect())
  return store
}

export function keyv4(url: string, namespace: string): Keyv4 {
  const store = new Keyv4({ store: new KeyvRedis2(url) as never, namespace })
  onTestFinished(() => store.disconnect())
  return store
}

export function cacheManager5(url: string) {
  return caching(redisInsStore(ioredis(url) as never, { ttl: HOUR }) as never)
}

export async function cachifiedCache(url: string) {
  const redis = await createNodeRedis({ url }).connect()
  onTestFinished(() => redis.destroy())
  return redisCacheAdapter(redis as never)
}

/** For each format: what its keys start with, and the real library that writes them. */
export const LIBRARIES: Record<string, { prefix: string; start(url: string): Promise<OldInstance> }> = {
  json: {
    prefix: 'user:',
    async start(url) {
      const redis = ioredis(url)
      const set = (id, value) => redis.set(`user:${id}`, JSON.stringify(value), 'PX', HOUR)
      return {
        async get(id, load) {
          const text = await redis.get(`user:${id}`)
          if (text !== null) return JSON.parse(text)
          const value = await load()
          await set(id, value)
          return value
        },
        set,
        delete: (id) => redis.del(`user:${id}`),
      }
    },
  },
  telejson: {
    prefix: 'user:',
    async start(url) {
      const cache = await cacheManager5(url)
      return {
        get: (id, load) => cache.wrap(`user:${id}`, async () => load()),
        set: (id, value) => cache.set(`user:${id}`, value),
        delete: (id) => cache.del(`user:${id}`),
      }
    },
  },
  keyv: {
    prefix: 'keyv::keyv:user:',
    async start(url) {
      const cache = createCache({ stores: [keyv(url)], ttl: HOUR })
      return {
        get: (id, load) => cache.wrap(`user:${id}`, async () => load()),
        set: (id, value) => cache.set(`user:${id}`, value),
        delete: (id) => cache.del(`user:${id}`),
      }
    },
  },
  bentocache: {
    prefix: 'bentocache:user:',
    async start(url) {
      const cache = bentocache(url).namespace('user')
      return {
        get: (key, factory) => cache.getOrSet({ key, factory }),
        set: (key, value) => cache.set({ key, value }),
        delete: (key) => cache.delete({ key }),
      }
    },
  },
  cachified: {
    prefix: 'user:',
    async start(url) {
      const cache = await cachifiedCache(url)
      const get = (id, getFreshValue, forceFresh = false) =>
        cachified({ cache, key: `user:${id}`, ttl: HOUR, getFreshValue, forceFresh })
      return {
        get,
        set: (id, value) => get(id, () => value, true),
        delete: async (id) => cache.delete(`user:${id}`),
      }
    },
  },
}
