import { SchemaError } from '../../base/errors.js'
import { MAX_DEPTH } from '../../base/limits.js'
import { classNameOf } from '../classes.js'
import { copy, fits, Misfit } from '../conform.js'
import { joinPath, membersOf, NEVER } from '../graph.js'
import type { Field, Shape } from '../shape.js'
import { defined, isScalar, simplifyMembers } from '../simplify.js'
import { kindOfValue } from '../values.js'
import {
  ABSENT,
  type ArrayDraft,
  anything,
  type Draft,
  draft,
  type Fallback,
  type ObjectDraft,
  type Option,
  Refusal,
  without,
} from './draft.js'

/** Turns a draft into a shape, or throws a SchemaError that names the place. */
export function build(root: Draft): Shape {
  const first = new Builder(new Set())
  const shape = first.shape(root, '')
  // `z.string().min(1).default('')` outputs a string that it would refuse. That can only be seen
  // once the graph is whole, and then it takes a second pass to make room for it.
  const strays = new Set<Option>()
  for (const [fallback, path] of first.fallbacks) {
    const { unchecked } = fallback
    if (!unchecked || copy(unchecked.value) instanceof Misfit) continue
    if (!fits(first.shape(unchecked.against, path), unchecked.value)) strays.add(fallback)
  }
  return strays.size > 0 ? new Builder(strays).shape(root, '') : shape
}

class Builder {
  readonly fallbacks = new Map<Fallback, string>()
  readonly #strays: ReadonlySet<Option>
  readonly #built = new Map<Draft | Option, Shape>()
  #depth = 0

  constructor(strays: ReadonlySet<Option>) {
    this.#strays = strays
  }

  shape(from: Draft, path: string): Shape {
    const known = this.#built.get(from)
    if (known) return known
    const options = this.#options(from, path)
    if (options.length === 1) return this.#member(options[0] as Option, path)
    const members: Shape[] = []
    const union: Shape = { kind: 'union', members }
    this.#built.set(from, union)
    for (const option of options) members.push(this.#member(option, path))
    return union
  }

  #options(from: Draft, path: string): Option[] {
    const options = read(from, path).flatMap((option): readonly Option[] => {
      if (option.kind === 'fallback') {
        this.fallbacks.set(option, path)
        return this.#strays.has(option) ? [typeOf(option.unchecked?.value)] : []
      }
      // Intersecting two tagged unions pairs each member with every other; most pairs hold nothing.
      const fields = option.kind === 'object' ? [...option.fields] : []
      return fields.some(([name, field]) => read(field, joinPath(path, name)).length === 0) ? [] : [option]
    })
    return simplifyMembers(without(options, 'absent'))
  }

  #member(option: Option, path: string): Shape {
    if (isScalar(option)) return option
    const known = this.#built.get(option)
    if (known) return known
    if (++this.#depth > MAX_DEPTH) {
      throw new UndescribableError(
        `${path.slice(0, 40)}…`,
        'it never ends. A recursive schema must refer to itself, not build a copy',
      )
    }
    // Registered while still empty, so that a cycle finds it.
    const node = { kind: option.kind } as Shape
    this.#built.set(option, node)
    Object.assign(node, this.#contents(option, path))
    this.#depth--
    return node
  }

  #contents(option: Option, path: string): object {
    if (option.kind === 'object') return this.#object(option, path)
    if (option.kind === 'array') return this.#array(option, path)
    if (option.kind === 'set') return { items: this.#item(option.items, `${path}[]`) }
    if (option.kind === 'codec') return { codec: option.codec, encoded: this.shape(option.encoded, path) }
    if (option.kind !== 'map') return {}
    return { keys: this.#item(option.keys, `${path}[*]`), values: this.#item(option.values, `${path}[*]`) }
  }

  #object(option: ObjectDraft, path: string): object {
    const fields = new Map<string, Field>()
    for (const [name, field] of option.fields) {
      const at = joinPath(path, name)
      const options = read(field, at)
      const defaulted = options.some(({ kind }) => kind === 'fallback') || undefined
      fields.set(
        name,
        defined({ shape: this.shape(field, at), optional: options.includes(ABSENT), defaulted }),
      )
    }
    const at = `${path}[*]`
    if (!option.rest || this.#options(option.rest, at).length === 0) return { fields }
    const keys = option.keys && this.shape(option.keys, at)
    const anyKey = keys?.kind === 'string' && Object.keys(keys).length === 1
    return defined({
      fields,
      rest: this.shape(option.rest, at),
      keys: anyKey ? undefined : keys,
      dropsOtherKeys: option.dropsOtherKeys || undefined,
    })
  }

  #array(option: ArrayDraft, path: string): object {
    const { prefix = [], items, maxItems = Infinity, unique } = option
    // A tuple reads its items to answer this, and one of them may be refused.
    const minItems = read(() => option.minItems ?? 0, path)
    const closed = this.#options(items, `${path}[]`).length === 0
    const most = closed ? Math.min(maxItems, prefix.length) : maxItems
    const leading = prefix.slice(0, most).map((item, index) => {
      const at = `${path}[${index}]`
      return index < minItems ? this.#item(item, at) : this.shape(item, at)
    })
    return defined({
      prefix: leading.length > 0 ? leading : undefined,
      items: most > prefix.length ? this.#item(items, `${path}[]`) : NEVER,
      minItems: minItems || undefined,
      maxItems: most === Infinity ? undefined : most,
      unique: unique || undefined,
    })
  }

  /** A place that, unlike a field, cannot be left out. */
  #item(from: Draft, path: string): Shape {
    const shape = this.shape(from, path)
    if (!read(from, path).includes(ABSENT) || membersOf(shape)[0]?.kind === 'any') return shape
    throw new UndescribableError(
      path,
      'it may be undefined, which only a field or the end of a tuple can be. Use null there',
    )
  }
}

/** The plain type of a value. Not the value itself, which a function may give anew on each call. */
function typeOf(value: unknown): Option {
  const kind = kindOfValue(value) ?? 'any'
  const of = (values: unknown[]) => draft(() => values.map(typeOf))
  if (kind === 'array' || kind === 'set') return { kind, items: of([...(value as unknown[])]) }
  if (kind === 'map') return { kind, keys: anything, values: anything }
  if (kind === 'class') return { kind, name: classNameOf(value) as string }
  if (kind !== 'object') return { kind }
  const entries = Object.entries(value as object).filter(([, field]) => field !== undefined)
  return { kind, fields: new Map(entries.map(([name, field]) => [name, of([field])])) }
}

function read<T>(from: () => T, path: string): T {
  try {
    return from()
  } catch (error) {
    throw error instanceof Refusal ? new UndescribableError(path, error.message) : error
  }
}

/** A SchemaError about one place in a schema. */
export class UndescribableError extends SchemaError {
  constructor(
    readonly path: string,
    readonly why: string,
  ) {
    super(`Cannot describe the schema${path && ` at "${path}"`}: ${why}.`)
  }

  override get name(): string {
    return 'SchemaError'
  }
}
