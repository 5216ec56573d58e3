import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { CODEC_CASES, oldest } from '../../test/support/codec-cases.js'
import { fleet } from '../../test/support/fleet.js'
import { parseStored } from './parse.js'

// Never regenerate these: they are what earlier releases left in people's stores.
const fixtures = JSON.parse(readFileSync('test/fixtures/codecs-format-1.json', 'utf8'))

test.each([
  ['ordered JSON', 2],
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
