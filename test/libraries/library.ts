import type { StandardSchemaV1 } from '@standard-schema/spec'

/** A way to write schemas with one release of one library. */
export interface Dialect {
  /** Each may throw, or give nothing, on a release that does not have what it uses. */
  readonly leaves: readonly (() => StandardSchemaV1)[]
  /** Each puts a schema inside another, and a value in the matching place. */
  readonly places: readonly (readonly [(inner: never) => StandardSchemaV1, (value: unknown) => unknown])[]
  /** Schemas whose ids every release must agree on, each with its shape as a lock writes it. */
  readonly ids: readonly (readonly [() => StandardSchemaV1, unknown])[]
}

/** The release that this process tests. */
export async function loadDialects(): Promise<[name: string, Dialect][]> {
  const name = process.env.LIBRARY as string
  if (name.startsWith('valibot')) return [[name, (await import('./valibot.js')).valibot(await import(name))]]
  if (name.startsWith('arktype')) return [[name, (await import('./arktype.js')).arktype(await import(name))]]
  const { zod, zodMini } = await import('./zod.js')
  const [classic, mini] = name === 'zod3' ? ['zod3/v4', 'zod3/v4-mini'] : [name, `${name}/mini`]
  return [
    [classic, zod(await import(classic))],
    [mini, zodMini(await import(mini))],
  ]
}
