// An `auto` contract has no steps, so a value that was written under another shape is judged by the two shapes alone.
// Fitting is not enough: a value whose writer never had an optional field fits, and would pass for one that has none.
// So the value is walked beside both shapes, and it is of use only if its writer kept all that the reader keeps.

import { conform, fits, Misfit, memberOf } from '../shape/conform.js'
import { ANY, type Member, membersOf } from '../shape/graph.js'
import { shapeId } from '../shape/id.js'
import type { Field, ObjectShape, Shape } from '../shape/shape.js'
import { storedSide } from '../shape/stored-side.js'
import { kindOfValue } from '../shape/values.js'
import { addedFields } from './added-fields.js'
import { strayPath, withHydrators } from './auto.js'
import type { Versioned } from './migrate.js'
import { type Fields, isWithin, mark } from './paths.js'
import { isContainer } from './successions.js'
import type { HydratedField, Version } from './version.js'
import { widens } from './widening.js'

/** Collects the fields that a hydrator has to fetch. With none, nothing may be lacking. */
type Lacking = Set<HydratedField> | undefined

interface ChangedField {
  readonly name: string
  readonly shape: Shape
  /** Its shape for the writer, if the writer had it. */
  readonly written: Shape | undefined
}

/** What `unknown` amounts to, for a value of each kind. */
const OPEN: Readonly<Record<string, Member>> = {
  object: { kind: 'object', fields: new Map(), rest: ANY },
  array: { kind: 'array', items: ANY },
  set: { kind: 'set', items: ANY },
  map: { kind: 'map', keys: ANY, values: ANY },
}

/** Reads the values of one other shape as an `auto` version's own. */
export class Translation {
  /** Whether the reader can say something that the writer could not, such as a new member of an enum. */
  readonly isReaderWider: boolean
  readonly #hydrated = new Map<ObjectShape, Map<string, HydratedField>>()
  readonly #changed = new Map<ObjectShape, Map<ObjectShape, ChangedField[]>>()
  readonly #addedPaths: readonly string[]
  /** As if every field that the writer lacks had a hydrator. */
  #hydratingAll: Translation | undefined

  constructor(
    readonly writer: Shape,
    private readonly reader: Version,
  ) {
    const shape = storedSide(reader.marked.shape)
    for (const field of reader.hydrated) {
      for (const [live, { name }] of reader.marked.owners.get(field.path) ?? []) {
        const owner = storedSide(live) as ObjectShape
        this.#hydrated.set(owner, (this.#hydrated.get(owner) ?? new Map()).set(name, field))
      }
    }
    // A field that the writer lacks is always fetched or reloaded, so it cannot have been lost.
    const added = addedFields(writer, shape)
    this.#addedPaths = added.map(({ path }) => path)
    this.isReaderWider = widens(
      writer,
      shape,
      (owner, name, from) =>
        !from.fields.has(name) && added.some((it) => it.owner === owner && it.name === name),
    )
  }

  /** The reader's form of a value that fits the writer's shape; `undefined` if only a load can give one. */
  translate(written: unknown): Versioned | undefined {
    const { reader } = this
    const lacking = new Set<HydratedField>()
    if (!this.#covers(this.writer, storedSide(reader.marked.shape), written, lacking)) return undefined
    // A field that is fetched comes whole, with whatever is below it.
    const pending = reader.hydrated.filter(
      (field) => lacking.has(field) && ![...lacking].some((outer) => isWithin(field.path, outer.path)),
    )
    const value = conform(reader.lacking(pending).shape, written)
    return value instanceof Misfit ? undefined : { version: reader, value, pending }
  }

  /** The fields for want of which a value is of no use; none if it would be of no use with them either. */
  lacking(written: unknown): readonly HydratedField[] {
    const { writer, reader } = this
    if (!this.#hydratingAll) {
      const paths = this.#addedPaths.filter((path) => strayPath(reader.shape, [path]) === undefined)
      this.#hydratingAll = new Translation(writer, withHydrators(reader, paths))
    }
    return this.#hydratingAll.translate(written)?.pending ?? []
  }

  /** Whether the writer kept all of this value that the reader would have. Whether it fits is checked afterwards. */
  #covers(from: Shape, to: Shape, value: unknown, lacking: Lacking): boolean {
    if (typeof value === 'string') return hasFormatOf(from, to, value)
    const open = typeof value === 'object' ? OPEN[kindOfValue(value) as string] : undefined
    if (!open || shapeId(from) === shapeId(to)) return true
    // With one member on each side there is nothing to tell apart, and a field that does not fit is found afterwards.
    if (from.kind === open.kind && to.kind === open.kind)
      return this.#coversContents(from, to, value, lacking)
    const own = from.kind === 'union' ? memberOf(from, value) : from
    if (!own) return false
    const source = own.kind === 'any' ? open : own
    if (membersOf(to).some(({ kind }) => kind === 'any'))
      return this.#coversContents(source, open, value, undefined)

    const couldBe = (it: Shape): boolean => it.kind === open.kind && !isRuledOut(it, source, value)
    const [sources, targets] = [membersOf(from).filter(couldBe), membersOf(to).filter(couldBe)]
    const [target] = targets
    if (sources.length < 2 && targets.length < 2)
      return target !== undefined && this.#coversContents(source, target, value, lacking)
    // No tag says which member this is. Where `{ card }` gains the member `{ card, refundedAt }`, the newer reader cannot
    // know that a `{ card }` was no refund, and the older must not take a refund for a payment. So the reader must
    // have the value's own member, and none that the writer did not have.
    const known = new Set(sources.map(shapeId))
    const ids = targets.map(shapeId)
    return ids.includes(shapeId(source)) && ids.every((id) => known.has(id))
  }

