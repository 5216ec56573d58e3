import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import { command, dashboard, midMigration, redis } from './support.js'

const PAUSE = '{"origin":"payments","paused":true}'

/** Not `fetch`, which chooses its own Host. */
function ask(origin: string, path: string, headers = {}, body?: string) {
  return new Promise<{ status?: number; policy: unknown; body: string }>((resolve, reject) => {
    request(origin, { path, headers, method: body === undefined ? 'GET' : 'POST' }, async (response) => {
      const policy = response.headers['content-security-policy']
      resolve({ status: response.statusCode, policy, body: await text(response) })
    })
      .on('error', reject)
      .end(body)
  })
}

async function serving(...args: string[]) {
  const store = await redis()
  await midMigration(store.url)
  const { origin, token } = await dashboard(store.url, ...args)
  const own = { authorization: `Bearer ${token}`, 'content-type': 'application/json', origin }
  const read = (headers = {}) =>
    ask(origin, '/api/snapshot', { authorization: own.authorization, ...headers })
  await expect.poll(async () => (await read()).body).toContain('payments')
  const post = async (headers: object, body = PAUSE) =>
    (await ask(origin, '/api/throttle', { ...own, ...headers }, body)).status
  return { store, origin, token, read, post, throttles: () => store.command('keys', 'sw!throttle:*') }
}

test('a change needs the token, the right Host and Origin, and a small, sound body', async () => {
  const { post, token, throttles } = await serving()
  const refusals: [status: number, headers: object, body?: string][] = [
    [401, { authorization: '' }],
    [401, { authorization: `Bearer ${token.slice(0, -1)}` }],
    [403, { host: 'rebound.example', origin: 'http://rebound.example' }],
    [403, { host: 'localhost.example', origin: 'http://localhost.example' }],
    [403, { origin: 'http://127.0.0.1:1' }],
    [403, { origin: 'null' }],
    [403, { 'sec-fetch-site': 'same-site' }],
    [415, { 'content-type': 'text/plain' }],
    [413, {}, PAUSE.padEnd(5000)],
    [413, { 'transfer-encoding': 'chunked' }, PAUSE.padEnd(5000)],
    [400, {}, '{'],
    [400, {}, 'null'],
    [400, {}, '{"origin":"payments","paused":"yes"}'],
    [400, {}, '{"origin":"payments","concurrency":1.5}'],
    [400, {}, '{"origin":"payments","perSecond":-1}'],
    [404, {}, '{"origin":"nobody","paused":true}'],
  ]
  for (const [status, headers, body] of refusals) {
    expect(await post(headers, body), JSON.stringify([headers, body?.trim()])).toBe(status)
  }
  expect(await throttles()).toEqual([])
  expect(await post({})).toBe(200)
  expect(await throttles()).toEqual(['sw!throttle:payments'])
})

test.for([{ args: [] }, { args: ['--read-only'] }])(
  'reading needs the token, given $args',
  async ({ args }) => {
    const { origin, token, read } = await serving(...args)
    const bare = await fetch(`${origin}/api/snapshot`)
    expect([bare.status, bare.headers.get('www-authenticate')]).toEqual([401, 'Bearer'])
    expect(await bare.json()).toEqual({ error: expect.stringContaining('Open the link') })
    for (const authorization of ['Bearer ', `Bearer ${token.slice(0, -1)}`]) {
      expect((await read({ authorization })).status).toBe(401)
    }
    expect((await read()).status).toBe(200)
  },
)

test('--read-only takes no change, even with the token', async () => {
  const { post, throttles } = await serving('--read-only')
  expect([await post({}), await throttles()]).toEqual([403, []])
})

test('only this page may read, and only its own files are served', async () => {
  const { origin, token, read } = await serving()
  const statusOf = async (path: string, headers = {}) =>
    (await ask(origin, path, { authorization: `Bearer ${token}`, ...headers })).status
  expect(await statusOf('/api/snapshot', { host: 'rebound.example' })).toBe(403)
  expect(await statusOf('/api/snapshot', { 'sec-fetch-site': 'cross-site' })).toBe(403)
  expect(await statusOf('/api/snapshot', { host: 'localhost:9000' })).toBe(200)
  expect(await statusOf('/../server.js')).toBe(404)
  expect((await read()).body).not.toContain(token)

  const { status, policy } = await ask(origin, '/', { 'sec-fetch-site': 'cross-site' })
  expect(status).toBe(200)
  expect(policy).toMatch(/^default-src 'none'.*frame-ancestors 'none'/)
  expect(policy).not.toMatch(/unsafe|\*/)
})

test('the store is read at one pace, however many pages ask', async () => {
  const { store, read } = await serving()
  const began = performance.now()
  await store.command('config', 'resetstat')
  for (let round = 0; round < 30; round++) {
    await Promise.all(Array.from({ length: 10 }, () => read()))
  }
  await expect.poll(() => store.command('info', 'commandstats')).toContain('cmdstat_scan')
  const stats = await store.command<string>('info', 'commandstats')
  // The bound grows with the time taken, so a slow machine cannot fail it.
  const seconds = (performance.now() - began) / 1000
  const callsOf = (name: string) => Number(new RegExp(`cmdstat_${name}:calls=(\\d+)`).exec(stats)?.[1])
  expect(callsOf('scan')).toBeLessThanOrEqual(2 + seconds / 2)
  expect(callsOf('mget')).toBeLessThanOrEqual(20 + 10 * seconds)
  expect(stats).not.toContain('cmdstat_keys')
})

test('--json prints the link; a taken port and a bad option exit with 2', async () => {
  const { url } = await redis()
  const { origin, link, output, child, exitCode } = await dashboard(url, '--json')
  for (const [args, message] of [
    [['--port', new URL(origin).port], 'Give another --port'],
    [['--port', 'http'], '--port'],
    [['--sample', '0'], '--sample'],
  ] as const) {
    const failed = command(url, ...args)
    expect([await failed.exitCode, failed.output.err]).toEqual([2, expect.stringContaining(message)])
  }
  child.kill('SIGTERM')
  expect([await exitCode, JSON.parse(output.out)]).toEqual([0, { url: link }])
})
