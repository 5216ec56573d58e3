import { once } from 'node:events'
import * as ioredis6 from 'ioredis'
import * as ioredis5 from 'ioredis5'
import * as iovalkey from 'iovalkey'
import * as redis6 from 'redis'
import * as redis5 from 'redis5'
import { redisStore } from '../../src/store/redis/index.js'
import type { Store } from '../../src/store/store.js'
import type { TestCluster, TestRedis, TestSentinel } from './redis.js'

export interface Connected {
  /** A new store on the same client, or from the same URL. */
  createStore(): Store
  close(): unknown
  /** The user's own client, unless the store is made from a URL. */
  readonly client?: NodeJS.EventEmitter
}

/** Every way to reach one kind of deployment, by name. node-redis 5 has no key prefix, and ignores it. */
export type Clients<T> = Record<string, (servers: T, keyPrefix: string) => Promise<Connected>>

type Client = Exclude<Parameters<typeof redisStore>[0], string>

const host = '127.0.0.1'
const ignore = (): void => {}

async function viaUrl({ url }: { url: string }, keyPrefix: string): Promise<Connected> {
  return { createStore: () => redisStore(`${url}?${new URLSearchParams({ keyPrefix })}`), close: ignore }
}

async function viaIoredis(client: Client & NodeJS.EventEmitter & { disconnect(): void }): Promise<Connected> {
  await once(client.on('error', ignore), 'ready')
  return { client, createStore: () => redisStore(client), close: () => client.disconnect() }
}

async function viaNodeRedis(
  client: Client & NodeJS.EventEmitter & { connect(): Promise<unknown>; destroy(): unknown },
): Promise<Connected> {
  await client.on('error', ignore).connect()
  return { client, createStore: () => redisStore(client), close: () => client.destroy() }
}

export const standaloneClients: Clients<TestRedis> = {
  URL: viaUrl,
  'ioredis 6': ({ url }, keyPrefix) => viaIoredis(new ioredis6.Redis(url, { keyPrefix })),
  'ioredis 5': ({ url }, keyPrefix) => viaIoredis(new ioredis5.Redis(url, { keyPrefix })),
  'ioredis 5, pipelining and with numbers as strings': ({ url }, keyPrefix) =>
    viaIoredis(new ioredis5.Redis(url, { keyPrefix, enableAutoPipelining: true, stringNumbers: true })),
  iovalkey: ({ url }, keyPrefix) => viaIoredis(new iovalkey.Redis(url, { keyPrefix })),
  'node-redis 6': ({ url }, keyPrefix) => viaNodeRedis(redis6.createClient({ url, keyPrefix })),
  'node-redis 6, as a pool': ({ url }, keyPrefix) =>
    viaNodeRedis(redis6.createClientPool({ url, keyPrefix })),
  'node-redis 5': ({ url }) => viaNodeRedis(redis5.createClient({ url })),
}

const seeds = ({ nodes }: TestCluster) => nodes.slice(0, 1).map(({ port }) => ({ host, port }))
const rootNodes = (cluster: TestCluster) => seeds(cluster).map((socket) => ({ socket }))

export const clusterClients: Clients<TestCluster> = {
  URL: viaUrl,
  'ioredis 6': (cluster, keyPrefix) => viaIoredis(new ioredis6.Cluster(seeds(cluster), { keyPrefix })),
  'ioredis 5, reading from replicas': (cluster, keyPrefix) =>
    viaIoredis(new ioredis5.Cluster(seeds(cluster), { redisOptions: { keyPrefix }, scaleReads: 'slave' })),
  iovalkey: (cluster, keyPrefix) => viaIoredis(new iovalkey.Cluster(seeds(cluster), { keyPrefix })),
  'node-redis 6, reading from replicas': (cluster, keyPrefix) =>
    viaNodeRedis(redis6.createCluster({ rootNodes: rootNodes(cluster), keyPrefix, useReplicas: true })),
  'node-redis 5': (cluster) => viaNodeRedis(redis5.createCluster({ rootNodes: rootNodes(cluster) })),
}

const ioredisOptions = ({ name, sentinel }: TestSentinel, keyPrefix: string) => ({
  name,
  sentinels: [{ host, port: sentinel.port }],
  keyPrefix,
})
const nodeRedisOptions = ({ name, sentinel }: TestSentinel) => ({
  name,
  sentinelRootNodes: [{ host, port: sentinel.port }],
})

export const sentinelClients: Clients<TestSentinel> = {
  URL: viaUrl,
  'ioredis 6': (set, keyPrefix) => viaIoredis(new ioredis6.Redis(ioredisOptions(set, keyPrefix))),
  'ioredis 5': (set, keyPrefix) => viaIoredis(new ioredis5.Redis(ioredisOptions(set, keyPrefix))),
  iovalkey: (set, keyPrefix) => viaIoredis(new iovalkey.Redis(ioredisOptions(set, keyPrefix))),
  'node-redis 6': (set, keyPrefix) =>
    viaNodeRedis(redis6.createSentinel({ ...nodeRedisOptions(set), keyPrefix })),
  'node-redis 5': (set) => viaNodeRedis(redis5.createSentinel(nodeRedisOptions(set))),
}

/** Subscribes, and records `up`, `down` and each key in the order that they came. */
export function listen(store: Store, channel: string): string[] {
  const events: string[] = []
  store.subscribe(channel, {
    message: (key) => events.push(key),
    up: () => events.push('up'),
    down: () => events.push('down'),
  })
  return events
}
