import { isUuidConstant, keywordOf } from './arktype-keywords.js'
import {
  anything,
  type Corrects,
  DEFAULTED,
  type Draft,
  draft,
  drafter,
  instanceOf,
  literal,
  nothing,
  type Option,
  optional,
  Refusal,
  record,
  UNKNOWN,
  uncacheable,
  undescribed,
} from './draft.js'
import { withFormat, withLength, withNumber, withRegex } from './refine.js'

/**
 * A node of arktype's own type graph. Its JSON Schema would not do: that gives `{}` for an undescribed
 * morph just as for `unknown`, and leaves defaults out.
 */
export interface ArkNode {
  readonly kind: string
  readonly inner: Inner
  readonly meta: { format?: string; keyword?: string; description?: string; jsonSchema?: { format?: string } }
  readonly resolution: ArkNode
}

type One = 'structure' | 'sequence' | 'variadic' | 'declaredOut' | 'signature' | 'value' | Bound
type Bound = 'min' | 'max' | 'divisor' | 'minLength' | 'maxLength' | 'exactLength'
type Many = 'branches' | 'morphs' | 'pattern' | 'predicate' | Entries | 'prefix' | 'optionals' | 'postfix'
type Entries = 'required' | 'optional' | 'index'

interface Inner extends Partial<Record<One, ArkNode> & Record<Many, readonly ArkNode[]>> {
  readonly domain?: ArkNode | string
  readonly proto?: ArkNode | { readonly name: string }
  readonly defaultables?: readonly (readonly [ArkNode, unknown])[]
  readonly key?: string | symbol
  readonly unit?: unknown
  readonly reference?: string
  readonly rule?: unknown
  readonly flags?: string
  readonly exclusive?: boolean
  readonly undeclared?: string
}

type Of = (node: ArkNode) => Draft

export function readArktype(root: ArkNode, corrects: Corrects): Draft {
  return drafter<ArkNode>((node, of) => readNode(node, of, corrects))(root)
}

function readNode(node: ArkNode, of: Of, corrects: Corrects): readonly Option[] {
  const { inner } = node
  switch (node.kind) {
    case 'alias':
      return of(node.resolution)()
    case 'union':
      return (inner.branches ?? []).flatMap((branch) => of(branch)())
    case 'unit':
      // arktype 2 spells the nil UUID as a literal beside the pattern.
      return node.meta.format === 'uuid' || (isUuidConstant(node.meta.description, inner.unit) && corrects())
        ? [{ kind: 'string', format: 'uuid' }]
        : [literal(inner.unit)]
    case 'proto':
      return [instanceOf(inner.proto as { name: string })]
    case 'domain': {
      const { domain } = inner
      if (domain === 'string' || domain === 'number' || domain === 'bigint') return [{ kind: domain }]
      if (domain === 'object') return anything()
      throw uncacheable(`a ${domain}`)
    }
    case 'morph': {
      const out = inner.declaredOut ?? inner.morphs?.at(-1)
      // A plain function has no kind, and a bare `narrow` after one says nothing of the type.
      if (!out?.kind || Object.keys(out.inner).join() === 'predicate')
        throw undescribed(".pipe(…).to('string')")
      // A declared output is never checked, and that of `string.lower` in arktype 2 is letters only, which is untrue.
      return of(out)().map((option) =>
        inner.declaredOut && option.kind === 'string' && option.patterns?.length && corrects()
          ? { ...option, patterns: [] }
          : option,
      )
    }
    case 'intersection':
      return applyConstraints(
        isJsonObject(inner) && corrects() ? anything() : readBasis(inner, of),
        node,
        corrects,
      )
    default:
      throw new Refusal(`arktype's "${node.kind}" is not supported. Use a plain type in its place`)
  }
}

/** `object.json` in arktype 2, which is also what `string.json.parse` declares. Neither keeps to objects. */
function isJsonObject({ structure }: Inner): boolean {
  const { index = [], required, optional: others } = structure?.inner ?? {}
  const branches = required || others ? [] : (index[0]?.inner.value?.inner.branches ?? [])
  return branches.some(({ inner }) => inner.reference === '$jsonObject')
}

