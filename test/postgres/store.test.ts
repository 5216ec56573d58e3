import { execFileSync } from 'node:child_process'
import { inspect } from 'node:util'
import pg from 'pg'
import { contract, createClient } from 'stillwarm'
import { postgresStore } from 'stillwarm/postgres'
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { z } from 'zod'
import { APPLIED, LONG, put, remove } from '../../src/testing/conformance-kit.js'
import { seededRandom } from '../../src/testing/seeded-random.js'
import { project, user, V1 } from '../cli/project.js'
import { until } from '../support/redis.js'
import { PASSWORD, startServer, type TestPostgres } from './support/server.js'

let server: TestPostgres

beforeAll(async () => {
  // A server that is tuned for speed, and would sit on a commit for ten seconds.
  server = await startServer({ synchronous_commit: 'off', wal_writer_delay: '10s' })
})
afterEach(() => {
  server.relay.onRequest = () => {}
  vi.useRealTimers()
})
afterAll(() => server.stop())

const range = (count: number) => Array.from({ length: count }, (_, at) => at)
const failure = (work: Promise<unknown>) =>
  work.then(
    () => expect.unreachable(),
    (error) => error,
  )
const texts = contract('text').version(1, z.string())

function open(table: string, target = server.url) {
  const store = postgresStore(target, { table })
  onTestFinished(store.retain())
  return store
}

function listenTo(store, channel = 'changes') {
  const heard = { keys: [], isUp: false, refusals: [] }
  store.subscribe(channel, {
    message: (key) => heard.keys.push(key),
    up: () => Object.assign(heard, { isUp: true }),
    down: () => Object.assign(heard, { isUp: false }),
    refused: ({ message }) => heard.refusals.push(message),
  })
  return heard
}

describe('the table', () => {
  test('is made once when sixteen instances start together', async () => {
    const from = server.postgres.log.length
    // Connected beforehand, or the first would have finished before the others arrived.
    const pools = range(16).map(() => new pg.Pool({ connectionString: server.postgres.url }))
    onTestFinished(() => Promise.all(pools.map((pool) => pool.end())))
    await Promise.all(pools.map((pool) => pool.query('SELECT')))
    const results = await Promise.all(pools.map((pool, at) => open('crowd', pool).write([put(`${at}`, '')])))
    expect(results.flat()).toEqual(Array(16).fill(APPLIED))
    expect(server.postgres.log.slice(from)).not.toContain('ERROR')
  })

  test('is made again after it is dropped', async () => {
    const store = open('dropped')
    await store.write([put('a', 'A')])
    await server.sql('DROP TABLE dropped')
    expect(await store.read(['a'])).toEqual([null])
    expect(await store.write([put('a', 'B')])).toEqual([APPLIED])
  })

  test('serves a role that may create nothing, once another has made it', async () => {
    await server.sql("CREATE ROLE modest LOGIN PASSWORD 'pw'")
    await server.sql('REVOKE CREATE ON SCHEMA public FROM PUBLIC')
    const store = open('granted', server.url.replace(`app:${PASSWORD}`, 'modest:pw'))
    await expect(store.read(['a'])).rejects.toThrow(
      /could not be made.*permission denied.*Connect once as a role/,
    )
    await open('granted').read(['a'])
    await server.sql('GRANT SELECT, INSERT, UPDATE, DELETE ON granted TO modest')
    expect(await store.write([put('a', 'A')])).toEqual([APPLIED])
  })

  test("is refused if it is the application's own, which is left alone", async () => {
    await server.sql("CREATE TABLE sessions AS SELECT 'a'::bytea AS id, 1::bigint AS expires")
    await expect(open('sessions').write([put('a', '')])).rejects.toThrow(/name another with the table option/)
    expect(await server.sql('SELECT FROM sessions')).toHaveLength(1)
  })

  test('is swept of expired rows, and of no others', async () => {
    await open('swept').write([put('long', ''), put('forever', '', 'always', 'forever')])
    await server.sql(
      "INSERT INTO swept SELECT n::text::bytea, NULL, '', n, 'item:' FROM generate_series(1, 2500) n",
    )
    const store = open('swept')
    expect((await store.scan('', undefined, 5000)).keys).toEqual(['forever', 'long'])
    await store.write([put('long', 'again')])
    await until('only two rows are left', async () => (await server.sql('SELECT FROM swept')).length === 2)
    expect(await store.read(['long', 'forever'])).not.toContain(null)
  })

  test('is swept by heartbeats too, which take no further statement for a few rows', async () => {
    const store = open('beaten')
    const beat = () => store.roster('roster', { member: 'a', value: '', ttl: LONG })
    const addExpired = (count) =>
      server.sql(
        `INSERT INTO beaten SELECT n::text::bytea, NULL, '', n, 'item:' FROM generate_series(1, ${count}) n`,
      )
    await beat()
    await store.read(['a'])
    await addExpired(50)
    server.relay.onRequest = vi.fn()
    await beat()
    expect(server.relay.onRequest).toHaveBeenCalledTimes(1)
    expect(await server.sql('SELECT FROM beaten')).toHaveLength(1)
    await addExpired(2500)
    await beat()
    await until('only the roster is left', async () => (await server.sql('SELECT FROM beaten')).length === 1)
  })
})

