// `SCAN` finds every key that stays on one running server from its first page to its last. Two things break that:
//
// - A restart or a failover puts another process behind the address, and the position means nothing there. So
//   a walk of one server notes its run id, and starts over if that has changed by the end.
// - In a cluster, a key can leave a primary before the walk gets to it, for one that is already done. So after a
//   pass over the primaries, each is asked whether it has given up a hash slot or is doing so. If so, another
//   pass walks the primaries that those slots went to. Whatever the first pass missed was there before the second
//   began, so the second finds it, even if the slot is still moving, unless it in turn loses a slot.

import { StoreError } from '../../base/errors.js'
import { optionError } from '../../base/options.js'
import type { ScanPage } from '../store.js'
import { type Cluster, type Holding, holdingsOf, keeps, parseSlots, printSlots } from './cluster-layout.js'
import type { Primary } from './driver.js'

/** Past this many passes, keys are moving faster than the scan can follow them. */
const MOST_PASSES = 8

const SERVER_CURSOR = /^(\d+):(\d+):(\w*)$/
const CLUSTER_CURSOR = /^(\d+) (\d+) (\S*) (.+)$/
const STOP = /^(\d+)\/((?:\d{1,5}-\d{1,5}(?:,|(?=\/)))*)\/(.+)$/

/** One `SCAN` of one server. The cursor is `pass:position:run id`. Keys are whole, with the client's prefix. */
export async function scanServer(
  server: Primary,
  prefix: string,
  cursor: string | undefined,
  count: number,
): Promise<ScanPage> {
  const [, pass, position, noted] = SERVER_CURSOR.exec(cursor ?? '1:0:') ?? []
  if (position === undefined) throw cursorError(cursor)
  const pattern = `${prefix.replace(/[\\*?[\]]/g, '\\$&')}*`
  const isFirst = position === '0'
  const [runId, reply] = await Promise.all([
    isFirst ? runIdOf(server) : noted,
    server.send('scan', [position, 'MATCH', pattern, 'COUNT', `${count}`]),
  ])
  const [next, found] = reply as [Buffer, Buffer[]]
  const keys = found.map(String)
  if (`${next}` !== '0') return { keys, cursor: `${pass}:${next}:${runId}` }
  if (isFirst || runId === (await runIdOf(server))) return { keys, cursor: undefined }
  return { keys, cursor: `${nextPass(Number(pass), 'Redis kept restarting or failing over')}:0:` }
}

/** Empty if the server does not let this user run `INFO`. A scan must still work for such a user. */
async function runIdOf(server: Primary): Promise<string> {
  const info = await server.send('info', ['server']).catch((error: Error) => {
    if (!/NOPERM|unknown command/.test(error.message)) throw error
  })
  return /run_id:(\w+)/.exec(`${info}`)?.[1] ?? ''
}

/** A primary that a pass walks, and what it held when the pass began. */
interface Stop {
  readonly address: string
  readonly epoch: string
  readonly ranges: readonly string[]
}

/** All that a cluster's cursor holds, so that a scan can go on in another store. */
interface Walk {
  readonly pass: number
  readonly stops: readonly Stop[]
  readonly at: number
  /** The cursor within the primary `stops[at]`. */
  readonly within?: string | undefined
}

/** One `SCAN` of one primary of a cluster. */
export async function scanCluster(
  cluster: Cluster,
  prefix: string,
  cursor: string | undefined,
  count: number,
): Promise<ScanPage> {
  const holdings = (): Promise<Holding[]> => holdingsOf(cluster, prefix)
  const walk = cursor === undefined ? startPass(1, await holdings()) : parseWalk(cursor)
  const { pass, stops, at } = walk
  const primary = (await cluster.primaries()).find(({ address }) => address === stops[at]?.address)
  // This primary can no longer be walked, and the rest of the pass has not been, so all of them are walked anew.
  if (!primary) return { keys: [], cursor: printWalk(startPass(passAfter(pass), await holdings())) }

  const { keys, cursor: within } = await scanServer(primary, prefix, walk.within, count)
  if (within !== undefined) return { keys, cursor: printWalk({ ...walk, within }) }
  if (at + 1 < stops.length) return { keys, cursor: printWalk({ pass, stops, at: at + 1 }) }
  const receivers = receiversFrom(stops, await holdings())
  return { keys, cursor: receivers.length > 0 ? printWalk(startPass(passAfter(pass), receivers)) : undefined }
}

/** The primaries to which keys may have gone from `stops` during their pass. */
function receiversFrom(stops: readonly Stop[], holdings: readonly Holding[]): Holding[] {
  const moved = stops.flatMap(({ address, epoch, ranges }) => {
    const now = holdings.find((it) => it.address === address && it.epoch === epoch)
    return parseSlots(ranges).filter((slot) => !now || !keeps(now, slot))
  })
  return holdings.filter((it) => moved.some((slot) => keeps(it, slot)))
}

function startPass(pass: number, holdings: readonly Holding[]): Walk {
  const stops = holdings.map(({ address, epoch, slots }) => ({ address, epoch, ranges: printSlots(slots) }))
  return { pass, stops: stops.sort((a, b) => (a.address < b.address ? -1 : 1)), at: 0 }
}

function passAfter(pass: number): number {
  return nextPass(pass, 'Hash slots kept moving between primaries')
}

function nextPass(pass: number, why: string): number {
  if (pass < MOST_PASSES) return pass + 1
  throw new StoreError(`${why}, so after ${pass} passes a scan may still have missed keys. Try again later.`)
}

function printWalk({ pass, at, within = '', stops }: Walk): string {
  return [pass, at, within, ...stops.map((it) => `${it.epoch}/${it.ranges.join()}/${it.address}`)].join(' ')
}

function parseWalk(cursor: string): Walk {
  const [, pass, at, within, rest = ''] = CLUSTER_CURSOR.exec(cursor) ?? []
  const stops = rest.split(' ').map((text) => {
    const [, epoch = '', ranges, address] = STOP.exec(text) ?? []
    if (address === undefined) throw cursorError(cursor)
    return { address, epoch, ranges: ranges ? ranges.split(',') : [] }
  })
  return { pass: Number(pass), stops, at: Number(at), within: within || undefined }
}

function cursorError(cursor: unknown): Error {
  return optionError('cursor', 'one that a scan of this store gave', cursor)
}
