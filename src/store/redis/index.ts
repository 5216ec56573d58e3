import type { ConnectionOptions } from 'node:tls'
import { OptionError } from '../../base/errors.js'
import { checkOptionNames, optionError } from '../../base/options.js'
import type { Store } from '../store.js'
import { Connection } from './connection.js'
import type { Source } from './driver.js'
import { type IoredisClient, ioredisSource, isIoredis } from './ioredis.js'
import { isNodeRedis, type NodeRedisClient, nodeRedisSource } from './node-redis.js'
import { storeOn } from './operations.js'
import { parseUrl } from './url.js'

export type { IoredisClient, NodeRedisClient }

/** The options of {@link redisStore}. */
export interface RedisStoreOptions {
  /** For a `rediss` or `valkeys` URL: a private CA, a client certificate, or anything else that `tls.connect` takes. */
  readonly tls?: ConnectionOptions | undefined
}

/**
 * A store in Redis or Valkey: standalone, Cluster or Sentinel.
 *
 * From a URL, it holds commands for up to 5 seconds while it first connects, or just after a cut. While Redis is down
 * it fails them at once and retries every second. It replaces a connection that is silent for 10 seconds, and resends
 * a command only if its connection dies just after the process was frozen.
 *
 * With your own ioredis or iovalkey client:
 * - Set `failoverDetector: true` with Sentinel.
 * - Leave `scaleReads` at `'master'`, or reads take a slower script. `role: 'slave'` is refused.
 * - Lower `retryDelayOnTryAgain` if you use `update` or hash tags. Such a batch waits up to 16 times that long while
 *   its hash slot moves.
 * - Behind twemproxy, set `disableClientInfo: true` and `enableReadyCheck: false`. Version 6 also needs protocol 2
 *   there, as node-redis 6 does.
 *
 * @param redis A URL as ioredis or iovalkey takes it, or a client of ioredis 5+, iovalkey or node-redis 5+. From a URL, the store keeps a
 *   connection of its own, which closes with the last stillwarm client that uses it. A client of yours is
 *   used as it is, and is never connected, reconfigured or closed.
 *
 * @example
 * ```ts
 * import { Redis } from 'ioredis'
 * import { createClient } from 'stillwarm'
 * import { redisStore } from 'stillwarm/redis'
 *
 * const client = createClient({ store: redisStore('redis://127.0.0.1:6379') })
 *
 * redisStore('valkeys://:secret@cache.example.com?family=0')
 * redisStore('/var/run/redis.sock?db=2')
 * redisStore('rediss+cluster://:secret@node-1,node-2')
 * redisStore('redis+sentinel://sentinel-1,sentinel-2/main')
 * redisStore(new Redis({ keyPrefix: 'app:' }))
 * ```
 */
export function redisStore(
  redis: string | IoredisClient | NodeRedisClient,
  options: RedisStoreOptions = {},
): Store {
  checkOptionNames('redisStore', options, ['tls'])
  const { tls } = options
  if (tls !== undefined && (typeof tls !== 'object' || tls === null))
    throw optionError('tls', 'an object', tls)
  const url = typeof redis === 'string' ? parseUrl(redis) : undefined
  if (tls && !url?.tls)
    throw new OptionError('TLS options apply only to a URL that begins with rediss or valkeys.')
  if (!url) return storeOn(sourceOf(redis))
  const identity = JSON.stringify([url.addresses, url.path, url.name, url.db, url.keyPrefix])
  return Object.assign(storeOn(new Connection(url, tls)), { identity })
}

function sourceOf(client: unknown): Source {
  if (typeof client === 'object' && client !== null) {
    if (isIoredis(client)) return ioredisSource(client)
    if (isNodeRedis(client)) return nodeRedisSource(client)
  }
  const expected = 'a URL, or a client (not a promise of one) of ioredis 5+, iovalkey or node-redis 5+'
  throw optionError("redisStore's first argument", expected, client)
}
