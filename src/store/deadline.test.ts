import { expect, test, vi } from 'vitest'
import { fakeClock } from '../testing/fake-clock.js'
import { Deadlines } from './deadline.js'

function setUp() {
  const clock = fakeClock()
  const after = vi.fn(clock.after)
  const deadlines = new Deadlines({ ...clock, after }, 500)
  const waited: number[] = []
  function begin() {
    const began = clock.now()
    const wait = { began, lastAnswer: -Infinity, expire: () => void waited.push(clock.now() - began) }
    deadlines.add(wait)
    return wait
  }
  return { clock, after, deadlines, waited, begin }
}

test('waits that end at once share a timer, and none of them expires', async () => {
  const { clock, after, deadlines, waited, begin } = setUp()
  for (let count = 0; count < 100; count++) deadlines.delete(begin())
  await clock.advance(1000)
  expect(after).toHaveBeenCalledOnce()
  expect(waited).toEqual([])
})

test('each wait gets exactly the timeout, wherever in a shared timer it began', async () => {
  const { clock, deadlines, waited, begin } = setUp()
  const answered = begin()
  for (let count = 0; count < 30; count++) {
    begin()
    await clock.advance(1)
  }
  deadlines.delete(answered)
  await clock.advance(1000)
  expect(waited).toEqual(Array(30).fill(500))
})

test('a shared timer that was discarded does not leave later waits without a deadline', async () => {
  const { clock, after, deadlines, waited, begin } = setUp()
  after.mockImplementationOnce(() => () => {})
  deadlines.delete(begin())
  await clock.advance(50)
  begin()
  await clock.advance(1000)
  expect(waited).toEqual([500])
})
