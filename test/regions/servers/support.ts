import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { onTestFinished } from 'vitest'
import { type ClientOptions, createClient } from '../../../src/index.js'
import { type RegionalStoreOptions, regionalStore } from '../../../src/regions/index.js'
import { redisStore } from '../../../src/store/redis/index.js'
import { startProxy } from '../../chaos/support/proxy.js'
import { startRedis, until } from '../../support/redis.js'

export const NAMES = ['eu', 'us', 'ap']
export const ROUND_TRIP_MS = 80

/** A Redis for each region, and a slow link from each region to each other's. */
export async function startRegions(shared: Partial<RegionalStoreOptions> = {}) {
  const started = await Promise.all(NAMES.map(() => startRedis()))
  onTestFinished(async () => void (await Promise.all(started.map((server) => server.stop()))))
  const servers = Object.fromEntries(NAMES.map((name, at) => [name, started[at]]))
  const pairs = NAMES.flatMap((from) => NAMES.filter((to) => to !== from).map((to) => ({ from, to })))
  const links = await Promise.all(
    pairs.map(async (pair) => ({ ...pair, proxy: await startProxy(servers[pair.to].port) })),
  )
  for (const { proxy } of links) proxy.delayBy(ROUND_TRIP_MS)

  const urlsFrom = (here: string): Record<string, string> => ({
    [here]: servers[here].url,
    ...Object.fromEntries(links.filter(({ from }) => from === here).map(({ to, proxy }) => [to, proxy.url])),
  })

  function join(here: string, options: ClientOptions = {}) {
    const regions = Object.fromEntries(
      Object.entries(urlsFrom(here)).map(([name, url]) => [name, redisStore(url)]),
    )
    const store = regionalStore({ here, home: 'eu', regions, ...shared })
    const events: object[] = []
    store.on('lag', ({ region, isBehind }) => events.push({ region, isBehind }))
    store.on('drop', ({ region }) => events.push({ dropped: region }))
    store.on('error', () => {})
    const client = createClient({ store, storeTimeout: '10s', ...options })
    client.on('error', () => {})
    onTestFinished(() => client.close())
    return { client, events }
  }

  /** Resolves once these regions have read both of the others' logs. */
  const met = (...regions: string[]) =>
    until('the regions have met', async () => {
      const keys = pairs.filter(({ from }) => regions.includes(from))
      const records = await Promise.all(
        keys.map(({ from, to }) => servers[from].command('get', `sw!regions:from:${to}`)),
      )
      return records.every((record) => `${record}`.includes('cursors'))
    })

  const around = (region: string) => links.filter(({ from, to }) => from === region || to === region)
  return {
    servers,
    urlsFrom,
    join,
    met,
    cutOff: (region: string) => around(region).map(({ proxy }) => proxy.cut()),
    mend: (region: string) => around(region).map(({ proxy }) => proxy.mend()),
    /** Runs the built command with one region's URL. */
    command: (region: string, line: string) =>
      promisify(execFile)(process.execPath, [
        'dist/cli/main.js',
        ...line.split(' '),
        '--url',
        servers[region].url,
      ]),
  }
}
