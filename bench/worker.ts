// Runs one entrant in a process of its own, so that no other's code shares its JIT or its heap.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Setup } from './cases.js'
import { closedLoop, type Timing } from './drive.js'
import type { Entrant } from './entrant.js'
import { makeProfiles, type Profile } from './values.js'

export interface Assignment extends Setup {
  readonly entrant: string
  readonly url: string
  readonly prefix: string
}

/** `run` is answered with a `Timing`, `usage` with a `Usage`, and `check` with `true`. */
export type Order =
  { readonly to: 'run'; readonly inFlight: number; readonly ms: number } | { readonly to: 'usage' | 'check' }

/** Totals since the process started. */
export interface Usage {
  readonly cpuMicroseconds: number
  readonly loads: number
}

const FILL_BATCH = 200
/** How many of a round's misses are read again, to see that they were stored. */
const RECHECKED = 200
/** Time for the write of a cache that does not wait for its own to be sent. */
const UNAWAITED_WRITE_MS = 20

const assignment: Assignment = JSON.parse(process.argv[2] as string)
const { entrant, url, prefix, size, traffic, mix } = assignment

async function find(name: string): Promise<Entrant> {
  if (name.startsWith('stillwarm')) return (await import('./ours.js')).ours[name] as Entrant
  const { redisPeers, memoryPeers, limits } = await import('./peers.js')
  return { ...redisPeers, ...memoryPeers, ...limits }[name] as Entrant
}

const profiles = makeProfiles(size, size === '400 B' ? 2000 : 50)
const profileOf = (key: string): Profile => profiles[Number(key) % profiles.length] as Profile
const keys = Array.from({ length: assignment.keys }, (_, at) => String(at))
let loads = 0
let loadMs = 0
const load = async (key: string): Promise<Profile> => {
  loads++
  return loadMs > 0 ? sleep(loadMs, profileOf(key)) : profileOf(key)
}
const { read, write, settle } = await (await find(entrant))({ url, prefix, keys, load })

for (let at = 0; at < keys.length; at += FILL_BATCH)
  await Promise.all(keys.slice(at, at + FILL_BATCH).map((key) => read(key)))
await settle?.()
assert.equal(((await read('7')) as Profile).email, profileOf('7').email)
if (mix) {
  await write?.('7', profileOf('8'))
  await sleep(UNAWAITED_WRITE_MS)
  assert.equal(((await read('7')) as Profile).email, profileOf('8').email, `${entrant}'s write`)
  loadMs = mix.loadMs
}

// Reads in flight never share a key, so nobody gains by merging them.
let served = 0
const nextKey =
  traffic === 'misses' ? () => String(keys.length + served++) : () => keys[served++ % keys.length] as string

async function run(inFlight: number, ms: number): Promise<Timing> {
  const began = performance.now()
  const timing = await closedLoop(read, nextKey, inFlight, ms)
  await settle?.()
  return { ...timing, elapsed: performance.now() - began }
}

async function usage(): Promise<Usage> {
  await settle?.()
  const { user, system } = process.cpuUsage()
  return { cpuMicroseconds: user + system, loads }
}

let checked = { loads, served }

/** Fails unless the last round's hits were hits, or its misses were each loaded once and stored. */
async function check(): Promise<true> {
  const misses = traffic === 'misses' ? served - checked.served : 0
  for (let at = 0; at < misses; at += Math.ceil(misses / RECHECKED))
    await read(String(keys.length + served - 1 - at))
  if (!mix) assert.equal(loads - checked.loads, misses, `${entrant}'s loads`)
  checked = { loads, served }
  return true
}

async function put(key: string): Promise<Profile> {
  await write?.(key, profileOf(key))
  return profileOf(key)
}

const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
  const key = (request.url as string).slice(1)
  response.end(JSON.stringify(await (request.method === 'PUT' ? put(key) : read(key))))
})
await once(server.listen(0, '127.0.0.1'), 'listening')

process.on('disconnect', () => process.exit())
process.on('message', async (order: Order) => {
  process.send?.(await (order.to === 'run' ? run(order.inFlight, order.ms) : { usage, check }[order.to]()))
})
process.send?.((server.address() as AddressInfo).port)
