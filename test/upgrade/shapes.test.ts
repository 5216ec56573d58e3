import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { fleet, range } from './fleet.js'
import { DIRECTIONS } from './releases.js'

const [s, o] = [z.string(), z.object]

// Release 0.1.0 reads each of these with the general parser, and this one steps through them.
// biome-ignore format: a table
const PARTS = [
  ['records', z.array(z.record(s, z.int())), [{}, { z: 1, é: 2 }, Object.fromEntries(range(20).map((at) => [`k${at}`, at]))]],
  ['other fields', o({ z: s }).catchall(z.date()), { z: '', a: new Date(5) }],
  ['a tuple', z.tuple([s, z.number()]), ['é', -1.5]],
  ['lists of tuples', z.array(z.array(z.tuple([z.number()]))), [[[0.5]], [[1 / 3]]]],
  ['a Map and a Set', z.map(z.bigint(), z.set(s)), new Map([[5n, new Set(['a'])]])],
  ['a union of objects', z.array(z.union([o({ z: s, a: s }), o({ b: s }), z.date()])), [{ b: '' }, new Date(5), { z: 'z', a: 'a' }]],
  ['unknown parts', z.array(o({ it: z.unknown() })), [{ it: 1 }, { it: { $d: [new Date(5)] } }, { it: Uint8Array.of(1) }]],
] as const

describe.each(DIRECTIONS)('what $name stored is a hit in the other release', (writing, reading) => {
  test.for(PARTS)('with %s, at its version and in a view', async ([, part, given]) => {
    const { join } = fleet()
    const V1 = o({ part, name: s })
    const cacheOf = (release, number) => {
      const first = release.stillwarm.contract('c').version(1, V1)
      const second = first.version(2, V1.extend({ n: z.int() }), { initial: { n: 0 } })
      return join(release).client.cache(number === 1 ? first : second, { ttl: '1h' })
    }
    const value = { part: given, name: 'Ada' }
    await cacheOf(writing, 2).set('a', { ...value, n: 1 })
    expect(await cacheOf(reading, 2).get('a')).toStrictEqual({ ...value, n: 1 })
    const old = cacheOf(reading, 1)
    // The first read fetches the newer shape, by which the later ones go.
    for (const _ of range(3)) expect(await old.get('a')).toStrictEqual(value)
  })
})
