import type { Random } from '../base/clock.js'
import { ContentionError, OptionError } from '../base/errors.js'
import { optionError, toCount, toMilliseconds } from '../base/options.js'
import { sameWrite } from '../client/inspect.js'
import { strayPath } from '../contract/auto.js'
import { isEntryStamp, type Stored } from '../entry/format.js'
import { parseStored } from '../entry/parse.js'
import { InputError } from '../gate/finding.js'
import { bookmarkKey } from '../registry/backfill-order.js'
import { type Place, survey } from '../registry/registry.js'
import { pagesOf } from '../store/pages.js'
import type { Write } from '../store/store.js'
import { isValue, visitStored } from './entries.js'
import { Erasure, hydratedFields, type Selector } from './erase.js'
import {
  type AutoShape,
  autoShapesOf,
  knownContracts,
  notInStore,
  type Release,
  releasesOf,
  usesOf,
} from './known.js'
import { Payloads } from './payloads.js'
import { clearElsewhere, regionOf } from './regions.js'
import { Counts, sampleKeys } from './sample.js'
import { instancesOf } from './status.js'

export interface RevokeOptions extends Omit<Selector, 'since'> {
  /** How long ago, such as `'30m'`; an ISO 8601 time; or epoch milliseconds. */
  readonly since?: string | undefined
  /** Without it, nothing is written. */
  readonly yes?: boolean | undefined
  readonly random?: Random | undefined
}

export interface Revocation {
  readonly contract: string
  readonly selector: Selector
  readonly dryRun: boolean
  /** A dry run's counts are estimates in a large keyspace. */
  readonly sampled: boolean
  /** Entries that lose something: `pending` and `reload` together. */
  readonly revoked: number
  /** They lose fields only. */
  readonly pending: number
  /** They lose a value or a view. */
  readonly reload: number
  /** Loads and writes in flight, which are voided whichever version began them. */
  readonly leases: number
  /** Left alone: in a newer format, or with a value that may hold the field and that nothing describes. */
  readonly unknown: number
  readonly examples: readonly string[]
  /** Live instances by version, or with `shape`, by shape id. Those of the bad version go on writing. */
  readonly instances: Readonly<Record<string, number>>
  /** The other regions. They hold other entries than this one, so each drops all of the contract's. */
  readonly clearedRegions: readonly string[]
}

type Verdict = 'pending' | 'reload' | 'leases' | 'unknown'

const DRY_RUN_SAMPLE = 100_000
const EXAMPLES = 5
const MAX_RACES = 32

