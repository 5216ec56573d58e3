import { isOrdinaryName, objectFrom, quote, specialize } from '../base/specialize.js'
import { membersOf } from './graph.js'
import type { Shape } from './shape.js'
import { kindOfValue } from './values.js'
import { type Check, descend, Misfit } from './walk.js'

export interface FieldCheck {
  readonly name: string
  readonly shape: Shape
  readonly optional: boolean
  readonly check: Check
  readonly missing: Misfit
}

/** The check of an object with no `rest`, as code that names each field. It does what the general one does. */
export function specializedCheck(fields: readonly FieldCheck[], misfit: Misfit): Check | undefined {
  if (!fields.every(({ name }) => isOrdinaryName(name))) return undefined
  const scope: Record<string, unknown> = { kindOfValue, descend, Misfit, misfit }
  const steps = fields.map(({ name, shape, optional, check, missing }, at) => {
    const value = `v${at}`
    Object.assign(scope, { [`check${at}`]: check, [`missing${at}`]: missing })
    return `let ${value} = object[${quote(name)}];
      if (${value} === undefined) { ${optional ? 'kept--' : `return missing${at}`} }
      else if (!(${plainlyFits(shape, value)})) {
        ${value} = check${at}(${value}, walk, inside);
        if (${value} instanceof Misfit) return ${value}.within(${quote(name)});
      }`
  })
  return specialize(
    scope,
    `(object, walk, depth) => {
      if (kindOfValue(object) !== 'object') return misfit;
      const inside = descend(depth);
      let kept = ${fields.length};
      ${steps.join('\n')}
      walk.kept += kept;
      if (!walk.copying) return undefined;
      ${objectFrom(
        fields.map(({ name, optional }, at) => ({ name, optional, variable: `v${at}` })),
        scope,
      )}
      return out;
    }`,
  )
}

/** A longer list of literals is left to its check, which has them in a Set. */
const MOST_COMPARED = 8

/** An expression that is true only for a primitive that fits. For any other value the field's own check decides. */
function plainlyFits(shape: Shape, value: string): string {
  const tests = membersOf(shape)
    .slice(0, MOST_COMPARED)
    .map((member) => {
      if (member.kind === 'null') return `${value} === null`
      if (member.kind === 'boolean') return `typeof ${value} === 'boolean'`
      if (member.kind === 'literal' && typeof member.value === 'string')
        return `${value} === ${quote(member.value)}`
      const isAnyString =
        member.kind === 'string' &&
        !member.minLength &&
        member.maxLength === undefined &&
        !member.patterns?.length
      return isAnyString ? `typeof ${value} === 'string'` : 'false'
    })
  // A codec in a union may take a primitive, and make an instance of it.
  return (!membersOf(shape).some(({ kind }) => kind === 'codec') && tests.join(' || ')) || 'false'
}
