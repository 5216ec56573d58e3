import type { Driver } from './driver.js'
import { hashSlotOf } from './hash-slot.js'

interface Socket {
  cork(): void
  uncork(): void
}

interface Node {
  readonly status: string
  readonly options: { readonly keyPrefix?: string | Buffer }
  readonly stream: Socket
  mgetBuffer(keys: string[]): Promise<(Buffer | null)[]>
}

/** Sends one `MGET`, with the client's prefix before each key. */
export type Mget = (client: Omit<Node, 'stream'>, keys: readonly string[]) => Promise<(Buffer | null)[]>

/** What is used of a `Cluster` of ioredis or iovalkey. */
export interface IoredisCluster extends Pick<Node, 'status' | 'options'> {
  readonly slots: readonly (readonly string[] | undefined)[]
  /** It is private, so a release that lacks it must lose only speed. */
  readonly connectionPool?: { getInstanceByKey?(address: string): Node | undefined }
}

/**
 * A cluster's driver, with what it takes to use each primary's connection well. On a cluster nearly every key is a
 * command of its own, and ioredis would make a system call for each.
 */
export function withNodes(driver: Driver, cluster: IoredisCluster, mget: Mget): Driver {
  const prefix = String(cluster.options.keyPrefix ?? '')
  const held = new Set<Socket>()
  const ownerOf = (slot: number): string | undefined => cluster.slots[slot]?.[0]

  /**
   * A slot's primary, if its connection is ready. What is written to that is then held back until the running code
   * has ended, to go in one write.
   */
  function hold(slot: number): Node | undefined {
    const address = cluster.status === 'ready' && ownerOf(slot)
    const node = address ? cluster.connectionPool?.getInstanceByKey?.(address) : undefined
    if (node?.status !== 'ready') return undefined
    if (!held.has(node.stream)) {
      node.stream.cork()
      // Jest's fake timers take over `queueMicrotask` and `nextTick`, which would leave the socket corked.
      if (held.add(node.stream).size === 1) Promise.resolve().then(release)
    }
    return node
  }

  function release(): void {
    for (const socket of held) socket.uncork()
    held.clear()
  }

  return {
    ...driver,
    ownerOf,
    read(keys) {
      hold(hashSlotOf(prefix + keys[0]))
      return driver.read(keys)
    },
    evaluate(command, script, keys, args) {
      hold(hashSlotOf(prefix + keys[0]))
      return driver.evaluate(command, script, keys, args)
    },
    readAtOwner(slot, keys) {
      const node = hold(slot)
      // A node's client adds a prefix only if one was given in `redisOptions`.
      const added = String(node?.options.keyPrefix ?? '')
      if (!node || (added !== '' && added !== prefix)) return undefined
      return mget(node, added === prefix ? keys : keys.map((key) => prefix + key))
    },
  }
}