describe.each(['read\\ committed', 'serializable'])('instances that compete, at %s', (isolation) => {
  const fleet = () => {
    const options = encodeURIComponent(`-c default_transaction_isolation=${isolation}`)
    return range(6).map(() => open('contended', `${server.postgres.url}?options=${options}`))
  }

  test('never deadlock over batches of the same keys in any order', async () => {
    const random = seededRandom(1)
    const batch = () =>
      range(30)
        .map((at) => ({ at, order: random() }))
        .sort((a, b) => a.order - b.order)
        .map(({ at }) => (random() < 0.3 ? remove(`key${at}`) : put(`key${at}`, 'value')))
    await Promise.all(
      fleet().map(async (store) => {
        for (const _ of range(5)) expect(await store.write(batch())).toEqual(Array(30).fill(APPLIED))
      }),
    )
    expect(server.postgres.log).not.toContain('deadlock detected')
  })

  test('lose no member of a roster', async () => {
    const names = (instance) => range(15).map((at) => `${instance} \0"é😀 ${at}`)
    await Promise.all(
      fleet().map(async (store, instance) => {
        for (const member of names(instance))
          await store.roster(`roster ${isolation}`, { member, value: member, ttl: LONG })
      }),
    )
    const { members } = await open('contended').roster(`roster ${isolation}`)
    expect(members).toEqual(
      new Map(
        range(6)
          .flatMap(names)
          .map((name) => [name, name]),
      ),
    )
  })

  test('lose no bump of a tally', async () => {
    const counts = []
    await Promise.all(
      fleet().map(async (store) => {
        for (const _ of range(15))
          counts.push((await store.tally(isolation, { bump: ['a'], ask: [], ttl: LONG })).count)
      }),
    )
    expect(counts.sort((a, b) => a - b)).toEqual(range(90).map((at) => at + 1))
  })
})

test('any key is stored, scanned and notified as it is', async () => {
  const long = 'é'.repeat(4096)
  const keys = [
    '',
    '\0',
    '%',
    '_',
    'a',
    '\\',
    "'); DROP TABLE texts; --",
    '{NULL}',
    long,
    `${long}a`,
    `${long}b`,
  ]
  keys.push(`x${long}`, 'x'.repeat(512), 'x'.repeat(513), 'x'.repeat(30_000))
  const store = open('texts')
  const channel = `"\0${long}`
  const heard = listenTo(store, channel)
  await until('it listens', () => heard.isUp)
  await store.write(keys.map((key) => ({ ...put(key, key), notify: channel })))
  expect((await store.read(keys)).map(String)).toEqual(keys)
  for (const prefix of keys) {
    const { keys: found } = await store.scan(prefix, undefined, 100)
    expect(found.sort()).toEqual(keys.filter((key) => key.startsWith(prefix)).sort())
  }
  await until('every key is heard', () => heard.keys.length >= keys.length)
  expect(heard.keys).toEqual(keys)
})

