import { deflateRawSync } from 'node:zlib'
import { describe, expect, test, vi } from 'vitest'
import { MAX_ENTRY_BYTES } from '../../src/base/limits.js'
import { DEFLATED } from '../../src/entry/compression.js'
import { valueLayer } from '../../src/entry/layers.js'
import { parseStored } from '../../src/entry/parse.js'
import { serializeEntry } from '../../src/entry/serialize.js'
import { fleet, range, user1, user2, user3, v1, v2, v3, words } from '../support/fleet.js'

const ttl = '1h'
const reversed = {
  name: 'reversed',
  encode: (value) => Buffer.from(JSON.stringify(value)).reverse(),
  decode: (bytes) => JSON.parse(bytes.reverse()),
}
const longName = (id) => `Augusta Ada King, Countess of Lovelace, the ${id}th`
const attachments = async ({ store }, kind) =>
  (await store.scan(`sw!attachment:${kind}`, undefined, 1000)).keys

/** Writes enough for a dictionary to be in use, and then 'a'. */
async function write(world, contract, user, options, name = longName('a')) {
  const client = world.client()
  const cache = client.cache(contract, { ttl, ...options })
  await cache.setMany(range(200).map((id) => [id, user(id, longName(id))]))
  await client.idle()
  await cache.set('a', user('a', name))
  return { client, cache }
}

const FORMS = [
  ['json', {}],
  ['compact', { codec: 'compact' }],
  ['compressed json', { compress: true }],
  ['compressed compact', { codec: 'compact', compress: true }],
  ["a user's codec", { codec: reversed }],
  ["a user's codec, compressed", { codec: reversed, compress: true }],
]

describe.each(FORMS)('what is written as %s', (_, options) => {
  const sizes = [
    ['small', longName('a')],
    ['large', 'Ada '.repeat(1000)],
  ]

  test.each(sizes)('is read at every version, with no load (%s)', async (_, name) => {
    const world = fleet()
    const { cache } = await write(world, v3, user3, options, name)
    expect(await cache.get('a')).toStrictEqual(user3('a', name))
    for (const _ of range(2)) {
      expect(await world.client().cache(v2, { ttl }).get('a')).toStrictEqual(user2('a', name))
      expect(await world.client().cache(v1, { ttl }).get('a')).toStrictEqual(user1('a', name))
    }
  })

  test.each(sizes)('migrates and hydrates under any other codec (%s)', async (_, name) => {
    for (const [, other] of FORMS) {
      const world = fleet()
      await write(world, v1, user1, options, name)
      const cache = world
        .client()
        .cache(v3, { ttl, ...other, codecs: [reversed], hydrate: { paymentTier: () => 'pro' } })
      expect(await cache.get('a', { need: ['paymentTier'] })).toStrictEqual(user3('a', name))
      expect(await cache.update('a', (user) => user)).toStrictEqual(user3('a', name))
    }
  })
})

test('a compact entry holds no field names, and compression shrinks it further', async () => {
  const stored = []
  for (const [, options] of [FORMS[0], FORMS[1], FORMS[3]]) {
    const world = fleet()
    await write(world, v1, user1, options)
    stored.push(await world.raw('sw:user:a'))
  }
  expect(stored.map((bytes) => bytes.includes('userId'))).toEqual([true, false, false])
  expect(stored[2].length).toBeLessThan(stored[1].length - 20)
})

test('older code fetches a shape once', async () => {
  const world = fleet()
  await write(world, v3, user3, { codec: 'compact' })
  const read = vi.fn(world.store.read)
  await world
    .client({ store: { ...world.store, read } })
    .cache(v1, { ttl })
    .getMany(range(200))
  expect(read.mock.calls.flat(2).filter((key) => key.includes('attachment'))).toHaveLength(1)
})

