import { describe, expect, test } from 'vitest'
import { fleet, latch } from './fleet.js'
import { DIRECTIONS } from './releases.js'

const tags = () => ['group']

/** Each change to 'key', and what reads give after it, once the origin has 'new'. */
const CHANGES = [
  { change: 'delete', make: (cache) => cache.delete('key'), gives: 'new' },
  { change: 'set', make: (cache) => cache.set('key', 'set'), gives: 'set' },
  { change: 'expire', make: (cache) => cache.expire('key'), gives: 'new' },
  { change: 'clear', make: (cache) => cache.clear(), gives: 'new' },
  { change: 'invalidateTags', make: (_, client) => client.invalidateTags(['group']), gives: 'new' },
]
const UPDATE = { change: 'update', make: (cache) => cache.update('key', () => 'edited'), gives: 'edited' }

/** A tagged cache writes by another path, so the races are run in both kinds. */
const CACHES = { plain: {}, tagged: { tags } }

for (const [changing, other] of DIRECTIONS) {
  describe.for(['load', 'refresh'])(`${changing.name} against a %s in flight in ${other.name}`, (call) => {
    /** Runs `meanwhile` after the origin has given 'old' and before that is stored. Gives what each then reads. */
    async function overtake(options: object, meanwhile: (cache, client) => Promise<unknown>) {
      const { join } = fleet()
      const [changer, loader] = [join(changing), join(other)]
      const held = latch()
      const load = () => held.pass().then(() => 'old')
      const loading = loader.cache('word', { ...options, staleWhileRevalidate: '1h', load })
      if (call === 'refresh') {
        await loading.set('key', 'stale')
        await loading.expire('key')
      }
      const read = loading.get('key')
      await held.reached

      // These take nothing stale, so a read through them waits for whatever is current.
      const caches = [changer, loader].map((it) => it.cache('word', { ...options, load: () => 'new' }))
      await meanwhile(caches[0], changer.client)
      held.open()
      await read
      await loader.client.idle()
      expect(loader.client.stats()[call === 'load' ? 'loads' : 'refreshes']).toBe(1)
      return Promise.all(caches.map((cache) => cache.get('key')))
    }

    for (const [kind, options] of Object.entries(CACHES)) {
      const changes = CHANGES.filter(({ change }) => kind === 'tagged' || change !== 'invalidateTags')

      test.for(changes)(`$change wins, in a ${kind} cache`, async ({ make, gives }) => {
        expect(await overtake(options, make)).toEqual([gives, gives])
      })

      test(`a change to another key lets it be stored, in a ${kind} cache`, async () => {
        expect(await overtake(options, (cache) => cache.delete('another'))).toEqual(['old', 'old'])
      })
    }
  })

  describe(`what ${other.name} has cached gives way to ${changing.name}`, () => {
    async function cached(options: object, source: string) {
      const { join } = fleet()
      const [changer, reader] = [join(changing), join(other)]
      const origin = { row: 'old' }
      const cache = reader.cache('word', { ...options, tags, load: () => origin.row })
      await reader.client.ready()
      await expect.poll(() => cache.read('key')).toMatchObject({ value: 'old', source })
      origin.row = 'new'
      return { cache, change: (make) => make(changer.cache('word', { tags }), changer.client) }
    }

    test.for([...CHANGES, UPDATE])('in the store, at once, by $change', async ({ make, gives }) => {
      const { cache, change } = await cached({}, 'store')
      await change(make)
      expect(await cache.get('key')).toBe(gives)
    })

    test.for([...CHANGES, UPDATE])('in a local tier, by $change', async ({ make, gives }) => {
      // The copy would last an hour, so only the other release's message can remove it.
      const { cache, change } = await cached({ local: { maxBytes: 1_000_000, ttl: '1h' } }, 'local')
      await change(make)
      await expect.poll(() => cache.get('key')).toBe(gives)
    })
  })
}
