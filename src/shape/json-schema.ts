import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec'
import { conform, Misfit } from './conform.js'
import { describe } from './describe.js'

/**
 * Makes a schema for `.version()` from a raw JSON Schema (draft-07 or 2020-12). `T` is taken on trust.
 * Validation drops undeclared fields and applies no defaults.
 *
 * @throws A `SchemaError` for a keyword that cannot be enforced, or a remote `$ref`.
 *
 * @example
 * ```ts
 * import { contract, jsonSchema } from 'stillwarm'
 *
 * const User = jsonSchema<{ name: string }>({
 *   type: 'object',
 *   properties: { name: { type: 'string' } },
 *   required: ['name'],
 * })
 *
 * export const user = contract('user').version(1, User)
 * ```
 */
export function jsonSchema<T = unknown>(schema: object | boolean): StandardSchemaV1<T> {
  const emit = () => schema as Record<string, unknown>
  const standard: StandardSchemaV1<T> & StandardJSONSchemaV1<T> = {
    '~standard': {
      version: 1,
      vendor: 'stillwarm',
      jsonSchema: { input: emit, output: emit },
      validate(value) {
        const result = conform(shape, value)
        if (!(result instanceof Misfit)) return { value: result as T }
        return { issues: [{ message: `Expected ${result.expected}`, path: segmentsOf(result.path) }] }
      },
    },
  }
  const shape = describe(standard)
  return standard
}

function segmentsOf(path: string): PropertyKey[] {
  return Array.from(path.matchAll(/\[(\d+)\]|[^.[\]]+/g), ([name, index]) => (index ? Number(index) : name))
}