describe.each([
  ['shape', { codec: 'compact' }],
  ['dictionary', { compress: true }],
])('a %s', (kind, options) => {
  test.each([
    ['evicted', (world, key) => world.remove(key)],
    [
      'overwritten',
      async (world, key) =>
        world.put(key, Buffer.from(`${await world.raw(key)}`.replace(/name|Ada/, 'nick'))),
    ],
  ])(
    'that was %s costs a reload, never a misread, and a reader that knows it restores it',
    async (_, lose) => {
      const world = fleet()
      const { client } = await write(world, v3, user3, options)
      await world.client().cache(v1, { ttl }).get('a')
      await client.close()
      await world.turn()
      for (const key of await attachments(world, kind)) await lose(world, key)

      const load = (id) => user1(id, 'Reloaded')
      await world.put('sw:user:copy', await world.raw('sw:user:a'))
      expect(await world.client().cache(v1, { ttl, load }).get('copy')).toEqual(load('copy'))
      await world.clock.advance(5000)
      expect(await world.client().cache(v1, { ttl }).get('a')).toEqual(user1('a', longName('a')))
    },
  )
})

test('a fleet shares one dictionary, which expires with the last entry that uses it', async () => {
  const world = fleet()
  const options = { compress: true, ttl: 60_000 }
  await write(world, v1, user1, options)
  await world.clock.advance(5000)
  await write(world, v1, user1, options)
  await world.clock.advance(59_000)
  expect(await attachments(world, 'dictionary')).toHaveLength(1)
  expect(await world.client().cache(v1, { ttl }).get('a')).toBeDefined()
  await world.clock.advance(12_000)
  expect(await attachments(world, 'dictionary')).toEqual([])
})

test('a payload that inflates past the limit is not served', async () => {
  const world = fleet()
  const layer = valueLayer({ version: words.versions[0], value: 'x'.repeat(MAX_ENTRY_BYTES), pending: [] })
  const header = { writtenAt: world.clock.now(), freshFor: 1000, keepFor: 0, loadTime: 0, keyTypes: '' }
  const bomb = { ...layer, codec: layer.codec | DEFLATED, data: deflateRawSync(layer.data) }
  await world.put('sw:word:a', serializeEntry(header, [bomb], Math.random))
  expect(
    await world
      .client()
      .cache(words, { ttl, load: () => 'loaded' })
      .get('a'),
  ).toBe('loaded')
})

describe("a user's codec", () => {
  test('where it is missing, the reader loads its own copy beside it, once', async () => {
    const world = fleet()
    const { cache } = await write(world, v1, user1, { codec: reversed })
    const load = vi.fn((id) => user1(id, 'Own'))
    const plain = world.client().cache(v1, { ttl, load })
    expect([await plain.get('a'), await plain.get('a')]).toEqual([user1('a', 'Own'), user1('a', 'Own')])
    expect(load).toHaveBeenCalledOnce()
    expect((await cache.read('a')).source).toBe('store')
    expect(parseStored(await world.raw('sw:user:a')).layers).toHaveLength(2)
  })

  test.each([
    [
      'loses something',
      { decode: (bytes) => ({ ...reversed.decode(bytes), role: '' }) },
      /would not come back equal/,
    ],
    ['gives the wrong type', { decode: () => ({}) }, /"userId" would not come back equal/],
    ['throws', { encode: (value) => JSON.parse(value.name) }, /"reversed" threw/],
  ])('a value is refused if it %s', async (_, broken, message) => {
    const cache = fleet()
      .client()
      .cache(v1, { ttl, codec: { ...reversed, ...broken } })
    const error = await cache.set('a', user1('a', 'secret')).catch((it) => it)
    expect(error).toMatchObject({ code: 'VALUE_INVALID', message: expect.stringMatching(message) })
    expect(`${error.message}${error.cause}`).not.toContain('secret')
  })

  test('a malformed one is named', () => {
    expect(() => fleet().client().cache(v1, { ttl, codec: 'avro' })).toThrow(
      /codec must be 'json', 'compact' or/,
    )
  })
})
