// One process of a fleet, which does what its parent asks. Its origin is a table in Postgres.
import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'
import { contract, createClient } from 'stillwarm'
import { postgresStore } from 'stillwarm/postgres'
import { redisStore } from 'stillwarm/redis'
import { writeBehind } from 'stillwarm/write-behind'
import { z } from 'zod'

const {
  cacheUrl,
  queueUrl,
  originUrl,
  name,
  version = 1,
  saveMs = 0,
  hangs,
  options,
} = JSON.parse(process.argv[2])
const storeAt = (url) => (url.startsWith('postgres') ? postgresStore(url) : redisStore(url))

const v1 = contract(name).version(1, z.object({ dollars: z.number() }))
const v2 = v1.version(2, z.object({ cents: z.number() }), {
  up: ({ dollars }) => ({ cents: dollars * 100 }),
  down: ({ cents }) => ({ dollars: Math.floor(cents / 100) }),
})
const toRow = (value) => value && (value.cents ?? value.dollars * 100)
const fromRow = (cents) => (version === 1 ? { dollars: Math.floor(cents / 100) } : { cents })

const pool = new pg.Pool({ connectionString: originUrl, max: 2 })
const client = createClient({
  store: storeAt(cacheUrl),
  storeTimeout: '10s',
  origins: { [name]: { concurrency: 2 } },
})
client.on('error', ({ code }) => process.send({ event: code }))

async function saveMany(writes) {
  await sleep(saveMs)
  const rows = [...writes].slice(0, hangs ? writes.size >> 1 : undefined)
  await pool.query(
    `INSERT INTO prices SELECT $1, * FROM unnest($2::text[], $3::int[])
     ON CONFLICT (contract, key) DO UPDATE SET cents = excluded.cents`,
    [name, rows.map(([key]) => key), rows.map(([, value]) => toRow(value))],
  )
  process.send({ event: 'saving' })
  if (hangs) await new Promise(() => {})
}

async function loadMany(keys) {
  const text = 'SELECT key, cents FROM prices WHERE contract = $1 AND key = ANY($2) AND cents IS NOT NULL'
  return new Map((await pool.query(text, [name, keys])).rows.map(({ key, cents }) => [key, fromRow(cents)]))
}

const cache = writeBehind(client, version === 1 ? v1 : v2, {
  ttl: '1h',
  queue: storeAt(queueUrl),
  loadMany,
  saveMany,
  ...options,
})

process.on('message', ({ id, method, args }) =>
  cache[method](...args).then(
    (value) => process.send({ id, value }),
    ({ code, message }) => process.send({ id, error: { code, message } }),
  ),
)
process.on('disconnect', () => Promise.all([client.close(), pool.end()]))
process.send({ event: 'ready' })
