import { Buffer } from 'node:buffer'
import { emptyList, isPlainObject, setField } from '../base/objects.js'
import { type Chooser, compileChooser } from './choose.js'
import { makers } from './classes.js'
import { ANY } from './graph.js'
import { compileClass, compileCodec, compileInstance, undeclaredInstance } from './instances.js'
import { specializedCheck } from './object-check.js'
import { printShape } from './print.js'
import { type Scalar, scalarTest } from './scalar.js'
import type { ArrayShape, MapShape, ObjectShape, SetShape, Shape, UnionShape } from './shape.js'
import { fingerprint, kindOfValue, type ValueKind } from './values.js'
import { type Check, descend, Misfit, startWalk, type Walk } from './walk.js'

export { Misfit }

/**
 * A deep copy of `value` without its undeclared fields and `undefined` properties, or a Misfit.
 * Throws LimitError for a value that is nested too deeply or contains itself.
 */
export function conform(shape: Shape, value: unknown): unknown | Misfit {
  return checkOf(shape)(value, startWalk(true), 0)
}

/** The verdict of `conform`, without the copy. */
export function fits(shape: Shape, value: unknown): boolean {
  return !(checkOf(shape)(value, startWalk(false), 0) instanceof Misfit)
}

/** A deep copy of plain data, rich types and instances that can be stored, or a Misfit for anything else. */
export function copy(value: unknown): unknown | Misfit {
  return checkOf(ANY)(value, startWalk(true, 'follow'), 0)
}

/** A copy of a value that `conform` gave for `shape`, as `storedSide(shape)` has it. */
export function encodedSide(shape: Shape, value: unknown): unknown {
  return checkOf(shape)(value, startWalk(true, 'encode'), 0)
}

/** The member that `conform` would use: of those that fit, the one that drops the least. */
export function memberOf(union: UnionShape, value: unknown): Shape | undefined {
  const choice = chooserOf(union)(value, startWalk(false), 0)
  if (choice instanceof Misfit) return undefined
  if ('member' in choice) return choice.member
  return fits(choice, value) ? choice : undefined
}

/** As `memberOf`, for a value that is known to fit. It is not walked if its kind or its tag tells. */
export function memberOfFitting(union: UnionShape, value: unknown, walk: Walk): Shape | undefined {
  const choice = chooserOf(union)(value, walk, 0)
  if (choice instanceof Misfit) return undefined
  return 'member' in choice ? choice.member : choice
}

/** Stands for a part of a value that has been checked and copied already. It is taken as it is. */
export const CHECKED: Shape = { kind: 'any' }

const checks = new WeakMap<Shape, Check>().set(CHECKED, (value) => value)
const choosers = new WeakMap<Shape, Chooser>()

function checkOf(shape: Shape): Check {
  let check = checks.get(shape)
  if (!check) {
    // A cycle back to this node is given a stand-in, which is only called once the real one exists.
    checks.set(shape, (value, walk, depth) => (check as Check)(value, walk, depth))
    check = compile(shape)
    checks.set(shape, check)
  }
  return check
}

function chooserOf(union: UnionShape): Chooser {
  const chooser = choosers.get(union) ?? compileChooser(union, checkOf)
  choosers.set(union, chooser)
  return chooser
}

function compile(shape: Shape): Check {
  if (shape.kind === 'any') return compileAny()
  if (shape.kind === 'union') return compileUnion(shape)
  if (shape.kind === 'class') return compileClass(shape, compileInstance(checkOf(ANY)))
  if (shape.kind === 'codec') return compileCodec(shape, checkOf(shape.encoded))
  const misfit = new Misfit('', printShape(shape))
  if (shape.kind === 'object') return compileObject(shape, misfit)
  if (shape.kind === 'array') return compileArray(shape, misfit)
  if (shape.kind === 'map') return compileMap(shape, misfit)
  if (shape.kind === 'set') return compileSet(shape, misfit)
  return compileScalar(shape, misfit)
}

function compileScalar(shape: Scalar, misfit: Misfit): Check {
  const test = scalarTest(shape)
  if (shape.kind !== 'date' && shape.kind !== 'bytes') return (value) => (test(value) ? value : misfit)
  return (value, walk) => {
    if (!test(value)) return misfit
    if (!walk.copying) return value
    if (shape.kind === 'date') return new Date((value as Date).getTime())
    return Buffer.isBuffer(value) ? Buffer.from(value) : new Uint8Array(value as Uint8Array)
  }
}

function compileUnion(union: UnionShape): Check {
  const choose = chooserOf(union)
  const constants = new Set<unknown>(
    union.members.flatMap((it): unknown[] =>
      it.kind === 'literal' ? [it.value] : it.kind === 'null' ? [null] : [],
    ),
  )
  return (value, walk, depth) => {
    if (constants.size > 0 && constants.has(value)) return value
    const choice = choose(value, walk, depth)
    if (choice instanceof Misfit) return choice
    if (!('member' in choice)) return checkOf(choice)(value, walk, depth)
    if (walk.copying) return checkOf(choice.member)(value, walk, depth)
    walk.kept += choice.kept
    return value
  }
}

