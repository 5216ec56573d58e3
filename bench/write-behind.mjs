// Compares writing behind with writing through, which upserts a row and then sets the cache. The origin is a table in
// Postgres with durable commits, and the cache and the queue are both in Redis, or both in that Postgres. A round of
// write-behind ends only when `flush` does, so its rate is one that can be kept up. The two take turns, and each figure
// is the median of the rounds. Then writers go ten times as fast as the saver, and memory is sampled.
import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import Table from 'cli-table3'
import { createJiti } from 'jiti'
import pg from 'pg'
import { contract, createClient } from 'stillwarm'
import { postgresStore } from 'stillwarm/postgres'
import { redisStore } from 'stillwarm/redis'
import { writeBehind } from 'stillwarm/write-behind'
import { z } from 'zod'
import { postgresPrograms } from '../scripts/postgres-binary.mjs'
import { startPostgres } from '../scripts/postgres-server.mjs'

const { startRedis } = await createJiti(import.meta.url).import('../test/support/redis.ts')
setFlagsFromString('--expose-gc')
const collectGarbage = runInNewContext('gc')

const ROUNDS = 3
const ROUND_MS = 400
const CASES = [
  { name: '100 hot keys', keys: 100, callers: 64 },
  { name: 'no key twice', keys: Number.POSITIVE_INFINITY, callers: 64 },
  { name: 'no key twice', keys: Number.POSITIVE_INFINITY, callers: 1 },
  // A queued write leaves no entry, so a read that comes after the save has to load.
  { name: 'each read once later', keys: Number.POSITIVE_INFINITY, callers: 64, isRead: true },
]
const OVERLOAD = { maxPending: 500, batch: 100, saveMs: 500, samples: 4, sampleMs: 1500 }

const User = z.object({ serial: z.number(), name: z.string(), roles: z.array(z.string()), about: z.string() })
const userOf = (serial) => ({
  serial,
  name: 'Ada Lovelace',
  roles: ['admin', 'editor'],
  about: 'x'.repeat(200),
})
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]
const newTable = (...head) => new Table({ head, style: { head: [], border: [], compact: true } })

const programs = postgresPrograms()
const [postgres, redis] = await Promise.all([startPostgres(programs.folder), startRedis()])
const origin = new pg.Pool({ connectionString: postgres.url, max: 10 })
let [serial, originCalls] = [0, 0]

function upsert(writes) {
  originCalls++
  return origin.query(
    'INSERT INTO users SELECT * FROM unnest($1::text[], $2::jsonb[]) ON CONFLICT (id) DO UPDATE SET data = excluded.data',
    [[...writes.keys()], [...writes.values()].map((it) => JSON.stringify(it))],
  )
}

async function rowsOf(ids) {
  const { rows } = await origin.query('SELECT id, data FROM users WHERE id = ANY($1)', [ids])
  return new Map(rows.map(({ id, data }) => [id, data]))
}

async function load(id) {
  originCalls++
  return (await rowsOf([id])).get(id)
}

function through(client) {
  const cache = client.cache(contract('through').version(1, User), { ttl: '1h', load })
  const set = (id, user) => upsert(new Map([[id, user]])).then(() => cache.set(id, user))
  return { set, get: (id) => cache.get(id), flush() {} }
}

function behind(client, queue, name, options) {
  return writeBehind(client, contract(name).version(1, User), {
    ttl: '1h',
    load,
    queue,
    saveMany: upsert,
    ...options,
  })
}

async function round(cache, { keys, callers, isRead }) {
  const [start, callsBefore, first] = [performance.now(), originCalls, serial]
  const written = new Set()
  const inParallel = (caller) => Promise.all(Array.from({ length: callers }, caller))
  await inParallel(async () => {
    while (performance.now() - start < ROUND_MS) {
      const id = `${first}-${serial % keys}`
      written.add(id)
      await cache.set(id, userOf(serial++))
    }
  })
  await cache.flush()
  const unread = isRead ? [...written] : []
  await inParallel(async () => {
    while (unread.length > 0) assert.ok(await cache.get(unread.pop()))
  })
  const [took, writes] = [performance.now() - start, serial - first]
  // A cache that saved nothing would look fast.
  assert.equal((await rowsOf([...written])).size, written.size)
  return { rate: (1000 * writes) / took, calls: (1000 * (originCalls - callsBefore)) / writes }
}

