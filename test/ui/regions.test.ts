import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { contract, createClient } from '../../src/index.js'
import { regionalStore } from '../../src/regions/index.js'
import { redisStore } from '../../src/store/redis/index.js'
import { expectText, open } from './browser.js'
import { dashboard, redis } from './support.js'

test("the page shows each region's lag and backlog, and leaves budgets to home", async () => {
  const [eu, us] = [await redis(), await redis()]
  const regions = { eu: redisStore(eu.url), us: redisStore(us.url) }
  const store = regionalStore({ here: 'us', home: 'eu', regions, maxLag: '3s' })
  for (const name of ['error', 'lag'] as const) store.on(name, () => {})
  const client = createClient({ store, storeTimeout: '20s' })
  onTestFinished(() => client.close())
  const cache = client.cache(contract('item').version(1, z.string()), { ttl: '1h', load: async () => '' })
  await cache.deleteMany(['a', 'b'])

  const page = await open((await dashboard(us.url)).link)
  const table = page.getByRole('table', { name: 'Regions' })
  await expectText(table).toMatch(/eu \(home\) \d+ ms 2 Heard from/)
  await expectText(page.locator('#origins-away')).toContain('the URL of eu')
  expect(await page.getByRole('button', { name: /pause/i }).count()).toBe(0)
  await eu.stop()
  await expectText(table).toMatch(/eu \(home\) \d+ s 2 Not heard from: serving nothing older than 3 s/)
})
