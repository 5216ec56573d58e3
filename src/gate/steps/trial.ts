import { isDeepStrictEqual } from 'node:util'
import type { StepError } from '../../base/errors.js'
import { isPlainObject, setField } from '../../base/objects.js'
import { migrate, type Versioned } from '../../contract/migrate.js'
import { stepDown } from '../../contract/older-forms.js'
import { sitesOf } from '../../contract/paths.js'
import { type Step, Version } from '../../contract/version.js'
import { conform, copy, Misfit } from '../../shape/conform.js'
import { joinPath } from '../../shape/graph.js'
import type { Shape } from '../../shape/shape.js'
import { generate } from '../compat/index.js'
import { stepPath } from '../fields.js'
import { type ErrorRule, showPath, showThrown } from '../finding.js'

export type Direction = 'up' | 'down'

/** A step's `up` or `down`, if it is a function. */
export function functionOf(step: Step, direction: Direction): ((value: unknown) => unknown) | undefined {
  const given = step[direction]
  return typeof given === 'function' ? given : undefined
}

export interface Fault {
  readonly kind: 'fault'
  readonly rule: ErrorRule
  readonly path?: string | undefined
  /** Follows the function's name in a message. */
  readonly what: string
}

export type Outcome =
  { readonly kind: 'value'; readonly value: unknown } | { readonly kind: 'declined' } | Fault

/** What a step's function was given and gave, copied before the runtime could change either. */
interface Call {
  readonly input: unknown
  readonly mutated: string | undefined
  readonly output: unknown
}

/** Takes values across one step through the runtime's own code, watching the step's function as it goes. */
export class Trial {
  readonly #watched: Version
  readonly #older: Version
  readonly #fetched = new Map<Shape, unknown[]>()
  #fetches = 0
  #call: Call | undefined

  constructor(
    readonly version: Version,
    readonly direction: Direction,
  ) {
    const { contract, number, schema, shape, step, previous } = version
    const watched = functionOf(step, direction) && {
      ...step,
      [direction]: (value: unknown) => this.#watch(value),
    }
    this.#watched = watched ? new Version(contract, number, schema, shape, watched, previous) : version
    this.#older = previous as Version
  }

  /** What the runtime makes of a value. Hydrated fields get generated values. */
  cross(value: unknown): Outcome {
    this.#call = undefined
    const [result, error] = this.direction === 'up' ? this.#up(copy(value)) : this.#down(value)
    if (error) return this.#explain(error)
    return result ? { kind: 'value', value: this.#hydrate(result) } : { kind: 'declined' }
  }

  /** Like `cross`, and holds the function to being pure. */
  examine(value: unknown): { outcome: Outcome; impurity?: Fault } {
    const outcome = this.cross(value)
    const call = this.#call
    if (!call || call.output instanceof Promise) return { outcome }
    if (call.mutated !== undefined) {
      const what = `changes ${showPath(call.mutated)} in its input`
      return { outcome, impurity: { kind: 'fault', rule: 'step-mutates-input', path: call.mutated, what } }
    }
    const path = differenceOf(call.output, snapshot(onAnotherDay(() => this.#run(call.input))))
    if (path === undefined) return { outcome }
    const what = `gives ${path ? `another "${path}"` : 'another result'} when it is run again on the same input`
    return { outcome, impurity: { kind: 'fault', rule: 'step-not-deterministic', path, what } }
  }

  #up(value: unknown): [Versioned | undefined, StepError | undefined] {
    const result = migrate({ version: this.#older, value, pending: [] }, this.#watched, () => undefined)
    return [result.kind === 'value' ? result : undefined, result.kind === 'unfit' ? result.error : undefined]
  }

  #down(value: unknown): [Versioned | undefined, StepError | undefined] {
    const errors: StepError[] = []
    return [
      stepDown({ version: this.#watched, value, pending: [] }, (error) => errors.push(error)),
      errors[0],
    ]
  }

  #run(value: unknown): unknown {
    return functionOf(this.version.step, this.direction)?.(value)
  }

  #watch(value: unknown): unknown {
    const input = copy(value)
    const output = this.#run(value)
    if (output instanceof Promise) output.catch(() => {})
    this.#call = { input, mutated: differenceOf(input, value), output: snapshot(output) }
    return output
  }

  #explain(error: StepError): Fault {
    if ('cause' in error)
      return {
        kind: 'fault',
        rule: 'step-throws',
        what: `throws ${showThrown(error.cause).replace(/\.$/, '')}`,
      }
    const rule = 'step-result-does-not-fit'
    const output = this.#call?.output
    if (output instanceof Promise) return { kind: 'fault', rule, what: 'returns a promise' }
    const { version } = this
    const carried = version.hidden.filter((field) => version.open.includes(field))
    const target = this.direction === 'up' ? version : this.#older
    const misfit = conform(this.direction === 'up' ? version.arriving(carried).shape : target.shape, output)
    if (!(misfit instanceof Misfit)) {
      const needs = carried.map(({ path }) => `'${path}'`).join(', ')
      const what = `does not see a background field whose type has changed. List it in \`need\` (one of ${needs})`
      return { kind: 'fault', rule, what }
    }
    const path = stepPath(misfit.path)
    const what = `returns what v${target.number} does not take: ${showPath(path)} must be ${misfit.expected}`
    return { kind: 'fault', rule, path, what }
  }

  #hydrate({ version, value, pending }: Versioned): unknown {
    for (const { path } of pending) {
      for (const { object, name, field } of sitesOf(version.lacking(pending), path, value)) {
        const values = this.#fetched.get(field.shape) ?? generate(field.shape, 1, 11)
        this.#fetched.set(field.shape, values)
        setField(object, name, copy(values[this.#fetches++ % values.length]))
      }
    }
    return value
  }
}

function snapshot(value: unknown): unknown {
  if (value instanceof Promise) return value
  const copied = copy(value)
  return copied instanceof Misfit ? value : copied
}

/** The path of a place where two values differ. */
function differenceOf(a: unknown, b: unknown): string | undefined {
  if (isDeepStrictEqual(a, b)) return undefined
  if (Array.isArray(a) && Array.isArray(b) && a.length === b.length) {
    const inner = a.map((item, at) => differenceOf(item, b[at])).find((path) => path !== undefined)
    return inner && joinPath('[]', inner)
  }
  if (!isPlainObject(a) || !isPlainObject(b))
    return String(a) === 'Invalid Date' && String(b) === String(a) ? undefined : ''
  for (const name of Object.keys({ ...a, ...b })) {
    const inner = differenceOf(a[name], b[name])
    if (inner !== undefined) return joinPath(name, inner)
  }
  return undefined
}

/** Odd in every unit, so that no rounding of the time hides it. */
const LATER_MS = 400 * 86_400_000 + 3_661_001

/** Two calls fall in one millisecond, so a function that reads the time would otherwise look pure. */
function onAnotherDay(run: () => unknown): unknown {
  const real = Date
  const now = (): number => real.now() + LATER_MS
  globalThis.Date = new Proxy(real, {
    construct: (target, given) => Reflect.construct(target, given.length > 0 ? given : [now()]),
    apply: () => String(new real(now())),
    get: (target, name) => (name === 'now' ? now : Reflect.get(target, name)),
  })
  try {
    return run()
  } catch (thrown) {
    return thrown
  } finally {
    globalThis.Date = real
  }
}
