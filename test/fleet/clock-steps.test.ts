import { expect, test, vi } from 'vitest'
import { fleet, user1, user3, v1, v3, words } from '../support/fleet.js'

const HOUR = 3_600_000
const ttl = '1h'

/** A fleet, and a clock for one instance whose time of day can be set back. Its timers are not moved. */
function steppable() {
  const world = fleet()
  let skew = 0
  const { after, defer } = world.clock
  const clock = { after, defer, now: () => world.clock.now() + skew }
  return { world, clock, setBack: (ms) => (skew -= ms) }
}

test('a local copy does not outlive its entry when the clock is set back', async () => {
  const { world, clock, setBack } = steppable()
  const cache = world.client({ clock }).cache(words, { ttl: 1000, local: { maxBytes: 10_000, ttl: '1m' } })
  await cache.set('a', 'old')
  await cache.get('a')
  expect((await cache.read('a')).source).toBe('local')
  setBack(HOUR)
  await world.clock.advance(1000)
  expect(await cache.get('a')).toBeUndefined()
})

test('a back-off does not grow when the clock is set back', async () => {
  const { world, clock, setBack } = steppable()
  await world.client().cache(v1, { ttl }).set('a', user1('a'))
  const paymentTier = vi.fn().mockRejectedValue(new Error('down'))
  const cache = world.client({ clock }).cache(v3, { ttl, hydrate: { paymentTier } })
  const readAndWait = () => cache.get('a').then(world.idle)
  for (let reads = 0; reads < 4; reads++) await readAndWait()
  expect(world.takeErrors()).toHaveLength(2)

  paymentTier.mockResolvedValue('pro')
  setBack(HOUR)
  await world.clock.advance(1000)
  await readAndWait()
  expect(await cache.get('a')).toEqual(user3('a'))
})

test('callers who get no slots from the store keep their rate when the clock is set back', async () => {
  const { world, clock, setBack } = steppable()
  const old = world.client().cache(v1, { ttl })
  for (const id of ['a', 'b']) await old.set(id, user1(id))
  const store = { ...world.store, claim: () => Promise.reject(new Error('Out of memory.')) }
  const origins = { 'user.paymentTier': { perSecond: 10, overBudget: 'reject' } }
  const cache = world
    .client({ clock, store, origins })
    .cache(v3, { ttl, hydrate: { paymentTier: () => 'pro' } })
  const need = (id) => world.clock.run(cache.get(id, { need: ['paymentTier'] }))
  await need('a')
  setBack(HOUR)
  expect(await need('b')).toEqual(user3('b'))
  await world.idle()
  expect(world.takeErrors()[0].name).toBe('StoreError')
})
