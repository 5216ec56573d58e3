import { expect, test, vi } from 'vitest'
import { z } from 'zod'
import { contract } from '../../src/index.js'
import { fleet, metered, never } from '../support/fleet.js'

const ttl = '1h'
const Line = z.object({ sku: z.string() })
const v1 = contract('cart').version(1, z.object({ lines: z.array(Line) }))
const v2 = v1.version(2, z.object({ lines: z.array(Line.extend({ stock: z.number() })) }), {
  hydrate: { 'lines[].stock': 'wait' },
})

/** A cart that takes two calls, under a budget of one. */
async function cart(fetch, wrap = (store) => store) {
  const world = fleet()
  const old = world.client().cache(v1, { ttl })
  await old.set('a', { lines: [{ sku: 'x' }, { sku: 'y' }] })
  const origins = { stock: { concurrency: 1, maxWait: 200 } }
  const hydrate = { 'lines[].stock': { origin: 'stock', fetch: fetch(world) } }
  const cache = world.client({ origins, store: wrap(world.store, world) }).cache(v2, { ttl, hydrate })
  return { ...world, cache, fetch: hydrate['lines[].stock'].fetch }
}

async function abortAfter({ cache, clock }, ms) {
  const caller = new AbortController()
  const read = expect(cache.get('a', { signal: caller.signal })).rejects.toThrow('gone')
  await clock.advance(ms)
  caller.abort(new Error('gone'))
  await read
}

test('a further call whose caller has gone waits for the budget', async () => {
  const world = await cart((world) => metered(world, 1000, () => 1))
  await abortAfter(world, 100)
  await world.idle()
  expect({ ...world.fetch }).toMatchObject({ calls: 2, peak: 1 })
  expect(await world.cache.get('a')).toMatchObject({ lines: [{ stock: 1 }, { stock: 1 }] })
})

test('a further call is not made once an earlier one has failed the job', async () => {
  const world = await cart(() => vi.fn(() => Promise.reject(new Error('down'))))
  const others = { instance: 'other', sequence: 1, held: 1, ttl: 60_000, urgent: 0, background: 0 }
  await world.store.claim('sw!budget:stock', { ...others, concurrency: 1, perSecond: undefined })
  await expect(world.clock.run(world.cache.get('a'))).rejects.toThrow('could not be hydrated')
  await world.clock.advance(1000)
  expect(world.fetch).toHaveBeenCalledOnce()
})

test("a slot of this process's share goes unused if its caller leaves before the call", async () => {
  const world = await cart(
    () => vi.fn(never),
    (store, { sleep }) => ({
      ...store,
      claim: () => Promise.reject(new Error('OOM')),
      write: (writes) => sleep(100).then(() => store.write(writes)),
    }),
  )
  await world.clock.advance(1000)
  await abortAfter(world, 50)
  await world.clock.advance(1000)
  expect(world.fetch).not.toHaveBeenCalled()
  expect(world.takeErrors()).not.toEqual([])
})
