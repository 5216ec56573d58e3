import { createHash } from 'node:crypto'
import { isPlainObject } from '../base/objects.js'
import type { Keyspace } from '../store/keyspace.js'
import type { Roster } from '../store/store.js'
import { FORMAT, isSameShape, type ShapeIds } from './history.js'
import { isOutline, type Outline } from './outline.js'

export const HEARTBEAT_MS = 5000
/** An instance that has been silent for this long is gone. */
export const INSTANCE_TTL_MS = 3 * HEARTBEAT_MS
/** The pace of an instance that is idle. Each of its heartbeats is two commands. */
export const IDLE_HEARTBEAT_MS = 60_000
export const IDLE_INSTANCE_TTL_MS = 3 * IDLE_HEARTBEAT_MS
/** Every live instance, idle or not, has had a heartbeat within this time. */
export const ROLL_CALL_MS = IDLE_HEARTBEAT_MS + INSTANCE_TTL_MS
/** How long a build is remembered after its last entry must have expired. */
export const BUILD_MEMORY_MS = 86_400_000

/** One contract as an instance has bound it. */
export interface Use {
  readonly contract: string
  /** Numbers and shape ids, oldest first. The instance reads and writes at the last. */
  readonly versions: readonly (readonly [number: number, id: string])[]
  /** Set for an `auto` contract, whose number other shapes may share. */
  readonly auto?: true | undefined
  /** By number, the ids that release 0.1.0 gave those versions whose schemas it misread. */
  readonly formerIds?: Readonly<Record<number, string>> | undefined
  /** The longest that an entry which it writes stays in the store, in milliseconds. */
  readonly entryLife: number
  /** These two serve commands that can read the store but not the contracts' code. A heartbeat may lack either. */
  readonly steps?: Outline | undefined
  readonly origins?: readonly OriginUse[] | undefined
  readonly adopt?: AdoptUse | undefined
}

const ADOPT_FORMATS = ['json', 'keyv', 'bentocache', 'cachified', 'custom'] as const

/** A cache's `adopt` option. */
export interface AdoptUse {
  readonly format: (typeof ADOPT_FORMATS)[number]
  readonly version: number
  readonly shapeId: string
  /** The text before and after a key in the old cache's names, if those names are made in no other way. */
  readonly affixes?: { readonly prefix: string; readonly suffix: string } | undefined
}

/** An origin that a cache's shape changes call, with the limits in that instance's code. */
export interface OriginUse {
  readonly name: string
  readonly concurrency: number
  readonly perSecond?: number | undefined
}

/**
 * What instances that run the same code have in common. It is stored once, and each heartbeat holds only its
 * id, so heartbeats stay small in a large fleet. It is kept after its instances have gone, since their entries remain.
 */
export interface Build {
  /** The last heartbeat of any of its instances, on the store's clock. */
  readonly seenAt: number
  readonly uses: readonly Use[]
  /** How many of its instances are alive. A heartbeat learns only whether any is, and may count one. */
  readonly instances: number
}

export interface Fleet {
  readonly builds: readonly Build[]
  /** Live instances whose build is missing or unreadable. They might read anything. */
  readonly unknownInstances: number
  /** Since when builds have been recorded without a break. */
  readonly since: number | undefined
}

export function rosterKeys(keyspace: Keyspace): { instances: string; builds: string } {
  return { instances: keyspace.control('instances'), builds: keyspace.control('builds') }
}

export function buildId(uses: readonly Use[]): string {
  const texts = uses.map((use) => JSON.stringify(use)).sort()
  return createHash('sha256').update(texts.join('\n')).digest('hex').slice(0, 12)
}

export function encodeBuild(uses: readonly Use[], seenAt: number): string {
  return JSON.stringify({ format: FORMAT, seenAt, uses })
}

/** How the record of a build begins that was last seen at this time. */
export function stampOfBuild(seenAt: number): string {
  return JSON.stringify({ format: FORMAT, seenAt }).slice(0, -1)
}

export function toFleet(instances: Roster, builds: Roster): Fleet {
  const counts = new Map<string, number>()
  for (const id of instances.members.values()) counts.set(id, (counts.get(id) ?? 0) + 1)
  const known = [...builds.members].flatMap(([id, text]) => {
    const build = decodeBuild(text)
    return build ? [{ ...build, instances: counts.get(id) ?? 0 }] : []
  })
  const unknownInstances = instances.members.size - known.reduce((sum, build) => sum + build.instances, 0)
  return { builds: known, unknownInstances, since: builds.since }
}

/** The version that a use reads and writes at. */
export function newestOf({ versions }: Use): number {
  return versions.at(-1)?.[0] ?? 0
}

/** The versions that a use holds to one shape each, with their ids. */
export function shapesOf({ versions, formerIds, auto }: Use): [number: number, ids: ShapeIds][] {
  if (auto) return []
  return versions.map(([number, id]) => {
    const former = formerIds?.[number]
    return [number, { id, former: former === undefined ? undefined : { id: former } }]
  })
}

/** The id of another shape that a live instance gives to this version. */
export function rivalShape(
  fleet: Fleet,
  contract: string,
  number: number,
  ids: ShapeIds,
): string | undefined {
  return fleet.builds
    .flatMap((build) => (build.instances > 0 ? build.uses : []))
    .flatMap((use) => (use.contract === contract ? shapesOf(use) : []))
    .find((version) => version[0] === number && !isSameShape(version[1], ids))?.[1].id
}

function decodeBuild(text: string): Omit<Build, 'instances'> | undefined {
  try {
    const { format, seenAt, uses } = JSON.parse(text)
    return format === FORMAT && Number.isFinite(seenAt) && uses.every(isUse) ? { seenAt, uses } : undefined
  } catch {
    return undefined
  }
}

function isAdoptUse(given: unknown): boolean {
  if (!isPlainObject(given) || !ADOPT_FORMATS.some((it) => it === given.format)) return false
  const { prefix, suffix } = Object(given.affixes ?? { prefix: '', suffix: '' })
  return (
    Number.isInteger(given.version) && [given.shapeId, prefix, suffix].every((it) => typeof it === 'string')
  )
}

function isUse(given: unknown): boolean {
  return (
    isPlainObject(given) &&
    typeof given.contract === 'string' &&
    Number.isFinite(given.entryLife) &&
    Array.isArray(given.versions) &&
    given.versions.every((it) => Array.isArray(it) && Number.isInteger(it[0]) && typeof it[1] === 'string') &&
    (given.adopt === undefined || isAdoptUse(given.adopt)) &&
    (given.steps === undefined || isOutline(given.steps)) &&
    (given.origins === undefined || (Array.isArray(given.origins) && given.origins.every(isOriginUse)))
  )
}

function isOriginUse(given: unknown): boolean {
  return (
    isPlainObject(given) &&
    typeof given.name === 'string' &&
    Number.isFinite(given.concurrency) &&
    (given.perSecond === undefined || Number.isFinite(given.perSecond))
  )
}
