import { toCount } from '../base/options.js'
import { shapeIdOf } from '../entry/format.js'
import {
  type BackfillOrder,
  type BackfillReport,
  decodeOrder,
  decodeReport,
  orderKey,
  reportKey,
} from '../registry/backfill-order.js'
import { type Fleet, newestOf } from '../registry/fleet.js'
import { findVersion } from '../registry/history.js'
import { type Place, type Survey, survey } from '../registry/registry.js'
import { type VerifiedCounts, verifiedCounts } from '../registry/verified.js'
import { type QueueStatus, queuesIn } from '../write-behind/report.js'
import { type AdoptionStatus, adoptionStatus } from './adoption.js'
import { type Forecasts, forecasterFor } from './auto-forecast.js'
import { freshnessOf, isValue, readKey, visitStored } from './entries.js'
import { autoShapesOf, instancesIn, knownContracts, type Release, releasesOf, targetOf } from './known.js'
import { isGathering } from './losses.js'
import { type OriginStatus, originsStatus } from './origins.js'
import { type TimeLeft, timeLeft } from './pace.js'
import { Payloads } from './payloads.js'
import { isAwayFromHome, type RegionsStatus, regionsStatus } from './regions.js'
import { type Verdict, verdictOn } from './retiring.js'
import { Counts, type Sample, sampleContracts } from './sample.js'

export interface StatusOptions {
  /** The most entries of one contract that are read. Default: 10,000. */
  readonly sample?: number | undefined
  readonly signal?: AbortSignal | undefined
  /** Leaves out `upcoming`, which reads the sample a second time. */
  readonly skipsUpcoming?: boolean | undefined
}

export interface Status {
  /** On the store's clock, as are all times here. */
  readonly now: number
  /** Whether any contract's counts are estimates. */
  readonly sampled: boolean
  readonly contracts: readonly ContractStatus[]
  /** Empty in a region that is not home. */
  readonly origins: readonly OriginStatus[]
  readonly regions: RegionsStatus | null
  /** The write-behind queues. */
  readonly queues: readonly QueueStatus[]
  readonly instances: number
  /** Live instances whose heartbeat cannot be read. */
  readonly unknownInstances: number
  /** Since when the store has had heartbeats without a break. A restart that loses its data is one. */
  readonly heartbeatsSince: number | null
  /** That is so recent that instances may be missing from the counts. */
  readonly gathering: boolean
}

export interface ContractStatus {
  readonly name: string
  /** Live instances, by the version that they read. */
  readonly instances: Readonly<Record<string, number>>
  /** The newest version that the store knows of. */
  readonly newest: number | null
  /** The version for which `pending` and `reload` are counted: the newest that instances run, if any do. */
  readonly target: number | null
  readonly entries: EntriesStatus
  /** The same counts for `newest`, while no instance runs it: what a backfill before its deploy has left. */
  readonly upcoming: EntriesStatus | null
  /** At the pace of the jobs that the fleet has just done. */
  readonly timeLeft: TimeLeft | null
  /** What the fleet has lately found by comparing entries with their origin. */
  readonly verified: VerifiedCounts | null
  /** Oldest first. */
  readonly versions: readonly VersionStatus[]
  /** The shapes of an `auto` contract, newest first. `pending` and `reload` are counted for the first. */
  readonly shapes: readonly ShapeStatus[]
  /** A backfill that live instances have been asked for. */
  readonly backfill: (Partial<BackfillReport> & Omit<BackfillOrder, 'id'>) | null
  /** Set while live instances have `adopt`. */
  readonly adoption: AdoptionStatus | null
}

