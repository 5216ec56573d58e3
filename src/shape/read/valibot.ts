import {
  ABSENT,
  anything,
  type Corrects,
  DEFAULTED,
  type Draft,
  draft,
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

type Child = 'item' | 'key' | 'value' | 'wrapped' | 'rest'

/** A valibot schema or action, which is plain data. Which properties exist depends on `type`. */
export interface ValibotNode extends Readonly<Record<Child, ValibotNode>> {
  readonly kind: string
  readonly type: string
  readonly pipe?: readonly [ValibotNode, ...ValibotNode[]]
  readonly entries: Readonly<Record<string, ValibotNode>>
  readonly items: readonly ValibotNode[]
  readonly options: readonly unknown[]
  readonly literal: unknown
  readonly class: { readonly name: string }
  readonly default?: unknown
  readonly fallback?: unknown
  readonly requirement: unknown
  readonly getter: (input: unknown) => ValibotNode
  readonly '~run': (dataset: { typed: true; value: unknown }, config: object) => { value: unknown }
}

type Of = (schema: ValibotNode) => Draft

export function readValibot(root: ValibotNode, corrects: Corrects): Draft {
  return drafter<ValibotNode>((schema, of) => {
    const inner = draft(() => (schema.pipe ? readPipe(schema.pipe, of, corrects) : readType(schema, of)))
    // A pipe carries a copy of its first schema's properties, the fallback among them.
    const [first] = schema.pipe ?? []
    const inherited = first && 'fallback' in first && first.fallback === schema.fallback
    return 'fallback' in schema && !inherited ? withFallback(inner, schema.fallback) : inner()
  })(root)
}

function readType(schema: ValibotNode, of: Of): readonly Option[] {
  const members = () => (schema.options as ValibotNode[]).map((option) => of(option)())
  const fields = () => new Map(Object.entries(schema.entries).map(([name, field]) => [name, of(field)]))
  switch (schema.type) {
    case 'string':
    case 'number':
    case 'boolean':
    case 'bigint':
    case 'date':
    case 'null':
      return [{ kind: schema.type }]
    case 'any':
    case 'unknown':
    case 'custom':
      return UNKNOWN
    case 'undefined':
    case 'void':
      return [ABSENT]
    case 'never':
      return []
    case 'literal':
      return [literal(schema.literal)]
    case 'enum':
    case 'picklist':
      return schema.options.map(literal)
    case 'instance':
      return [instanceOf(schema.class)]
    case 'array':
      return [{ kind: 'array', items: of(schema.item) }]
    case 'tuple':
    case 'strict_tuple':
      return [tuple(schema.items.map(of))]
    case 'loose_tuple':
      return [tuple(schema.items.map(of), anything)]
    case 'tuple_with_rest':
      return [tuple(schema.items.map(of), of(schema.rest))]
    case 'object':
    case 'strict_object':
      return [{ kind: 'object', fields: fields() }]
    case 'loose_object':
      return [{ kind: 'object', fields: fields(), rest: anything }]
    case 'object_with_rest':
      return [{ kind: 'object', fields: fields(), rest: of(schema.rest) }]
    case 'record':
      return [record(of(schema.key), of(schema.value), false)]
    case 'map':
      return [{ kind: 'map', keys: of(schema.key), values: of(schema.value) }]
    case 'set':
      return [{ kind: 'set', items: of(schema.value) }]
    case 'union':
    case 'variant':
      return members().flat()
    case 'intersect':
      return members().reduce(intersect, UNKNOWN)
    case 'optional':
    case 'exact_optional':
    case 'undefinedable':
      return readWrapper(schema, of, [undefined])
    case 'nullable':
      return readWrapper(schema, of, [null])
    case 'nullish':
      return readWrapper(schema, of, [undefined, null])
    case 'non_optional':
      return without(of(schema.wrapped)(), 'absent')
    case 'non_nullable':
      return without(of(schema.wrapped)(), 'null')
    case 'non_nullish':
      return without(of(schema.wrapped)(), 'absent', 'null')
    case 'lazy':
      return of(readLazy(schema))()
    default:
      throw uncacheable(`v.${schema.type}()`)
  }
}

/** A default replaces the `blanks` and is then checked, unless it is one of them itself. */
function readWrapper(schema: ValibotNode, of: Of, blanks: readonly unknown[]): readonly Option[] {
  const inner = of(schema.wrapped)()
  if (schema.default === undefined) return [...inner, ...blanks.map(literal)]
  const value = sample(schema.default)
  const kept = blanks.filter((blank) => blank === value).map(literal)
  return blanks.includes(undefined) ? [...inner, ...kept, DEFAULTED] : [...inner, ...kept]
}

function readLazy(schema: ValibotNode): ValibotNode {
  const inner = schema.getter.length === 0 ? (sample(schema.getter) as ValibotNode | undefined) : undefined
  if (inner?.kind === 'schema') return inner
  throw new Refusal(
    'its v.lazy() is async, throws or looks at the input. Return one schema, or use v.union()',
  )
}

const KEEPS_VALUE = /^(brand|flavor|readonly|guard|sort_items)$/
const KEEPS_TYPE = /^(trim.*|to_.*_case|to_m.._value|normalize|filter_items)$/
const CONVERSIONS: Readonly<Record<string, Option>> = {
  to_string: { kind: 'string' },
  stringify_json: { kind: 'string' },
  to_number: { kind: 'number' },
  to_boolean: { kind: 'boolean' },
  parse_boolean: { kind: 'boolean' },
  to_bigint: { kind: 'bigint' },
  to_date: { kind: 'date' },
  parse_json: { kind: 'any' },
}

function readPipe(pipe: NonNullable<ValibotNode['pipe']>, of: Of, corrects: Corrects): readonly Option[] {
  // Only what follows the last step that replaces the value says anything about the output.
  const replaces = ({ kind, type }: ValibotNode) =>
    kind === 'schema' || (kind === 'transformation' && !KEEPS_VALUE.test(type) && !KEEPS_TYPE.test(type))
  const start = pipe.findLastIndex(replaces)
  const source = pipe[start] as ValibotNode
  const converted = CONVERSIONS[source.type]
  if (source.kind !== 'schema' && !converted) throw undescribed('v.pipe(…, v.transform(…), v.string())')
  const options = pipe
    .slice(start + 1)
    .reduce(
      (before, action) => applyAction(rearranged(before, action, corrects), action),
      converted ? [converted] : of(source)(),
    )
  const fillsIn = start > 0 && (pipe[0].default !== undefined || pipe[0].fallback !== undefined)
  return fillsIn ? [...options, DEFAULTED] : options
}

/** What an action that keeps a value's type does to the parts of a shape that say more than a type. */
function rearranged(options: readonly Option[], action: ValibotNode, corrects: Corrects): readonly Option[] {
  const moves = action.type === 'sort_items' || action.type === 'filter_items'
  if (!moves && !KEEPS_TYPE.test(action.type)) return options
  return options.map((option) => {
    if (option.kind === 'literal' && !moves) {
      const value = sample(() => action['~run']({ typed: true, value: option.value }, {}).value)
      return typeof value === typeof option.value && value !== option.value && corrects()
        ? literal(value)
        : option
    }
    if (option.kind !== 'array' || !option.prefix?.length || !moves || !corrects()) return option
    // Any item of a tuple may end up in any position.
    const { prefix, items } = option
    return { kind: 'array', items: draft(() => [...prefix, items].flatMap((item) => item())) }
  })
}

const FORMATS = new RegExp(
  '^(base64|bic|credit_card|cuid2|decimal|digits|domain|(rfc_)?email|emoji|hex_color|hexadecimal|imei|' +
    'ip(v4|v6)?|isbn|iso_.*|isrc|jws_compact|ksuid|mac(48|64)?|nanoid|octal|slug|ulid|url|uuid)$',
)

function applyAction(options: readonly Option[], { type, requirement }: ValibotNode): readonly Option[] {
  const limit = requirement as number
  switch (type) {
    case 'min_value':
    case 'gt_value':
      return withNumber(options, { min: limit, exclusiveMin: type === 'gt_value' })
    case 'max_value':
    case 'lt_value':
      return withNumber(options, { max: limit, exclusiveMax: type === 'lt_value' })
    case 'multiple_of':
      return withNumber(options, { multipleOf: limit })
    case 'integer':
    case 'safe_integer':
      return withNumber(options, { integer: true })
    case 'min_length':
    case 'min_code_points':
      return withLength(options, limit)
    case 'max_length':
    case 'max_code_points':
      return withLength(options, 0, limit)
    case 'length':
    case 'code_points':
      return withLength(options, limit, limit)
    case 'non_empty':
      return withLength(options, 1)
    case 'empty':
      return withLength(options, 0, 0)
    case 'regex':
      return withRegex(options, requirement as RegExp)
    case 'starts_with':
    case 'ends_with':
    case 'includes':
      return withText(options, type, requirement)
    default:
      if (KEEPS_TYPE.test(type)) return rewritten(options)
      return FORMATS.test(type) ? withFormat(options, type) : options
  }
}
