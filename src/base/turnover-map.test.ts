import { expect, test } from 'vitest'
import { seededRandom } from '../testing/seeded-random.js'
import { TurnoverMap } from './turnover-map.js'

test('it holds what a Map would, however many entries have come and gone', () => {
  const random = seededRandom(1)
  const [ours, plain] = [new TurnoverMap<number, number>(), new Map<number, number>()]
  for (let step = 0; step < 5000; step++) {
    const key = Math.floor(random() * 20)
    if (random() < 0.5) for (const map of [ours, plain]) map.set(key, step)
    else expect(ours.delete(key)).toBe(plain.delete(key))
    expect([ours.size, ours.get(key)]).toEqual([plain.size, plain.get(key)])
  }
  expect(ours.entries()).toEqual([...plain])
})