export interface EntriesStatus {
  readonly total: number
  /** By the highest version that an entry has a value of. Hydrating a field does not change that. */
  readonly byVersion: Readonly<Record<string, number>>
  /** By the version and shape id of an entry's latest value, as in `1:0a1b2c3d4e5f`. */
  readonly byShape: Readonly<Record<string, number>>
  /** Fresh entries that lack each field. */
  readonly pending: Readonly<Record<string, number>>
  /** Fresh entries that may lack a nested field, or have no place for it. Only running the steps would tell. */
  readonly maybePending: Readonly<Record<string, number>>
  /** Fresh entries that have all that the target needs. With the next five, they make up the total. */
  readonly complete: number
  /** Fresh entries that lack some field. */
  readonly incomplete: number
  /** Fresh entries with no layer that serves the target. */
  readonly reload: number
  /** Fresh entries of which the store does not say enough. */
  readonly unknown: number
  /** Those of the `unknown` that are in `maybePending`. */
  readonly unsure: number
  /** Entries that their next read replaces. */
  readonly stale: number
  readonly invalidated: number
  /** The size of the values, without Redis's own overhead. */
  readonly bytes: number
  /** If so, the counts are scaled up from the `examined` keys. */
  readonly sampled: boolean
  readonly examined: number
}

export interface VersionStatus {
  readonly version: number
  readonly id: string
  readonly published: boolean
  /** It has been deleted from the code already. */
  readonly retired: boolean
  readonly retirement: Verdict
}

export interface ShapeStatus {
  readonly version: number
  readonly id: string
  readonly instances: number
  readonly entries: number
  readonly liveSince: number | null
}

export const DEFAULT_SAMPLE = 10_000

/** The fleet and its entries, from the store alone. It walks every key's name once, and writes nothing. */
export async function status(place: Place, options: StatusOptions = {}): Promise<Status> {
  const limit = toCount('sample', options.sample ?? DEFAULT_SAMPLE)
  const seen = await survey(place)
  const known = knownContracts(seen)
  const samples = await sampleContracts(place, known, limit, options.signal)
  const payloads = new Payloads(place, seen)
  const origins = await originsStatus(place, seen.fleet)
  const regions = await regionsStatus(place)

  const contracts: ContractStatus[] = []
  for (const name of [...samples.keys()].sort()) {
    options.signal?.throwIfAborted()
    const releases = releasesOf(seen, name)
    const target = targetOf(seen, name) ?? null
    const newest = [...releases.keys()].at(-1) ?? null
    const countFor = async (version: number | null): Promise<EntriesStatus> => {
      const release = releases.get(version ?? 0)
      const forecaster = release && (await forecasterFor(place, name, release, payloads))
      return countEntries(place, samples.get(name) as Sample, forecaster)
    }
    const entries = await countFor(target)
    if (entries.total === 0 && !known.includes(name)) continue
    const versions = [...releases].map(([number, it]) => versionStatus(seen, name, number, it, entries))
    const backfill = await orderedBackfill(place, name)
    const adoption = await adoptionStatus(place, seen.fleet, name, limit, options.signal)
    const paces = origins.filter((it) => it.contracts.includes(name)).map(({ pace }) => pace)
    contracts.push({
      name,
      instances: instancesOf(seen.fleet, name),
      newest,
      target,
      entries,
      upcoming: newest === target || options.skipsUpcoming ? null : await countFor(newest),
      timeLeft: timeLeft(name, lackingOf(entries), entries.reload, paces),
      verified: (await verifiedCounts(place, name)) ?? null,
      versions,
      shapes: shapesStatus(seen, name, entries),
      backfill,
      adoption,
    })
  }
  return {
    now: Math.round(seen.now),
    sampled: contracts.some(({ entries }) => entries.sampled),
    contracts,
    origins: isAwayFromHome(regions) ? [] : origins,
    regions,
    queues: await queuesIn(place, known),
    instances: instancesIn(seen.fleet),
    unknownInstances: seen.fleet.unknownInstances,
    heartbeatsSince: seen.fleet.since ?? null,
    gathering: isGathering(seen.fleet, seen.now),
  }
}

