import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'
import { z } from 'zod'
import { startRedis, type TestRedis } from '../support/redis.js'
import type { Release } from './releases.js'

let server: TestRedis

beforeAll(async () => {
  server = await startRedis()
})
afterAll(() => server?.stop())

const V1 = z.object({ name: z.string(), role: z.string(), joined: z.date() })
const V2 = V1.omit({ role: true }).extend({ roles: z.array(z.string()) })
const V3 = V2.extend({ tier: z.string() })

/** A client takes only contracts that its own release made, so each release declares them anew. */
function contractsOf({ stillwarm: { contract } }: Release) {
  const v1 = contract('user').version(1, V1)
  const v2 = v1.version(2, V2, {
    up: ({ role, ...rest }) => ({ ...rest, roles: [role] }),
    down: ({ roles: [role], ...rest }) => (role === undefined ? undefined : { ...rest, role }),
  })
  return {
    v1,
    v2,
    v3: v2.version(3, V3, { hydrate: { tier: 'background' } }),
    word: contract('word').version(1, z.string()),
    list: contract('list').version(1, z.array(z.string())),
  }
}

const joined = new Date('2020-02-29T12:00:00Z')

/** The same user at each version. */
export const USERS = {
  v1: (name: string) => ({ name, role: 'admin', joined }),
  v2: (name: string) => ({ name, roles: ['admin'], joined }),
  v3: (name: string) => ({ name, roles: ['admin'], joined, tier: 'pro' }),
}

/** An empty fleet, under a prefix of its own. The test fails if it leaves an error event in `errors`. */
export function fleet() {
  const prefix = randomUUID()
  const errors: unknown[] = []
  onTestFinished(() => expect(errors).toEqual([]))

  function join(release: Release) {
    const store = release.redis.redisStore(server.url)
    // Generous, so that a busy machine is not taken for a dead store.
    const client = release.stillwarm.createClient({ store, prefix, storeTimeout: '10s' })
    client.on('error', (error) => errors.push(error))
    onTestFinished(() => client.close())
    const contracts = contractsOf(release)
    return {
      client,
      cache: (name: keyof typeof contracts, options = {}) =>
        client.cache(contracts[name], { ttl: '1h', ...options }),
    }
  }
  return { server, prefix, errors, join }
}

/** Holds a loader or an edit at `await latch.pass()`, until the test opens it. */
export function latch() {
  let arrive: () => void
  let open: () => void
  const reached = new Promise<void>((resolve) => (arrive = resolve))
  const opened = new Promise<void>((resolve) => (open = resolve))
  // Otherwise a test that failed early would keep `close()` waiting, and hide its failure behind a timeout.
  onTestFinished(() => open())
  return {
    reached,
    open: () => open(),
    pass(): Promise<void> {
      arrive()
      return opened
    },
  }
}

/** Lets what an instance has already begun get `count` round trips to Redis further. */
export async function roundTrips(
  cache: { peek(key: string): Promise<unknown> },
  count: number,
): Promise<void> {
  for (let trip = 0; trip < count; trip++) await cache.peek('unused')
}

export const range = (count: number): number[] => Array.from({ length: count }, (_, at) => at)
