import { expect, test } from 'vitest'
import { fakeClock } from '../testing/fake-clock.js'
import { StoreLink } from './link.js'
import { memoryStore } from './memory/index.js'

/** A link to a store that answers in 5 ms with values of the given size, and records how many keys each read had. */
function setUp(values: { bytes: number }) {
  const clock = fakeClock()
  const sizes: number[] = []
  const read = (keys: readonly string[]) => {
    sizes.push(keys.length)
    return new Promise<Buffer[]>((resolve) =>
      clock.after(5, () => resolve(keys.map(() => Buffer.alloc(values.bytes)))),
    )
  }
  const options = { clock, timeout: 500, probeKey: 'probe', onError() {}, onCircuit() {} }
  const link = new StoreLink({ ...memoryStore({ clock }), read }, options)
  const readSome = (count: number) => link.readAll(Array.from({ length: count }, (_, at) => `${at}`))
  return { clock, sizes, readSome }
}

test("a turn's keys are divided only if nothing is in flight, or if they are too many", async () => {
  const { clock, sizes, readSome } = setUp({ bytes: 100 })
  for (const count of [64, 64, 200]) {
    readSome(count)
    await clock.advance(1)
  }
  expect(sizes).toEqual([32, 32, 64, 128, 72])
})

test('once values are seen to be big, fewer are asked for in each command', async () => {
  const { clock, sizes, readSome } = setUp({ bytes: 32 * 1024 })
  await clock.run(readSome(2))
  await clock.run(readSome(20))
  expect(sizes).toEqual([2, 8, 8, 4])
})

test('batches grow again after a reply of very large values', async () => {
  const values = { bytes: 1024 * 1024 }
  const { clock, sizes, readSome } = setUp(values)
  await clock.run(readSome(2))
  values.bytes = 100
  await clock.run(readSome(16))
  sizes.length = 0
  await clock.run(readSome(16))
  expect(sizes).toEqual([16])
})
