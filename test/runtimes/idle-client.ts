import { setTimeout as sleep } from 'node:timers/promises'
import { contract, createClient, type Store } from 'stillwarm'
import { onTestFinished } from 'vitest'
import { systemClock } from '../../src/base/clock.js'
import { HEARTBEAT_MS, IDLE_HEARTBEAT_MS, INSTANCE_TTL_MS } from '../../src/registry/fleet.js'
import { until } from '../support/redis.js'
import { Note, v2 } from './programs/contracts.mjs'

/** Binds 41 caches, reads them, and waits until the client is idle. The second of them has a local tier. */
export async function goIdle(store: Store) {
  // The store's own timers are on the system's clock, so the minute is a real one. Only the wait for it is cut short.
  let isIdle = false
  const clock = {
    ...systemClock,
    after(ms, ...rest) {
      isIdle ||= ms === IDLE_HEARTBEAT_MS
      return systemClock.after(!isIdle && ms === HEARTBEAT_MS ? 200 : ms, ...rest)
    },
  }
  const client = createClient({ store, clock, storeTimeout: '4s' })
  onTestFinished(() => client.close())
  const options = { ttl: '1h', load: (text) => ({ text }), tags: () => ['notes'] }
  const local = { maxBytes: 1e6, ttl: '1h' }
  const caches = Array.from({ length: 20 }, (_, at) => [
    client.cache(contract(`auto${at}`).auto(Note), options),
    client.cache(contract(`local${at}`).version(1, Note), { ...options, local }),
  ]).flat()
  client.cache(v2, { ttl: '1h', hydrate: { tier: () => 'pro' } })
  await client.ready()
  await Promise.all(caches.map((cache) => cache.get('a')))
  // Going live raises an alarm, which lapses on the store's clock well before a client on the real one goes idle.
  for (const end = Date.now() + INSTANCE_TTL_MS + 1000; Date.now() < end; await sleep(200))
    await caches[0].get('a')
  await until('it is idle', () => isIdle)
  await sleep(3000)
  return caches
}
