import fc from 'fast-check'
import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { Budget } from '../../src/store/memory/budget.js'
import { CLAIM, claimArguments, toGrant } from '../../src/store/redis/budget-script.js'
import { LIMIT_MEMORY_MS } from '../../src/store/store.js'
import { startRedis } from '../support/redis.js'

test('the Lua script decides exactly as the TypeScript does', async () => {
  const server = await startRedis()
  const redis = new Redis(server.url)
  onTestFinished(() => {
    redis.disconnect()
    return server.stop()
  })
  const source = CLAIM.source.replace("redis.pcall('TIME')", '{ 0, ARGV[13] * 1000 }')
  const step = fc.record({
    pause: fc.oneof({ arbitrary: fc.nat(40), weight: 20 }, fc.constantFrom(250, 2000, LIMIT_MEMORY_MS)),
    late: fc.constantFrom(0, 0, 0, 0, 6),
    instance: fc.constantFrom('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'budget'),
    held: fc.nat(2),
    ttl: fc.constantFrom(100, 60_000),
    urgent: fc.constantFrom(0, 0, 1, 5),
    background: fc.nat(9),
    concurrency: fc.constantFrom(3, 7, 12, 12, 12),
    perSecond: fc.constantFrom(undefined, undefined, undefined, 33.3, 400),
    roundTrip: fc.constantFrom(undefined, 0, 0, 0, 1, 20),
    ahead: fc.constantFrom(undefined, 3, 30),
    // As release 0.1.0 does, which the first of the fleet's claims after it must notice.
    dropsCopy: fc.constantFrom(true, ...Array(15).fill(false)),
    throttle: fc.constantFrom({}, {}, {}, {}, { concurrency: 0 }, { concurrency: 20, perSecond: 50 }),
  })
  let sentAway = 0
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 60, maxLength: 60 }), async (steps) => {
      await redis.del('budget')
      let budget = new Budget()
      let now = 1_900_000_000_000
      for (const [index, { pause, late, dropsCopy, ...rest }] of steps.entries()) {
        now += pause
        // In most runs the limits seldom change, so that the script goes by its copy.
        const limits = steps[0].held > 0 && index % 20 > 0 ? steps[1] : rest
        const { concurrency, perSecond } = limits
        const claim = { ...rest, concurrency, perSecond, sequence: Math.max(0, index - late) }
        const reply = (await redis.eval(source, 1, 'budget', ...claimArguments(claim), now)) as unknown[]
        const grant = budget.claim(claim, now)
        expect(toGrant(reply)).toEqual(grant)
        sentAway += Number(grant.askAgainIn > 0)
        const state = dropsCopy && (await redis.hgetBuffer('budget', 'budget'))
        if (!state) continue
        await redis.hset('budget', 'budget', state.subarray(0, 24))
        budget = Budget.restore({ ...budget.save(), lastTurn: 0 })
      }
    }),
  )
  expect(sentAway).toBeGreaterThan(20)
})
