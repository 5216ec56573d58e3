import { type Cancel, systemClock } from '../../base/clock.js'
import { OptionError } from '../../base/errors.js'
import { type Emitter, listen, onReconnect } from './client-events.js'
import {
  type Argument,
  type Driver,
  type Primary,
  randomNode,
  type Source,
  type SubscriberConnection,
} from './driver.js'
import { type IoredisCluster, type Mget, withNodes } from './ioredis-nodes.js'

/** A `Redis` or a `Cluster` of ioredis 5 or 6, or of iovalkey. */
export interface IoredisClient {
  readonly isCluster: boolean
  readonly status: string
  readonly options: object
  mgetBuffer(keys: string[]): Promise<(Buffer | null)[]>
}

/** The rest of what is used. The libraries' own types leave out the `Buffer` forms of some commands. */
type Client = IoredisClient & {
  readonly options: {
    readonly keyPrefix?: Argument
    readonly host?: string
    readonly port?: number
    readonly role?: string
    readonly scaleReads?: unknown
    readonly enableReadyCheck?: boolean
  }
  readonly stream?: Emitter
  nodes(role: 'master' | 'all'): Client[]
  duplicate(options: object): Client
  on(event: string, listener: (channel: string, message: string) => void): Client
  connect(): Promise<unknown>
  subscribe(channel: string): Promise<unknown>
  ping(): Promise<unknown>
  disconnect(): void
} & Record<
    `${'eval' | 'evalsha' | 'scan' | 'cluster' | 'info'}Buffer`,
    (args: Argument[]) => Promise<unknown>
  >

/** Settings for a connection that ends at its first loss, and neither queues nor repeats a command. */
export const NO_RECONNECT = {
  lazyConnect: true,
  retryStrategy: null,
  sentinelRetryStrategy: (): null => null,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  failoverDetector: true,
  sentinelCommandTimeout: 2000,
  disconnectTimeout: 200,
  maintNotifications: 'disabled',
} as const

// Reads key by key, because Lua's `unpack`, which one MGET would need, fails past a few thousand values.
const READ_BY_SCRIPT = `local values = {}
for i, key in ipairs(KEYS) do values[i] = redis.call('MGET', key)[1] end
return values`

export function isIoredis(client: object): client is IoredisClient {
  return 'mgetBuffer' in client && 'isCluster' in client
}

export function ioredisSource(given: IoredisClient): Source {
  const { options, isCluster } = given as Client
  if (options.role !== undefined && options.role !== 'master') {
    throw new OptionError("redisStore needs a client of the primary. Give it one with role: 'master'.")
  }
  const driver = ioredisDriver(given)
  const watch: Source['watch'] = (onChange) => {
    const stop = onReconnect(given as object as Emitter, given.status === 'ready', onChange)
    const stopNodes = isCluster ? watchNodes(given, onChange) : undefined
    return () => {
      stop()
      stopNodes?.()
    }
  }
  return {
    prefix: String(options.keyPrefix ?? ''),
    cluster: isCluster,
    epoch: isCluster ? undefined : () => (given as Client).stream,
    driver,
    use: (work) => work(driver),
    watch,
  }
}

/** A cluster's client drops a node whose connection is lost, unless `clusterNodeRetryStrategy` has it reconnect. */
export function watchNodes(cluster: IoredisClient, onLoss: (address: string) => void): Cancel {
  const stops = new Map<object, Cancel>()
  const add = (node: Client): void => {
    stops.get(node)?.()
    stops.set(
      node,
      listen(node as object as Emitter, 'reconnecting', () => onLoss(addressOf(node))),
    )
  }
  const drop = (node: Client): void => {
    stops.get(node)?.()
    stops.delete(node)
    onLoss(addressOf(node))
  }
  for (const node of (cluster as Client).nodes('all')) add(node)
  const own = [
    listen(cluster as object as Emitter, '+node', add),
    listen(cluster as object as Emitter, '-node', drop),
  ]
  return () => {
    for (const stop of [...own, ...stops.values()]) stop()
  }
}

/**
 * For a client that the store made. ioredis hears only a socket's first error, and one that is closed during its TLS
 * handshake can have a second, which would end the process.
 */
export function absorbLateErrors<T extends IoredisClient>(client: T): T {
  const absorb = (): unknown => (client as object as Client).stream?.on('error', () => {})
  // The socket is made a few ticks after this event.
  listen(client as object as Emitter, 'connecting', () => systemClock.defer(absorb))
  return client
}

function addressOf({ options }: Client): string {
  return `${options.host}:${options.port}`
}

const mgetBuffer: Mget = (client, keys) => client.mgetBuffer(keys as string[])

export function ioredisDriver(given: IoredisClient, mget = mgetBuffer): Driver {
  const client = given as Client

  const evaluate: Driver['evaluate'] = (command, script, keys, args) =>
    client[command === 'eval' ? 'evalBuffer' : 'evalshaBuffer']([script, `${keys.length}`, ...keys, ...args])

  async function nodes(): Promise<Client[]> {
    if (!client.isCluster) return [client]
    // Until it is ready, a cluster client lists the nodes that it was given, not those that there are.
    if (client.status !== 'ready') await client.ping()
    return client.nodes('master')
  }

  const driver: Driver = {
    // With `scaleReads`, ioredis would send MGET to a replica, which may not have seen a delete yet. It always
    // sends a script to the primary.
    read:
      client.isCluster && client.options.scaleReads !== 'master'
        ? (keys) => evaluate('eval', READ_BY_SCRIPT, keys, []) as Promise<(Buffer | null)[]>
        : (keys) => mget(client, keys),
    evaluate,
    skipsHandshake: () => !client.isCluster && client.options.enableReadyCheck === false,
    primaries: async () => (await nodes()).map(primaryOf),
    openSubscriber: async (onLoss) =>
      subscriberConnectionOf(randomNode(await nodes()).duplicate(NO_RECONNECT), onLoss),
  }
  return client.isCluster ? withNodes(driver, given as object as IoredisCluster, mget) : driver
}

function primaryOf(node: Client): Primary {
  return {
    address: addressOf(node),
    send: (command, args) => node[`${command}Buffer`](args),
  }
}

function subscriberConnectionOf(client: Client, onLoss: (cause?: unknown) => void): SubscriberConnection {
  absorbLateErrors(client)
  client.on('error', onLoss).on('close', () => onLoss())
  return {
    connect: () => client.connect(),
    async subscribe(channel, onMessage) {
      client.on('message', (_, message) => onMessage(message))
      await client.subscribe(channel)
    },
    ping: () => client.ping(),
    close: () => client.disconnect(),
  }
}
