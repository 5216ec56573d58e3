import { afterEach, expect, test, vi } from 'vitest'
import { systemClock } from '../base/clock.js'
import { StoreLink } from './link.js'
import type { Store } from './store.js'

afterEach(() => void vi.useRealTimers())

/** Makes a read that is answered, calls `between`, and gives what a silent read has come to after the timeout. */
async function silentReadAfter(between: () => void): Promise<unknown> {
  const read = ([key]: string[]) => (key === 'silent' ? new Promise(() => {}) : Promise.resolve([null]))
  const options = { clock: systemClock, timeout: 500, probeKey: 'probe', onError() {}, onCircuit() {} }
  const link = new StoreLink({ read } as object as Store, options)
  await link.read('answered')
  between()
  const reading = link.read('silent')
  await vi.advanceTimersByTimeAsync(0)
  await vi.advanceTimersByTimeAsync(500)
  return Promise.race([reading, 'still waiting'])
}

test('a deadline follows fake timers that were installed just after another command', async () => {
  expect(await silentReadAfter(() => vi.useFakeTimers())).toBeUndefined()
})

test('a deadline holds although the timers of earlier commands were discarded', async () => {
  vi.useFakeTimers()
  expect(await silentReadAfter(() => vi.clearAllTimers())).toBeUndefined()
})