function compileObject(shape: ObjectShape, misfit: Misfit): Check {
  const fields = [...shape.fields].map(([name, field]) => ({
    name,
    shape: field.shape,
    optional: field.optional,
    check: checkOf(field.shape),
    missing: new Misfit(name, printShape(field.shape)),
    // A class's getters count as fields, but what every object inherits does not.
    ownOnly: name in Object.prototype,
  }))
  const specialized = shape.rest ? undefined : specializedCheck(fields, misfit)
  if (specialized) return specialized
  const checkRest = shape.rest && checkOf(shape.rest)
  const checkKey = shape.keys && checkOf(shape.keys)
  return (value, walk, depth) => {
    if (kindOfValue(value) !== 'object') return misfit
    const source = value as Record<string, unknown>
    const inside = descend(depth)
    const out: Record<string, unknown> | undefined = walk.copying ? {} : undefined
    for (const { name, optional, check, missing, ownOnly } of fields) {
      const given = ownOnly && !Object.hasOwn(source, name) ? undefined : source[name]
      if (given === undefined) {
        if (optional) continue
        return missing
      }
      const result = check(given, walk, inside)
      if (result instanceof Misfit) return result.within(name)
      if (out) setField(out, name, result)
      walk.kept++
    }
    if (!checkRest) return out
    for (const name of Object.keys(source)) {
      const given = shape.fields.has(name) ? undefined : source[name]
      if (given === undefined) continue
      const key = checkKey?.(name, walk, inside)
      if (key instanceof Misfit && shape.dropsOtherKeys) continue
      if (key instanceof Misfit) return new Misfit('[*]', `a key that is ${key.expected}`)
      const result = checkRest(given, walk, inside)
      if (result instanceof Misfit) return result.within('[*]')
      if (out) setField(out, name, result)
      walk.kept++
    }
    return out
  }
}

function compileArray(shape: ArrayShape, misfit: Misfit): Check {
  const { minItems = 0, maxItems = Infinity, unique } = shape
  const checkItem = checkOf(shape.items)
  const prefix = (shape.prefix ?? []).map((item, index): Check => {
    const check = checkOf(item)
    return index < minItems
      ? check
      : (value, walk, depth) => (value === undefined ? value : check(value, walk, depth))
  })
  return (value, walk, depth) => {
    if (!Array.isArray(value) || value.length < minItems || value.length > maxItems) return misfit
    const inside = descend(depth)
    const { copying } = walk
    // Items can become equal once their undeclared fields are gone, so it is the copies that count.
    if (unique) walk.copying = true
    const out = walk.copying ? emptyList() : undefined
    for (let index = 0; index < value.length; index++) {
      const check = index < prefix.length ? (prefix[index] as Check) : checkItem
      const result = check(value[index], walk, inside)
      if (result instanceof Misfit) {
        walk.copying = copying
        return result.within(`[${index}]`)
      }
      out?.push(result)
    }
    walk.copying = copying
    walk.kept += value.length
    return unique && new Set(out?.map(fingerprint)).size < value.length ? misfit : out
  }
}

function compileMap(shape: MapShape, misfit: Misfit): Check {
  const checkKey = checkOf(shape.keys)
  const checkValue = checkOf(shape.values)
  return (value, walk, depth) => {
    if (kindOfValue(value) !== 'map') return misfit
    const inside = descend(depth)
    const out = walk.copying ? new Map() : undefined
    for (const [givenKey, given] of value as Map<unknown, unknown>) {
      const key = checkKey(givenKey, walk, inside)
      if (key instanceof Misfit) return new Misfit('[*]', `a key that is ${printShape(shape.keys)}`)
      const result = checkValue(given, walk, inside)
      if (result instanceof Misfit) return result.within('[*]')
      out?.set(key, result)
      walk.kept++
    }
    return out
  }
}

function compileSet(shape: SetShape, misfit: Misfit): Check {
  const checkItem = checkOf(shape.items)
  return (value, walk, depth) => {
    if (kindOfValue(value) !== 'set') return misfit
    const inside = descend(depth)
    const out = walk.copying ? new Set() : undefined
    for (const given of value as Set<unknown>) {
      const result = checkItem(given, walk, inside)
      if (result instanceof Misfit) return result.within('[]')
      out?.add(result)
      walk.kept++
    }
    return out
  }
}

const CONTENTS_OF_ANY: readonly Shape[] = [
  { kind: 'object', fields: new Map(), rest: ANY },
  { kind: 'array', items: ANY },
  { kind: 'map', keys: ANY, values: ANY },
  { kind: 'set', items: ANY },
  { kind: 'date' },
  { kind: 'bytes' },
]

function compileAny(): Check {
  const byKind = new Map(CONTENTS_OF_ANY.map((shape) => [shape.kind as ValueKind, checkOf(shape)]))
  byKind.set('class', compileInstance(checkOf(ANY)))
  const misfit = new Misfit('', 'plain data, a Date, a bigint, a Map, a Set or a Uint8Array')
  return (value, walk, depth) => {
    if (typeof value === 'function' || typeof value === 'symbol') return misfit
    if (typeof value !== 'object' || value === null) return value
    const kind = kindOfValue(value) as ValueKind
    if (kind !== 'array' && !isPlainObject(value)) {
      const maker = walk.codecs === 'check' ? undefined : makers.get(value)
      if (maker) return maker.check(value, walk, depth)
      if (kind === 'object') return undeclaredInstance(value)
    }
    return (byKind.get(kind) as Check)(value, walk, depth)
  }
}
