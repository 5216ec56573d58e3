import { afterAll, expect, test, vi } from 'vitest'
import { Build } from '../../sim/build.js'
import { FENCES } from '../../sim/fences.js'

vi.setConfig({ testTimeout: 600_000 })

const build = await Build.create(process.cwd())
afterAll(() => build.remove())

function search({ having }) {
  return build.simulate(
    '--seeds',
    '20000',
    '--workers',
    '1',
    ...(having.length ? ['--having', ...having] : []),
  )
}

for (const fence of FENCES) {
  test(`${fence.name}: the simulation fails without the rule that ${fence.rule}`, async () => {
    const { output, passed } = await build.without(fence, () => search(fence))
    // P7 is left out, since an edit that merely broke the code would fail it.
    expect(output).toMatch(/^seed \d+ fails (P[1-5]|writes|settle) /)
    expect(passed).toBe(false)
  })
}

test('a failure replays exactly from its seed, which passes with the fence back', async () => {
  const fence = FENCES.find(({ name }) => name === 'layer-shape-id')
  const seed = await build.without(fence, async () => {
    const [failure, advice] = (await search(fence)).output.split('\n')
    const seed = /--seed (\d+)/.exec(advice)[1]
    expect((await build.simulate('--seed', seed)).output.trimEnd().split('\n').at(-1)).toBe(failure)
    return seed
  })
  expect((await build.simulate('--seed', seed)).passed).toBe(true)
})
