import type { StepError } from '../base/errors.js'
import type { Versioned } from '../contract/migrate.js'
import { olderForms } from '../contract/older-forms.js'
import { type HydratedField, pathOf, type Version } from '../contract/version.js'
import type { Shape } from '../shape/shape.js'
import { COMPACT, decodePayload, type Encoding, encodeValue } from './codecs.js'
import { type Entry, type Layer, LayerKind } from './format.js'
import { encodeJson, type Payload, PLAIN_JSON } from './json-codec.js'
import type { LayerDraft } from './serialize.js'
import { type Difference, differenceFrom } from './views.js'

/** A tag, and the token that its control key held when the value was known to be current. */
export type TagToken = readonly [tag: string, token: string]

/** What an entry records of its old key, under `adopt`. It counts only while that key still holds these bytes. */
export interface OldKeyRecord {
  /** Empty if the old key held nothing. */
  readonly digest: string
  readonly cause: 'adopt' | 'load' | 'set' | 'update'
}

const EMPTY: Payload = { codec: PLAIN_JSON, data: '' }

function draft(kind: number, version: Version, { codec, data }: Payload, note = ''): LayerDraft {
  return { kind, version: version.number, shape: version.shapeNumber, codec, data, note }
}

function pendingNote({ pending }: Versioned): string {
  return pending.length > 0 ? JSON.stringify(pending.map(pathOf)) : ''
}

/** The paths that a value or a view says it lacks. */
export function notedPaths({ note }: Layer): string[] {
  try {
    const paths: unknown = note ? JSON.parse(note) : []
    return Array.isArray(paths) ? paths.map(String) : []
  } catch {
    return []
  }
}

/** A value of `undefined` is "not found". */
export function valueLayer(form: Versioned, encoding: Encoding = 'json', fromView = false): LayerDraft {
  if (form.value === undefined) return draft(LayerKind.notFound, form.version, EMPTY)
  const kind = fromView ? LayerKind.editedView : form.pending.length > 0 ? LayerKind.partial : LayerKind.value
  return draft(kind, form.version, encodeValue(form, encoding), pendingNote(form))
}

/**
 * What a write stores: the value, and a view for each older version that has an honest form of it. With `readers`,
 * only the versions of those numbers get one.
 */
export function valueAndViews(
  form: Versioned,
  onError: (error: StepError) => void,
  encoding: Encoding = 'json',
  fromView = false,
  readers?: ReadonlySet<number>,
): LayerDraft[] {
  const layers = [valueLayer(form, encoding, fromView)]
  if (form.value === undefined || !form.version.previous) return layers
  for (const older of olderForms(form, onError, readers && Math.min(...readers))) {
    if (readers && !readers.has(older.version.number)) continue
    // Older code cannot ask a user's codec for a version that it does not know, so its view stands alone.
    layers.push(
      viewLayer(older, typeof encoding === 'object' ? [older.value] : differenceFrom(form.value, older)),
    )
  }
  return layers
}

/** `difference` is from the entry's first value; `undefined` if the older reader can use that as it is. */
export function viewLayer(older: Versioned, difference: Difference | undefined): LayerDraft {
  return draft(LayerKind.view, older.version, difference ? encodeJson(difference) : EMPTY, pendingNote(older))
}

/** `base` is the index of the layer whose value the field was fetched for. */
export function fieldLayer(field: HydratedField, base: number, values: readonly unknown[]): LayerDraft {
  return draft(LayerKind.field, field.version, encodeJson(values), fieldNote(field, base))
}

/** Kept, since a migrated hit would spend longer on joining a note than on comparing it. */
const fieldNotes = new WeakMap<HydratedField, string>()

function fieldNote(field: HydratedField, base: number): string {
  if (base > 0) return `${base}:${field.path}`
  if (!fieldNotes.has(field)) fieldNotes.set(field, `0:${field.path}`)
  return fieldNotes.get(field) as string
}

