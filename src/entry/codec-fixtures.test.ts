import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { CODEC_CASES, oldest } from '../../test/support/codec-cases.js'
import { fleet, range } from '../../test/support/fleet.js'
import { decodeLayer } from './layers.js'
import { parseStored } from './parse.js'

// Never regenerate these: they are what earlier releases left in people's stores.
const [first, hints] = ['codecs-format-1', 'ordered-json-hints'].map((name) =>
  JSON.parse(readFileSync(`test/fixtures/${name}.json`, 'utf8')),
)
const fixtures = { ...first, ...hints }

test.each([
  ['ordered JSON', 2],
  ['ordered JSON with hints', 2],
  ['compact', 3],
  ['dictionary', 0x82],
  ['deflated', 0x43],
  ['named', 4],
])('a stored value in the codec "%s" opens, at its version and the one before', async (name, codec) => {
  const { contract, options, value } = CODEC_CASES[name]
  const world = fleet()
  for (const [key, base64] of Object.entries(fixtures[name]))
    await world.put(key, Buffer.from(base64, 'base64'))
  const reading = { ttl: '1h', codec: options.codec }
  expect(parseStored(await world.raw('sw:thing:a')).layers[0].codec).toBe(codec)
  expect(await world.client().cache(oldest, reading).get('a')).toStrictEqual({ name: value.name })
  expect(await world.client().cache(contract, reading).get('a')).toStrictEqual(value)
})

// A reader that steps through a payload takes its white space on trust, so a writer may not move it.
test('ordered JSON is still written with the same hints, which a reader without the shape ignores', async () => {
  const name = 'ordered JSON with hints'
  const { contract, value } = CODEC_CASES[name]
  const world = fleet()
  await world.client().cache(contract, { ttl: '1h' }).set('a', value)
  const stored = parseStored(Buffer.from(fixtures[name]['sw:thing:a'], 'base64'))
  const textOf = ({ bytes, layers: [{ start, end }] }) => bytes.toString('utf8', start, end)
  expect(textOf(parseStored(await world.raw('sw:thing:a')))).toBe(textOf(stored))
  expect(decodeLayer(stored, stored.layers[0])).toStrictEqual(value)
})

test.each([
  ['a dictionary', 'Ada', 0x82],
  ['deflate', 'ab'.repeat(4000), 0x42],
])('the hints survive compression with %s', async (_, name, codec) => {
  const { contract, value } = CODEC_CASES['ordered JSON with hints']
  const world = fleet()
  const writer = world.client().cache(contract, { ttl: '1h', compress: true })
  // A dictionary is made from the first values.
  for (const key of range(30)) await writer.set(key, { ...value, name })
  await world.idle()
  await writer.set('a', { ...value, name })
  expect(parseStored(await world.raw('sw:thing:a')).layers[0].codec).toBe(codec)
  expect(await world.client().cache(contract, { ttl: '1h' }).get('a')).toStrictEqual({ ...value, name })
  expect(await world.client().cache(oldest, { ttl: '1h' }).get('a')).toStrictEqual({ name })
})
