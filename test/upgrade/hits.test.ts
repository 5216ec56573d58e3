import { describe, expect, test, vi } from 'vitest'
import { fleet, range, USERS } from './fleet.js'
import { DIRECTIONS } from './releases.js'

const tags = (user) => [`name:${user.name}`, 'everyone']
const biography = (size: number) => 'Ada, who wrote the first program. '.repeat(size)

/** The kinds of entry: the writer's and the reader's version, and the options that both have. */
const KINDS = [
  { kind: 'a plain value', writes: 'v1', reads: 'v1' },
  { kind: 'a value to migrate', writes: 'v1', reads: 'v2' },
  { kind: 'a view', writes: 'v2', reads: 'v1' },
  { kind: 'a tagged value', writes: 'v1', reads: 'v1', options: { tags } },
  { kind: 'a tagged view', writes: 'v2', reads: 'v1', options: { tags } },
  { kind: 'a compact value', writes: 'v1', reads: 'v1', options: { codec: 'compact' } },
  { kind: 'a compact value to migrate', writes: 'v1', reads: 'v2', options: { codec: 'compact' } },
  { kind: 'a view of a compact value', writes: 'v2', reads: 'v1', options: { codec: 'compact' } },
  { kind: 'a large compressed value', writes: 'v1', reads: 'v1', options: { compress: true }, size: 200 },
  { kind: 'a small compressed value', writes: 'v1', reads: 'v1', options: { compress: true }, size: 20 },
  { kind: 'a value with its hydrated field', writes: 'v3', reads: 'v3' },
] as const

/** The ways to store `value` under 'key'. The cache's loader gives `value` too. */
const WAYS = {
  load: (cache) => cache.get('key'),
  set: (cache, value) => cache.set('key', value),
  async update(cache, value) {
    await cache.set('key', { ...value, name: 'before' })
    await cache.update('key', (user) => ({ ...user, name: value.name }))
  },
  async refresh(cache, value) {
    await cache.set('key', { ...value, name: 'before' })
    await cache.expire('key')
    expect(await cache.read('key')).toMatchObject({ stale: true })
  },
}

for (const [writing, reading] of DIRECTIONS) {
  describe(`what ${writing.name} stored is a hit in ${reading.name}`, () => {
    for (const [way, store] of Object.entries(WAYS)) {
      test.for(KINDS)(`$kind, by ${way}`, async ({ writes, reads, options, size = 1 }) => {
        const { join, server, prefix } = fleet()
        const name = biography(size)
        const value = USERS[writes](name)
        const writer = join(writing)
        const cache = writer.cache(writes, { ...options, staleWhileRevalidate: '1h', load: () => value })
        if (options?.compress) {
          // Small values are compressed only once enough of them have been written to make a dictionary.
          await cache.setMany(range(20).map((at) => [at, value]))
          await writer.client.idle()
        }
        await store(cache, value)
        await writer.client.idle()
        if (options?.compress) {
          const stored = await server.command<number>('strlen', `${prefix}:user:key`)
          expect(stored).toBeGreaterThan(0)
          expect(stored).toBeLessThan(name.length / 2)
        }

        const load = vi.fn()
        const reader = join(reading).cache(reads, { ...options, load })
        expect(await reader.read('key')).toMatchObject({
          value: USERS[reads](name),
          source: 'store',
          pending: [],
          stale: false,
        })
        expect(load).not.toHaveBeenCalled()
      })
    }

    test.for(['writing', 'reading'])('a field that it hydrated, on a value of the %s side', async (side) => {
      const { join } = fleet()
      await join(side === 'writing' ? writing : reading)
        .cache('v2')
        .set('key', USERS.v2('Ada'))
      const writer = join(writing)
      await writer.cache('v3', { hydrate: { tier: () => 'pro' } }).get('key', { need: ['tier'] })
      await writer.client.idle()

      const tier = vi.fn()
      const reader = join(reading).cache('v3', { hydrate: { tier } })
      expect(await reader.read('key')).toMatchObject({ value: USERS.v3('Ada'), source: 'store', pending: [] })
      expect(tier).not.toHaveBeenCalled()
    })

    test('a value that it updated while a field was pending', async () => {
      const { join } = fleet()
      await join(reading).cache('v2').set('key', USERS.v2('before'))
      await join(writing)
        .cache('v3')
        .update('key', (user) => ({ ...user, name: 'Ada' }))

      const { value, source, pending } = await join(reading).cache('v3').read('key')
      expect([value, source, pending]).toEqual([USERS.v2('Ada'), 'store', ['tier']])
    })

    test('"not found"', async () => {
      const { join } = fleet()
      const writer = join(writing)
      await writer.cache('word', { notFoundTtl: '1h', load: () => undefined }).get('key')
      await writer.client.idle()

      const reader = join(reading).cache('word', { notFoundTtl: '1h', load: () => 'loaded again' })
      expect(await reader.read('key')).toMatchObject({ value: undefined, source: 'store' })
    })

    test('under every kind of key', async () => {
      const { join } = fleet()
      const keys = ['a b:c!{d}*é', 42, ['team', 7], { tenant: 'x', id: [1, 2] }, 'long'.repeat(500)]
      await join(writing)
        .cache('word')
        .setMany(keys.map((key, at) => [key, `${at}`]))
      expect(await join(reading).cache('word').getMany(keys)).toEqual(['0', '1', '2', '3', '4'])
    })
  })
}
