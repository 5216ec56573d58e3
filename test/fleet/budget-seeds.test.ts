import { expect, test } from 'vitest'
import { faultyStore } from '../../src/testing/faulty-store.js'
import { seededRandom } from '../../src/testing/seeded-random.js'
import { fleet, range, user1, user3, v1, v3 } from '../support/fleet.js'

// The simulation has few keys and instances, so it seldom reuses a slot and never fills the queue for one.

const ttl = '1h'
const KEYS = range(90)
const SEEDS = Number(process.env.BUDGET_SEEDS ?? 12)

test.each(range(SEEDS))(
  'seed %s: a crowd on an uneven network keeps to its budget, and ends its work',
  async (seed) => {
    const random = seededRandom(Number(seed) + 1)
    const pick = (...choices) => choices[Math.floor(random() * choices.length)]
    const world = fleet()
    const { clock } = world
    const writer = world.client()
    await writer.cache(v1, { ttl }).setMany(KEYS.map((id) => [id, user1(id)]))
    const [latency, callTime, isFaulty] = [pick(4, 20, 60), pick(5, 40, 150), pick(false, true)]
    const limits = { concurrency: pick(1, 3, 10), perSecond: pick(undefined, 40), overBudget: 'reject' }
    const faults = isFaulty ? { late: 0.01, lateBy: 800, repeats: 0.05, lostReplies: 0.01, errors: 0.02 } : {}

    const began = []
    let [inFlight, peak] = [0, 0]
    async function fetch() {
      began.push(clock.now())
      peak = Math.max(peak, ++inFlight)
      await world.sleep(Math.round(callTime * random()))
      inFlight--
      return 'pro'
    }
    const members = range(pick(1, 2, 9)).map((at) => {
      const store = faultyStore(world.store, { clock, seed: 100 * seed + Number(at), latency, ...faults })
      const client = world.client({ store, origins: { payments: limits } })
      return {
        store,
        client,
        cache: client.cache(v3, { ttl, hydrate: { paymentTier: { origin: 'payments', fetch } } }),
      }
    })

    const work = members.map(({ cache }) =>
      pick(
        () => cache.backfill(),
        () => cache.getMany(KEYS.filter(() => random() < 0.5)),
      )(),
    )
    const ended = work.map((it) => it.catch((error) => expect(error.code).toBe('STORE_UNAVAILABLE')))
    // Without a store a caller may go beyond the fleet's budget, so there are none beside faults.
    for (const _ of range(isFaulty ? 0 : 10)) {
      await clock.advance(pick(10, 100))
      const read = pick(...members).cache.get(pick(...KEYS), { need: ['paymentTier'] })
      ended.push(read.catch((error) => expect(error.code).toBe('OVER_BUDGET')))
    }
    await clock.run(Promise.all(ended))
    for (const { store } of members) store.setFaults({ latency })
    await clock.advance(6000)
    await clock.run(members[0].cache.backfill())
    await world.idle()

    expect(await clock.run(members[0].cache.getMany(KEYS))).toEqual(KEYS.map((id) => user3(id)))
    expect(peak).toBeLessThanOrEqual(limits.concurrency)
    if (isFaulty) world.takeErrors()
    else {
      expect(began).toHaveLength(KEYS.length)
      // A grant's reply, a lock and a recheck each take their own time, which can bunch calls by that much.
      const gaps = began.slice(limits.perSecond ?? Infinity).map((time, at) => time - began[at])
      expect(Math.min(...gaps)).toBeGreaterThanOrEqual(1000 - 2 * latency)
    }
    await clock.run(Promise.all(members.map(({ client }) => client.close())))
    await clock.advance(1000)
    expect(clock.strongTimers).toBe(0)
    expect((await world.store.scan('sw!lock', undefined, 10_000)).keys).toEqual([])
  },
)