/** For each field, the most entries that lack it. It is exact for a field that is not in `maybePending`. */
export function lackingOf({ pending, maybePending }: EntriesStatus): Record<string, number> {
  const counts = new Counts()
  for (const [path, entries] of [pending, maybePending].flatMap(Object.entries)) counts.add(path, entries)
  return counts.scaled()
}

export function instancesOf(fleet: Fleet, contract: string): Record<string, number> {
  const counts = new Counts()
  for (const { uses, instances } of fleet.builds) {
    const versions = new Set(uses.filter((use) => use.contract === contract).map(newestOf))
    if (instances > 0) for (const version of versions) counts.add(`${version}`, instances)
  }
  return counts.scaled()
}

/** A shape that has neither instances nor entries is history. */
export function shapesStatus(
  seen: Survey,
  contract: string,
  counted: EntriesStatus | undefined,
): ShapeStatus[] {
  return autoShapesOf(seen, contract)
    .map(({ version, id, instances, liveSince = null }) => {
      return { version, id, instances, entries: counted?.byShape[`${version}:${id}`] ?? 0, liveSince }
    })
    .filter(({ instances, entries }, at) => at === 0 || instances + entries > 0)
}

async function countEntries(
  place: Place,
  sample: Sample,
  forecaster: Forecasts | undefined,
): Promise<EntriesStatus> {
  const counts = new Counts([
    'total',
    'complete',
    'incomplete',
    'reload',
    'unknown',
    'unsure',
    'stale',
    'invalidated',
    'bytes',
  ] as const)
  const [byVersion, byShape, maybePending] = [new Counts(), new Counts(), new Counts()]
  const pending = new Counts(forecaster?.fields.map(({ path }) => path))

  await visitStored(place, sample.keys, async (entry) => {
    if (entry.type !== 'entry') return
    counts.add('total')
    counts.add('bytes', entry.bytes.length)
    const values = entry.layers.filter(isValue)
    const latest = values.at(-1)
    if (latest) {
      byVersion.add(`${Math.max(...values.map(({ version }) => version))}`)
      byShape.add(`${latest.version}:${shapeIdOf(latest)}`)
    }

    const freshness = await freshnessOf(place, entry)
    if (freshness !== 'fresh') return counts.add(freshness)
    const forecast = await forecaster?.of(entry)
    if (forecast?.kind === 'notFound') return counts.add('complete')
    if (forecast?.kind !== 'value') return counts.add(forecast?.kind ?? 'unknown')
    for (const path of new Set(forecast.pending)) pending.add(path)
    for (const path of forecast.unsure) maybePending.add(path)
    if (forecast.pending.length === 0 && forecast.unsure.length > 0) counts.add('unsure')
    counts.add(
      forecast.pending.length > 0 ? 'incomplete' : forecast.unsure.length > 0 ? 'unknown' : 'complete',
    )
  })

  const { weight } = sample
  const { total, ...rest } = counts.scaled(weight)
  return {
    total,
    byVersion: byVersion.scaled(weight),
    byShape: byShape.scaled(weight),
    pending: pending.scaled(weight),
    maybePending: maybePending.scaled(weight),
    ...rest,
    sampled: sample.isPartial,
    examined: sample.size,
  }
}

function versionStatus(
  seen: Survey,
  name: string,
  version: number,
  release: Release,
  entries: EntriesStatus,
): VersionStatus {
  const record = seen.published && findVersion(seen.published.contracts, name, version)
  return {
    version,
    id: release.versions.at(-1)?.[1] ?? '',
    published: record !== undefined,
    retired: record?.retired === true,
    retirement: verdictOn(seen, name, version, version in entries.byVersion),
  }
}

async function orderedBackfill(place: Place, contract: string): Promise<ContractStatus['backfill']> {
  const order = decodeOrder(await readKey(place, orderKey(place.keyspace, contract)))
  if (!order) return null
  return {
    ...decodeReport(await readKey(place, reportKey(place.keyspace, order))),
    version: order.version,
    shape: order.shape,
  }
}