export function findFieldLayer(entry: Entry, field: HydratedField, base: number): Layer | undefined {
  const wanted = fieldNote(field, base)
  for (const layer of entry.layers) {
    if (layer.kind === LayerKind.field && isOf(layer, field.version) && layer.note === wanted) return layer
  }
  return undefined
}

export function tagsLayer(version: Version, tokens: readonly TagToken[]): LayerDraft {
  return draft(LayerKind.tags, version, encodeJson(tokens))
}

/**
 * Every tag on an entry, whichever version set it; `undefined` if they cannot be read. With `base`, only
 * those whose tokens are no younger than that layer's value: the first write's, and those appended with it.
 */
export function tagsOf(entry: Entry, base?: Layer): TagToken[] | undefined {
  const isToken = (it: unknown): boolean => Array.isArray(it) && typeof it[0] === 'string'
  const counts = (ahead: Layer | undefined): boolean =>
    /* @fence tags-as-old-as-value */ !base ||
    !ahead ||
    ahead.index === 0 ||
    ahead.kind === LayerKind.view ||
    ahead.index === base.index
  try {
    const layers = entry.layers.filter(
      ({ kind }, at) => kind === LayerKind.tags && counts(entry.layers[at - 1]),
    )
    const tokens = layers.flatMap((layer) => decodeLayer(entry, layer) as TagToken[])
    return tokens.every(isToken) ? tokens : undefined
  } catch {
    return undefined
  }
}

export function tagNamesOf(entry: Entry, base?: Layer): string[] {
  return entry.tagged ? (tagsOf(entry, base) ?? []).map(([tag]) => tag) : []
}

export function oldKeyLayer(version: Version, { cause, digest }: OldKeyRecord): LayerDraft {
  return draft(LayerKind.oldKey, version, EMPTY, `${cause}:${digest}`)
}

export function oldKeyOf(entry: Entry): OldKeyRecord | undefined {
  const [cause, digest = ''] =
    entry.layers.find(({ kind }) => kind === LayerKind.oldKey)?.note.split(':') ?? []
  return cause === undefined ? undefined : { cause: cause as OldKeyRecord['cause'], digest }
}

/** Whether a layer counts for a version: its number and shape id match, and it can be decoded. */
export function isOf(layer: Layer, version: Version): boolean {
  return (
    layer.version === version.number &&
    /* @fence layer-shape-id */ layer.shape === version.shapeNumber &&
    isReadable(layer)
  )
}

function isReadable({ codec, decode }: Layer): boolean {
  return codec <= COMPACT || decode !== undefined
}

/** An entry has one layer for each kind, version, shape id, field and base, so it cannot grow for ever. */
export function hasLayerLike(entry: Entry, wanted: LayerDraft): boolean {
  const kindOf = (kind: number): number => (kind === LayerKind.notFound ? LayerKind.value : kind)
  // @fence first-append-wins
  return entry.layers.some(
    (layer) =>
      kindOf(layer.kind) === kindOf(wanted.kind) &&
      layer.version === wanted.version &&
      layer.shape === wanted.shape &&
      layer.note === wanted.note &&
      isReadable(layer),
  )
}

/** So many shapes may have layers under one number of an `auto` contract, which has no list of versions to bound them. */
const MAX_SHAPES = 4

/** Whether a layer of this version may be appended. If not, the entry can only be replaced. */
export function hasRoomFor({ layers }: Entry, { auto, number, shapeNumber }: Version): boolean {
  if (!auto) return true
  const shapes = new Set(layers.filter(({ version }) => version === number).map(({ shape }) => shape))
  return shapes.has(shapeNumber) || shapes.size < MAX_SHAPES
}

/** Gives a value of the caller's own each time. Throws if the payload is damaged. */
export function decodeLayer({ bytes }: Entry, { codec, start, end, decode }: Layer, shape?: Shape): unknown {
  return decode ? decode() : decodePayload(codec, bytes, start, end, shape)
}