  #coversContents(from: Shape, to: Shape, value: unknown, lacking: Lacking): boolean {
    if (from.kind === 'object' && to.kind === 'object')
      return this.#coversObject(from, to, value as Fields, lacking)
    if (from.kind === 'array' && to.kind === 'array') {
      return (value as unknown[]).every((item, at) =>
        this.#covers(from.prefix?.[at] ?? from.items, to.prefix?.[at] ?? to.items, item, lacking),
      )
    }
    if (from.kind === 'set' && to.kind === 'set')
      return [...(value as Set<unknown>)].every((item) => this.#covers(from.items, to.items, item, lacking))
    if (from.kind !== 'map' || to.kind !== 'map') return false
    return [...(value as Map<unknown, unknown>)].every(
      ([key, item]) =>
        this.#covers(from.keys, to.keys, key, undefined) &&
        this.#covers(from.values, to.values, item, lacking),
    )
  }

  #coversObject(from: ObjectShape, to: ObjectShape, value: Fields, lacking: Lacking): boolean {
    for (const { name, shape, written } of this.#changedFields(from, to)) {
      if (written) {
        if (Object.hasOwn(value, name) && !this.#covers(written, shape, value[name], lacking)) return false
        continue
      }
      const field = this.#hydrated.get(to)?.get(name)
      // @fence auto-lacks-field
      if (!field || !lacking) return false
      lacking.add(field)
    }
    const { rest } = to
    if (!rest) return true
    // A closed object has stripped the other fields, which this reader would have kept.
    if (!from.rest) return false
    // So may a record that takes only some keys: Effect's and arktype's drop the others.
    if (from.keys && (!to.keys || shapeId(from.keys) !== shapeId(to.keys))) return false
    return Object.keys(value).every(
      (name) =>
        to.fields.has(name) ||
        this.#covers(from.fields.get(name)?.shape ?? (from.rest as Shape), rest, value[name], lacking),
    )
  }

  /** The reader's fields that the writer lacked, or had in another shape. The others need no look. */
  #changedFields(from: ObjectShape, to: ObjectShape): readonly ChangedField[] {
    const byWriter = this.#changed.get(to) ?? new Map<ObjectShape, ChangedField[]>()
    let changed = byWriter.get(from)
    if (!changed) {
      changed = [...to.fields]
        .map(([name, { shape }]) => ({ name, shape, written: from.fields.get(name)?.shape }))
        .filter(({ shape, written }) => !written || shapeId(written) !== shapeId(shape))
      this.#changed.set(to, byWriter.set(from, changed))
    }
    return changed
  }
}

/** A shape does not test a format such as `email`, so only a writer that had the same one vouches for it. */
function hasFormatOf(from: Shape, to: Shape, text: string): boolean {
  if ((to.kind !== 'union' && !formatOf(to)) || shapeId(from) === shapeId(to)) return true
  const written = membersOf(from).filter((it) => fits(it, text))
  return membersOf(to).some(
    (it) => fits(it, text) && (!formatOf(it) || written.every((own) => formatOf(own) === formatOf(it))),
  )
}

function formatOf(shape: Shape): string | undefined {
  return shape.kind === 'string' ? shape.format : undefined
}

/** Whether a field that the writer did keep shows that the value is not of this member. */
function isRuledOut(member: Shape, source: Shape, value: unknown): boolean {
  if (member.kind !== 'object' || source.kind !== 'object') return false
  for (const [name, { shape }] of member.fields) {
    const given = source.fields.has(name) ? (value as Fields)[name] : undefined
    if (given !== undefined && !membersOf(shape).some(isContainer) && !fits(shape, given)) return true
  }
  return false
}

/** The shape of a value that was stored with these fields pending; `undefined` if no shape can say that. */
export function withoutFields(shape: Shape, paths: readonly string[]): Shape | undefined {
  const copy = mark(shape, paths)
  for (const [owner, { name }] of [...copy.owners.values()].flatMap((owners) => [...owners])) {
    // It would seem to be one of the other keys, and one that the item does not have.
    if (owner.rest) return undefined
    ;(owner.fields as Map<string, Field>).delete(name)
  }
  return copy.shape
}
