import { expect, test } from 'vitest'
import { z } from 'zod'
import { withStore } from '../../src/cli/store.js'
import { publish } from '../../src/gate/publish.js'
import { recordCode } from '../../src/gate/records.js'
import { contract } from '../../src/index.js'
import { encodeBuild } from '../../src/registry/fleet.js'
import { card, expectText, open } from './browser.js'
import { dashboard, instance, midMigration, redis, SECRET_VALUE } from './support.js'

const markup = (place: string): string => `"'><mark onclick=alert(1)>${place}</mark>&amp;`

test('markup from the store stays text, wherever it is shown', async () => {
  const store = await redis()
  const [field, source, derived, initial] = ['field', 'source', 'derived', 'initial'].map(markup)
  const V1 = z.object({ [source]: z.literal(markup('type')) })
  const V2 = V1.extend({ [derived]: z.string(), note: z.string() })
  const v1 = contract('user').version(1, V1)
  const v2 = v1.version(2, V1.extend({ [field]: z.string() }), { hydrate: { [field]: 'background' } })
  const other = contract('other')
    .version(1, z.object({ [source]: z.string(), kind: z.literal(markup('type')) }))
    .version(2, V2.omit({ [source]: true }), {
      up: (old) => ({ [derived]: old[source] }),
      initial: { note: initial },
    })
  await withStore({ url: store.url, prefix: 'sw' }, async ({ link, keyspace }) => {
    // No client would take these names, but anything may have written to the store.
    const { user, other: record } = Object.fromEntries(recordCode([v2, other], new Map(), true))
    const renamed = { ...record, compatibility: markup('mode') }
    await publish(new Map(Object.entries({ user, [markup('contract')]: renamed })), { link, keyspace })
    const origins = [{ name: `\u202e${markup('idle')}`, concurrency: 1 }]
    const value = encodeBuild([{ contract: markup('user'), versions: [[1, 'a']], entryLife: 1, origins }], 0)
    await link.call((it) => it.roster(keyspace.control('builds'), { member: 'x', value, ttl: 600_000 }))
  })
  await instance(store.url)
    .cache(v1, { ttl: '1h' })
    .set(1, { [source]: markup('type') })
  const hydrate = { [field]: { origin: markup('origin'), fetch: () => '' } }
  instance(store.url).cache(v2, { ttl: '1h', hydrate })
  await store.command('copy', 'sw:user:1', `sw:${markup('key')}:1`)
  await store.command('set', 'sw!backfill:user', '{"id":"x","version":2}')
  const report = { state: markup('state'), scanned: 0, completed: 0, skipped: 0, failed: 0 }
  await store.command('set', 'sw!backfill-report:x', JSON.stringify(report))

  const page = await open((await dashboard(store.url)).link)
  await card(page, markup('origin')).waitFor()
  await expectText(card(page, 'user')).toContain(`${field} pending 1`)
  for (const summary of await page.getByText('History and lineage').all()) await summary.click()
  const text = await page.getByRole('main').innerText()
  for (const place of 'contract mode key state origin user source derived type'.split(' ')) {
    expect(text).toContain(place === 'type' ? '<mark onclick=alert(1)>type</mark>' : markup(place))
  }
  expect(text).toContain(`derived from ${source}`)
  expect(text).toContain('>initial</mark>')
  expect(text).toContain(`\\u202e${markup('idle')}`)

  await card(page, markup('origin')).getByRole('button', { name: 'Pause' }).click()
  await expect.poll(() => store.command('get', `sw!throttle:${markup('origin')}`)).toBe('{"paused":true}')

  await store.command(
    'set',
    'sw!registry',
    JSON.stringify({ format: 1, contracts: { [markup('error')]: 1 } }),
  )
  await expectText(page.locator('#notices')).toContain(markup('error'))
  expect(await page.locator('mark').count()).toBe(0)
})

test('no password and no cached value reaches the page or the terminal', async () => {
  const store = await redis('--requirepass', 'open-sesame')
  const { cache } = await midMigration(store.url)
  await cache.get(0, { need: ['tier'] })
  await store.command('set', 'sw!backfill:user', '{"id":"x","version":3}')
  const report = { state: 'failed', error: SECRET_VALUE, scanned: 1, completed: 0, skipped: 0, failed: 1 }
  await store.command('set', 'sw!backfill-report:x', JSON.stringify(report))

  for (const [url, awaited] of [
    [store.url, 'Backfill failed'],
    [store.url.replace('open-sesame', 'wrong-sesame'), 'The store cannot be read'],
  ]) {
    const { link, origin, token, output } = await dashboard(url)
    const page = await open(link)
    await expectText(page.getByRole('main')).toContain(awaited)
    const all = [
      await page.content(),
      await (await fetch(`${origin}/api/snapshot`, { headers: { authorization: `Bearer ${token}` } })).text(),
      output.out,
      output.err,
    ]
    expect(all.join()).toContain(`127.0.0.1:${store.port}`)
    expect(all.join()).not.toMatch(new RegExp(`sesame|${SECRET_VALUE}`))
  }
})
