import { afterAll, expect, test } from 'vitest'
import { Build } from '../../sim/build.js'
import { REGION_FENCES } from '../../sim/regions/fences.js'

const build = await Build.create(process.cwd())
afterAll(() => build.remove())

test.for(REGION_FENCES)(
  '$name: the simulation fails without the rule that $rule',
  { timeout: 600_000 },
  async (fence) => {
    const { output } = await build.without(fence, () =>
      build.simulate('--regions', '--seeds', '3000', '--workers', '1'),
    )
    // P7 is left out, since an edit that merely broke the code would fail it.
    expect(output).toMatch(/^seed \d+ fails P[34] /)
  },
)