function readBasis({ domain, proto, structure, predicate }: Inner, of: Of): readonly Option[] {
  // Its index signature stands for arrays as well.
  if (predicate?.some(({ meta }) => meta.keyword === 'object.json')) return anything()
  if (structure?.inner.sequence) return [readSequence(structure.inner.sequence.inner, of)]
  const basis = (proto ?? domain) as ArkNode | undefined
  if (structure && !proto) return [readObject(structure.inner, of)]
  return basis ? of(basis)() : UNKNOWN
}

function readSequence(inner: Inner, of: Of): Option {
  const { prefix = [], defaultables = [], optionals = [], variadic, postfix } = inner
  if (postfix) throw new Refusal('a tuple cannot have items after its rest. Move them to the front')
  const always = [...prefix, ...defaultables.map(([item]) => item)]
  const items = variadic ? of(variadic) : nothing
  return { kind: 'array', prefix: [...always, ...optionals].map(of), items, minItems: always.length }
}

function readObject({ required = [], optional: others = [], index = [], undeclared }: Inner, of: Of): Option {
  const fields = new Map<string, Draft>()
  for (const { kind, inner } of [...required, ...others]) {
    if (typeof inner.key !== 'string') throw uncacheable('a symbol key')
    const value = of(inner.value as ArkNode)
    if ('default' in inner)
      fields.set(
        inner.key,
        draft(() => [...value(), DEFAULTED]),
      )
    else fields.set(inner.key, kind === 'required' ? value : optional(value))
  }
  const [only, second] = index
  if (!only) return { kind: 'object', fields }
  if (second) throw new Refusal('an object can have one index signature at most. Nest the others')
  const signature = only.inner.signature as ArkNode
  const isAnyKey = (key: Option) => key.kind === 'string' && Object.keys(key).length === 1
  if (!of(signature)().some(isAnyKey) && undeclared !== 'delete' && undeclared !== 'reject') {
    throw new Refusal("keys that miss its index signature get through unchecked. Add '+': 'delete' to it")
  }
  return { ...record(of(signature), of(only.inner.value as ArkNode), false), fields }
}

function applyConstraints(
  basis: readonly Option[],
  { inner, meta }: ArkNode,
  corrects: Corrects,
): readonly Option[] {
  const rule = (name: Bound) => inner[name]?.inner.rule as number | undefined
  let options = withNumber(basis, {
    min: rule('min'),
    max: rule('max'),
    exclusiveMin: inner.min?.inner.exclusive,
    exclusiveMax: inner.max?.inner.exclusive,
    integer: Number.isInteger(rule('divisor')),
    multipleOf: rule('divisor'),
  })
  options = withLength(
    options,
    rule('exactLength') ?? rule('minLength'),
    rule('exactLength') ?? rule('maxLength'),
  )
  if (meta.format) options = withFormat(options, meta.format)
  for (const check of [...(inner.pattern ?? []), ...(inner.predicate ?? [])]) {
    const { format, jsonSchema, keyword, description } = check.meta
    // The regex behind a keyword is arktype's to change, so the keyword's name stands for it.
    let name = format ?? jsonSchema?.format ?? keyword?.replace(/^string\./, '')
    if (!name && !meta.format && description) {
      const source = check.kind === 'pattern' ? (check.inner.rule as string) : undefined
      const found = keywordOf(description, meta.description, source)
      if (found && corrects()) name = found
    }
    if (name?.endsWith('.preformatted')) continue
    // arktype 2 puts the format on the whole node, and only a description on its regex.
    if (meta.format && description) continue
    if (name) options = withFormat(options, name)
    else if (check.kind === 'pattern') {
      options = withRegex(options, new RegExp(check.inner.rule as string, check.inner.flags))
    }
  }
  return options
}
