// The checks that only Redis can answer.

import { sleep, systemClock } from '../../base/clock.js'
import type { Place } from '../../registry/registry.js'
import type { Driver, Source } from '../../store/redis/driver.js'
import { type Info, infoOf } from '../../store/redis/info.js'
import { probeSpanning } from '../../store/redis/key-by-key.js'
import { listenersKey, TRUST_MS } from '../../store/redis/listeners.js'
import { sourceBehind } from '../../store/redis/operations.js'
import { REFUSAL } from '../../store/redis/script.js'
import { attempt, type Check, failed, ok, type Verdict, warning } from './check.js'

/** Each command that a script calls, with arguments that leave a missing key missing. Redis refuses before it runs. */
const CALLS = [
  ['MGET'],
  ['SET', '', 'XX'],
  ['DEL'],
  ['EXISTS'],
  ['PTTL'],
  ['PEXPIRE', '1'],
  ['SETRANGE', '0', ''],
  ['HGET', 'field'],
  ['HGETALL'],
  ['HSET', 'field', 'value', 'odd'],
  ['HINCRBY', 'field', 'nan'],
  ['HDEL', 'field'],
] as const
const IN_PLACE_OF_TIME = [['PEXPIREAT', '1'], ['PERSIST']] as const

const LEAST_ACL = ['eval', 'evalsha', 'scan', 'info', 'ping', 'subscribe', 'publish', 'time']
  .concat(CALLS.map(([name]) => name.toLowerCase()))
  .map((name) => `+${name}`)
  .join(' ')

const TRY = `local reply
if ARGV[1] == 'TIME' then reply = redis.pcall('TIME') else reply = redis.pcall(ARGV[1], KEYS[1], unpack(ARGV, 2)) end
return type(reply) == 'table' and reply.err or ''`

/** Gives none for another kind of store. */
export async function redisChecks(place: Place, start: string): Promise<Check[]> {
  const source = sourceBehind(place.link.store)
  if (!source) return []
  const use = <T>(work: (driver: Driver) => Promise<T>): Promise<T> => place.link.call(() => source.use(work))
  const info = await use(infoOf).catch(() => undefined)
  const checks = [
    await attempt(
      'scripts',
      'Nothing will be cached without EVAL and EVALSHA.',
      () => use((it) => scripts(it, start)),
      `A user needs ${LEAST_ACL}, on the fleet's keys and channels.`,
    ),
    await attempt('slots', 'Writes will go key by key.', () => slots(source, start)),
    { name: 'server', ...server(info) },
    ...(info ? [{ name: 'eviction', ...eviction(info) }] : []),
  ]
  await outlastSubscription(place)
  return checks
}

async function scripts(driver: Driver, key: string): Promise<Verdict> {
  async function refusedOf(calls: readonly (readonly string[])[]): Promise<string[]> {
    const replies = await Promise.all(calls.map((call) => driver.evaluate('eval', TRY, [key], call)))
    return calls.flatMap(([name = ''], at) => (REFUSAL.test(`${replies[at]}`) ? [name] : []))
  }
  const lacksTime = (await refusedOf([['TIME']])).length > 0
  const refused = await refusedOf(CALLS)
  if (lacksTime && (await refusedOf(IN_PLACE_OF_TIME)).length > 0) refused.push('TIME')
  const bySha = await driver.evaluate('evalsha', '0'.repeat(40), [key], []).catch(String)
  if (!/NOSCRIPT/.test(`${bySha}`)) refused.push('EVALSHA')
  if (refused.length > 0) {
    const rules = refused.map((name) => `+${name.toLowerCase()}`).join(' ')
    return failed(`Redis refuses ${refused.join(', ')}.`, `Add ${rules} to this user's ACL.`)
  }
  if (!lacksTime) return ok('Scripts may run every command that they need.')
  return warning(
    "Scripts may not run TIME, so they read the server's clock off an expiry, which takes a few more steps. Release 0.1.0 cannot write here.",
    "Add +time to this user's ACL, if the host allows it.",
  )
}

async function slots(source: Source, start: string): Promise<Verdict> {
  if (source.cluster) return ok('This is a cluster, so each batch holds one hash slot.')
  const spanning = await probeSpanning(source, start)
  if (spanning === 'works') return ok('A script may span hash slots, so writes go in batches.')
  if (spanning === 'refused') return ok('A script may not span hash slots, so writes go key by key.')
  if (spanning === undefined)
    return warning('Keys were evicted as soon as they were written.', 'Raise maxmemory.')
  return warning(
    'A proxy sends a script to the server of its first key, so writes go key by key. Release 0.1.0 loses deletes here.',
    'Run no instance of 0.1.0 behind this proxy.',
  )
}

function server(info: Info | undefined): Verdict {
  const [first] = info ?? []
  if (!first) {
    return warning(
      'INFO is not answered, so the eviction policy is not known, and a scan cannot notice a restart.',
      "Add +info to this user's ACL, if the host allows it.",
    )
  }
  const [valkey, version = '?'] = [first.get('valkey_version'), first.get('redis_version')]
  const name = valkey ? `Valkey ${valkey}` : `Redis ${version}`
  if (Number.parseInt(version, 10) < 6)
    return failed(`${name} cannot keep a key's expiry.`, 'Use Redis 6 or later.')
  if (first.get('role') === 'slave') return failed(`This is a replica of ${name}.`, 'Connect to the primary.')
  return ok(`${name}.`)
}

function eviction(info: Info): Verdict {
  const fix = 'Set maxmemory-policy to volatile-lru or volatile-lfu.'
  // A host that sets the limit itself may not report it.
  const policies = info.filter((it) => it.get('maxmemory') !== '0').map((it) => it.get('maxmemory_policy'))
  if (policies.length === 0) return ok('There is no maxmemory, so nothing is evicted.')
  if (policies.includes('noeviction')) {
    return warning('With noeviction, a full Redis caches nothing new, and `set` rejects.', fix)
  }
  const evictsAll = policies.find((policy) => policy?.startsWith('allkeys'))
  if (evictsAll)
    return warning(`With ${evictsAll}, a full Redis may evict the registry, which has no expiry.`, fix)
  return ok(
    policies[0]
      ? `With ${policies[0]}, only keys that expire are evicted.`
      : 'The host does not say how it evicts.',
  )
}

/** The fleet's subscribers share the key that the check of channels renewed, so it is left to expire. */
async function outlastSubscription({ link, keyspace }: Place): Promise<void> {
  const key = listenersKey(keyspace.changes)
  const life = (await link.tryWrite({ key, when: 'always', action: 'inspect' }))?.life
  if (life !== undefined && life <= TRUST_MS) await sleep(systemClock, life + 5)
}
