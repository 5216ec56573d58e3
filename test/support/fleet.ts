import { expect, onTestFinished } from 'vitest'
import { z } from 'zod'
import { type Entry, LayerKind } from '../../src/entry/format.js'
import { parseStored } from '../../src/entry/parse.js'
import { type ClientOptions, contract, createClient, memoryStore } from '../../src/index.js'
import { fakeClock } from '../../src/testing/fake-clock.js'
import { seededRandom } from '../../src/testing/seeded-random.js'

export { deferred } from '../../src/base/deferred.js'

const V1 = z.object({ userId: z.string(), name: z.string(), role: z.string() })
export const V2 = V1.omit({ role: true }).extend({ roles: z.array(z.string()) })
export const V3 = V2.extend({ paymentTier: z.enum(['free', 'pro']) })

export const v1 = contract('user').version(1, V1)
export const v2 = v1.version(2, V2, {
  up: ({ role, ...rest }) => ({ ...rest, roles: [role] }),
  down: ({ roles: [role], ...rest }) => (role === undefined ? undefined : { ...rest, role }),
})
export const v3 = v2.version(3, V3, { hydrate: { paymentTier: 'background' } })
/** The same, for tests in which old code goes on writing while new code runs, and loses nothing. */
export const trustingV2 = v1.version(2, V2, { ...v2.versions[1].step, oldWrites: 'trust' })
export const trustingV3 = trustingV2.version(3, V3, { hydrate: { paymentTier: 'background' } })
export const words = contract('word').version(1, z.string())

export const user1 = (userId, name = 'Ada') => ({ userId, name, role: 'admin' })
export const user2 = (userId, name = 'Ada') => ({ userId, name, roles: ['admin'] })
export const user3 = (userId, name = 'Ada') => ({ ...user2(userId, name), paymentTier: 'pro' })

export const range = (count) => Array.from({ length: count }, (_, at) => String(at))
export const never = () => new Promise(() => {})

/** Clients on one memory store and one fake clock. A test fails if it leaves an error event unread. */
export function fleet() {
  const clock = fakeClock()
  const store = memoryStore({ clock })
  const random = seededRandom(1)
  const clients = []
  const errors = []
  onTestFinished(() => expect(errors).toEqual([]))
  return {
    clock,
    store,
    client(options: ClientOptions = {}) {
      const client = createClient({ store, clock, random, ...options })
      client.on('error', (error) => errors.push(error))
      clients.push(client)
      return client
    },
    takeErrors: () => errors.splice(0),
    sleep: (ms) => new Promise((resolve) => clock.after(ms, resolve)),
    /** Lets everything run that needs no time to pass. */
    turn: () => clock.advance(0),
    idle: () => clock.run(Promise.all(clients.map((client) => client.idle()))),
    raw: async (key) => (await store.read([key]))[0],
    put: (key, bytes) => store.write([{ key, when: 'always', action: 'put', bytes, ttl: 3_600_000 }]),
    remove: (key) => store.write([{ key, when: 'always', action: 'remove' }]),
    /** An entry's layers, as `'value 1'` or `'field 3'`. */
    async layers(key) {
      const [bytes] = await store.read([key])
      const kindOf = (kind) => Object.entries(LayerKind).find(([, code]) => code === kind)[0]
      return bytes && (parseStored(bytes) as Entry).layers?.map((it) => `${kindOf(it.kind)} ${it.version}`)
    },
    /** The store as one client sees it, with a switch that makes it silent or failing for that client. */
    line() {
      const line = { state: 'up', store: { ...store } }
      for (const name of ['read', 'write', 'scan', 'claim', 'roster', 'tally']) {
        line.store[name] = (...args) => {
          if (line.state === 'up') return store[name](...args)
          return line.state === 'silent' ? never() : Promise.reject(new Error('Connection refused.'))
        }
      }
      return line
    },
  }
}

/** Wraps an origin that takes `ms`, and counts its calls and the most that were in flight. */
export function metered(world, ms, answer) {
  let inFlight = 0
  const call = async (...args) => {
    call.calls++
    call.startedAt.push(world.clock.now())
    call.peak = Math.max(call.peak, ++inFlight)
    await world.sleep(ms)
    inFlight--
    return answer(...args)
  }
  return Object.assign(call, { calls: 0, peak: 0, startedAt: [] })
}
