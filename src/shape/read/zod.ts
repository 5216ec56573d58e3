import { escapeText } from '../pattern.js'
import {
  ABSENT,
  type Corrects,
  DEFAULTED,
  type Draft,
  drafter,
  instanceOf,
  literal,
  type Option,
  Refusal,
  record,
  tuple,
  UNKNOWN,
  uncacheable,
  undescribed,
  without,
} from './draft.js'
import { intersect } from './intersect.js'
import {
  rewritten,
  sample,
  withFallback,
  withFormat,
  withLength,
  withNumber,
  withRegex,
  withText,
} from './refine.js'

/** The part of `zod/v4/core` that is read here. zod documents it for libraries, and mini shares it. */
export interface ZodSchema {
  readonly _zod: {
    readonly def: Definition
    readonly values?: ReadonlySet<unknown>
    readonly innerType?: ZodSchema
    /** What this schema is a copy of, as after `.describe()`. */
    readonly parent?: ZodSchema
    readonly version: { readonly major: number; readonly minor: number }
    readonly optin?: string
    readonly bag?: { readonly Class?: { readonly name: string } }
  }
}

type Child = 'element' | 'innerType' | 'keyType' | 'valueType' | 'left' | 'right' | 'in' | 'out'

/** Which properties exist depends on `type`, and for a check on `check`. */
interface Definition extends Readonly<Record<Child, ZodSchema>> {
  readonly type: string
  readonly shape: Readonly<Record<string, ZodSchema>>
  readonly catchall?: ZodSchema
  readonly options: readonly ZodSchema[]
  readonly items: readonly ZodSchema[]
  readonly rest?: ZodSchema | null
  readonly parts: readonly unknown[]
  readonly mode?: string
  readonly partial?: boolean
  readonly defaultValue: unknown
  readonly catchValue: unknown
  readonly checks?: readonly ZodSchema[]
  readonly check?: string
  readonly error?: unknown
  readonly format: string
  readonly pattern: RegExp
  readonly value: number
  readonly inclusive: boolean
  readonly minimum?: number
  readonly maximum?: number
  readonly length: number
  readonly prefix?: string
  readonly suffix?: string
  readonly includes?: string
}

type Of = (schema: ZodSchema) => Draft

export function readZod(root: ZodSchema, corrects: Corrects): Draft {
  return drafter<ZodSchema>((schema, of) => {
    const { def } = schema._zod
    // A format such as z.email() is its own first check.
    const checks = [def, ...(def.checks ?? []).map((check) => check._zod.def)]
    return checks.reduce(applyCheck, readType(schema, of, corrects))
  })(root)
}

function readType({ _zod: zod }: ZodSchema, of: Of, corrects: Corrects): readonly Option[] {
  const { def } = zod
  switch (def.type) {
    case 'string':
    case 'number':
    case 'boolean':
    case 'bigint':
    case 'date':
    case 'null':
      return [{ kind: def.type }]
    case 'success':
      return [{ kind: 'boolean' }]
    case 'any':
    case 'unknown':
      return UNKNOWN
    case 'custom':
      return readCustom(zod, corrects)
    case 'undefined':
    case 'void':
      return [ABSENT]
    case 'never':
      return []
    case 'enum':
    case 'literal':
      // Up to zod 4.4, `partialRecord` copies its key schema and clears the copy's values.
      return [...(zod.values ?? (corrects() ? inherited(zod, (it) => it.values) : undefined) ?? [])].map(
        literal,
      )
    case 'template_literal':
      return withRegex(
        [{ kind: 'string' }],
        new RegExp(`^${def.parts.map((part) => partSource(part, of)).join('')}$`),
      )
    case 'array':
      return [{ kind: 'array', items: of(def.element) }]
    case 'tuple':
      return [readTuple(zod, of, corrects)]
    case 'object': {
      const fields = new Map(Object.entries(def.shape).map(([name, field]) => [name, of(field)]))
      const strict = def.catchall?._zod.def.type === 'never'
      return [{ kind: 'object', fields, rest: def.catchall && !strict ? of(def.catchall) : undefined }]
    }
    case 'record':
      return [readRecord(def, of)]
    case 'map':
      return [{ kind: 'map', keys: of(def.keyType), values: of(def.valueType) }]
    case 'set':
      return [{ kind: 'set', items: of(def.valueType) }]
    case 'union':
      return def.options.flatMap((option) => of(option)())
    case 'intersection':
      return intersect(of(def.left)(), of(def.right)())
    case 'optional':
      return [...of(def.innerType)(), ABSENT]
    case 'nullable':
      return [...of(def.innerType)(), { kind: 'null' }]
    case 'nonoptional':
      return without(of(def.innerType)(), 'absent')
    case 'default':
      return withFallback(
        () => without(of(def.innerType)(), 'absent'),
        sample(() => def.defaultValue),
      )
    case 'prefault':
      return [...without(of(def.innerType)(), 'absent'), DEFAULTED]
    case 'catch':
      return withFallback(of(def.innerType), def.catchValue)
    case 'readonly':
      return of(def.innerType)()
    case 'lazy':
      return of(zod.innerType as ZodSchema)()
    case 'pipe':
      return fillsIn(def.in) ? [...of(def.out)(), DEFAULTED] : of(def.out)()
    case 'transform':
      throw undescribed('.transform(…).pipe(z.string())')
    default:
      throw uncacheable(`z.${def.type}()`)
  }
}

