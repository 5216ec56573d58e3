import { errorMonitor } from 'node:events'
import type { Cancel } from '../../base/clock.js'
import { type Emitter, listen, onReconnect } from './client-events.js'
import {
  type Argument,
  type Driver,
  type Primary,
  randomNode,
  type Source,
  type SubscriberConnection,
} from './driver.js'
import { routingKey } from './hash-slot.js'

/** What `createClient`, `createClientPool`, `createCluster` or `createSentinel` of node-redis 5 or 6 gives. */
export interface NodeRedisClient {
  readonly isOpen: boolean
  sendCommand(...args: never[]): Promise<unknown>
  withTypeMapping(mapping: never): unknown
}

interface Single extends Emitter {
  readonly isReady: boolean
  readonly isOpen: boolean
  readonly socketEpoch: number
  readonly options?: { readonly socket?: object; readonly disableClientInfo?: boolean }
  sendCommand(args: Argument[], options: object): Promise<unknown>
  duplicate(options: object): Single
  on(event: string | symbol, listener: (detail: never) => void): Single
  connect(): Promise<unknown>
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>
  ping(): Promise<unknown>
  destroy(): void
}

interface Pool extends Emitter {
  sendCommand(args: Argument[], options: object): Promise<unknown>
  execute<T>(work: (client: Single) => T): Promise<T>
}

interface ClusterNode {
  readonly address: string
  readonly client?: Single
}

interface Cluster extends Emitter {
  readonly masters: readonly ClusterNode[]
  readonly slots: readonly ({ readonly master: ClusterNode } | undefined)[]
  sendCommand(key: string, isReadonly: false, args: Argument[], options: object): Promise<unknown>
  nodeClient(node: object): Promise<Single>
}

interface Sentinel extends Emitter {
  getMasterNode(): unknown
  sendCommand(isReadonly: false, args: Argument[], options: object): Promise<unknown>
  /** The only way to the primary's own client. The sentinel's `subscribe` can neither be pinged nor watched. */
  _execute<T>(isReadonly: false, work: (client: Single) => Promise<T>): Promise<T>
}

/** What differs between the kinds of client. */
interface Topology {
  send(args: Argument[], key: string): Promise<unknown>
  openSubscriber: Driver['openSubscriber']
  watch: Source['watch']
  primaries?: Driver['primaries']
  /** The primary of a hash slot, as far as a cluster's client knows it. */
  primaryOf?(slot: number): ClusterNode | undefined
  skipsHandshake?: Driver['skipsHandshake']
  epoch?: Source['epoch']
}

/** Blob strings, whose type byte is `$`, as Buffers. */
const BINARY = { typeMapping: { ['$'.charCodeAt(0)]: Buffer } }

export function isNodeRedis(client: object): client is NodeRedisClient {
  return 'sendCommand' in client && 'withTypeMapping' in client
}

export function nodeRedisSource(client: NodeRedisClient): Source {
  // `sendCommand` applies no prefix, and this is the one place where every kind of client shows it.
  const prefix = String((client as { _keyPrefix?: Argument })._keyPrefix ?? '')
  const { send, openSubscriber, watch, primaries, primaryOf, skipsHandshake, epoch } = topologyOf(
    client as object as Single | Pool | Cluster | Sentinel,
  )

  function sendWithKeys(
    head: Argument[],
    keys: readonly string[],
    tail: readonly Argument[],
  ): Promise<unknown> {
    for (const key of keys) head.push(prefix + key)
    for (const argument of tail) head.push(argument)
    return send(head, prefix + keys[0])
  }

  const only: Primary = { address: '', send: (command, args) => send([command, ...args], '') }
  const driver: Driver = {
    read: (keys) => sendWithKeys(['MGET'], keys, []) as Promise<(Buffer | null)[]>,
    evaluate: (command, script, keys, args) => sendWithKeys([command, script, `${keys.length}`], keys, args),
    primaries: primaries ?? (async () => [only]),
    openSubscriber,
    ownerOf: (slot) => primaryOf?.(slot)?.address,
    readAtOwner(slot, keys) {
      const node = primaryOf?.(slot)?.client
      if (!node?.isReady) return undefined
      const reply = node.sendCommand(['MGET', ...keys.map((key) => prefix + key)], BINARY)
      return reply as Promise<(Buffer | null)[]>
    },
    skipsHandshake,
  }
  return {
    prefix,
    cluster: primaries !== undefined,
    neverResends: epoch !== undefined,
    epoch,
    driver,
    use: (work) => work(driver),
    watch,
  }
}

