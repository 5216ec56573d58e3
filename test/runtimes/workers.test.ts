import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { startRedis, type TestRedis, until } from '../support/redis.js'
import { watchCommands } from './commands.js'
import { load, REPO } from './install.js'

let server: TestRedis
let workerd: { ready: Promise<URL>; dispatchFetch(url: string): Promise<Response>; dispose(): Promise<void> }

beforeAll(async () => {
  server = await startRedis()
  // As Wrangler does it, with `require` of Node's modules left to the runtime.
  const { outputFiles } = await load('esbuild').build({
    entryPoints: [join(REPO, 'test/runtimes/programs/worker.mjs')],
    bundle: true,
    write: false,
    format: 'esm',
    platform: 'node',
    conditions: ['workerd', 'worker'],
    banner: {
      js: "import { createRequire as requireIn } from 'node:module'; const require = requireIn('/');",
    },
  })
  workerd = new (load('miniflare').Miniflare)({
    cf: false,
    host: '127.0.0.1',
    modules: [{ type: 'ESModule', path: 'worker.mjs', contents: outputFiles[0].text }],
    compatibilityDate: '2026-04-01',
    compatibilityFlags: ['nodejs_compat'],
    bindings: { REDIS_URL: server.url },
  })
  await workerd.ready
}, 60_000)

afterAll(() => Promise.all([workerd?.dispose(), server?.stop()]))

async function get(path: string, query = {}) {
  return (await workerd.dispatchFetch(`http://127.0.0.1${path}?${new URLSearchParams(query)}`)).json()
}

/** Makes a request with a client of its own, and waits for what it left to `waitUntil`. */
async function own(query) {
  const answer = await get('/own', query)
  await until('every client has closed', async () => (await get('/state')).open === 0)
  expect((await get('/state')).errors).toEqual([])
  return answer
}

test('clients of separate requests load, hit, migrate and delete', async () => {
  const user = { prefix: 'life', key: 'ada' }
  const value = { name: 'ada', joined: new Date(0).toJSON() }
  expect(await own({ ...user, version: 'v1' })).toMatchObject({ value, source: 'origin' })
  expect(await own({ ...user, version: 'v1' })).toMatchObject({ value, source: 'store' })
  expect(await own({ ...user, version: 'v2' })).toMatchObject({ value, pending: ['tier'] })
  expect(await own({ ...user, version: 'v2' })).toMatchObject({ value: { tier: 'hydrated' }, pending: [] })
  await own({ ...user, version: 'v2', action: 'delete' })
  expect(await own({ ...user, version: 'v2' })).toMatchObject({ value: { tier: 'loaded' } })
  expect(await own({ ...user, action: 'note' })).toEqual({ text: 'ada' })
})

test('requests at the same time are all served, and count as one instance', async () => {
  const query = { prefix: 'burst', version: 'v2', key: 'ada' }
  const answers = await Promise.all(Array.from({ length: 20 }, () => own(query)))
  expect(answers.map(({ value }) => value.tier)).toEqual(Array(20).fill('loaded'))
  // The other two fields are the roster's own: its start, and its summary.
  expect(await server.command('hlen', 'burst!instances')).toBe(3)
})

test('a hit costs one read, and the fleet hears of the worker only once in a heartbeat', async () => {
  const query = { prefix: 'cost', version: 'v2', key: 'ada' }
  await own(query)
  const take = await watchCommands(server)
  const costs = []
  await until('a request has sent a heartbeat, after ten that did not', async () => {
    await own(query)
    costs.push((await take()).sent)
    return costs.length > 10 && costs.some((sent) => sent.includes('evalsha'))
  })
  const [cheapest, ...others] = costs.toSorted((a, b) => a.length - b.length)
  console.info('a request:', cheapest, 'with a heartbeat:', others.at(-1))
  expect(cheapest.filter((name) => !['info', 'client'].includes(name))).toEqual(['mget'])
  expect(others[others.length >> 1]).toEqual(cheapest)
  expect(others.at(-1).length).toBeLessThan(16)
})

test.each(['client', 'store'])('a %s that is shared across requests says what to do', async (what) => {
  expect(await get(`/shared-${what}`)).toMatchObject({ name: 'ada' })
  expect((await get(`/shared-${what}`)).error).toMatch(`${what} belongs to another request. On Cloudflare`)
})

test('so does a client that is made at start-up', async () => {
  expect((await get('/start-up')).error).toMatch('was made outside a request. On Cloudflare')
})