function readTuple({ def, version }: ZodSchema['_zod'], of: Of, corrects: Corrects): Option {
  const whole = tuple(def.items.map(of), def.rest ? of(def.rest) : undefined)
  // Up to zod 4.3, trailing items that the input leaves out stay out, even if they have defaults.
  const given = def.items.findLastIndex(({ _zod }) => _zod.optin !== 'optional') + 1
  const isShorter = version.major === 4 && version.minor < 4 && given < (whole.minItems ?? 0)
  return isShorter && corrects() ? { ...whole, minItems: given } : whole
}

function inherited<T>(
  zod: ZodSchema['_zod'],
  pick: (zod: ZodSchema['_zod']) => T | undefined,
): T | undefined {
  return pick(zod) ?? (zod.parent && inherited(zod.parent._zod, pick))
}

/** `z.instanceof()` is a custom schema that notes its class, and a copy of it does not keep the note. */
function readCustom(zod: ZodSchema['_zod'], corrects: Corrects): readonly Option[] {
  if (zod.bag?.Class) return [instanceOf(zod.bag.Class)]
  const name = inherited(zod, (it) => it.bag?.Class)?.name ?? classInMessage(zod.def)
  return name !== undefined && name !== 'Object' && corrects() ? [instanceOf({ name })] : UNKNOWN
}

/** Up to zod 4.2, `.refine()` makes a copy with no parent, and only its default message names the class. */
function classInMessage({ error }: Definition): string | undefined {
  const message = typeof error === 'function' && error.length === 0 ? sample(error) : undefined
  return typeof message === 'string' ? /^Input not instance of (\w+)$/.exec(message)?.[1] : undefined
}

function fillsIn({ _zod: { def } }: ZodSchema): boolean {
  const inner = def.type === 'pipe' ? def.in : def.innerType
  return ['default', 'prefault', 'catch'].includes(def.type) || (inner !== undefined && fillsIn(inner))
}

function readRecord(def: Definition, of: Of): Option {
  const keys = of(def.keyType)
  const object = record(keys, of(def.valueType), def.keyType._zod.values !== undefined && !def.partial)
  if (def.mode !== 'loose') return object
  if (!object.rest) return { ...object, rest: () => UNKNOWN }
  if (keys().some((key) => key.kind === 'string' && Object.keys(key).length === 1)) return object
  throw new Refusal('z.looseRecord() lets the values of other keys through unchecked. Use z.record()')
}

/** Not zod's own regex, which a new release may spell differently. */
function partSource(part: unknown, of: Of): string {
  if (typeof part !== 'object' || part === null) return escapeText(String(part))
  const sources = of(part as ZodSchema)().map((option) => {
    if (option.kind === 'literal') return escapeText(String(option.value))
    if (option.kind !== 'number') return '[\\s\\S]*'
    return option.integer ? '-?\\d+' : '-?\\d+(?:\\.\\d+)?'
  })
  return `(?:${sources.sort().join('|')})`
}

const NUMBER_FORMATS: Readonly<Record<string, object>> = {
  safeint: { integer: true },
  int32: { integer: true, min: -(2 ** 31), max: 2 ** 31 - 1 },
  uint32: { integer: true, min: 0, max: 2 ** 32 - 1 },
  float32: { min: -3.4028234663852886e38, max: 3.4028234663852886e38 },
}

function applyCheck(options: readonly Option[], check: Definition): readonly Option[] {
  switch (check.check) {
    case 'greater_than':
      return withNumber(options, { min: check.value, exclusiveMin: !check.inclusive })
    case 'less_than':
      return withNumber(options, { max: check.value, exclusiveMax: !check.inclusive })
    case 'multiple_of':
      return withNumber(options, { multipleOf: check.value })
    case 'number_format':
      return withNumber(options, NUMBER_FORMATS[check.format] ?? {})
    case 'min_length':
    case 'max_length':
      return withLength(options, check.minimum, check.maximum)
    case 'length_equals':
      return withLength(options, check.length, check.length)
    case 'string_format':
      return applyFormat(options, check)
    case 'overwrite':
      return rewritten(options)
    default:
      return options
  }
}

function applyFormat(options: readonly Option[], check: Definition): readonly Option[] {
  switch (check.format) {
    case 'regex':
      return withRegex(options, check.pattern)
    case 'lowercase':
      return withRegex(options, /^[^A-Z]*$/)
    case 'uppercase':
      return withRegex(options, /^[^a-z]*$/)
    case 'starts_with':
    case 'ends_with':
    case 'includes':
      return withText(options, check.format, check.prefix ?? check.suffix ?? check.includes)
    case 'url':
      // It trims the string, and may normalise it.
      return withFormat(rewritten(options), 'url')
    default:
      return withFormat(options, check.format)
  }
}
