import { setTimeout as sleep } from 'node:timers/promises'
import { type Client, contract, createClient } from 'stillwarm'
import { redisStore } from 'stillwarm/redis'
import { type Entrant, type Stage, TTL_MS as ttl } from './entrant.js'
import { type Reshaped, SHAPES } from './shapes.js'
import { atFirstVersion, auto, autoWithoutTier, first, onlyVersion, third, withVersions } from './values.js'

function connect({ url, prefix }: Stage): Client {
  return createClient({ store: redisStore(url), prefix })
}

const plain =
  (options: object = {}, type = onlyVersion): Entrant =>
  async (stage) => {
    const client = connect(stage)
    const cache = client.cache(type, { ttl, load: stage.load, ...options })
    await client.ready()
    return {
      read: (key) => cache.get(key),
      write: (key, profile) => cache.set(key, profile),
      settle: () => client.idle(),
    }
  }

function reshaped({ schema, from }: Reshaped): Entrant {
  const entrant = plain({}, contract('profile').version(3, schema as never) as never)
  return (stage) => entrant({ ...stage, load: async (key) => from(await stage.load(key)) as never })
}

async function fillAtFirstVersion(stage: Stage): Promise<void> {
  const load = async (key: string) => atFirstVersion(await stage.load(key))
  const client = connect(stage)
  await client.cache(first, { ttl, load }).getMany(stage.keys)
  await client.close()
}

const local = { maxBytes: 2 ** 30, ttl }

export const ours: Record<string, Entrant> = {
  stillwarm: plain(),
  'stillwarm, local': plain({ local }),
  'stillwarm, frozen': plain({ local: { ...local, frozen: true } }),
  'stillwarm, compact': plain({ codec: 'compact' }),
  'stillwarm, compressed': plain({ codec: 'compact', compress: true }),
  'stillwarm, auto': plain({}, auto as never),
  'stillwarm, 3 versions': plain({}, withVersions(3)),
  'stillwarm, 30 versions': plain({}, withVersions(30)),
  ...Object.fromEntries(
    Object.entries(SHAPES).map(([name, shape]) => [`stillwarm, ${name}`, reshaped(shape)]),
  ),

  /** Version 1 entries read at version 3: an `up`, and a field that has been hydrated. */
  async 'stillwarm, migrated'(stage) {
    await fillAtFirstVersion(stage)
    const fetchMany = (keys: string[]) => new Map(keys.map((key) => [key, 'pro' as const]))
    const cache = connect(stage).cache(third, {
      ttl,
      load: stage.load,
      hydrate: { paymentTier: { fetchMany } },
    })
    await cache.backfill()
    return { read: (key) => cache.get(key) }
  },

  /** Entries of one `auto` shape, read by another that has dropped a field. */
  async 'stillwarm, auto, other shape'(stage) {
    const writer = connect(stage)
    await writer.cache(auto, { ttl, load: stage.load }).getMany(stage.keys)
    await writer.idle()
    const cache = connect(stage).cache(autoWithoutTier, { ttl })
    return { read: (key) => cache.get(key) }
  },

  /** Version 3 entries read at version 1. */
  async 'stillwarm, view'(stage) {
    const writer = connect(stage)
    await writer.cache(third, { ttl, load: stage.load }).getMany(stage.keys)
    await writer.idle()
    const cache = connect(stage).cache(first, { ttl })
    return { read: (key) => cache.get(key) }
  },

  /** Version 1 entries read at version 3, while a 20 ms origin fills them in under the default budget. */
  async 'stillwarm, migrating'(stage) {
    await fillAtFirstVersion(stage)
    const paymentTier = () => sleep(20, 'pro' as const)
    const cache = connect(stage).cache(third, { ttl, load: stage.load, hydrate: { paymentTier } })
    return { read: (key) => cache.get(key) }
  },
}