test("expiry goes by the server's clock, when this machine's is an hour slow", async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - 3_600_000, shouldAdvanceTime: true })
  await open('skewed').write([put('a', '')])
  const [{ life }] = await server.sql(
    'SELECT (expires - extract(epoch FROM now()) * 1000)::float8 AS life FROM skewed',
  )
  expect(Math.abs(life - LONG)).toBeLessThan(60_000)
})

test("a heartbeat alone sets the store's clock, at first and after this machine's has moved", async () => {
  const store = open('skewed')
  for (const skew of [-3_600_000, 3_600_000]) {
    vi.useFakeTimers({ toFake: ['Date'], now: vi.getRealSystemTime() + skew, shouldAdvanceTime: true })
    await store.roster('roster', { member: 'a', value: '', ttl: LONG })
    expect(Math.abs(store.now() - vi.getRealSystemTime())).toBeLessThan(60_000)
    vi.useRealTimers()
  }
})

describe('failures', () => {
  test('an acknowledged delete outlasts a crash, and the store carries on', async () => {
    const store = open('durable')
    const onChange = vi.fn()
    store.watch(onChange)
    const heard = listenTo(store)
    await store.write([put('deleted', 'old'), put('kept', 'old')])
    await server.sql('CHECKPOINT')
    await store.write([remove('deleted')])
    await until('it listens', () => heard.isUp)
    await server.postgres.crash()
    await until('it stands down', () => !heard.isUp)
    await expect(store.write([remove('kept')])).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' })
    await server.postgres.start()
    expect(await store.read(['deleted', 'kept'])).toEqual([null, Buffer.from('old')])
    await until('it listens again, and has seen that the server is new', async () => {
      await store.read(['kept'])
      return heard.isUp && onChange.mock.calls.length === 1
    })
  })

  test('a heartbeat outlasts a crash, and the next one tells that the server is new', async () => {
    const store = open('restarted')
    const onChange = vi.fn()
    store.watch(onChange)
    await store.roster('roster', { member: 'a', value: 'A', ttl: LONG })
    await server.postgres.crash()
    await server.postgres.start()
    const { members } = await store.roster('roster', { member: 'b', value: 'B', ttl: LONG })
    expect(Object.fromEntries(members)).toEqual({ a: 'A', b: 'B' })
    expect(onChange).toHaveBeenCalledTimes(1)
  })

  test('a write whose reply is lost rejects, and is not sent again', async () => {
    const store = open('lossy')
    await store.read(['a'])
    const sent = vi.fn(() => 'lose the reply')
    server.relay.onRequest = (text) => text.includes('lossy_set_1') && sent()
    await expect(store.write([put('a', 'A')])).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' })
    expect(sent).toHaveBeenCalledTimes(1)
  })

  test('a delete goes through when the idle connection turns out to be dead', async () => {
    const store = open('thawed')
    await store.write([put('a', 'A')])
    server.relay.onRequest = vi.fn().mockImplementationOnce((_, socket) => socket.destroy())
    expect(await store.write([remove('a')])).toEqual([APPLIED])
    expect(await server.sql('SELECT FROM thawed')).toEqual([])
  })

  test('a listener whose connection falls silent stands down, and then listens on another', async () => {
    const heard = listenTo(open('silent'))
    await until('it listens', () => heard.isUp)
    const down = vi.fn()
    server.relay.onRequest = (text) => text.includes('LISTEN') && !heard.isUp && down()
    for (const socket of server.relay.listeners) socket.pause()
    await until('it has stood down, and is back', () => down.mock.calls.length > 0 && heard.isUp)
  })

  test('a local tier serves nothing that was deleted while its process was frozen', async () => {
    const client = createClient({ store: open('frozen') })
    onTestFinished(() => client.close())
    const cache = client.cache(texts, { ttl: '1h', local: { maxBytes: 100_000, ttl: '1h' } })
    await cache.set('a', 'old')
    await until('a read is local', async () => (await cache.read('a'))?.source === 'local')
    await server.sql("DELETE FROM frozen WHERE id = 'sw:text:a'")
    execFileSync(process.execPath, ['-e', 'setTimeout(() => {}, 2600)'])
    expect(await cache.get('a')).toBeUndefined()
  })

  test('a listener that notifications do not reach is never trusted', async () => {
    await server.sql('CREATE DATABASE elsewhere')
    const pool = { query: ({ text }) => server.sql(text).then((rows) => ({ rows })) }
    const options = { connectionString: server.url.replace(/postgres$/, 'elsewhere') }
    const heard = listenTo(open('pooled', { ...pool, options }))
    await until('it says so', () => heard.refusals.length > 0)
    expect(heard).toMatchObject({
      isUp: false,
      refusals: [expect.stringContaining('pooler in transaction mode')],
    })
  })

  test('an error goes by the name of its public class', async () => {
    const store = open('named')
    await store.read(['a'])
    server.relay.onRequest = () => 'lose the reply'
    expect((await failure(store.read(['a']))).name).toBe('StoreError')
  })

  test('errors hold no password and no value', async () => {
    const wrong = await failure(open('secrets', server.url.replace(PASSWORD, 'secret')).read(['a']))
    expect(wrong.message).toContain('password authentication failed')
    const store = open('secrets')
    await store.read(['a'])
    await server.sql('ALTER TABLE secrets ADD CHECK (false)')
    const rejected = await failure(store.write([put('secret', 'secret')]))
    expect(rejected.message).toContain('violates check constraint')
    const shown = inspect([wrong, rejected], { depth: 9, showHidden: true }).replaceAll('secrets', '')
    expect(shown).not.toMatch(new RegExp(`secret|${Buffer.from('secret').toString('hex')}`))
  })
})

