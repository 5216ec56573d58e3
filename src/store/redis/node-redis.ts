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

interface Single {
  readonly isOpen: boolean
  readonly options?: { readonly socket?: object }
  sendCommand(args: Argument[], options: object): Promise<unknown>
  duplicate(options: object): Single
  on(event: string, listener: () => void): Single
  connect(): Promise<unknown>
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>
  ping(): Promise<unknown>
  destroy(): void
}

interface Pool {
  sendCommand(args: Argument[], options: object): Promise<unknown>
  execute<T>(work: (client: Single) => T): Promise<T>
}

interface Cluster {
  readonly masters: readonly { readonly address: string }[]
  readonly slots: readonly ({ readonly master: { readonly address: string } } | undefined)[]
  sendCommand(key: string, isReadonly: false, args: Argument[], options: object): Promise<unknown>
  nodeClient(node: object): Promise<Single>
}

interface Sentinel {
  getMasterNode(): unknown
  sendCommand(isReadonly: false, args: Argument[], options: object): Promise<unknown>
  /** The only way to the primary's own client. The sentinel's `subscribe` can neither be pinged nor watched. */
  _execute<T>(isReadonly: false, work: (client: Single) => Promise<T>): Promise<T>
  on(event: 'topology-change', listener: (event: { type: string }) => void): unknown
  off(event: 'topology-change', listener: (event: { type: string }) => void): unknown
}

/** What differs between the kinds of client. */
interface Topology {
  send(args: Argument[], key: string): Promise<unknown>
  openSubscriber: Driver['openSubscriber']
  primaries?: Driver['primaries']
  ownerOf?: Driver['ownerOf']
}

/** Blob strings, whose type byte is `$`, as Buffers. */
const BINARY = { typeMapping: { ['$'.charCodeAt(0)]: Buffer } }

export function isNodeRedis(client: object): client is NodeRedisClient {
  return 'sendCommand' in client && 'withTypeMapping' in client
}

export function nodeRedisSource(client: NodeRedisClient): Source {
  // `sendCommand` applies no prefix, and this is the one place where every kind of client shows it.
  const prefix = String((client as { _keyPrefix?: Argument })._keyPrefix ?? '')
  const { send, openSubscriber, primaries, ownerOf } = topologyOf(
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
    ownerOf,
  }
  return { prefix, cluster: primaries !== undefined, driver, use: (work) => work(driver) }
}

function topologyOf(client: Single | Pool | Cluster | Sentinel): Topology {
  if ('masters' in client) return clusterTopology(client)
  if ('getMasterNode' in client) return sentinelTopology(client)
  return {
    send: (args) => client.sendCommand(args, BINARY),
    openSubscriber: async (onLoss) =>
      'execute' in client
        ? client.execute((node) => subscriberConnectionOf(node, onLoss))
        : subscriberConnectionOf(client, onLoss),
  }
}

function clusterTopology(cluster: Cluster): Topology {
  return {
    send: (args, key) => cluster.sendCommand(routingKey(key), false, args, BINARY),
    openSubscriber: async (onLoss) =>
      subscriberConnectionOf(await cluster.nodeClient(randomNode(cluster.masters)), onLoss),
    ownerOf: (slot) => cluster.slots[slot]?.master.address,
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
      const onChange = ({ type }: { type: string }): void => {
        if (type === 'MASTER_CHANGE') onLoss()
      }
      sentinel.on('topology-change', onChange)
      return {
        ...connection,
        close() {
          sentinel.off('topology-change', onChange)
          connection.close()
        },
      }
    },
  }
}

function subscriberConnectionOf(model: Single, onLoss: () => void): SubscriberConnection {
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
    async subscribe(channel, onMessage) {
      await client.connect()
      await client.subscribe(channel, (message) => onMessage(message))
    },
    ping: () => client.ping(),
    close() {
      closed = true
      destroyIfClosed()
    },
  }
}
