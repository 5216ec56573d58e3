import { vi } from 'vitest'
import { deferred, fleet, trustingV2, user2 } from '../support/fleet.js'

export const ADOPT = { key: (id) => `user:${id}`, format: 'json', version: 1 }

/** A fleet on a fake clock, with old code that keeps plain JSON under `user:<id>`. */
export function adoptingFleet() {
  const world = fleet()
  const { store, clock } = world
  const load = vi.fn((id): unknown => user2(id, 'loaded'))
  return {
    ...world,
    load,
    run: <T>(work: Promise<T>) => clock.run(work),
    cache: (options = {}, client = world.client()) =>
      client.cache(trustingV2, { ttl: '1h', load, adopt: ADOPT, ...options }),
    oldSet(id, value, ttl: number | 'forever' = 600_000) {
      const bytes = Buffer.from(typeof value === 'string' ? value : JSON.stringify(value))
      return store.write([{ key: `user:${id}`, when: 'always', action: 'put', bytes, ttl }])
    },
    oldGet: async (id) => JSON.parse(`${await world.raw(`user:${id}`)}`),
    oldDelete: (id) => world.remove(`user:${id}`),
    /** A client whose first write that passes `test` waits on the wire until `release`. */
    delaying(test) {
      const [reached, released] = [deferred(), deferred()]
      let held: unknown[] | undefined
      const write = async (writes) => {
        if (!held && writes.some(test)) {
          held = writes
          reached.resolve()
          await released.promise
        }
        return store.write(writes)
      }
      return {
        client: world.client({ store: { ...store, write } }),
        reached: () => clock.run(reached.promise),
        release: () => released.resolve(),
        repeat: () => store.write(held as never),
        /** Without its receipt, as on a host that takes one key to a script. */
        repeatAlone: () => store.write(held?.filter(test) as never),
      }
    },
  }
}
