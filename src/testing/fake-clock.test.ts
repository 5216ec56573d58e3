import fc from 'fast-check'
import { expect, test } from 'vitest'
import { nextTurn, sleep } from '../base/clock.js'
import { fakeClock } from './fake-clock.js'

test('timers fire by time, then in the order set, unless cancelled', async () => {
  const plans = fc.array(fc.record({ ms: fc.nat(30), cancelled: fc.boolean() }), { size: 'medium' })
  await fc.assert(
    fc.asyncProperty(plans, async (plan) => {
      const clock = fakeClock(0)
      const fired: number[][] = []
      const cancels = plan.map(({ ms }, index) => clock.after(ms, () => fired.push([clock.now(), index])))
      for (const [index, cancel] of cancels.entries()) if (plan[index]?.cancelled) cancel()
      await clock.advance(20)
      const live = plan.flatMap(({ ms, cancelled }, index) => (cancelled ? [] : [[ms, index] as const]))
      expect(fired).toEqual(live.filter(([ms]) => ms <= 20).sort((a, b) => a[0] - b[0]))
      expect([clock.now(), clock.strongTimers]).toEqual([20, live.length - fired.length])
    }),
  )
})

test('all that a timer sets off runs before the next timer', async () => {
  const clock = fakeClock(0)
  const order: string[] = []
  clock.after(5, async () => {
    for (let hop = 0; hop < 100; hop++) await null
    await nextTurn(clock)
    order.push('first')
  })
  clock.after(5, () => order.push('second'))
  await clock.advance(5)
  expect(order).toEqual(['first', 'second'])
})

test('deferred callbacks run on a standing clock, after promise continuations', async () => {
  const clock = fakeClock(0)
  const order: string[] = []
  clock.after(0, () => order.push('timer'))
  clock.defer(() => order.push('deferred'))
  for (let hop = 0; hop < 100; hop++) await null
  order.push('continuation')
  await nextTurn(clock)
  expect(order).toEqual(['continuation', 'deferred'])
})

test('run moves only as far as its promise needs, and passes on its outcome', async () => {
  const clock = fakeClock(0)
  clock.after(500, () => {})
  await Promise.all([clock.run(sleep(clock, 70)), clock.run(sleep(clock, 30)), clock.advance(50)])
  expect(clock.now()).toBe(70)
  expect(await clock.run(sleep(clock, 1).then(() => 'value'))).toBe('value')
  await expect(clock.run(Promise.reject(new Error('no')))).rejects.toThrow('no')
  expect(clock.now()).toBe(71)
})

test('run rejects when its promise cannot settle', async () => {
  const clock = fakeClock()
  const never = new Promise(() => {})
  await expect(clock.run(never)).rejects.toThrow('no timer is left')
  const beat = (): unknown => clock.after(1000, beat, true)
  beat()
  await expect(clock.run(never)).rejects.toThrow('weak timers')
  expect(clock.strongTimers).toBe(0)
})

test('advance rejects on a timer that throws, and on a bad duration', async () => {
  const clock = fakeClock()
  clock.after(1, () => JSON.parse('{'))
  await expect(clock.advance(1)).rejects.toThrow(SyntaxError)
  await expect(clock.advance(-1)).rejects.toMatchObject({ code: 'OPTION_INVALID' })
})
