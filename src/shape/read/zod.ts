import { escapeText } from '../pattern.js'
import {
  ABSENT,
  type Corrects,
  DEFAULTED,
  type Draft,
  drafter,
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
import { readCodec, readCustom } from './zod-classes.js'
import { type Definition, inherited, internalsOf, type ZodSchema } from './zod-schema.js'

export type { ZodSchema }

type Of = (schema: ZodSchema) => Draft

export function readZod(root: ZodSchema, corrects: Corrects): Draft {
  return drafter<ZodSchema>((schema, of) => {
    const { def } = internalsOf(schema)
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
      const strict = def.catchall?._zod?.def.type === 'never'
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
      return [...(readCodec(def, of, corrects) ?? of(def.out)()), ...(fillsIn(def.in) ? [DEFAULTED] : [])]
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
  const mayBeShorter = version.major === 4 && version.minor < 4 && given < def.items.length
  const isShorter = mayBeShorter && given < (whole.minItems ?? 0)
  return isShorter && corrects() ? { ...whole, minItems: given } : whole
}

function fillsIn(schema: ZodSchema): boolean {
  const { def } = internalsOf(schema)
  const inner = def.type === 'pipe' ? def.in : def.innerType
  return ['default', 'prefault', 'catch'].includes(def.type) || (inner !== undefined && fillsIn(inner))
}

function readRecord(def: Definition, of: Of): Option {
  const keys = of(def.keyType)
  const object = record(keys, of(def.valueType), def.keyType._zod?.values !== undefined && !def.partial)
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
