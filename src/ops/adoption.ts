import {
  areTagsCurrent,
  FORMATS,
  type Format,
  Marks,
  type OldEntry,
  readOld,
  shapeName,
  TAG_MARK,
  UNFIT,
} from '../client/inspect.js'
import type { AdoptUse, Fleet } from '../registry/fleet.js'
import type { Place } from '../registry/registry.js'
import { ANY } from '../shape/graph.js'
import { shapeFromJson } from '../shape/serialize.js'
import type { Shape } from '../shape/shape.js'
import { pagesOf } from '../store/pages.js'
import { readKey, visitStored } from './entries.js'
import { Sample } from './sample.js'

/** How to find and read a contract's old keys. */
export interface OldLayout {
  readonly prefix: string
  readonly format: Format['name']
  readonly version: number
  /** The item's key, as text; `undefined` for a name that is not this contract's. */
  keyOf(name: string): string | undefined
  decode(bytes: Buffer): OldEntry
}

export interface AdoptionStatus {
  /** Live instances that have `adopt`. */
  readonly instances: number
  /** Live entries of old code's that have not been adopted; `null` if their names cannot be listed. */
  readonly waiting: number | null
  /** When a write of old code's was last adopted, if that is within one TTL. */
  readonly lastAdoptedAt: number | null
  /** Whether `adopt` can go, as far as the store shows. Old code that only reads or deletes leaves no trace. */
  readonly removal: 'safe' | 'waiting' | 'recent' | 'unknown'
}

/** The `adopt` option of a contract's live instances, and how many they are. */
export function adoptingIn(fleet: Fleet, contract: string): { use: AdoptUse; instances: number } | undefined {
  const builds = fleet.builds.flatMap(({ uses, instances }) => {
    const use = uses.find((it) => it.contract === contract && it.adopt)?.adopt
    return use && instances > 0 ? [{ use, instances }] : []
  })
  return builds[0] && { use: builds[0].use, instances: builds.reduce((sum, it) => sum + it.instances, 0) }
}

/** As far as a heartbeat tells it. The bytes of a user's own format are all taken for entries. */
export function layoutFrom({ affixes, format, version }: AdoptUse, shape: Shape): OldLayout | undefined {
  if (!affixes) return undefined
  const { prefix, suffix } = affixes
  return {
    prefix,
    format,
    version,
    keyOf: (name) =>
      name.endsWith(suffix) ? name.slice(prefix.length, name.length - suffix.length) : undefined,
    decode: (bytes) =>
      format === 'custom'
        ? { value: null, freshUntil: Infinity, usableUntil: Infinity }
        : readOld(FORMATS[format], shape, bytes),
  }
}

export async function sampleOldKeys(
  place: Place,
  layout: OldLayout,
  sample: Sample,
  signal?: AbortSignal,
): Promise<void> {
  const ours = [`${place.keyspace.prefix}:`, place.keyspace.control('')]
  for await (const names of pagesOf(place, layout.prefix, signal)) {
    for (const name of names) {
      const isOther = name.includes(TAG_MARK) || ours.some((start) => name.startsWith(start))
      if (!isOther && layout.keyOf(name) !== undefined) sample.add(name)
    }
  }
}

/** The old entry in these bytes, if it is fresh and has not been adopted. Its value may be `UNFIT`. */
export async function waitingIn(
  place: Place,
  contract: string,
  layout: OldLayout,
  name: string,
  bytes: Buffer,
): Promise<OldEntry | undefined> {
  if ((await new Marks(place, contract).areNew(name, bytes)) === false) return undefined
  if (layout.format === 'bentocache' && (await areTagsCurrent(place, name, bytes)) === false) return undefined
  const old = layout.decode(bytes)
  return old.value !== undefined && old.freshUntil > place.link.store.now() ? old : undefined
}

export async function adoptionStatus(
  place: Place,
  fleet: Fleet,
  contract: string,
  limit: number,
  signal?: AbortSignal,
): Promise<AdoptionStatus | null> {
  const adopting = adoptingIn(fleet, contract)
  if (!adopting) return null
  const layout = layoutFrom(adopting.use, await shapeOf(place, adopting.use))
  const waiting = layout ? await countWaiting(place, contract, layout, new Sample(limit), signal) : null
  const last = await readKey(place, place.keyspace.lastAdoption(contract))
  const removal = waiting ? 'waiting' : last ? 'recent' : layout ? 'safe' : 'unknown'
  return { instances: adopting.instances, waiting, lastAdoptedAt: last && Number(last.toString()), removal }
}

async function countWaiting(
  place: Place,
  contract: string,
  layout: OldLayout,
  sample: Sample,
  signal: AbortSignal | undefined,
): Promise<number> {
  await sampleOldKeys(place, layout, sample, signal)
  let waiting = 0
  await visitStored(place, sample.keys, async ({ bytes }, name) => {
    const old = await waitingIn(place, contract, layout, name, bytes)
    // What does not fit is never served, so it cannot come back either.
    if (old && old.value !== UNFIT) waiting++
  })
  return Math.round(waiting * sample.weight)
}

/** Without it, everything in the format counts, which errs on the safe side. */
async function shapeOf(place: Place, { shapeId }: AdoptUse): Promise<Shape> {
  const json = await readKey(place, place.keyspace.attachment(shapeName(shapeId)))
  try {
    return shapeFromJson(JSON.parse(`${json}`))
  } catch {
    return ANY
  }
}
