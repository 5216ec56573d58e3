import { resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { Redis } from 'ioredis'
import { createJiti } from 'jiti'
import { z } from 'zod'

const jiti = createJiti(import.meta.url)
const { startRedis } = await jiti.import('../../test/support/redis.ts')
const report = await jiti.import('../report.ts')
export const { verdict } = report
export const { startLatencyProxy } = await jiti.import('../latency-proxy.ts')

export const CALL_MS = 20
export const ttl = '1h'
export const range = (count, from = 0) => Array.from({ length: count }, (_, at) => from + at)

export async function loadBuild(folder) {
  const load = (file) => import(pathToFileURL(resolve(folder, file)))
  return { ...(await load('index.js')), ...(await load('store/redis/index.js')) }
}

export function printTable(title, rows) {
  const cells = rows.map((row) => Object.values(row).map(String))
  console.log(`### ${title}\n\n${report.table(Object.keys(rows[0]), cells, 0)}`)
}

/** Runs `work` with a server of its own, and closes every client that it made. */
export async function withFleet(build, work) {
  const server = await startRedis()
  const admin = new Redis(server.url)
  const clients = []

  async function info() {
    const text = await admin.info()
    const number = (name) => Number(new RegExp(`^${name}[:=]([\\d.]+)`, 'm').exec(text)?.[1] ?? 0)
    return {
      ms: performance.now(),
      cpuMs: 1000 * (number('used_cpu_sys') + number('used_cpu_user')),
      bytes: number('total_net_input_bytes') + number('total_net_output_bytes'),
      memory: number('used_memory'),
      own: Buffer.byteLength(`*1\r\n$4\r\ninfo\r\n$0000\r\n${text}\r\n`),
    }
  }

  const fleet = {
    server,
    info,
    /** `calls` counts the store's operations by name, and a roster's by its key too. */
    calls: new Map(),
    client({ url = server.url, ...options } = {}) {
      const store = build.redisStore(url)
      const count = (name) => fleet.calls.set(name, (fleet.calls.get(name) ?? 0) + 1)
      for (const name of ['read', 'write', 'claim', 'roster']) {
        const send = store[name]
        store[name] = (...args) => {
          count(name)
          if (name === 'roster') count(args[0])
          return send(...args)
        }
      }
      const client = build.createClient({ store, storeTimeout: '5s', ...options })
      client.on('error', (error) => {
        throw error
      })
      clients.push(client)
      return client
    },
    /** What Redis spent while `during` ran. The bytes are of both directions, less those of asking. */
    async measure(during) {
      const before = await info()
      fleet.calls.clear()
      await during()
      const [calls, after] = [new Map(fleet.calls), await info()]
      const [ms, cpuMs, bytes] = ['ms', 'cpuMs', 'bytes'].map((name) => after[name] - before[name])
      return { seconds: ms / 1000, cpuMs, bytes: bytes - before.own, calls }
    },
  }
  try {
    return await work(fleet)
  } finally {
    await Promise.all(clients.map((client) => client.close()))
    admin.disconnect()
    await server.stop()
  }
}

/** Fills the store with entries that lack a field, and gives the contract that has it. */
export async function oldEntries({ contract }, fleet, count) {
  const User = z.object({ id: z.number(), name: z.string() })
  const v1 = contract('user').version(1, User)
  const client = fleet.client()
  const cache = client.cache(v1, { ttl })
  for (let from = 0; from < count; from += 2000)
    await cache.setMany(range(2000, from).map((id) => [id, { id, name: 'Ada' }]))
  await client.close()
  return v1.version(2, User.extend({ tier: z.string() }), { hydrate: { tier: 'background' } })
}

/** An origin whose calls take `CALL_MS`, and which records them. */
export function meteredOrigin() {
  let inFlight = 0
  const origin = {
    calls: [],
    peak: 0,
    async call(answer) {
      const call = { began: performance.now(), ended: Infinity }
      origin.calls.push(call)
      origin.peak = Math.max(origin.peak, ++inFlight)
      await sleep(CALL_MS)
      inFlight--
      call.ended = performance.now()
      return answer
    },
  }
  return origin
}
