import { StepError } from '../base/errors.js'
import { isPlainObject, setField } from '../base/objects.js'
import { conform, encodedSide, Misfit } from '../shape/conform.js'
import { type Fields, isWithin, type Marked, type Site, sitesOf } from './paths.js'
import type { HydratedField, Version } from './version.js'

/** A value at some version, less the fields that have not been fetched. */
export interface Versioned {
  readonly version: Version
  readonly value: unknown
  readonly pending: readonly HydratedField[]
}

export type Migration =
  | ({ readonly kind: 'value' } & Versioned)
  /** An `up` cannot run until these fields are fetched. */
  | { readonly kind: 'blocked'; readonly on: readonly HydratedField[] }
  /** There is no honest form. With `error`, that is a step's fault and not its choice. */
  | { readonly kind: 'unfit'; readonly error?: StepError }

/** A field's fetched values, one for each of its sites, if it has been fetched. */
export type FetchedFields = (field: HydratedField) => readonly unknown[] | undefined

/** Walks a value up the steps to `target`, checking it after each. It may change `start.value`. */
export function migrate(start: Versioned, target: Version, fetched: FetchedFields): Migration {
  if (start.version === target) {
    const { value, pending } = start
    const left = pending.length > 0 ? fill(target.lacking(pending), value, pending, fetched) : pending
    return { kind: 'value', version: target, value, pending: left }
  }
  if (!target.previous || /* @fence reload-ignores-older */ !target.usesOlder) return { kind: 'unfit' }
  const older = migrate(start, target.previous, fetched)
  if (older.kind !== 'value') return older
  try {
    return stepUp(older, target, fetched, older.version !== start.version)
  } catch (cause) {
    return { kind: 'unfit', error: thrownBy('up', target, cause) }
  }
}

/** `isChecked` says that `older` is the result of a step, and so a checked copy. */
function stepUp(older: Versioned, version: Version, fetched: FetchedFields, isChecked: boolean): Migration {
  let { value, pending } = older
  if (version.step.up) {
    const awaited = pending.filter((field) => !version.hidden.includes(field))
    // @fence up-waits-for-fields
    if (awaited.length > 0) return { kind: 'blocked', on: awaited }
    value = callUp(version, value)
    if (value === undefined) return { kind: 'unfit' }
  } else value = asHandedOn(older)
  if (pending.length > 0) pending = pending.filter((field) => version.open.includes(field))

  const marked = version.arriving(pending)
  const isUntouched = isChecked && !version.step.up && older.pending.length === 0
  // @fence migrated-is-conformed
  value = conform(isUntouched ? version.arrivingChecked : marked.shape, value)
  if (value instanceof Misfit) {
    return { kind: 'unfit', error: version.step.up && misfitFrom('up', version, value) }
  }
  if (version.step.initial) setInitials(version, marked, value, pending)
  if (pending.length > 0) pending = fill(marked, value, pending, () => undefined)
  if (version.hydrated.length > 0) pending = [...pending, ...fill(marked, value, version.hydrated, fetched)]
  return { kind: 'value', version, value, pending }
}

/** What a step with no code passes to the other version, which may have another codec in its place, or none. */
export function asHandedOn({ version, value, pending }: Versioned): unknown {
  return version.hasCodec ? encodedSide(version.lacking(pending).shape, value) : value
}

/** Hides background fields from `up` even when they are there, so that it acts alike on every entry. */
function callUp({ step, hidden, open }: Version, value: unknown): unknown {
  const carried: Fields = {}
  for (const field of hidden) {
    if (!isPlainObject(value) || !Object.hasOwn(value, field.path)) continue
    if (open.includes(field)) setField(carried, field.path, value[field.path])
    // @fence up-sees-no-background
    delete value[field.path]
  }
  const result = step.up?.(value)
  if (!isPlainObject(result)) return result
  // On Node 20 each `{ ...rest, field }` has a hidden class of its own, which a plain copy makes cheap to read.
  if (hidden.length === 0) return { ...result }
  if (Object.hasOwn(result, '__proto__') || Object.hasOwn(carried, '__proto__'))
    return { ...result, ...carried }
  return Object.assign({}, result, carried)
}

function setInitials(
  version: Version,
  marked: Marked,
  value: unknown,
  pending: readonly HydratedField[],
): void {
  for (const [path, initial] of Object.entries(version.step.initial ?? {})) {
    if (initial === undefined || pending.some((field) => field.path === path)) continue
    for (const site of sitesOf(marked, path, value)) {
      if (!Object.hasOwn(site.object, site.name) && version.takesInitial(marked, path, site.owner)) {
        setField(site.object, site.name, conform(site.field.shape, initial))
      }
    }
  }
}

/** Puts fetched fields in place, and gives those that are pending: whatever was under their names goes. */
function fill(
  marked: Marked,
  value: unknown,
  fields: readonly HydratedField[],
  fetched: FetchedFields,
): HydratedField[] {
  const pending: HydratedField[] = []
  for (const field of fields) {
    const sites = sitesOf(marked, field.path, value)
    if (sites.length === 0) continue
    const given = fetched(field)
    const values = given?.length === sites.length ? conformSites(sites, given) : undefined
    const usable = Array.isArray(values)
    if (!usable) pending.push(field)
    for (let at = 0; at < sites.length; at++) {
      const { object, name } = sites[at] as Site
      if (usable && values[at] !== undefined) setField(object, name, values[at])
      else if (Object.hasOwn(object, name)) /* @fence pending-is-absent */ delete object[name]
    }
  }
  return pending
}

/** Checks one fetched value for each site. */
export function conformSites(
  sites: readonly Pick<Site, 'field'>[],
  given: readonly unknown[],
): unknown[] | Misfit {
  const values: unknown[] = []
  for (const { field } of sites) {
    const one = given[values.length]
    const value = one === undefined && field.optional ? undefined : conform(field.shape, one)
    if (value instanceof Misfit) return value
    values.push(value)
  }
  return values
}

/** Whether a caller who needs `path` has to wait for this pending field. */
export function holdsUp(field: HydratedField, path: string): boolean {
  return field.path === path || isWithin(path, field.path) || isWithin(field.path, path)
}

export function thrownBy(name: 'up' | 'down', version: Version, cause: unknown): StepError {
  return new StepError(`${version.label}: \`${name}\` threw.`, { cause })
}

export function misfitFrom(name: 'up' | 'down', version: Version, { path, expected }: Misfit): StepError {
  const subject = path ? `"${path}"` : 'the value'
  return new StepError(`${version.label}: in what \`${name}\` returned, ${subject} must be ${expected}.`)
}
