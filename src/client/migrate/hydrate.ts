import { because, ClosedError, HydrationError, OverBudgetError, ValueError } from '../../base/errors.js'
import { conformSites } from '../../contract/migrate.js'
import { type Site, sitesOf } from '../../contract/paths.js'
import type { HydratedField, Version } from '../../contract/version.js'
import type { Entry, Layer } from '../../entry/format.js'
import { type Key, keyText, ownKey } from '../../entry/keys.js'
import { fieldLayer, findFieldLayer, hasRoomFor } from '../../entry/layers.js'
import { resolve, resolveFrom } from '../../entry/resolve.js'
import type { LoadLimit } from '../../origin/load-limit.js'
import type { Origin } from '../../origin/origin.js'
import type { Slot } from '../../origin/slots.js'
import { Misfit } from '../../shape/conform.js'
import type { Entries } from '../entries/entries.js'
import type { CallContext, OriginCalls } from '../load/call.js'
import { asMap, byKeyText } from '../load/loader.js'
import type { HydratorSettings, Settings } from '../settings.js'
import { callersOf, isAwaited, type Job, mayCall, type Outcome, type ReadyJob, type Task } from './job.js'

/** One place where the field is wanted, as a hydrator is told of it. */
interface Wanted {
  readonly key: Key
  readonly item: unknown
  readonly value: unknown
}

interface Places {
  readonly sites: readonly Pick<Site, 'field'>[]
  readonly wanted: readonly Wanted[]
}

/** Stands for a value that `fetchMany` left out, which is not the same as `undefined`. */
const OMITTED = Symbol('omitted')
/** Stands for the values of a call that was never made. */
const DROPPED = Symbol('dropped')

interface HydrateParts {
  readonly settings: Pick<Settings, 'version'>
  readonly entries: Pick<Entries, 'append'>
  readonly calls: OriginCalls
  readonly limit: LoadLimit
  readonly loader: { readonly work: string }
}

/** Fetches one field through its hydrator, and appends it. */
export class HydrateTask implements Task {
  readonly name: string
  readonly work: string
  readonly path: string
  readonly callsLoader = false
  readonly batchSize: number

  constructor(
    private readonly parts: HydrateParts,
    private readonly field: HydratedField,
    private readonly hydrator: HydratorSettings,
    readonly origin: Origin,
  ) {
    this.name = `field:${field.version.number}:${field.version.shapeId}:${field.path}`
    this.work = `${parts.loader.work}${this.name} `
    this.path = field.path
    this.batchSize = hydrator.batchSize
  }

  isNeeded(entry: Entry, { base }: Job): boolean {
    const { version } = this.parts.settings
    const now = resolve(entry, version)
    if (now.kind !== 'value' && now.kind !== 'blocked') return false
    const pending = now.kind === 'value' ? now.pending : now.on
    return (
      now.base.index === base && pending.includes(this.field) && canFill(version, this.field, entry, now.base)
    )
  }

  perform(jobs: readonly ReadyJob[], slot: Slot): Promise<Outcome>[] {
    const places = jobs.map((job) => this.#placesByShape(job) ?? this.#placesOf(job))
    const wanted = places.flatMap((place) => place.wanted)
    const calls: Promise<unknown[]>[] = []
    for (let at = 0; at < wanted.length; at += this.batchSize) {
      calls.push(this.#fetch(wanted.slice(at, at + this.batchSize), jobs, at === 0 ? slot : undefined))
    }
    // A job that meets one failed call does not await its others.
    for (const call of calls) call.catch(() => {})
    if (calls.length === 0) slot.release(false)

    let next = 0
    return places.map(({ sites }, at) => {
      const first = next
      next += sites.length
      return this.#store(jobs[at] as ReadyJob, sites, calls, first)
    })
  }

  describe(error: unknown): HydrationError {
    return hydrationError(this.parts.settings.version, this.field, error)
  }

  /** A bulk call for a top-level field needs only keys, which spares migrating each value again. */
  #placesByShape({ job, entry }: ReadyJob): Places | undefined {
    const { topLevel, version, path } = this.field
    const field = version.shape.kind === 'object' ? version.shape.fields.get(path) : undefined
    const base = entry.layers.find(({ index }) => index === job.base)
    if (!this.hydrator.fetchMany || !topLevel || !field || !base || base.version > version.number)
      return undefined
    return { sites: [{ field }], wanted: [{ key: ownKey(job.item.key), item: undefined, value: undefined }] }
  }

  #placesOf({ job, entry }: ReadyJob): Places {
    const base = entry.layers.find(({ index }) => index === job.base)
    const version = base && versionFor(this.parts.settings.version, this.field, base)
    const form = base && version && resolveFrom(entry, base, version)
    if (!version || form?.kind !== 'value') return { sites: [], wanted: [] }
    const sites = sitesOf(version.lacking(form.pending), this.field.path, form.value)
    const key = ownKey(job.item.key)
    return { sites, wanted: sites.map(({ object }) => ({ key, item: object, value: form.value })) }
  }