function topologyOf(client: Single | Pool | Cluster | Sentinel): Topology {
  if ('masters' in client) return clusterTopology(client)
  if ('getMasterNode' in client) return sentinelTopology(client)
  const withNode = async <T>(work: (node: Single) => T): Promise<T> =>
    'execute' in client ? client.execute(work) : work(client)
  return {
    send: (args) => client.sendCommand(args, BINARY),
    openSubscriber: (onLoss) => withNode((node) => subscriberConnectionOf(node, onLoss)),
    skipsHandshake: () => withNode((node) => node.options?.disableClientInfo === true),
    // A pool does not number its connections, so what is behind it is looked at again each minute.
    epoch: () => ('execute' in client ? Math.floor(Date.now() / 60_000) : client.socketEpoch),
    // A pool passes on only its connections' errors. Unlike a listener for `error`, a monitor handles none of them.
    watch: (onChange) =>
      'execute' in client
        ? listen(original(client), errorMonitor, () => onChange())
        : onReconnect(original(client), client.isReady, onChange),
  }
}

function clusterTopology(cluster: Cluster): Topology {
  return {
    send: (args, key) => cluster.sendCommand(routingKey(key), false, args, BINARY),
    openSubscriber: async (onLoss) =>
      subscriberConnectionOf(await cluster.nodeClient(randomNode(cluster.masters)), onLoss),
    // The event names the address that is dialled, which `nodeAddressMap` may have changed.
    watch: (onChange) =>
      listen(original(cluster), 'node-reconnecting', () => {
        for (const { address, client } of cluster.masters) if (client?.isReady === false) onChange(address)
      }),
    primaryOf: (slot) => cluster.slots[slot]?.master,
    primaries: async () =>
      cluster.masters.map((node) => ({
        address: node.address,
        send: async (command, args) =>
          (await cluster.nodeClient(node)).sendCommand([command, ...args], BINARY),
      })),
  }
}

function sentinelTopology(sentinel: Sentinel): Topology {
  return {
    send: (args) => sentinel.sendCommand(false, args, BINARY),
    async openSubscriber(onLoss) {
      const connection = await sentinel._execute(false, async (node) => subscriberConnectionOf(node, onLoss))
      const stop = onNewPrimary(sentinel, () => onLoss())
      return {
        ...connection,
        close() {
          stop()
          connection.close()
        },
      }
    },
    watch(onChange) {
      let isWatching = true
      let stopPrimary: Cancel | undefined
      // Version 5 says nothing when it reconnects to the same primary, so that one's own client is watched.
      const watchPrimary = (): unknown =>
        sentinel
          ._execute(false, async (node) => {
            stopPrimary?.()
            if (isWatching) stopPrimary = onReconnect(original(node), node.isReady, onChange)
          })
          .catch(() => {})
      if (sentinel.getMasterNode()) watchPrimary()
      const stop = onNewPrimary(sentinel, () => {
        watchPrimary()
        onChange()
      })
      return () => {
        isWatching = false
        stop()
        stopPrimary?.()
      }
    },
  }
}

function onNewPrimary(sentinel: Sentinel, callback: () => void): Cancel {
  return listen(original(sentinel), 'topology-change', ({ type }: { type: string }) => {
    if (type === 'MASTER_CHANGE') callback()
  })
}

const padded = new WeakSet<Emitter>()

/**
 * A client is a view of another, and events come from the original. The two share their listeners but count them
 * apart, and Node drops them all, the user's too, when the original's count falls to zero. So it is raised by one.
 */
function original(client: Emitter): Emitter {
  const self = ((client as { _self?: Emitter })._self ?? client) as Emitter & { _eventsCount: number }
  if (!padded.has(self)) self._eventsCount++
  padded.add(self)
  return self
}

function subscriberConnectionOf(model: Single, onLoss: (cause?: unknown) => void): SubscriberConnection {
  const socket = { ...model.options?.socket, reconnectStrategy: false }
  const client = model.duplicate({ socket, clientSideCache: undefined, maintNotifications: 'disabled' })
  let closed = false
  let connected = false
  // A client destroyed before its socket exists may go on to connect all the same, so it is
  // destroyed only once it has connected.
  const destroyIfClosed = (): void => {
    if (closed && connected && client.isOpen) client.destroy()
  }
  client.on('error', onLoss).on('connect', () => {
    connected = true
    queueMicrotask(destroyIfClosed)
  })
  return {
    connect: () => client.connect(),
    subscribe: (channel, onMessage) => client.subscribe(channel, (message) => onMessage(message)),
    ping: () => client.ping(),
    close() {
      closed = true
      destroyIfClosed()
    },
  }
}
