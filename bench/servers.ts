import { Redis } from 'ioredis'
import { startCluster, startRedis } from '../test/support/redis.js'
import { type LatencyProxy, startLatencyProxy } from './latency-proxy.js'

export type Topology = 'standalone' | 'three primaries' | '1 ms away'

/** Totals since the servers started, over all of them. */
export interface RedisUsage {
  readonly cpuMicroseconds: number
  /** With those that scripts ran. */
  readonly commands: number
  /** Reads from a client's socket. Commands that are sent together share one. */
  readonly socketReads: number
}

export interface Servers {
  readonly url: string
  readonly proxy?: LatencyProxy
  usage(): Promise<RedisUsage>
  stop(): Promise<void>
}

/** Starts an empty Redis, and keeps a connection to each node for its counters. */
export async function startServers(topology: Topology): Promise<Servers> {
  const redis = await (topology === 'three primaries' ? startCluster() : startRedis())
  const nodes = 'nodes' in redis ? redis.nodes : [redis]
  const proxy =
    topology === '1 ms away' && 'port' in redis ? await startLatencyProxy(redis.port, 1) : undefined
  const meters = nodes.map(({ url }) => new Redis(url))
  let ownCommands = 0

  return {
    url: proxy?.url ?? redis.url,
    proxy,
    async usage() {
      const infos = await Promise.all(meters.map((meter) => meter.info()))
      ownCommands += meters.length
      const total = (field: string): number =>
        infos.reduce((sum, info) => sum + Number(new RegExp(`^${field}:(\\S+)`, 'm').exec(info)?.[1]), 0)
      return {
        cpuMicroseconds: 1e6 * (total('used_cpu_user') + total('used_cpu_sys')),
        commands: total('total_commands_processed') - ownCommands,
        socketReads: total('total_reads_processed') - ownCommands,
      }
    },
    async stop() {
      for (const meter of meters) meter.disconnect()
      proxy?.stop()
      await redis.stop()
    },
  }
}
