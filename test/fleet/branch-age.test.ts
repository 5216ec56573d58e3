import { expect, test } from 'vitest'
import { createClient, memoryStore } from '../../src/index.js'
import { fakeClock } from '../../src/testing/fake-clock.js'
import { words } from '../support/fleet.js'

test("a branch's delete still holds once its own keys have expired", async () => {
  const clock = fakeClock()
  const store = memoryStore({ clock })
  async function inClient(options, use) {
    const client = createClient({ store, clock, ...options })
    const result = await clock.run(use(client.cache(words, { ttl: '30d' })))
    await clock.run(client.close())
    return result
  }
  await inClient({}, (cache) => cache.set('a', 'base'))
  await inClient({ branch: 'pr-12' }, (cache) => cache.delete('a'))
  await clock.advance(8 * 86_400_000)
  expect(await inClient({ branch: 'pr-12' }, (cache) => cache.get('a'))).toBeUndefined()
  expect(await inClient({}, (cache) => cache.get('a'))).toBe('base')
})