  async #fetch(wanted: Wanted[], jobs: readonly ReadyJob[], given: Slot | undefined): Promise<unknown[]> {
    let slot = given ?? (await this.#anotherSlot(jobs))
    // While this call waited for its slot, the callers may have gone, or another call may have failed the jobs.
    while (slot && !given) {
      const isNeeded = jobs.some(({ job }) => !job.hasEnded)
      if (isNeeded && mayCall(jobs, slot)) break
      slot.release(false)
      slot = isNeeded ? await this.#anotherSlot(jobs) : undefined
    }
    if (!slot) return wanted.map(() => DROPPED)
    const { fetch, fetchMany } = this.hydrator
    const { path, topLevel } = this.field
    const plan = {
      kind: 'hydrate',
      origin: this.origin.name,
      field: path,
      keys: wanted.length,
      callers: callersOf(jobs, slot),
      isBulk: !fetch,
      work: this.work,
      items: jobs.map(({ item }) => item),
    } as const
    const call = (run: (context: CallContext) => unknown): Promise<unknown> =>
      this.parts.calls.make(plan, run)

    if (fetch) {
      const { key, item, value } = wanted[0] as Wanted
      return [await call((context) => fetch(key as never, Object.assign(context, { value, item }) as never))]
    }
    const asked = topLevel ? wanted.map(({ key }) => key) : [...wanted]
    let values: unknown[] | undefined
    const get = (): unknown[] => {
      values ??= (topLevel ? jobs.flatMap((job) => this.#placesOf(job).wanted) : wanted).map(
        ({ value }) => value,
      )
      return values
    }
    const result = await call((context) =>
      fetchMany?.(
        asked as never,
        Object.defineProperty(context, 'values', { get, enumerable: true }) as never,
      ),
    )
    const found: Map<unknown, unknown> = (topLevel ? byKeyText : asMap)(result, '`fetchMany`')
    return wanted
      .map((it) => (topLevel ? keyText(it.key) : it))
      .map((it) => (found.has(it) ? found.get(it) : OMITTED))
  }

  /**
   * Past `maxWait` the callers are turned away, but the rest of the calls go on in the background. Otherwise a
   * value with more sites than the budget admits in that time would waste its first calls on every read.
   */
  async #anotherSlot(jobs: readonly ReadyJob[]): Promise<Slot | undefined> {
    const { requests } = this.origin
    const slot = await requests.take(isAwaited(jobs) ? 'urgent' : 'background').catch((error) => {
      for (const { job } of jobs) job.outcome?.resolve({ kind: 'failed', error, isOverBudget: true })
      return requests.take('background')
    })
    return slot?.isOverBudget ? this.parts.limit.alongside(slot, 'urgent') : slot
  }

  /** The job's sites are those from `first` on, among all that the calls were made for. */
  async #store(
    ready: ReadyJob,
    sites: Places['sites'],
    calls: readonly Promise<unknown[]>[],
    first: number,
  ): Promise<Outcome> {
    if (sites.length === 0) return { kind: 'changed' }
    const fetched = new Array<unknown>(sites.length)
    for (let at = first; at < first + sites.length; at++) {
      fetched[at - first] = (await calls[Math.floor(at / this.batchSize)])?.[at % this.batchSize]
    }
    if (fetched.includes(DROPPED))
      return { kind: 'dropped', reason: this.origin.refusal ?? 'store', origin: this.origin }
    if (fetched.includes(OMITTED)) throw new ValueError('`fetchMany` left it out.')
    const values = conformSites(sites, fetched)
    if (values instanceof Misfit) {
      const subject = values.path
        ? `"${values.path}" in what the hydrator returned`
        : 'What the hydrator returned'
      throw new ValueError(`${subject} must be ${values.expected}.`)
    }
    const layer = fieldLayer(this.field, ready.job.base, values)
    return { kind: 'filled', layer, isStored: await this.parts.entries.append(ready, [layer]) }
  }
}

/** Whether a hydrator can fill the field for this value. If not, a load does. */
export function canFill(reader: Version, field: HydratedField, entry: Entry, base: Layer): boolean {
  // A field layer that is there, and yet was not used, does not fit. An entry has no room for a second.
  return (
    !findFieldLayer(entry, field, base.index) &&
    hasRoomFor(entry, reader) &&
    versionFor(reader, field, base) !== undefined
  )
}

/** A value that `update` wrote at a later version suits the hydrator only if no `up` lies between. */
function versionFor(
  reader: Version,
  { version: declaring }: HydratedField,
  base: Layer,
): Version | undefined {
  if (base.version <= declaring.number) return declaring
  let written: Version | undefined = reader
  while (written && written.number !== base.version) written = written.previous
  for (let it = written; it && it !== declaring; it = it.previous) if (it.step.up) return undefined
  return written
}

export function hydrationError(
  { contract }: Version,
  { path }: HydratedField,
  cause: unknown,
): HydrationError {
  return new HydrationError(...because(`${contract}: "${path}" could not be hydrated.`, cause))
}

/** What a caller who waited for a field is told. */
export function rejectionFor(version: Version, field: HydratedField, cause: unknown): unknown {
  return cause instanceof OverBudgetError || cause instanceof ClosedError
    ? cause
    : hydrationError(version, field, cause)
}
