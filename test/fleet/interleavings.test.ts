import { expect, test } from 'vitest'
import { z } from 'zod'
import { contract, OverBudgetError } from '../../src/index.js'
import { deferred, fleet, metered, range, words } from '../support/fleet.js'

const ttl = '1h'

test('an update that reads between the two halves of an invalidation does not outlive it', async () => {
  const world = fleet()
  const cache = world.client().cache(words, { ttl, tags: () => ['tag'], load: () => 'new' })
  await cache.set('a', 'old')
  // The tally is bumped at once, and the tag's key is removed only when the edit has begun.
  const editing = deferred()
  const write = (writes) => editing.promise.then(() => world.store.write(writes))
  const invalidated = world.client({ store: { ...world.store, write } }).invalidateTags(['tag'])
  await world.turn()
  const updated = cache.update('a', async (word) => {
    editing.resolve()
    await invalidated
    return `${word}!`
  })
  expect(await world.clock.run(updated)).toBe('new!')
  expect(await cache.get('a')).toBe('new!')
})

test("an append does not replace a stored field with a reader's own of the same length", async () => {
  const world = fleet()
  const text = z.string()
  const v1 = contract('pair').version(1, z.object({}))
  const v2 = v1.version(2, z.object({ a: text }), { hydrate: { a: 'background' } })
  const v3 = v2.version(3, z.object({ a: text, b: text }), {
    need: ['a'],
    up: (pair) => pair,
    hydrate: { b: 'background' },
  })
  await world.client().cache(v1, { ttl }).set('key', {})
  // With no lock to be had, a job goes by the entry that its caller holds.
  const write = (writes) =>
    writes[0].action === 'mint' ? Promise.reject(new Error('No.')) : world.store.write(writes)
  const slow = deferred()
  const reading = world
    .client({ store: { ...world.store, write } })
    .cache(v3, { ttl, hydrate: { a: () => slow.promise, b: () => 'b' } })
    .get('key', { need: ['b'] })
  await world.turn()
  const rival = world.client().cache(v2, { ttl, hydrate: { a: () => 'first' } })
  await rival.get('key', { need: ['a'] })
  slow.resolve('later')
  expect(await world.clock.run(reading)).toEqual({ a: 'later', b: 'b' })
  expect(await rival.get('key')).toEqual({ a: 'first' })
  expect(await world.layers('sw:pair:key')).toEqual(['value 1', 'field 2', 'field 3'])
  expect(world.takeErrors().map(({ name }) => name)).toEqual(['StoreError', 'StoreError'])
})

test('a field with more sites than the budget admits within maxWait is still filled, once', async () => {
  const world = fleet()
  const Line = z.object({ sku: z.string() })
  const v1 = contract('order').version(1, z.array(Line))
  const v2 = v1.version(2, z.array(Line.extend({ stock: z.number() })), { hydrate: { '[].stock': 'wait' } })
  const lines = range(5).map((sku) => ({ sku }))
  await world.client().cache(v1, { ttl }).set('a', lines)
  const fetch = metered(world, 100, () => 7)
  const cache = world
    .client({ origins: { stock: { concurrency: 1, maxWait: 150, overBudget: 'reject' } } })
    .cache(v2, { ttl, hydrate: { '[].stock': { origin: 'stock', fetch } } })
  const began = world.clock.now()
  await expect(world.clock.run(cache.get('a'))).rejects.toThrow(OverBudgetError)
  expect(world.clock.now() - began).toBe(150)
  await world.idle()
  expect(await world.clock.run(cache.get('a'))).toEqual(lines.map((line) => ({ ...line, stock: 7 })))
  expect({ ...fetch }).toMatchObject({ calls: 5, peak: 1 })
})
