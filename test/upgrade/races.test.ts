import { describe, expect, test, vi } from 'vitest'
import { fleet, latch, range, roundTrips } from './fleet.js'
import { DIRECTIONS } from './releases.js'

for (const releases of DIRECTIONS) {
  const [first, second] = releases

  describe(`${first.name} first, and ${second.name} second`, () => {
    test('a miss waits for the load that the other began', async () => {
      const { join } = fleet()
      const held = latch()
      const loading = join(first)
        .cache('word', { load: () => held.pass().then(() => 'first') })
        .get('key')
      await held.reached

      const load = vi.fn(() => 'second')
      const cache = join(second).cache('word', { load })
      const waiting = cache.get('key')
      // More than a miss needs to find the key taken, or to call its own loader.
      await roundTrips(cache, 10)
      held.open()
      expect(await Promise.all([loading, waiting])).toEqual(['first', 'first'])
      expect(load).not.toHaveBeenCalled()
    })

    test('misses that both meet at once cost one load each', async () => {
      const { join } = fleet()
      const keys = range(100).map(String)
      const load = vi.fn(async (key: string) => key)
      const instances = releases.map(join)
      const caches = instances.map((it) => it.cache('word', { load }))
      await Promise.all(instances.map(({ client }) => client.ready()))

      // From opposite ends, so that each is first to some of the keys.
      const found = await Promise.all([caches[0].getMany(keys), caches[1].getMany(keys.toReversed())])
      expect(found).toEqual([keys, keys.toReversed()])
      expect(load).toHaveBeenCalledTimes(keys.length)
    })

    test.for([
      { change: 'update', make: (it) => it.update('key', (all) => [...all, 'b']), gives: ['a', 'b', 'c'] },
      { change: 'set', make: (it) => it.set('key', ['b']), gives: ['b', 'c'] },
      { change: 'delete', make: (it) => it.delete('key'), gives: ['c'] },
    ])('an update that is overtaken by $change starts again from its result', async ({ make, gives }) => {
      const { join } = fleet()
      const [slow, quick] = releases.map((it) => join(it).cache('list'))
      await slow.set('key', ['a'])
      const held = latch()
      const updating = slow.update('key', (all = []) => held.pass().then(() => [...all, 'c']))
      await held.reached
      await make(quick)
      held.open()
      expect([await updating, await quick.get('key')]).toEqual([gives, gives])
    })

    test.for(['empty', 'set'])('concurrent updates of a key that was %s each apply once', async (start) => {
      const { join } = fleet()
      const caches = [...releases, ...releases].map((it) => join(it).cache('list'))
      if (start === 'set') await caches[0].set('key', [])
      const edits = caches.flatMap((cache, side) => range(25).map((at) => ({ cache, id: `${side}.${at}` })))

      await Promise.all(edits.map(({ cache, id }) => cache.update('key', (all = []) => [...all, id])))
      const ids = edits.map(({ id }) => id).sort()
      for (const cache of caches) expect((await cache.get('key')).sort()).toEqual(ids)
    })

    test.for([
      { kind: 'plain', options: {} },
      { kind: 'tagged', options: { tags: () => ['group'] } },
    ])('after racing sets in a $kind cache, no read gives a value from before them', async ({ options }) => {
      const { join } = fleet()
      const caches = releases.map((it) => join(it).cache('word', options))
      for (const round of range(120)) {
        // The rounds go through each author of the earlier value with each head start, from none to three trips.
        const headStart = round % 4
        const before = `before ${round}`
        await caches[Math.floor(round / 4) % 2].set('key', before)
        expect(await Promise.all(caches.map((cache) => cache.get('key')))).toEqual([before, before])

        // 0.1.0 may leave the key empty when sets race. That costs a load, and is no wrong answer.
        const allowed = [`0 in ${round}`, `1 in ${round}`, undefined]
        await Promise.all(
          caches.map(async (cache, side) => {
            await roundTrips(cache, side * headStart)
            await cache.set('key', `${side} in ${round}`)
            expect(allowed).toContain(await cache.get('key'))
          }),
        )
        const [one, other] = await Promise.all(caches.map((cache) => cache.get('key')))
        expect(allowed).toContain(one)
        expect(other).toBe(one)
      }
    })
  })
}
