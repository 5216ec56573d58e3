import { z } from 'zod'
import { contract, memoryStore } from '../../src/index.js'
import { writeBehind } from '../../src/write-behind/index.js'
import { fleet } from '../support/fleet.js'

export const counts = contract('count').version(1, z.number())

/** A fleet on the fake clock, with a queue in a store of its own, and an origin that keeps a log of its batches. */
export function behindFleet() {
  const world = fleet()
  const queue = memoryStore({ clock: world.clock })
  const rows = new Map()
  const batches = []
  function save(writes) {
    batches.push(new Map(writes))
    for (const [key, value] of writes) {
      if (value === undefined) rows.delete(key)
      else rows.set(key, value)
    }
  }
  return {
    ...world,
    queue,
    rows,
    batches,
    save,
    run: world.clock.run,
    /** Options for a client that is never granted a slot, and so saves nothing. */
    withoutBudget: {
      store: { ...world.store, claim: async () => ({ granted: 0, concurrency: 1, inUse: 1, instances: 2 }) },
    },
    instance(declared = counts, { client: given, ...options } = {}) {
      const client = world.client(given)
      const load = options.loadMany ? undefined : (key) => rows.get(key)
      const cache = writeBehind(client, declared, { ttl: '1h', queue, load, saveMany: save, ...options })
      return Object.assign(cache, { client })
    },
    /** The keys in the queue's store, less the ledger. */
    async held() {
      const { keys } = await queue.scan('sw!queue:', undefined, 1_000_000)
      return keys.filter((key) => !key.endsWith(':ledger'))
    },
    takeCodes: () => [...new Set(world.takeErrors().map(({ code }) => code))].sort(),
  }
}

/** A view of stores through which nothing passes once `cut` is called, as for a process that has died or frozen. */
export function lifeline() {
  let frozen: Promise<void> | undefined
  let thaw = () => {}
  return {
    cut() {
      frozen = new Promise((resolve) => (thaw = resolve))
    },
    mend() {
      frozen = undefined
      thaw()
    },
    wrap(store) {
      const view = { ...store }
      for (const name of ['read', 'write', 'scan', 'claim', 'roster', 'tally']) {
        view[name] = async (...args) => {
          await frozen
          return store[name](...args)
        }
      }
      return view
    },
  }
}
