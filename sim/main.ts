import { availableParallelism } from 'node:os'
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads'
import { InvalidArgumentError, Option, program } from 'commander'
import { runRegions } from './regions/run.js'
import { runSeed, TRAITS, traitsOf } from './run.js'

interface Options {
  readonly seed?: number
  readonly seeds: number
  readonly from: number
  readonly workers: number
  readonly having?: readonly string[]
  readonly keepGoing?: boolean
  readonly regions?: boolean
}

interface Tally {
  seeds: number
  steps: number
  answers: number
  readonly failures: number[]
}

if (isMainThread) await main()
else parentPort?.postMessage(await runShare(workerData.options, workerData.index))

async function main(): Promise<void> {
  const options = program
    .name('npm run simulate --')
    .description('Runs a fleet on simulated time, and checks the promises.')
    .option('--seed <n>', 'replay one seed, with its trace', toCount)
    .option('--seeds <n>', 'how many seeds to run', toCount, 10_000)
    .option('--from <n>', 'the first of them', toCount, 1)
    .option('--workers <n>', 'how many cores to use', toCount, availableParallelism())
    .addOption(new Option('--having <names...>', 'skip the seeds that lack any of these').choices(TRAITS))
    .option('--keep-going', 'list every failing seed, not only the first')
    .addOption(new Option('--regions', 'run a fleet in three regions').conflicts('having'))
    .parse()
    .opts<Options>()
  const passed = options.seed === undefined ? await search(options) : await replay(options.seed, options)
  process.exitCode = passed ? 0 : 1
}

async function replay(seed: number, { regions }: Options): Promise<boolean> {
  const { failure } = await (regions ? runRegions : runSeed)(seed, console.log)
  console.log(failure ? `seed ${seed} fails ${failure}` : `seed ${seed} passes`)
  return !failure
}

async function search(options: Options): Promise<boolean> {
  const startedAt = performance.now()
  const shares = Array.from({ length: options.workers }, (_, index) =>
    options.workers === 1 ? runShare(options, index) : inWorker(options, index),
  )
  const tallies = await Promise.all(shares)
  const failures = tallies.flatMap((tally) => tally.failures).sort((a, b) => a - b)
  if (failures[0])
    console.log(
      `Replay with: npm run simulate -- --seed ${failures[0]}${options.regions ? ' --regions' : ''}`,
    )
  const total = (name: 'seeds' | 'steps' | 'answers'): number =>
    tallies.reduce((sum, it) => sum + it[name], 0)
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1)
  console.log(
    `${total('seeds')} seeds, ${failures.length} failed: ${total('steps')} steps and ${total('answers')} checked answers in ${seconds} s`,
  )
  return failures.length === 0
}

async function runShare(options: Options, index: number): Promise<Tally> {
  const { from, seeds, workers, having, keepGoing, regions } = options
  // A run makes many errors, and only a replay has a use for their stacks.
  Error.stackTraceLimit = 0
  const tally: Tally = { seeds: 0, steps: 0, answers: 0, failures: [] }
  for (let seed = from + index; seed < from + seeds; seed += workers) {
    if (having?.some((name) => !traitsOf(seed).includes(name))) continue
    const { failure, steps, answers } = await (regions ? runRegions : runSeed)(seed)
    tally.seeds++
    tally.steps += steps
    tally.answers += answers
    if (!failure) continue
    console.log(`seed ${seed} fails ${failure}`)
    tally.failures.push(seed)
    if (!keepGoing) break
  }
  return tally
}

function inWorker(options: Options, index: number): Promise<Tally> {
  return new Promise((resolve, reject) => {
    new Worker(new URL(import.meta.url), { workerData: { options, index } })
      .on('message', resolve)
      .on('error', reject)
  })
}

function toCount(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1 to 999999999.')
  return Number(text)
}