/** Takes what a bad deploy wrote out of a contract's entries, and leaves the rest, and every expiry, as it is. */
export async function revoke(place: Place, contract: string, options: RevokeOptions): Promise<Revocation> {
  const { version, shape, field, yes = false, random = Math.random } = options
  if ((version ?? shape ?? field ?? options.since) === undefined) {
    throw new OptionError(
      'Say what to revoke: --version N, --shape ID, --field F, --since TIME, or several of them.',
    )
  }
  if (version !== undefined) toCount('--version', version)
  if (shape !== undefined && !/^[0-9a-f]{12}$/.test(shape))
    throw optionError('--shape', 'an id as `stillwarm status` shows it', shape)
  const seen = await survey(place)
  const region = await regionOf(place)
  const selector = {
    version,
    shape,
    field,
    since: options.since === undefined ? undefined : toTime(options.since, seen.now),
  }
  const releases = withEveryHydrator(releasesOf(seen, contract), usesOf(seen, contract))
  if (field !== undefined) checkField(contract, field, releases)
  const shapes = autoShapesOf(seen, contract)
  const withoutField = await shapesWithout(field, shapes, new Payloads(place, seen))

  const prefix = place.keyspace.items(contract)
  const notify = place.keyspace.changes
  const counts = new Counts<Verdict>(['pending', 'reload', 'leases', 'unknown'])
  const examples: string[] = []
  let hasKeys = false

  async function visit(found: Stored, key: string): Promise<void> {
    hasKeys = true
    let stored = found
    for (let races = 0; races < MAX_RACES; races++) {
      const { verdict, write } = judge(stored)
      const result = yes && write ? await place.link.write(write(key)) : undefined
      if (!result || result.applied) {
        if (verdict) counts.add(verdict)
        if (stored.type === 'entry' && verdict && write && examples.length < EXAMPLES)
          examples.push(key.slice(prefix.length))
        return
      }
      if (!result.current) return
      stored = parseStored(result.current)
    }
    throw new ContentionError(`${key} kept changing, and was not revoked. Run the command again to go on.`)
  }

  function judge(stored: Stored): { verdict?: Verdict; write?: (key: string) => Write } {
    // Layers only accrue under one write id, so the length tells whether any came since.
    const when = { ...sameWrite(stored.bytes), length: stored.bytes.length }
    if (stored.type === 'lease')
      return { verdict: 'leases', write: (key) => ({ key, when, action: 'remove' }) }
    // An append that is on its way would put a damaged entry back, whole, with what was to be revoked.
    if (stored.type === 'damaged' && isEntryStamp(stored.bytes))
      return { write: (key) => ({ key, when, action: 'remove' }) }
    if (stored.type !== 'entry') return stored.type === 'newer-format' ? { verdict: 'unknown' } : {}
    const erasure = new Erasure(stored, selector, releases, withoutField)
    const write = (key: string): Write => ({
      key,
      when,
      action: 'put',
      bytes: erasure.apply(random),
      ttl: 'keep',
      notify,
    })
    if (!erasure.isEmpty) return { verdict: erasure.losesValue ? 'reload' : 'pending', write }
    if (erasure.isUnsure) return { verdict: 'unknown' }
    // What an earlier revoke emptied is like a lease: its refill may be in flight, and as bad as the last.
    return stored.layers.some(isValue) ? {} : { write }
  }

  // A key that a scan repeats has nothing left to revoke, but a dry run would count it twice.
  const sample = yes ? undefined : await sampleKeys(place, prefix, DRY_RUN_SAMPLE)
  // A backfill that went on from its bookmark would pass over what is revoked. One may leave a new one meanwhile.
  const dropBookmark = (): unknown =>
    yes && place.link.write({ key: bookmarkKey(place.keyspace, contract), when: 'always', action: 'remove' })
  await dropBookmark()
  for await (const keys of sample ? [sample.keys] : pagesOf(place, prefix))
    await visitStored(place, keys, visit)
  await dropBookmark()
  // A local tier may hold a copy whose entry was evicted, and which the walk therefore never met.
  if (yes)
    await place.link.write({
      key: place.keyspace.cleared(contract),
      when: 'always',
      action: 'remove',
      notify,
    })
  if (!hasKeys && releases.size === 0) throw notInStore(contract, knownContracts(seen))
  if (yes && region) await clearElsewhere(place, region, contract)

  const scaled = counts.scaled(sample?.weight)
  return {
    contract,
    selector,
    dryRun: !yes,
    sampled: sample?.isPartial ?? false,
    revoked: scaled.pending + scaled.reload,
    ...scaled,
    examples,
    clearedRegions: region?.peers ?? [],
    instances: shapes.length > 0 && shape ? instancesByShape(shapes) : instancesOf(seen.fleet, contract),
  }
}

function instancesByShape(shapes: readonly AutoShape[]): Record<string, number> {
  return Object.fromEntries(shapes.map(({ id, instances }) => [id, instances]))
}

async function shapesWithout(
  path: string | undefined,
  shapes: readonly AutoShape[],
  payloads: Payloads,
): Promise<Set<string>> {
  const ids = new Set<string>()
  for (const { id } of path === undefined ? [] : shapes) {
    const shape = await payloads.shape(id)
    if (shape && strayPath(shape, [path as string]) !== undefined) ids.add(id)
  }
  return ids
}

/** A bad hydrator under `auto` may be that of a release which has been rolled back. */
function withEveryHydrator(releases: Map<number, Release>, uses: readonly Release[]): Map<number, Release> {
  for (const [number, release] of releases) {
    if (!release.auto || !release.steps) continue
    const fields = uses.flatMap(
      ({ auto, steps }) => (auto && steps?.fields.filter(({ since }) => since === number)) || [],
    )
    releases.set(number, { ...release, steps: { ...release.steps, fields } })
  }
  return releases
}

function toTime(text: string, now: number): number {
  if (/^\d{12,}$/.test(text)) return Number(text)
  if (/^[\d.]+ ?[a-z]+$/i.test(text)) return Math.round(now) - toMilliseconds('--since', text)
  const time = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : Number.NaN
  if (Number.isNaN(time))
    throw optionError('--since', 'how long ago, like 30m, or a time like 2030-01-31T14:00Z', text)
  return time
}

/** A misspelt field would revoke nothing, and look like good news. */
function checkField(contract: string, field: string, releases: ReadonlyMap<number, Release>): void {
  const paths = new Set(hydratedFields(releases).map(({ path }) => path))
  if (paths.has(field) || releases.size === 0 || [...releases.values()].some(({ steps }) => !steps)) return
  const known = paths.size > 0 ? ` Its steps hydrate: ${[...paths].join(', ')}.` : ''
  throw new InputError(
    `No version of ${contract} hydrates "${field}", so it cannot be pending.${known} To revoke whole values, give --version or --since alone.`,
  )
}
