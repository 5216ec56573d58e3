import { contentsOf } from '../../contract/parts.js'
import type { Version } from '../../contract/version.js'
import { memberOf } from '../../shape/conform.js'
import { childrenOf, joinPath, membersOf } from '../../shape/graph.js'
import type { Field, ObjectShape, Shape } from '../../shape/shape.js'
import { derivationOf } from '../derivation.js'
import { nameIn } from '../fields.js'
import { error, type Finding, note } from '../finding.js'
import { guessRenames } from '../renames.js'
import { namesBehind } from '../source-text.js'
import type { Crossing } from './constants.js'
import type { Direction } from './trial.js'

/** A part of a step's input or of its result. */
interface Part {
  readonly shape: Shape | undefined
  readonly value: unknown
  readonly path: string
}

/** What became of one optional field, in one kind of object, over all the inputs that had it. */
interface Tally {
  readonly owners: readonly [ObjectShape, ObjectShape]
  readonly from: string
  readonly to: string
  readonly witness: unknown
  isKept: boolean
}

/** Optional fields that a function is given and never hands on. Its result fits, so nothing else would tell. */
export function lostFields(
  version: Version,
  older: Version,
  direction: Direction,
  crossings: readonly Crossing[],
): Finding[] {
  const isUp = direction === 'up'
  const [writer, reader] = isUp ? [older, version] : [version, older]
  const tallies = tally(writer.shape, reader.shape, isUp, crossings)
  const findings = new Map<string, Finding>()

  for (const { from, to, witness } of tallies.filter(({ isKept }) => !isKept)) {
    if (findings.has(to) || (isUp && Object.hasOwn(version.step.hydrate ?? {}, to))) continue
    if (nameIn(from) !== nameIn(to)) {
      // Going up, that is a `constant-field`. Going down, `up` shows whether the two are one field.
      if (isUp || !derivationOf(version, older)?.[from]?.includes(to)) continue
    }
    const subject = `${version.label}: \`${direction}\``
    const given = from === to ? 'it' : `"${from}"`
    const uses = namesBehind(String(version.step[direction]), nameIn(to), new Set([nameIn(from)]))
    // The text cannot tell two fields of one name apart, so it excuses neither if the other is kept.
    if (uses.length > 0 && !tallies.some((it) => it.isKept && nameIn(it.to) === nameIn(to))) {
      const message = `${subject} leaves "${to}" out for every generated value that has ${given}, though it seems to hand it on. Check that real entries keep it.`
      findings.set(to, note('possibly-lost', version, { path: to, message, witness }))
      continue
    }
    const message = `${subject} never returns "${to}", though its input has ${given}. v${reader.number} code would serve such an entry as having none.`
    const otherwise = isUp
      ? `If the older value is of no use, fetch it: hydrate: { '${to}': 'wait' }`
      : 'If it has no older form, return undefined for the values that have it.'
    const fix = `Hand it on, as a spread of the input does.\n${otherwise}`
    findings.set(to, error('field-lost', version, { path: to, message, witness, fix }))
  }
  return [...findings.values()]
}

/** Walks each input beside its result. */
function tally(writer: Shape, reader: Shape, isUp: boolean, crossings: readonly Crossing[]): Tally[] {
  const tallies = new Map<string, Tally[]>()
  /** For each object type, the places that the walk is inside of: its top, and then the level below. */
  const levels = new Map<Shape, readonly (readonly [string, string])[]>()
  let witness: unknown

  function visit(input: Part, output: Part): void {
    if (!isObject(input.value) || !isObject(output.value)) return
    const [from, to] = [memberFor(input), memberFor(output)]
    if (!from || !to) return
    if (from.kind === 'object' && to.kind === 'object') {
      // All the levels of a tree below its top count as one, or a deep one would be judged on a single value.
      const above = levels.get(from) ?? []
      const paths = above[1] ?? ([input.path, output.path] as const)
      levels.set(from, [...above, paths])
      visitFields(from, to, { ...input, path: paths[0] }, { ...output, path: paths[1] })
      levels.set(from, above)
    }
    const results = itemsOf(to, output)
    for (const [key, item] of itemsOf(from, input)) {
      const result = results.get(key)
      if (result) visit(item, result)
    }
  }

  function visitFields(from: ObjectShape, to: ObjectShape, input: Part, output: Part): void {
    for (const [source, name] of pairsOf(from, to, isUp)) {
      const [given, result] = [fieldOf(from, input, source), fieldOf(to, output, name)]
      visit(given, result)
      const isEmptied = source !== name && Array.isArray(given.value) && given.value.length === 0
      if (!to.fields.get(name)?.optional || given.value == null || isEmptied) continue
      const alike = tallies.get(result.path) ?? []
      const known = alike.find(({ owners }) => owners[0] === from && owners[1] === to)
      const isKept = result.value != null
      if (known) known.isKept ||= isKept
      else {
        const fresh: Tally = { owners: [from, to], from: given.path, to: result.path, witness, isKept }
        tallies.set(result.path, [...alike, fresh])
      }
    }
  }

  for (const { input, output } of crossings) {
    witness = input
    visit({ shape: writer, value: input, path: '' }, { shape: reader, value: output, path: '' })
  }
  return [...tallies.values()].flat()
}

type Pair = readonly [source: string, name: string]

const paired = new WeakMap<ObjectShape, WeakMap<ObjectShape, readonly Pair[]>>()

/** The fields of `from` that live on in `to`, under their own name or what looks like a new one. */
function pairsOf(from: ObjectShape, to: ObjectShape, isUp: boolean): readonly Pair[] {
  const known = paired.get(from)?.get(to)
  if (known) return known
  const renames = isUp ? guessRenames(from.fields, to.fields) : guessRenames(to.fields, from.fields)
  const pairs = [
    ...[...to.fields.keys()].filter((name) => from.fields.has(name)).map((name): Pair => [name, name]),
    ...renames
      .filter((it) => it.from !== it.to)
      .map((it): Pair => (isUp ? [it.from, it.to] : [it.to, it.from])),
  ].filter(([, name]) => canLose(to.fields.get(name) as Field))
  paired.set(from, (paired.get(from) ?? new WeakMap()).set(to, pairs))
  return pairs
}

function canLose({ optional, shape }: Field): boolean {
  return optional || membersOf(shape).some((it) => childrenOf(it).length > 0)
}

function fieldOf(owner: ObjectShape, { value, path }: Part, name: string): Part {
  const object = value as Record<string, unknown>
  return {
    shape: owner.fields.get(name)?.shape,
    value: Object.hasOwn(object, name) ? object[name] : undefined,
    path: joinPath(path, name),
  }
}

/** The items of a list or Set by position, and those of a Map or record by key. */
function itemsOf(shape: Shape, { value, path }: Part): Map<unknown, Part> {
  const isField = (key: unknown): boolean => shape.kind === 'object' && shape.fields.has(key as string)
  const items = [...contentsOf({ member: shape, value: value as object })].filter(([key]) => !isField(key))
  return new Map(items.map(([key, item]) => [key, { ...item, path: `${path}[]` }]))
}

function memberFor({ shape, value }: Part): Shape | undefined {
  return shape?.kind === 'union' ? memberOf(shape, value) : shape
}

function isObject(value: unknown): boolean {
  return typeof value === 'object' && value !== null
}
