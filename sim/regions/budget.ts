// A migration in every region at once, with each call of the origin checked against the one budget.

import { z } from 'zod'
import { sleep } from '../../src/base/clock.js'
import { contract, createClient, type Store } from '../../src/index.js'
import { encodeThrottle, throttleKey } from '../../src/origin/throttle.js'
import { Keyspace } from '../../src/store/keyspace.js'
import { Instance } from './instance.js'
import { HOME, REGIONS, type World } from './world.js'

const v1 = contract('item').version(1, z.object({ id: z.number() }))
const v2 = v1.version(2, z.object({ id: z.number(), tier: z.string() }), { hydrate: { tier: 'background' } })
const KEYS = 40
/** A block's term, the age of an instance's copy of the throttle, a late reply, and the longest call. */
const THROTTLE_MS = 4000

export async function runBudget(world: World): Promise<void> {
  const { dice, clock } = world
  const concurrency = dice.pick([1, 2, 5])
  const perSecond = dice.pick([undefined, 4, 12])
  const longestCall = dice.pick([20, 300])
  const begun: number[] = []
  const inFlight = new Set<{ readonly instance: Instance }>()
  let pausedAt = Number.POSITIVE_INFINITY
  // A call begins after its lock is taken, which on a rough network can bunch up calls that were granted apart.
  const window = world.isRough ? 0 : 1000

  function noteCall(instance: Instance): () => void {
    const [call, now] = [{ instance }, clock.now()]
    inFlight.add(call)
    begun.push(now)
    world.answers++
    world.note(`${instance.region} calls the origin`)
    const running = [...inFlight].filter((it) => it.instance.isAlive).length
    const recent = begun.filter((at) => at > now - window).length
    if (running > concurrency)
      world.fail('P4', `${running} calls are in flight, and the budget is ${concurrency}`)
    if (recent > (perSecond ?? recent))
      world.fail('P4', `${recent} calls in a second, and the budget is ${perSecond}`)
    if (now > pausedAt + THROTTLE_MS) world.fail('P4', `a call began ${now - pausedAt} ms into a pause`)
    return () => inFlight.delete(call)
  }

  function start(region: string) {
    const instance = new Instance(world, region, {
      'item.tier': { concurrency, ...(perSecond && { perSecond }) },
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
  const members = REGIONS.flatMap((region) => [start(region), ...(dice.chance(0.3) ? [start(region)] : [])])
  const isCalm = dice.chance(0.3) && !world.isRough

  for (const end = clock.now() + 7000; clock.now() < end && !world.failure; ) {
    const [member, id] = [dice.pick(members), dice.between(1, KEYS)]
    const { region } = member.instance
    if (isCalm || !dice.chance(0.02)) {
      await clock.run(writers.get(region)?.cache.set(id, { id }) as Promise<void>)
      member.cache.get(id).catch((error) => world.fail('P7', `${error}`))
    } else if (dice.chance(0.4) && region !== HOME) world.setCut(region, HOME, true)
    else if (dice.chance(0.4)) world.mendAll()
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
  if (isCalm && begun.length < 10) world.fail('settle', `only ${begun.length} calls were made`)
  for (const { instance } of members) instance.kill()
  await clock.run(Promise.all([...writers.values()].map(({ client }) => client.close())))
}
