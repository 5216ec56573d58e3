import { inspect } from 'node:util'
import { expect, test, vi } from 'vitest'
import { randomShape } from '../../test/support/random-shape.js'
import { compactLayout } from '../entry/text/compact.js'
import { readText, writeText } from '../entry/text/layout.js'
import { orderedJsonLayout } from '../entry/text/ordered-json.js'
import { generate } from '../gate/compat/generate.js'
import { conform } from '../shape/conform.js'
import { seededRandom } from '../testing/seeded-random.js'

const host = vi.hoisted(() => ({ forbidsCode: false }))
vi.mock('./specialize.js', async (original) => {
  const real = await original()
  return { ...real, specialize: (...given) => (host.forbidsCode ? undefined : real.specialize(...given)) }
})

/** Two copies of a shape, of which one only ever meets generated code, and the other only the loops. */
function bothWays(seed) {
  const shapes = [randomShape(seed, seed), randomShape(seed, seed)]
  return (use) => {
    const [generated, looped] = shapes.map((shape, at) => {
      host.forbidsCode = at === 1
      try {
        return inspect(use(shape), { depth: 20 })
      } catch {
        return 'refused'
      } finally {
        host.forbidsCode = false
      }
    })
    if (generated !== looped) expect.fail(`seed ${seed}: ${generated} against ${looped}`)
    return generated
  }
}

test('generated code and the loops give one verdict on values of another shape', () => {
  let misfits = 0
  for (let seed = 0; seed < 200; seed++) {
    const agree = bothWays(seed)
    for (const value of generate(randomShape(seed, seed + 1), seed, 6))
      if (agree((shape) => conform(shape, value)).startsWith('Misfit')) misfits++
  }
  expect(misfits).toBeGreaterThan(30)
})

test.each([orderedJsonLayout, compactLayout])('and read damaged bytes alike, by %o', (layoutOf) => {
  const random = seededRandom(11)
  const below = (count) => Math.floor(random() * count)
  const damage = Buffer.from('"\\\n\t {}[],-.e7\xc3\xff', 'latin1')
  let [read, refused] = [0, 0]
  for (let seed = 0; seed < 150; seed++) {
    const [writer, agree] = [randomShape(seed, seed), bothWays(seed)]
    for (const value of generate(writer, seed, 3)) {
      const text = writeText(layoutOf(writer), conform(writer, value))
      for (let run = 0; text && run < 6; run++) {
        const bytes = Buffer.from(text)
        bytes[below(bytes.length)] = damage[below(damage.length)]
        const end = bytes.length - (run === 0 ? below(bytes.length) : 0)
        if (agree((shape) => readText(layoutOf(shape), bytes, 0, end)) === 'refused') refused++
        else read++
      }
    }
  }
  expect(Math.min(read, refused)).toBeGreaterThan(200)
})
