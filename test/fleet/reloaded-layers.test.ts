import { expect, test } from 'vitest'
import { z } from 'zod'
import { fleet, words } from '../support/fleet.js'

// Version 2 can use nothing of version 1's, so it appends a value of its own.
const reloaded = words.version(2, z.string(), { reload: true })
const origins = { word: { overBudget: 'call' } }
const ttl = '1h'
const tags = () => ['tag']

/** An untagged value, then an invalidation that misses it, then another version's reload with the tag. */
async function taggedTooLate() {
  const world = fleet()
  const untagged = world.client().cache(words, { ttl })
  await untagged.set('a', 'old')
  await world.client().invalidateTags(['tag'])
  await world
    .client({ origins })
    .cache(reloaded, { ttl, tags, load: () => 'new' })
    .get('a')
  expect(await world.layers('sw:word:a')).toEqual(['value 1', 'value 2', 'tags 2'])
  return { untagged, tagged: world.client().cache(words, { ttl, tags, load: () => 'new' }) }
}

test('a tag that came with a reload does not vouch for an older value beside it', async () => {
  const { tagged } = await taggedTooLate()
  expect(await tagged.get('a')).toBe('new')
})

test('nor does an update of the older value take that tag over', async () => {
  const { untagged, tagged } = await taggedTooLate()
  await untagged.update('a', (word) => `${word}!`)
  expect(await tagged.get('a')).toBe('new')
})

test('an update does not make a reloaded value any fresher', async () => {
  const world = fleet()
  await world.client().cache(words, { ttl }).set('a', 'old')
  const cache = world
    .client({ origins })
    .cache(reloaded, { ttl: { max: ttl, of: () => 100 }, load: () => 'new' })
  await cache.get('a')
  await world.clock.advance(90)
  expect(await cache.update('a', (word) => `${word}!`)).toBe('new!')
  await world.clock.advance(10)
  expect(await cache.peek('a')).toBeUndefined()
})
