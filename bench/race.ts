import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import type { Case, Race, Setup } from './cases.js'
import { ask, reply } from './child.js'
import { closedLoop, openLoop, type Timing } from './drive.js'
import { HttpLoad, requestsFor } from './http-load.js'
import { type Servers, startServers, type Topology } from './servers.js'
import type { Assignment, Order, Usage } from './worker.js'

export interface Plan {
  readonly rounds: number
  readonly ms: number
  /** The Node binary that runs the entrants. */
  readonly node: string
  /** Runs only the entrants whose names match. */
  readonly entrants?: RegExp
  /** A directory for a CPU profile of each entrant. */
  readonly profile?: string
}

/** Latencies are in milliseconds. CPU times, in microseconds, and counts are for each operation. */
export interface Round {
  /** Operations a second. */
  readonly rate: number
  readonly p50: number
  readonly p99: number
  readonly nodeCpu: number
  readonly redisCpu: number
  readonly commands: number
  readonly socketReads: number
  readonly loads: number
  /** What the latency proxy really gave, if there is one. */
  readonly roundTrip: number | undefined
}

/** Each entrant's rounds, in order. */
export type Results = ReadonlyMap<string, readonly Round[]>

interface Runner {
  readonly name: string
  readonly child: ChildProcess
  readonly servers: Servers
  readonly nextRequest: () => string
  http?: HttpLoad
}

const WORKER = '.cache/bench/bench/worker.js'
/** The JIT goes by calls and not by time, so a new process warms up until it has made this many. */
const WARM_UP = { operations: 20_000, stepMs: 300, mostSteps: 10 }
const CONNECTIONS = 256
const STARTED_TOGETHER = 2

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN
}

function drive({ child, http, nextRequest }: Runner, { load }: Race, ms: number): Promise<Timing> {
  if ('inFlight' in load && !http) return ask(child, { to: 'run', ...load, ms } satisfies Order)
  if (!http) throw new Error('A fixed rate needs HTTP traffic, so that it comes from another process.')
  return 'inFlight' in load
    ? closedLoop(http.send, nextRequest, load.inFlight, ms)
    : openLoop(http.send, nextRequest, load.perSecond, ms)
}

async function measure(runner: Runner, race: Race, ms: number): Promise<Round> {
  const { child, servers } = runner
  const usage = async () => ({
    node: await ask<Usage>(child, { to: 'usage' } satisfies Order),
    redis: await servers.usage(),
    roundTrip: await servers.proxy?.roundTripUnderLoad(),
  })
  const before = await usage()
  const { operations, elapsed, p50, p99 } = await drive(runner, race, ms)
  const { node, redis, roundTrip } = await usage()
  await ask(child, { to: 'check' } satisfies Order)
  return {
    rate: (1000 * operations) / elapsed,
    p50,
    p99,
    nodeCpu: (node.cpuMicroseconds - before.node.cpuMicroseconds) / operations,
    redisCpu: (redis.cpuMicroseconds - before.redis.cpuMicroseconds) / operations,
    commands: (redis.commands - before.redis.commands) / operations,
    socketReads: (redis.socketReads - before.redis.socketReads) / operations,
    loads: (node.loads - before.node.loads) / operations,
    roundTrip,
  }
}

async function warmUp(runner: Runner, race: Race, operations: number): Promise<void> {
  for (let done = 0, step = 0; done < operations && step < WARM_UP.mostSteps; step++)
    done += (await drive(runner, race, WARM_UP.stepMs)).operations
}

function launch(name: string, assignment: Assignment, { node, profile }: Plan): ChildProcess {
  const file = `${name.replace(/\W+/g, '-')}.cpuprofile`
  const execArgv = profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}`, `--cpu-prof-name=${file}`] : []
  return fork(WORKER, [JSON.stringify(assignment)], { execPath: node, execArgv })
}

/** Lets the process end by itself, since one that is killed writes no profile. */
async function dismiss({ child, http }: Runner): Promise<void> {
  http?.close()
  if (!child.connected) return
  child.disconnect()
  await once(child, 'exit')
}

/** Runs a case's races. Entrants take turns in each round, so a slow spell of the machine falls on them all. */
export async function* run(
  { races, variants, ...common }: Case,
  plan: Plan,
): AsyncGenerator<[Race, Results]> {
  const named = races.flatMap(({ ratios }) => ratios.flatMap(({ of, to, over }) => [of, ...to, over ?? of]))
  const names = [...new Set(named)].filter((name) => plan.entrants?.test(name) ?? true)
  if (names.length === 0) return
  const setupOf = (name: string): Setup => ({ ...common, ...variants?.[name] })
  const started = new Map<Topology, Servers>()
  const runners: Runner[] = []

  async function enter(name: string): Promise<void> {
    const setup = setupOf(name)
    const servers = started.get(setup.redis) as Servers
    const entrant = name.replace(/ \(.*/, '')
    const child = launch(name, { ...setup, entrant, url: servers.url, prefix: `e${runners.length}` }, plan)
    const runner: Runner = { name, child, servers, nextRequest: requestsFor(setup) }
    runners.push(runner)
    const port = await reply<number>(child)
    if (setup.traffic === 'http') runner.http = await HttpLoad.open(port, CONNECTIONS)
  }

  try {
    for (const topology of new Set(names.map((name) => setupOf(name).redis)))
      started.set(topology, await startServers(topology))
    for (let at = 0; at < names.length; at += STARTED_TOGETHER)
      await Promise.all(names.slice(at, at + STARTED_TOGETHER).map(enter))
    for (const race of races) {
      for (const runner of runners) await warmUp(runner, race, race === races[0] ? WARM_UP.operations : 1)
      const results = new Map<string, Round[]>(names.map((name) => [name, []]))
      for (let round = 0; round < plan.rounds; round++) {
        for (const runner of runners)
          results.get(runner.name)?.push(await measure(runner, race, plan.ms * (race.longer ?? 1)))
      }
      yield [race, results]
    }
  } finally {
    await Promise.all(runners.map(dismiss))
    await Promise.all([...started.values()].map((servers) => servers.stop()))
  }
}
