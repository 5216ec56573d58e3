import { afterAll, expect, test } from 'vitest'
import { Build } from '../../sim/build.js'

const build = await Build.create(process.cwd())
afterAll(() => build.remove())

test('1,000 seeds keep the promises', { timeout: 300_000 }, async () => {
  const { output } = await build.simulate('--seeds', '1000', '--workers', '1')
  expect(output).toMatch(/^1000 seeds, 0 failed/)
})

test('a seed gives the same trace each time', async () => {
  const [first, again, other] = await Promise.all(
    ['7', '7', '8'].map((seed) => build.simulate('--seed', seed)),
  )
  expect(first.output).toMatch(/ store .+ put sw:item:[\s\S]+seed 7 passes/)
  expect(again.output).toBe(first.output)
  expect(other.output.split('\n')[0]).not.toBe(first.output.split('\n')[0])
})

test('what a seed does depends neither on the seeds before it nor on the workers', async () => {
  const totals = async (workers) =>
    (await build.simulate('--seeds', '60', '--workers', workers)).output.replace(/ in \S+ s/, '')
  const alone = await totals('1')
  expect(alone).toMatch(/^60 seeds, 0 failed: [1-9]\d* steps and [1-9]\d* checked answers/)
  expect(await totals('3')).toBe(alone)
})
