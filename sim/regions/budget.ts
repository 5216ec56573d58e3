// A migration in every region at once, with each call of the origin checked against the one budget. That holds through
// a partition too, unless it is too small to give one call to each region that is cut off from home and one to the rest.

import { z } from 'zod'
import { sleep } from '../../src/base/clock.js'
import { contract, createClient, OverBudgetError, type Store } from '../../src/index.js'
import { encodeThrottle, throttleKey } from '../../src/origin/throttle.js'
import { Keyspace } from '../../src/store/keyspace.js'
import { Instance } from './instance.js'
import { FAR_MS, HOME, REGIONS, type World } from './world.js'

const v1 = contract('item').version(1, z.object({ id: z.number() }))
const v2 = v1.version(2, z.object({ id: z.number(), tier: z.string() }), { hydrate: { tier: 'background' } })
const KEYS = 40
/** Half of the reads, since one of a key that is already queued adds no job. */
const JOBS_PER_SECOND = 15
/** A calm fleet must make this share of the calls that it could, even with a trip home for each. */
const LEAST_USE = 0.4
/** A block's term, the age of an instance's copy of the throttle, a late reply, and the longest call. */
const THROTTLE_MS = 4000
/** By then a region that is cut off has used up the slots and tickets that it had from home. */
const LEFTOVERS_MS = 2500
/** Long enough for a region to find that home is silent, give notice, and use its share. */
const RUN_MS = 10_000

export async function runBudget(world: World): Promise<void> {
  const { dice, clock } = world
  const concurrency = dice.pick([1, 2, 5])
  const perSecond = dice.pick([undefined, 4, 12])
  const longestCall = dice.pick([20, 300])
  // An instance whose own store fails takes a share by itself, as it does in one region.
  const hasCallers = !world.isRough && dice.chance(0.5)
  const shareOf = (limit: number): number =>
    hasCallers ? Math.max(1, Math.floor(limit / REGIONS.length)) : 0
  const begun: { readonly instance: Instance; readonly at: number }[] = []
  /** When each region that has been cut off from home was cut off, or `Infinity` if it is back. */
  const cutAt = new Map<string, number>()
  const inFlight = new Set<{ readonly instance: Instance }>()
  let pausedAt = Number.POSITIVE_INFINITY
  // A call begins after its lock is taken, which on a rough network can bunch up calls that were granted apart.
  const window = world.isRough ? 0 : 1000

  function noteCall(instance: Instance): () => void {
    const [call, now] = [{ instance }, clock.now()]
    inFlight.add(call)
    begun.push({ instance, at: now })
    world.answers++
    world.note(`${instance.region} calls the origin`)
    const running = [...inFlight].filter((it) => it.instance.isAlive)
    const recent = begun.filter(({ at }) => at > now - window)
    const isAlone = now > (cutAt.get(instance.region) ?? now) + LEFTOVERS_MS
    for (const [calls, limit, what] of [
      [running, concurrency, 'in flight'],
      [recent, perSecond, 'in a second'],
    ] as const) {
      if (limit === undefined) continue
      const most = Math.max(limit, 1 + cutAt.size * shareOf(limit))
      if (calls.length > most) world.fail('P4', `${calls.length} calls ${what}, and ${most} are allowed`)
      const own = calls.filter((it) => it.instance.region === instance.region).length
      if (isAlone && own > shareOf(limit))
        world.fail('P4', `${own} calls ${what} in ${instance.region}, which is past its share of ${limit}`)
    }
    // A region that was cut off may not have heard of the pause.
    const isOnShare = hasCallers && cutAt.has(instance.region)
    if (now > pausedAt + THROTTLE_MS && !isOnShare)
      world.fail('P4', `a call began ${now - pausedAt} ms into a pause`)
    return () => inFlight.delete(call)
  }

  function start(region: string) {
    const instance = new Instance(world, region, {
      'item.tier': { concurrency, ...(perSecond && { perSecond }), maxWait: '3s', overBudget: 'reject' },
    })
    const cache = instance.client.cache(v2, {
      ttl: '1h',
      hydrate: {
        async tier() {
          const end = noteCall(instance)
          await sleep(instance.clock, dice.between(1, longestCall))
          end()
          return 'gold'
        },
      },
    })
    return { instance, cache }
  }

  /** Old code writes the entry, straight into the region's store, so that there is always one more to migrate. */
  const writers = new Map(
    REGIONS.map((region) => {
      const client = createClient({ store: world.stores.get(region) as Store, clock, random: dice.random })
      return [region, { client, cache: client.cache(v1, { ttl: '1h' }) }] as const
    }),
  )
  const members = REGIONS.flatMap((region) =>
    Array.from({ length: dice.pick([1, 1, hasCallers ? 3 : 2]) }, () => start(region)),
  )
  const isCalm = dice.chance(0.3) && !world.isRough

  function cutOff(region: string): void {
    world.setCut(region, HOME, true)
    for (const other of REGIONS) if (other !== region && dice.chance(0.3)) world.setCut(other, region, true)
    cutAt.set(region, Math.min(clock.now(), cutAt.get(region) ?? Infinity))
  }
  function mend(): void {
    world.mendAll()
    for (const region of cutAt.keys()) cutAt.set(region, Infinity)
  }
  if (hasCallers && !isCalm) cutOff('us')

  for (const end = clock.now() + RUN_MS; clock.now() < end && !world.failure; ) {
    const [member, id] = [dice.pick(members), dice.between(1, KEYS)]
    const { region } = member.instance
    if (isCalm || !dice.chance(0.02)) {
      await clock.run(writers.get(region)?.cache.set(id, { id }) as Promise<void>)
      member.cache
        .get(id, { need: hasCallers && dice.chance(0.7) ? ['tier'] : [] })
        .catch((error) => error instanceof OverBudgetError || world.fail('P7', `${error}`))
    } else if (dice.chance(0.4) && region !== HOME) cutOff(region)
    else if (dice.chance(0.4)) mend()
    else if (dice.chance(0.5)) {
      member.instance.kill()
      members[members.indexOf(member)] = start(region)
    } else if (pausedAt > clock.now()) {
      world.note('the origin is paused at home')
      const [key, bytes] = [throttleKey(new Keyspace('sw'), 'item.tier'), encodeThrottle({ paused: true })]
      await world.stores.get(HOME)?.write([{ key, when: 'always', action: 'put', bytes, ttl: 60_000 }])
      pausedAt = clock.now()
    }
    await clock.advance(dice.between(0, 60))
  }

  // A budget that grants nothing would pass every check above.
  const turnsPerSecond = (1000 * concurrency) / (longestCall / 2 + FAR_MS)
  const possible = (Math.min(perSecond ?? Infinity, JOBS_PER_SECOND, turnsPerSecond) * RUN_MS) / 1000
  if (isCalm && begun.length < LEAST_USE * possible)
    world.fail('settle', `only ${begun.length} calls were made, of about ${Math.round(possible)}`)
  for (const { instance } of members) instance.kill()
  await clock.run(Promise.all([...writers.values()].map(({ client }) => client.close())))
}
