import { isOrdinaryName, objectFrom, quote, specialize } from '../base/specialize.js'
import { copy } from './conform.js'
import { membersOf } from './graph.js'
import type { ObjectShape, Shape } from './shape.js'

export type Copier = (value: unknown) => unknown

const IMMUTABLE = new Set(['null', 'boolean', 'bigint', 'string', 'number', 'literal'])
const keep: Copier = (value) => value
const copiers = new WeakMap<Shape, Copier>()

/** Deeply copies values that are known to fit `shape`, and so checks nothing. */
export function copierOf(shape: Shape): Copier {
  let copier = copiers.get(shape)
  if (!copier) {
    copiers.set(shape, (value) => (copier as Copier)(value))
    copier = compile(shape)
    copiers.set(shape, copier)
  }
  return copier
}

function compile(shape: Shape): Copier {
  const [mutable, another] = membersOf(shape).filter(({ kind }) => !IMMUTABLE.has(kind))
  if (!mutable) return keep
  if (another) return copy
  if (mutable !== shape) {
    const inner = copierOf(mutable)
    return (value) => (typeof value === 'object' && value !== null ? inner(value) : value)
  }
  if (shape.kind === 'date') return (date) => new Date((date as Date).getTime())
  if (shape.kind === 'array' && !shape.prefix) {
    const item = copierOf(shape.items)
    return item === keep ? (list) => (list as unknown[]).slice() : (list) => (list as unknown[]).map(item)
  }
  return (shape.kind === 'object' && !shape.rest && compileObject(shape)) || copy
}

function compileObject(shape: ObjectShape): Copier | undefined {
  const fields = [...shape.fields].map(([name, field], at) => ({ name, ...field, variable: `v${at}` }))
  if (!fields.every(({ name }) => isOrdinaryName(name))) return undefined
  const scope = Object.fromEntries(fields.map((field, at) => [`copy${at}`, copierOf(field.shape)]))
  const steps = fields.map(({ name, variable }, at) => {
    const deepen =
      scope[`copy${at}`] === keep
        ? ''
        : `if (${variable} !== undefined) ${variable} = copy${at}(${variable});`
    return `let ${variable} = object[${quote(name)}]; ${deepen}`
  })
  return specialize(scope, `(object) => { ${steps.join(' ')} ${objectFrom(fields, scope)} return out }`)
}