test.each([
  'postgres://app:12/secret@127.0.0.1/db',
  'postgres://app:secret#1@127.0.0.1/db',
  'postgres://app:secret@127.0.0.1:port/db',
  'redis://:secret@127.0.0.1',
  'password=secret',
  new pg.Client({ password: 'secret' }),
  undefined,
])('what is no URL or pool is refused at once, and not shown (%#)', (target) => {
  expect(() => postgresStore(target)).toThrow(/^(?!.*secret).*(Write it as|a URL, or a Pool)/)
})

test('a table name that is no plain name is refused', () => {
  expect(() => postgresStore(server.url, { table: 'a"; DROP TABLE b' })).toThrow('table must be')
})

test("a user's pool outlives the client, and its own type parsers do no harm", async () => {
  const getTypeParser = (type) => (type === 17 || type === 20 ? () => 'spoilt' : pg.types.getTypeParser(type))
  const pool = new pg.Pool({ connectionString: server.url, types: { getTypeParser } })
  const client = createClient({ store: postgresStore(pool), storeTimeout: '20s' })
  const cache = client.cache(texts, { ttl: '1h', local: { maxBytes: 10_000, ttl: '1h' } })
  await cache.set('a', 'A')
  await until('it is kept locally', async () => (await cache.read('a')).source === 'local')
  await client.close()
  expect((await pool.query('SELECT 1 AS one')).rows).toEqual([{ one: 1 }])
  await pool.end()
})

test('the CLI takes a postgres:// URL, with its table', async () => {
  const app = project({ 'user.contract.ts': user(V1) })
  const url = `${server.url}?table=for_cli`
  await app.run('lock')
  expect(await app.run(`publish --url ${url}`)).toMatchObject({ code: 0 })
  expect((await app.run(`status --url ${url}`)).out).toContain('user')
  expect(await app.run(`doctor --url ${url}`)).toMatchObject({ code: 0 })
  expect(await server.sql('SELECT FROM for_cli')).not.toEqual([])
  const { code, out, err } = await app.run(`status --url ${url.replace(PASSWORD, 'secret')}`)
  expect([code > 0, err]).toEqual([true, expect.stringContaining('password authentication failed')])
  expect(out + err).not.toContain('secret')
})