async function compare(table, name, store) {
  const client = createClient({ store, storeTimeout: '10s' })
  const sides = [behind(client, store, 'behind'), through(client)]
  for (const side of sides) await round(side, CASES[1])
  for (const work of CASES) {
    const rounds = []
    for (let at = 0; at < ROUNDS; at++)
      rounds.push([await round(sides[0], work), await round(sides[1], work)])
    const both = (figure) => [0, 1].map((side) => Math.round(median(rounds.map((it) => it[side][figure]))))
    const ratio = median(rounds.map(([ours, theirs]) => ours.rate / theirs.rate))
    table.push([name, work.name, work.callers, ...both('rate'), ratio.toFixed(2), ...both('calls')])
  }
  await client.close()
}

/** The bytes that a queue has in its store. */
async function sizeOf(store, name) {
  const keys = new Set()
  let cursor
  do {
    const page = await store.scan(`sw!queue:{${name}}:`, cursor, 10_000)
    for (const key of page.keys) keys.add(key)
    cursor = page.cursor
  } while (cursor !== undefined)
  return (await store.read([...keys])).reduce((sum, bytes) => sum + (bytes?.length ?? 0), 0)
}

/** The writers do not slow down, so they are turned away. Those that waited would hold no more than their own calls. */
async function overload(table, name, store) {
  const { maxPending, batch, saveMs, samples, sampleMs } = OVERLOAD
  const client = createClient({ store, storeTimeout: '10s', origins: { overload: { concurrency: 1 } } })
  const counts = { offered: 0, saved: 0 }
  async function saveMany(writes) {
    await Promise.all([upsert(writes), sleep(saveMs)])
    counts.saved += writes.size
  }
  const cache = behind(client, store, 'overload', { maxPending, whenFull: 'reject', saveMany })
  const start = performance.now()
  for (let sample = 1; sample <= samples; sample++) {
    while (performance.now() - start < sample * sampleMs) {
      const writes = Array.from({ length: batch }, () => [`over-${serial}`, userOf(serial++)])
      await cache.setMany(writes).catch((error) => assert.equal(error.code, 'LIMIT_EXCEEDED'))
      counts.offered += batch
      await sleep(Math.max(0, start + (counts.offered / batch) * (saveMs / 10) - performance.now()))
    }
    const stored = await sizeOf(store, 'overload')
    collectGarbage()
    const { heapUsed, external } = process.memoryUsage()
    const sizes = [((heapUsed + external) / 1e6).toFixed(1), Math.round(stored / 1e3)]
    table.push([name, (sample * sampleMs) / 1000, counts.offered, counts.saved, ...sizes])
  }
  await client.close()
}

try {
  await origin.query('CREATE TABLE users (id text PRIMARY KEY, data jsonb)')
  const stores = { Redis: () => redisStore(redis.url), Postgres: () => postgresStore(postgres.url) }
  const rates = newTable(
    'store',
    '',
    'callers',
    'behind /s',
    'through /s',
    'ratio',
    'origin calls per 1,000: behind',
    'through',
  )
  for (const [name, open] of Object.entries(stores)) await compare(rates, name, open())
  console.log(`${rates}`)
  const memory = newTable('store', 'seconds', 'writes offered', 'saved', 'process MB', 'queue kB')
  for (const [name, open] of Object.entries(stores)) await overload(memory, name, open())
  console.log(`Writers ten times as fast as the saver, with maxPending ${OVERLOAD.maxPending}:\n${memory}`)
} finally {
  await origin.end()
  await Promise.all([postgres.stop(), redis.stop()])
  programs.remove()
}
