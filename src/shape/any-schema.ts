import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { TypeBoxStatic } from './typebox-static.js'

/**
 * A schema that stillwarm takes as it is: one of zod 3 or 4, valibot, arktype, TypeBox or Effect, another Standard
 * Schema that can give a JSON Schema, or the result of `jsonSchema`.
 *
 * A schema is reduced to a shape, whose id is the same in all these libraries.
 *
 * zod does not check a default or `.catch()` value, nor valibot a fallback, so one that breaks its schema widens the
 * shape: `z.string().min(1).default('')` is any string. To find out, a default function is called once, at declaration.
 * Where libraries disagree, as on counting a string's length, a shape is as lenient as any of them.
 *
 * These schemas do get another id in another library or release:
 *
 * - In zod 3, a record over an enum is partial. Up to zod 4.3, a tuple's trailing default is optional.
 * - `z.instanceof()` with your own message is `unknown` in zod 3, and up to 4.2 if it also has `.refine()`.
 * - Template literals differ in TypeBox, and in Effect if they hold a number.
 * - In arktype, `.describe()` on a keyword such as `string.alpha` makes its regex count, and so does `Array.index` in
 *   arktype 2.
 */
export type AnySchema = StandardSchemaV1 | Zod3Schema | EffectSchema | TypeBoxSchema | CompiledTypeBox

/** Before 3.24, zod is no Standard Schema. */
interface Zod3Schema {
  readonly _input: unknown
  readonly _output: unknown
  readonly safeParse: unknown
}

interface EffectSchema {
  readonly ast: { readonly _tag: string }
  readonly Type: unknown
}

type TypeBoxSchema = TypeBox0Schema | { readonly '~kind': string } | { readonly '~unsafe': unknown }

interface TypeBox0Schema {
  readonly static: unknown
  readonly params: unknown[]
}

interface CompiledTypeBox<T = unknown> {
  Check(value: unknown): value is T
  Code(): string
}

/** The type of the values that a cache of this schema serves. */
export type OutputOf<Schema extends AnySchema> = Schema extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<Schema>
  : Schema extends Zod3Schema
    ? Schema['_output']
    : Schema extends EffectSchema
      ? Schema['Type']
      : Schema extends TypeBox0Schema
        ? (Schema & { params: [] })['static']
        : Schema extends CompiledTypeBox<infer T>
          ? T
          : TypeBoxStatic<Schema>

/** The type of the values that a loader or `set` supplies. TypeBox and Effect schemas check them, and do not decode. */
export type InputOf<Schema extends AnySchema> = Schema extends StandardSchemaV1
  ? StandardSchemaV1.InferInput<Schema>
  : Schema extends Zod3Schema
    ? Schema['_input']
    : OutputOf<Schema>
