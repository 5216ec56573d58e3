// `npm run bench` measures stillwarm beside other caches, and prints Markdown. Flags follow `npm run bench --`:
//
//   --only <case...>     hit, large, http, cluster, shapes, versions, miss, service, auto, codecs, local, migration,
//                        scale, trips, sizes, fleet. Default: all but fleet, which runs `fleet.mjs`, takes a minute or two
//                        of its own and ignores the other flags.
//   --races <pattern>    Only the tables whose titles match, such as "64 in flight".
//   --entrants <pattern> Only the entrants whose names match, such as "stillwarm|dedupe". "The best peer" is then
//                        the best of those.
//   --rounds <count>     For each entrant. Default: 7.
//   --ms <length>        Of a round. Default: 200.
//   --node <binary>      Runs the entrants under another Node. It does not apply to trips and sizes.
//   --profile <dir>      Writes a CPU profile of each entrant, set-up included.
//   --chart <file>       Where to draw the chart. The default run draws docs/benchmark.svg.
//
//   npm run bench -- --only large --races "one at a time" --entrants "stillwarm|dedupe$" --rounds 3
//   npm run bench -- --only miss --node "$(npx -y node@24 -p process.execPath)"
import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { cpus, loadavg } from 'node:os'
import { Command, InvalidArgumentError, Option } from 'commander'
import { startRedis } from '../test/support/redis.js'
import { CASES, CHARTED_RACE } from './cases.js'
import { drawChart } from './chart.js'
import { type Plan, run } from './race.js'
import { LEGEND, reportRace, reportRoundTrips, reportSizes } from './report.js'
import { roundTrips } from './round-trips.js'
import { storedSizes } from './sizes.js'

interface Flags extends Plan {
  readonly only?: string[]
  readonly races?: RegExp
  readonly chart?: string
}

function toCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.')
  return Number(text)
}

const toPattern = (text: string): RegExp => new RegExp(text, 'i')

const BY_DEFAULT = [...CASES.map(({ id }) => id), 'trips', 'sizes']
const flags = new Command('npm run bench --')
  .addOption(new Option('--only <case...>', 'the cases to run').choices([...BY_DEFAULT, 'fleet']))
  .option('--races <pattern>', 'only the tables whose titles match', toPattern)
  .option('--entrants <pattern>', 'only the entrants whose names match', toPattern)
  .option('--rounds <count>', 'for each entrant', toCount, 7)
  .option('--ms <length>', 'of a round', toCount, 200)
  .option('--node <binary>', 'runs the entrants under another Node', process.execPath)
  .option('--profile <dir>', 'writes a CPU profile of each entrant')
  .option('--chart <file>', 'where to draw the chart; the default run draws docs/benchmark.svg')
  .parse()
  .opts<Flags>()
const only = flags.only ?? BY_DEFAULT
const isDefaultRun = !flags.only && !flags.races && !flags.entrants
const chart = flags.chart ?? (isDefaultRun ? 'docs/benchmark.svg' : undefined)

const redis = await startRedis()
try {
  const node = execFileSync(flags.node, ['--version'], { encoding: 'utf8' }).trim()
  const server = /redis_version:(\S+)/.exec(await redis.command<string>('info', 'server'))?.[1]
  const machine = `${cpus().length} cores (${process.arch}), load average ${loadavg()[0]?.toFixed(1)}`
  console.log(
    `Node ${node}, Redis ${server}, ${machine}, ${flags.rounds} rounds of ${flags.ms} ms.\n\n${LEGEND}\n`,
  )

  for (const one of CASES.filter(({ id }) => only.includes(id))) {
    const races = one.races.filter(({ name }) => flags.races?.test(name) ?? true)
    for await (const [race, results] of run({ ...one, races }, flags)) {
      console.log(reportRace(one, race, results))
      if (chart && race.name === CHARTED_RACE)
        writeFileSync(chart, drawChart('Redis hits a second: 400 B, 64 in flight', results))
    }
  }
  if (only.includes('trips')) console.log(reportRoundTrips(await roundTrips(flags.rounds)))
  if (only.includes('sizes')) console.log(reportSizes(await storedSizes(redis.url)))
  if (only.includes('fleet')) execFileSync(process.execPath, ['bench/fleet.mjs'], { stdio: 'inherit' })
} finally {
  await redis.stop()
}
