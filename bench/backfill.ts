// Backfills real entries in a Redis of its own: speed, memory, and how near `stillwarm plan` came.
// Each backfill is a process, so that its memory is its own.
import { execFile } from 'node:child_process'
import { loadavg } from 'node:os'
import { promisify } from 'node:util'
import Table from 'cli-table3'
import { program } from 'commander'
import { createClient } from 'stillwarm'
import { redisStore } from 'stillwarm/redis'
import { startRedis } from '../test/support/redis.js'
import type { Measured } from './backfill.worker.js'
import { median } from './race.js'
import { atFirstVersion, first, makeProfiles, third } from './values.js'

const WORKER = '.cache/bench/bench/backfill.worker.js'
const WRITE_BATCH = 2000

interface Case {
  readonly count: number
  /** One entry in this many is at the first version. The rest need nothing. */
  readonly oneIn: number
  readonly hydrator: 'fetch' | 'fetchMany'
  readonly latency: number
}

interface Run extends Measured {
  readonly planned: { readonly calls: number; readonly seconds: number }
  readonly redisMicroseconds: number
}

const { entries, rounds } = program
  .name('npm run bench:backfill --')
  .option('--entries <counts...>', 'the sizes of the keyspace', ['100000', '1000000'])
  .option('--rounds <count>', 'how often to run each case', '5')
  .parse()
  .opts<{ entries: string[]; rounds: string }>()

const profiles = makeProfiles('400 B', WRITE_BATCH)
const number = (count: number): string => Math.round(count).toLocaleString('en-US')

async function fill(url: string, { count, oneIn }: Case): Promise<void> {
  const connect = () => createClient({ store: redisStore(url), storeTimeout: '30s' })
  const clients = [connect(), connect()] as const
  const old = clients[0].cache(first, { ttl: '1h' })
  const current = clients[1].cache(third, { ttl: '1h' })
  for (let from = 0; from < count; from += WRITE_BATCH) {
    const batch = profiles.slice(0, count - from).map((profile, at) => [from + at, profile] as const)
    await old.setMany(
      batch.filter(([key]) => key % oneIn === 0).map(([key, it]) => [key, atFirstVersion(it)]),
    )
    await current.setMany(batch.filter(([key]) => key % oneIn !== 0))
  }
  await Promise.all(clients.map((client) => client.close()))
}

async function measure(it: Case): Promise<Run> {
  const redis = await startRedis()
  const env = { ...process.env, REDIS_URL: redis.url, HYDRATOR: it.hydrator, LATENCY: `${it.latency}` }
  const node = async <T>(...args: string[]): Promise<T> =>
    JSON.parse((await promisify(execFile)(process.execPath, args, { env })).stdout)
  const info = async (name: string): Promise<number> =>
    Number(new RegExp(`${name}:([\\d.]+)`).exec(await redis.command<string>('INFO'))?.[1])
  const redisCpu = async (): Promise<number> => (await info('used_cpu_user')) + (await info('used_cpu_sys'))
  try {
    await fill(redis.url, it)
    const latency = it.latency > 0 ? ['--latency', `${it.latency}ms`] : []
    const { contracts } = await node<{ contracts: [{ origins: [Run['planned']] }] }>(
      ...['dist/cli/main.js', 'plan', '--from', WORKER, '--json', ...latency],
    )
    const before = await redisCpu()
    const run = await node<Measured>('--expose-gc', WORKER, 'run', `${it.count}`)
    const old = Math.ceil(it.count / it.oneIn)
    if (run.completed !== old) throw new Error(`Only ${run.completed} of ${old} old entries were completed.`)
    return {
      ...run,
      planned: contracts[0].origins[0],
      redisMicroseconds: 1e6 * ((await redisCpu()) - before),
    }
  } finally {
    await redis.stop()
  }
}

function row({ count, oneIn, hydrator, latency }: Case, runs: readonly Run[]): string[] {
  const middle = (of: (run: Run) => number): number => median(runs.map(of))
  const range = (of: (run: Run) => number): string =>
    [...new Set([Math.min, Math.max].map((end) => number(end(...runs.map(of)))))].join('-')
  const rate = ({ seconds }: Run): number => count / seconds
  const planned = latency > 0 ? ` (plan ${middle((it) => it.planned.seconds).toFixed(1)})` : ''
  return [
    number(count) + (oneIn > 1 ? `, 1 in ${oneIn} old` : ''),
    hydrator + (latency > 0 ? `, ${latency} ms` : ''),
    range((it) => it.planned.calls),
    range((it) => it.calls),
    middle((it) => it.seconds).toFixed(1) + planned,
    `${number(middle(rate))} (${range(rate)})`,
    `${number(middle((it) => it.cpuMicroseconds / count))} + ${number(middle((it) => it.redisMicroseconds / count))}`,
    number(middle((it) => it.peakRss / 1e6)),
    number(middle((it) => it.liveHeap / 1e6)),
  ]
}

const plain: Case = { count: Number(entries[0]), oneIn: 1, hydrator: 'fetchMany', latency: 0 }
const cases: Case[] = [
  ...entries.map((count) => ({ ...plain, count: Number(count) })),
  { ...plain, oneIn: 4 },
  { ...plain, latency: 100 },
  { ...plain, hydrator: 'fetch' },
]
const results = new Map(cases.map((it) => [it, [] as Run[]]))
for (let round = 0; round < Number(rounds); round++) {
  for (const [it, runs] of results) runs.push(await measure(it))
}

const table = new Table({
  head: [
    'entries',
    'hydrator',
    'calls\nplanned',
    'calls\nmade',
    'seconds',
    'entries scanned\na second',
    'CPU µs each,\nNode + Redis',
    'peak RSS\nMB',
    'live heap\nMB',
  ],
  style: { head: [], border: [], compact: true },
})
for (const [it, runs] of results) table.push(row(it, runs))
console.log(
  `${table}\nMedians of ${rounds} rounds. Node ${process.version}, load average ${loadavg()[0]?.toFixed(1)}`,
)
