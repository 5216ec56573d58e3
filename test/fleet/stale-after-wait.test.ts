import { expect, test } from 'vitest'
import { deferred, fleet, user1, user3, v1, v3 } from '../support/fleet.js'

test('an entry that went stale and was deleted while a read waited for a field is not served stale', async () => {
  const world = fleet()
  const options = { ttl: 1000, staleWhileRevalidate: '1m' }
  const old = world.client().cache(v1, { ...options, load: (id) => user1(id) })
  await old.get('a')
  const tier = deferred()
  const cache = world.client().cache(v3, {
    ...options,
    load: (id) => user3(id, 'Bob'),
    hydrate: { paymentTier: () => tier.promise },
  })
  const reading = cache.read('a', { need: ['paymentTier'] })
  await world.clock.advance(1500)
  await old.delete('a')
  tier.resolve('pro')
  expect(await world.clock.run(reading)).toMatchObject({ value: user3('a', 'Bob'), stale: false })
})
