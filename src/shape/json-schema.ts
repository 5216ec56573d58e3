import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec'
import type { JsonSchema } from './json-document.js'
import { build } from './read/build.js'
import { jsonReader } from './read/json.js'
import { schemaOf } from './stored-shape.js'

/**
 * Makes a schema from a raw JSON Schema (draft-04 to 2020-12) or an OpenAPI schema, whose `nullable: true` adds
 * `null` to whatever stands beside it. `T` is taken on trust.
 *
 * - An object with `properties` drops other fields, unless `additionalProperties` is `true` or a schema.
 * - `default` is never applied, `format` is not validated, and a `$ref` must point inside the document.
 * - `oneOf` needs branches that plainly cannot overlap. `patternProperties` needs a single pattern and
 *   `additionalProperties: false`.
 * - Keywords that a shape cannot enforce, such as `not`, `if` and `contains`, are refused by name.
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
  // A reader drops a key that `patternProperties` does not match, but a load is refused for it. Otherwise a version
  // that widens the pattern would take old entries for whole.
  const { validate } = schemaOf<T>(build(jsonReader(schema)(schema as JsonSchema)))['~standard']
  const standard: StandardSchemaV1<T> & StandardJSONSchemaV1<T> = {
    '~standard': { version: 1, vendor: 'stillwarm', validate, jsonSchema: { input: emit, output: emit } },
  }
  return standard
}
