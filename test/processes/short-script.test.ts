import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { startRedis, type TestRedis, until } from '../support/redis.js'

let server: TestRedis
beforeAll(async () => {
  server = await startRedis()
})
afterAll(() => server?.stop())

const NODE_REDIS = "await (await import('redis')).createClient({ url }).connect()"

test.each([
  ['calls process.exit', 'url', '', 'process.exit()'],
  ['calls process.exit, with node-redis', NODE_REDIS, '', 'process.exit()'],
  ['calls process.exit, with tags', 'url', "tags: () => ['all']", 'process.exit()'],
  ['closes its client, with tags', 'url', "tags: () => ['all']", 'await client.close()'],
])('a script that reads once and %s has stored its entry', async (_, connection, options, ending) => {
  const prefix = randomUUID()
  const program = `
    import { contract, createClient } from 'stillwarm'
    import { redisStore } from 'stillwarm/redis'
    import { z } from 'zod'
    const url = '${server.url}'
    const client = createClient({ store: redisStore(${connection}), prefix: '${prefix}', storeTimeout: '20s' })
    await client.cache(contract('word').version(1, z.string()), { ttl: '1h', load: () => 'kept', ${options} }).get('a')
    ${ending}`
  await promisify(execFile)(process.execPath, ['--input-type=module', '--eval', program], { timeout: 40_000 })
  const stored = () => server.command<string>('get', `${prefix}:word:a`)
  await until('Redis has the commit', async () => (await stored()).includes('kept'))
  expect(await server.command('pttl', `${prefix}:word:a`)).toBeGreaterThan(3_000_000)
})
