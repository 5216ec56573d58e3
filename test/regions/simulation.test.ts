import { afterAll, expect, test } from 'vitest'
import { Build } from '../../sim/build.js'

const build = await Build.create(process.cwd())
afterAll(() => build.remove())

test('200 seeds in three regions keep the bound and the budget', { timeout: 300_000 }, async () => {
  const { output } = await build.simulate('--regions', '--seeds', '200', '--workers', '1')
  expect(output).toMatch(/^200 seeds, 0 failed: [1-9]\d* steps and [1-9]\d* checked answers/)
})

test('a seed gives the same trace each time', async () => {
  const [first, again] = await Promise.all([1, 2].map(() => build.simulate('--regions', '--seed', '7')))
  expect(first.output).toMatch(/ reads [\s\S]+seed 7 passes/)
  expect(again.output).toBe(first.output)
})
