import type { StepError } from '../base/errors.js'
import { migrate, type Versioned } from '../contract/migrate.js'
import type { HydratedField, Version } from '../contract/version.js'
import { Undecoded } from '../shape/classes.js'
import { conform, Misfit } from '../shape/conform.js'
import { withInstances } from './codecs.js'
import { type Entry, type Layer, LayerKind } from './format.js'
import { decodeLayer, findFieldLayer, isOf } from './layers.js'
import { applyDifference, type Difference } from './views.js'

/** What an entry has for one reader. */
export type Resolution =
  | Served
  | { readonly kind: 'blocked'; readonly on: readonly HydratedField[]; readonly base: Layer }
  /** With `isMiss`, only older code's late writes are there, and the entry is worth no more than an empty key. */
  | { readonly kind: 'reload'; readonly error?: StepError | undefined; readonly isMiss?: boolean }
  /** The reader's own layer cannot be decoded, so only replacing the entry helps. */
  | { readonly kind: 'damaged' }

export interface Served {
  readonly kind: 'value'
  /** The caller's own; `undefined` for "not found". */
  readonly value: unknown
  readonly pending: readonly HydratedField[]
  /** The value or view that it was made from. */
  readonly base: Layer
  /** The version that wrote the value. */
  readonly storedVersion: number
}

const NONE: readonly never[] = Object.freeze([])

/** Takes the value at the reader's version; else the view for it; else the highest value below it, or one of another shape. */
export function resolve(entry: Entry, reader: Version): Resolution {
  const own = valueAt(entry, reader)
  if (own && own.kind !== LayerKind.partial) {
    try {
      const value = own.kind === LayerKind.value ? decodeOwn(entry, own, reader) : undefined
      return { kind: 'value', value, pending: NONE, base: own, storedVersion: own.version }
    } catch {
      return { kind: 'damaged' }
    }
  }
  const view = own ?? viewAt(entry, reader)
  if (view) return resolveFrom(entry, view, reader)
  let isMiss = false
  for (let version = reader.previous; version; version = version.previous) {
    const older = /* @fence no-up-from-view */ valueAt(entry, version)
    if (older?.isOldWrite) isMiss = true
    else if (older) return resolveFrom(entry, older, reader)
  }
  return resolveTranslated(entry, reader, isMiss)
}

/** Of the values that other shapes wrote, the first that lacks the least. */
function resolveTranslated(entry: Entry, reader: Version, isMiss: boolean): Resolution {
  let best: Served | undefined
  for (const layer of entry.layers) {
    if (!layer.translate || layer.isOldWrite) continue
    const found = resolveFrom(entry, layer, reader)
    if (found.kind !== 'value') continue
    if (found.pending.length === 0) return found
    if (!best || found.pending.length < best.pending.length) best = found
  }
  return (
    best ?? { kind: 'reload', isMiss: isMiss || entry.layers.some((it) => it.translate && it.isOldWrite) }
  )
}

/** For an entry that `resolve` would reload: the fewest fields that would make another shape's value of use, if any would. */
export function fieldsLacking({ layers }: Entry): readonly HydratedField[] | undefined {
  return layers
    .map(({ lacking }) => (lacking && attempt(lacking)) ?? NONE)
    .filter((fields) => fields.length > 0)
    .sort((a, b) => a.length - b.length)[0]
}

function valueAt({ layers }: Entry, version: Version): Layer | undefined {
  let partial: Layer | undefined
  for (const layer of layers) {
    // @fence not-found-own-version
    if (!isOf(layer, version)) continue
    if (layer.kind === LayerKind.value || layer.kind === LayerKind.notFound) return layer
    if (layer.kind === LayerKind.partial) partial = layer
  }
  return partial
}

function viewAt({ layers }: Entry, version: Version): Layer | undefined {
  for (const layer of layers) if (isView(layer) && isOf(layer, version)) return layer
  return undefined
}

/** The value of one layer, brought up to `target`. A view's target is its own version. */
export function resolveFrom(entry: Entry, base: Layer, target: Version): Resolution {
  const source = base.kind === LayerKind.view ? entry.layers.find(({ index }) => index === 0) : base
  const start =
    source && holdsValue(source) && attempt(base.translate ?? (() => startFrom(entry, base, source, target)))
  if (!start) return { kind: 'reload' }

  const migration = migrate(start, target, (field) => {
    const layer = findFieldLayer(entry, field, base.index)
    const values = layer && attempt(() => decodeLayer(entry, layer))
    return Array.isArray(values) ? values : undefined
  })
  if (migration.kind === 'unfit') return { kind: 'reload', error: migration.error }
  if (migration.kind === 'blocked') return { kind: 'blocked', on: migration.on, base }
  const { value, pending } = migration
  return { kind: 'value', value, pending, base, storedVersion: source.version }
}

function holdsValue({ kind }: Layer): boolean {
  return kind === LayerKind.value || kind === LayerKind.partial || kind === LayerKind.editedView
}

/** Whether a layer may have lost something that a newer version holds. */
export function isView({ kind }: Layer): boolean {
  return kind === LayerKind.view || kind === LayerKind.editedView
}

/** Whether the entry has the whole value, or "not found", at this very version. */
export function isLoadedAt(entry: Entry, version: Version): boolean {
  const own = valueAt(entry, version)
  return own !== undefined && own.kind !== LayerKind.partial
}

function startFrom(entry: Entry, base: Layer, source: Layer, target: Version): Versioned | undefined {
  let version: Version | undefined = target
  while (version && !isOf(base, version)) version = version.previous
  if (!version) return undefined
  const paths: readonly string[] = base.note ? JSON.parse(base.note) : NONE
  const pending = paths.length > 0 ? version.open.filter((field) => paths.includes(field.path)) : NONE
  if (pending.length !== paths.length) return undefined
  if (base.kind === LayerKind.value) return { version, value: decodeOwn(entry, base, version), pending }
  let value = base === source ? decodeLayer(entry, base, version.shape) : viewed(entry, base, source)
  // @fence view-is-conformed
  value = conform(version.lacking(pending).shape, value)
  return value instanceof Misfit ? undefined : { version, value, pending }
}

/** A whole value needs no check at the version that wrote it, but its instances are still to be made. */
function decodeOwn(entry: Entry, layer: Layer, version: Version): unknown {
  const madeBefore = Undecoded.made
  return withInstances(version, madeBefore, decodeLayer(entry, layer, version.shape))
}

function viewed(entry: Entry, view: Layer, source: Layer): unknown {
  if (view.end === view.start) return decodeLayer(entry, source)
  const difference = decodeLayer(entry, view) as Difference
  return difference.length === 1 ? difference[0] : applyDifference(decodeLayer(entry, source), difference)
}

function attempt<T>(decode: () => T): T | undefined {
  try {
    return decode()
  } catch {
    return undefined
  }
}
