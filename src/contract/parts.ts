import { memberOf } from '../shape/conform.js'
import { joinPath } from '../shape/graph.js'
import type { Shape } from '../shape/shape.js'

/** A value, or a part of one, and what its version allows in that place. */
export interface Part {
  readonly shape: Shape | undefined
  readonly value: unknown
}

/** An object or a collection, with the member of its shape that it is read as. */
export interface Container {
  readonly shape: Shape
  readonly member: Shape
  readonly value: object
}

/** Walks a step's input beside its result, and gives the containers that both have in one place, parents first. */
export function* partsOf(
  given: Part,
  result: Part,
  path = '',
): Iterable<{ input: Container; output: Container; path: string }> {
  const input = toContainer(given)
  const output = input && toContainer(result)
  if (!input || !output) return
  yield { input, output, path }
  const results = contentsOf(output)
  for (const [key, part] of contentsOf(input)) {
    const other = results.get(key)
    if (!other) continue
    const isField = output.member.kind === 'object' && output.member.fields.has(key as string)
    yield* partsOf(part, other, isField ? joinPath(path, key as string) : `${path}[]`)
  }
}

function toContainer({ shape, value }: Part): Container | undefined {
  if (!shape || typeof value !== 'object' || value === null) return undefined
  const member = shape.kind === 'union' ? memberOf(shape, value) : shape
  return member && { shape, member, value }
}

/** The items of a list or Set by position, and those of a Map or an object by key. */
export function contentsOf({ member, value }: Omit<Container, 'shape'>): Map<unknown, Part> {
  const parts = new Map<unknown, Part>()
  if (member.kind === 'array' || member.kind === 'set') {
    for (const item of value as Iterable<unknown>) {
      const shape = (member.kind === 'array' && member.prefix?.[parts.size]) || member.items
      parts.set(parts.size, { shape, value: item })
    }
  } else if (member.kind === 'map') {
    for (const [key, item] of value as Map<unknown, unknown>)
      parts.set(key, { shape: member.values, value: item })
  } else if (member.kind === 'object') {
    for (const [name, item] of Object.entries(value))
      parts.set(name, { shape: member.fields.get(name)?.shape ?? member.rest, value: item })
  }
  return parts
}
