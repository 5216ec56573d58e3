import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest'
import { infer } from '../../src/ops/init/infer.js'
import { recognise } from '../../src/ops/init/recognise.js'
import { adoptSource, contractSource } from '../../src/ops/init/source.js'
import { project } from '../cli/project.js'
import { range } from '../support/fleet.js'
import { startRedis, type TestRedis } from '../support/redis.js'
import { LIBRARIES } from './old-libraries.js'

let redis: TestRedis
beforeAll(async () => {
  redis = await startRedis({ args: ['--rename-command', 'KEYS', ''] })
})
afterAll(() => redis.stop())
beforeEach(() => redis.command('flushall').then(() => {}))

const AWKWARD = `it's */ \`\${a}\`\n`

const user = (id: string) => ({
  id: Number(id),
  role: 'secret-role',
  joined: new Date(1e12),
  manager: id === '0' ? null : { name: 'secret-name' },
  ...(Number(id) % 2 === 0 && { nickname: 'secret-nick' }),
  scores: { [`secret${'abcdefghijklmnopqrst'[id]}`]: 1 },
  owners: { secretAda: true, secretBo: true },
  [AWKWARD]: true,
})

test.each(Object.keys(LIBRARIES))('%s is recognised', async (format) => {
  const { prefix, start } = LIBRARIES[format]
  await (await start(redis.url)).set('1', { value: 1, at: new Date() })
  expect(recognise([Buffer.from(await redis.command<string>('get', `${prefix}1`))])).toBe(format)
})

test('one marker shows telejson, unless a date is unmarked', () => {
  const formatOf = (...values) => recognise(values.map((it) => Buffer.from(JSON.stringify(it))))
  expect(formatOf(1, 2, ['_undefined_'])).toBe('telejson')
  expect(formatOf(1, new Date(5), ['_undefined_'])).toBe('json')
})

test('init writes a contract that locks, checks and adopts, with no data in it', async () => {
  const old = await LIBRARIES.bentocache.start(redis.url)
  for (const id of range(20)) await old.set(id, user(id))
  await redis.command('set', 'bentocache:user:broken', 'secret-garbage')
  await redis.command('hset', 'bentocache:user:hash', 'a', 'b')
  const folder = project({ 'user.ts': 'interface User { manager: { name: string }; nickname?: string }' })
  const { code, out } = await folder.run(`init --match bentocache:user:* --url ${redis.url}`)
  expect([code, out]).toEqual([0, expect.stringContaining('20 of 21 samples fit')])
  const source = folder.read('user.contract.ts')
  expect(source + out).not.toContain('secret')
  expect(source).toContain('manager: z.object({ name: z.string() }).nullable()')
  expect(source).toContain('nickname: z.string().optional()')
  expect([(await folder.run('lock')).code, (await folder.run('check')).code]).toEqual([0, 0])

  folder.write('user.mjs', source)
  folder.write(
    'main.mjs',
    `import { createClient } from 'stillwarm'
    import { redisStore } from 'stillwarm/redis'
    import { userContract } from './user.mjs'
    const client = createClient({ store: redisStore('${redis.url}'), storeTimeout: '20s' })
    const user = await client.cache(userContract, { ttl: '1h', ${/adopt: .*/.exec(out)} }).get('2')
    console.log(JSON.stringify([user, user.joined instanceof Date]))
    await client.close()`,
  )
  const served = JSON.parse((await folder.node(['main.mjs'])).out)
  expect(served).toEqual(JSON.parse(JSON.stringify([user('2'), true])))
}, 60_000)

test.each([
  ['--match user:*', /user\.contract\.ts exists/],
  ['--match nobody:*', /No string key matches/],
  ['--match user:', /must have one \*/],
  ['--match blob:*', /None of the 1 samples is JSON/],
])('init %s writes nothing, and says why', async (line, message) => {
  await redis.command('mset', 'user:1', '{}', 'blob:1', 'x')
  const folder = project({ 'user.contract.ts': 'mine' })
  const { code, err } = await folder.run(`init ${line} --url ${redis.url}`)
  expect([code, err, folder.read('user.contract.ts')]).toEqual([2, expect.stringMatching(message), 'mine'])
})

test.each([
  [[{ 'a@b.c': 1 }], 'z.record(z.string(), z.number())'],
  [
    [
      { 17: 'a', 18: 'b' },
      { 17: 'a', 18: 'b' },
      { 17: 'a', 18: 'b' },
    ],
    'z.record(z.string(), z.string())',
  ],
  [[{ ada: true, bo: true }, { cy: true }], 'z.record(z.string(), z.boolean())'],
  [[{ sku1: 1, sku2: 1, sku3: 1 }], 'z.record(z.string(), z.number())'],
  [
    [{ line1: 'a', line2: 'b', zip: 'c' }],
    'z.object({ line1: z.string(), line2: z.string(), zip: z.string() })',
  ],
  [[{ a: null, b: [] }], 'z.object({ a: z.unknown(), b: z.array(z.unknown()) })'],
  [['2020-01-01T00:00:00.000Z', null], 'z.date().nullable()'],
  [['2020-01-01T00:00:00.000Z', 'soon'], 'z.string()'],
  [[[1, 'a']], 'z.array(z.union([z.number(), z.string()]))'],
  [[{ ada: 1, bo: 'x' }], 'z.record(z.string(), z.union([z.number(), z.string()]))'],
  [range(9).map(() => ({ ada: 1, bo: 2 })), 'z.record(z.string(), z.number())'],
  [range(9).map((at) => ({ ada: 1, [Number(at) % 2 ? 'bo' : 'cy']: 2 })), 'z.record(z.string(), z.number())'],
  [range(3).map(() => ({ id: 1, name: 'x' })), 'z.object({ id: z.number(), name: z.string() })'],
])('%j is %s', (values, schema) => {
  const known = new Set(['line1', 'line2', 'zip', 'a', 'b'])
  expect(contractSource('it', infer(values, known))).toContain(`const V1 = ${schema}\n`)
})

test('a pattern stays text in the option', () => {
  const { adopt } = new Function(`return { ${adoptSource({ prefix: AWKWARD, suffix: '\\' }, 'json')} }`)()
  expect(adopt.key('7')).toBe(`${AWKWARD}7\\`)
})
