import { expect, test } from 'vitest'
import { type Claim, LIMIT_MEMORY_MS } from '../store.js'
import { Budget } from './budget.js'

const idle: Claim = {
  instance: 'a',
  sequence: 1,
  held: 0,
  ttl: 60_000,
  urgent: 0,
  background: 0,
  concurrency: 10,
  perSecond: undefined,
}

/** Greedy instances that claim whenever a call ends, and otherwise poll. Gives each one's grant times. */
function compete(instances: number, limits: Partial<Claim>, callMs: number, seconds: number): number[][] {
  const budget = new Budget()
  const fleet = Array.from({ length: instances }, (_, id) => ({
    id,
    poll: id,
    grants: [] as number[],
    ended: 0,
  }))
  let peak = 0
  for (let now = 0; now < seconds * 1000; now++) {
    for (const one of fleet) {
      for (; (one.grants[one.ended] ?? now) + callMs <= now; one.ended++) one.poll = now
      if (one.poll > now) continue
      const held = one.grants.length - one.ended
      const claim = { ...idle, ...limits, instance: `${one.id}`, sequence: now + 1, held, background: 1000 }
      const { granted, inUse } = budget.claim(claim, now)
      one.grants.push(...Array<number>(granted).fill(now))
      one.poll = now + 10 + ((now * 7 + one.id) % 11)
      peak = Math.max(peak, inUse)
    }
  }
  expect(peak).toBeLessThanOrEqual(limits.concurrency ?? 0)
  return fleet.map(({ grants }) => grants)
}

test.each([0.5, 1, 2.5, 10, 60, 500, 5000].flatMap((rate) => [1, 4].map((instances) => [rate, instances])))(
  'perSecond %d over %d instances is never passed, and nearly reached',
  (perSecond, instances) => {
    const fleet = compete(instances, { concurrency: 1000, perSecond }, 1, 30)
    const times = fleet.flat().sort((a, b) => a - b)
    const gaps = times.slice(Math.ceil(perSecond)).map((time, index) => time - (times[index] as number))
    expect(gaps.reduce((a, b) => Math.min(a, b))).toBeGreaterThan(1000)
    expect(times.length).toBeLessThanOrEqual(30 * perSecond)
    expect(times.length).toBeGreaterThanOrEqual(0.9 * 30 * perSecond)
    for (const grants of fleet) expect(grants.length).toBeGreaterThan(times.length / instances / 2)
  },
)

test.each([
  [1, 5],
  [3, 8],
  [10, 4],
])('%d slots keep %d instances going, and are mostly in use', (concurrency, instances) => {
  const fleet = compete(instances, { concurrency }, 50, 20)
  const calls = fleet.flat().length
  for (const grants of fleet) expect(grants.length).toBeGreaterThan(calls / instances / 2)
  expect(calls).toBeGreaterThan(0.8 * concurrency * (20_000 / 50))
})

test("a silent instance's limits are forgotten before its slots", () => {
  const budget = new Budget()
  budget.claim({ ...idle, instance: 'old', concurrency: 2, urgent: 1 }, 0)
  expect(budget.claim({ ...idle, sequence: 1 }, LIMIT_MEMORY_MS - 1)).toMatchObject({
    concurrency: 2,
    instances: 2,
  })
  const later = budget.claim({ ...idle, sequence: 2 }, LIMIT_MEMORY_MS)
  expect(later).toMatchObject({ concurrency: 10, instances: 1, inUse: 1 })
})
