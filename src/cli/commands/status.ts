import { setTimeout as sleep } from 'node:timers/promises'
import { StoreError } from '../../base/errors.js'
import { Losses } from '../../ops/losses.js'
import { status as readStatus, type Status } from '../../ops/status.js'
import { HEARTBEAT_MS, IDLE_HEARTBEAT_MS } from '../../registry/fleet.js'
import type { Place } from '../../registry/registry.js'
import {
  type CommandDefinition,
  storeOptions,
  type Terminals,
  untilInterrupted,
  wholeNumber,
} from '../command.js'
import { isSettled, printContract, printSettled } from '../contract-status.js'
import { duration, relative, time } from '../figures.js'
import { toJson } from '../json.js'
import { printOrigins } from '../origins.js'
import { printQueues } from '../queues.js'
import { printRegions } from '../regions.js'
import { redact, type StoreOptions, withStore } from '../store.js'
import { count, type Terminal } from '../terminal.js'

interface Options extends StoreOptions, Terminals {
  readonly sample?: number
  readonly watch?: boolean
  readonly json?: boolean
}

const WATCH_MS = 2000
/** A look at a large keyspace is work for the store, so watching rests this many times as long. */
const REST_FACTOR = 4
/** In a longer list, contracts and origins with nothing to report are summed up. */
const SHORT_LIST = 6

export const status: CommandDefinition<Options> = {
  name: 'status',
  declare(command) {
    command
      .description('show instances and entries by version, pending fields, budgets, and what can be retired')
      .option('--watch', 'look again every few seconds, until Ctrl-C')
      .option('--sample <count>', 'the most entries of one contract to read (default: 10000)', wholeNumber)
    storeOptions(command)
  },
  run: (options) =>
    withStore(
      options,
      async (place) => {
        const found = await readStatus(place, options)
        if (!options.watch) return { ok: true, json: found, print: (terminal) => print(terminal, found) }
        await untilInterrupted((signal) => watch(place, found, options, signal))
        return { ok: true, json: undefined, print() {} }
      },
      'every region',
    ),
}

async function watch(
  place: Place,
  first: Status,
  { out, err, json, sample }: Options,
  signal: AbortSignal,
): Promise<void> {
  let found: Status | undefined = first
  let took = 0
  const losses = new Losses(place)
  while (!signal.aborted && !out.isClosed) {
    if (found) {
      losses.seeFleet(found.heartbeatsSince ?? undefined, found.instances, found.now)
      // A store that fails here fails the next look too, which says so.
      await losses.seeOrigins(found.origins, found.now).catch(() => {})
    } else losses.failed()
    if (found && json) out.raw(toJson({ ...found, lostThrottles: losses.throttles }).replace(/\n */g, ''))
    else if (found) {
      out.clear()
      out.line(['dim', time(found.now)])
      print(out, found)
      printLosses(out, losses)
    }
    await sleep(Math.max(WATCH_MS, REST_FACTOR * took), undefined, { signal }).catch(() => {})
    const began = performance.now()
    found = await readStatus(place, { sample, signal }).catch((error) => {
      // An incident is no time for the watch to end.
      if (error instanceof StoreError) err.block(`error: ${redact(error.message)}`)
      else if (!signal.aborted) throw error
      return undefined
    })
    took = found ? performance.now() - began : 0
  }
}

function printLosses(terminal: Terminal, { throttles, awaitsHeartbeats }: Losses): void {
  if (awaitsHeartbeats) terminal.line(['yellow', 'Not all heartbeats are back, so instances may be missing.'])
  for (const { origin, throttle } of throttles) {
    const what = `The ${throttle.paused ? 'pause' : 'throttle'} of ${origin} was lost`
    terminal.line(['red', `${what}: the store no longer has it. Set it again with \`stillwarm throttle\`.`])
  }
}

function print(terminal: Terminal, found: Status): void {
  const { contracts, origins, now, unknownInstances } = found
  if (found.regions) printRegions(terminal, found.regions)
  printHeartbeats(terminal, found)
  const settled = contracts.length > SHORT_LIST ? contracts.filter(isSettled) : []
  if (settled.length > 0) printSettled(terminal, settled)
  for (const contract of contracts.filter((it) => !settled.includes(it))) {
    printContract(terminal, contract, now)
    terminal.line()
  }
  printQueues(terminal, found.queues, now)
  const active = origins.filter(
    (it) => origins.length <= SHORT_LIST || it.throttle || it.inUse + it.pace.callsPerSecond > 0,
  )
  if (active.length > 0) printOrigins(terminal, active)
  if (active.length < origins.length)
    terminal.line(
      `Idle and unthrottled: ${count(origins.length - active.length, 'origin')}, which --json lists.`,
    )
  if (unknownInstances > 0)
    terminal.line(['yellow', `Unknown: ${count(unknownInstances, 'instance')} with an unreadable heartbeat.`])
}

function printHeartbeats(terminal: Terminal, { contracts, heartbeatsSince, gathering, now }: Status): void {
  if (contracts.length === 0)
    terminal.line('Nothing here: no instance, no published contract and no entry. Check --prefix.')
  if (heartbeatsSince !== null && !gathering) return
  const state =
    heartbeatsSince === null
      ? 'The store has no heartbeats'
      : `Heartbeats began ${relative(heartbeatsSince, now)}`
  terminal.line([
    'yellow',
    `${state}. Each instance sends one every ${duration(HEARTBEAT_MS / 1000)}, or ${duration(IDLE_HEARTBEAT_MS / 1000)} if it is idle, so some may be missing. If the store has just lost its data, pauses and throttles went too.`,
  ])
}
