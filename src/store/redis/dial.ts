import { isIP } from 'node:net'
import type { ConnectionOptions } from 'node:tls'
import { Cluster, Redis } from 'ioredis'
import { StoreError } from '../../base/errors.js'
import { nodeTls } from './cluster-tls.js'
import { type Driver, isLost, isUnsent } from './driver.js'
import { absorbLateErrors, ioredisDriver, NO_RECONNECT } from './ioredis.js'
import { ownMget } from './own-mget.js'
import { endWhenSilent } from './silence.js'
import { refreshingSlots } from './slot-refresh.js'
import type { RedisUrl } from './url.js'

const CONNECT_MS = 5000

/** How long a connection is kept although its server refuses writes. */
const READ_ONLY_MS = 5000

/** An ioredis client for a URL. It has not connected yet, and ends when it loses its server. */
export function createIoredis(url: RedisUrl, tlsOptions: ConnectionOptions | undefined): Redis | Cluster {
  const { addresses, username, password, keyPrefix, db, path, family, connectionName } = url
  const [{ host, port }] = addresses
  // Node sends no server name by itself.
  const servername = url.kind === 'sentinel' || path || isIP(host) ? undefined : host
  const tls = url.tls ? { servername, ...tlsOptions } : undefined
  const common = {
    ...NO_RECONNECT,
    username,
    password,
    tls,
    family,
    connectionName,
    protocol: 2,
    // twemproxy closes the connection at CLIENT SETINFO.
    disableClientInfo: true,
    connectTimeout: CONNECT_MS,
  } as const

  if (url.kind === 'cluster') {
    const cluster = new Cluster([...addresses], {
      // Left to itself, ioredis replaces the names with IP addresses, which no certificate need hold.
      dnsLookup: (name, done) => done(null, name),
      redisOptions: common,
      keyPrefix,
      lazyConnect: true,
      clusterRetryStrategy: null,
      // Nodes are dialled on first use, and without a queue the commands behind the first would fail.
      // No command waits in it for a second connection, since there never is one.
      enableOfflineQueue: true,
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      retryDelayOnTryAgain: 1,
    })
    const seeds = addresses.map((address) => address.host)
    // A node is announced before it is dialled.
    return cluster.on('+node', (node: Redis) => {
      const { options } = node
      endWhenSilent(absorbLateErrors(node))
      // ioredis asks for the hash slots on a copy of a node's client.
      const duplicate = node.duplicate.bind(node)
      node.duplicate = ((override) => absorbLateErrors(duplicate(override))) as Redis['duplicate']
      if (url.tls) options.tls = nodeTls(options.host ?? host, seeds, tlsOptions)
    })
  }

  if (url.kind === 'sentinel') {
    const { name, sentinelUsername, sentinelPassword } = url
    return new Redis({
      ...common,
      keyPrefix,
      db,
      name,
      sentinels: [...addresses],
      sentinelUsername,
      sentinelPassword,
      sentinelTLS: tls,
      enableTLSForSentinelMode: url.tls,
      reconnectOnError: isReadOnly,
    })
  }

  // Managed services fail over by pointing the name elsewhere, and leave the old primary up as a replica.
  const since = Date.now()
  const reconnectOnError = (error: Error): boolean =>
    isReadOnly(error) && !path && !isIP(host) && Date.now() - since > READ_ONLY_MS
  // With no ready check, commands fail at once while the server loads its data.
  return new Redis({ ...common, keyPrefix, db, host, port, path, reconnectOnError, enableReadyCheck: false })
}

/** `isPlain` leaves out INFO, at which a proxy may close the connection. */
export async function dial(client: Redis | Cluster, isPlain: boolean): Promise<Driver> {
  if (client instanceof Redis) endWhenSilent(absorbLateErrors(client))
  await client.connect()
  if (client instanceof Cluster) return refreshingSlots(ioredisDriver(client, ownMget), client)
  const about = await (isPlain ? client.ping() : client.info('cluster')).catch((error) => {
    if (isLost(error) || isUnsent(error)) throw error
    return ''
  })
  // A standalone client of a cluster node would serve that node's keys, and fail on all the others.
  if (/cluster_enabled:1/.test(about)) {
    throw new StoreError(
      'This Redis is a node of a cluster. Begin its URL with redis+cluster:// or rediss+cluster://.',
    )
  }
  return { ...ioredisDriver(client, ownMget), skipsHandshake: () => isPlain }
}

function isReadOnly(error: Error): boolean {
  return error.message.includes('READONLY')
}
