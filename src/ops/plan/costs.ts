import { entriesPerCall } from '../../client/inspect.js'
import type { HydratedField } from '../../contract/version.js'
import type { Shape } from '../../shape/shape.js'
import { REFILL_SHARE } from '../../store/memory/budget.js'
import type { Source } from './wiring.js'

/** Counts calls as a worker makes them: it takes a batch of entries, and splits their places into batches again. */
export class CallCount {
  #calls = 0
  #entries = 0
  #places = 0

  constructor(readonly source: Source) {}

  add(places: number): void {
    this.#places += places
    if (++this.#entries < entriesPerCall(this.source.batchSize)) return
    this.#calls += Math.ceil(this.#places / this.source.batchSize)
    this.#entries = this.#places = 0
  }

  scaled(weight: number): number {
    const { batchSize } = this.source
    const unfinished = Math.max(this.#places / batchSize, this.#entries / entriesPerCall(batchSize))
    return Math.ceil((this.#calls + unfinished) * weight)
  }
}

export interface Budget {
  readonly concurrency: number
  readonly perSecond: number | null
}

export function secondsFor(calls: number, { concurrency, perSecond }: Budget, latency: number): number {
  const byRate = perSecond === null ? 0 : calls / (perSecond * REFILL_SHARE)
  return Math.max(byRate, (Math.ceil(calls / concurrency) * latency) / 1000)
}

/** A layer's head, less its note. */
export const LAYER_BYTES = 14

/** What a field's layer will take, going by its shape. */
export function fieldBytes({ version, path }: HydratedField, places: number): number {
  const shapes = [...(version.marked.owners.get(path)?.values() ?? [])].map(({ field }) => field.shape)
  return LAYER_BYTES + `0:${path}[]`.length + places * jsonBytes({ kind: 'union', members: shapes }, 0)
}

const TYPICAL = { text: 18, number: 5, tagged: 20, items: 3, depth: 4 }

function jsonBytes(shape: Shape, depth: number): number {
  if (depth > TYPICAL.depth) return 0
  const inner = (part: Shape): number => jsonBytes(part, depth + 1) + 1
  switch (shape.kind) {
    case 'literal':
      return JSON.stringify(shape.value).length
    case 'null':
    case 'boolean':
    case 'number':
      return TYPICAL.number
    case 'string':
      return TYPICAL.text
    case 'union':
      return shape.members.reduce((sum, it) => sum + jsonBytes(it, depth) / shape.members.length, 0)
    case 'object':
      return [...shape.fields].reduce((sum, [name, it]) => sum + name.length + 3 + inner(it.shape), 1)
    case 'array':
    case 'set':
      return 1 + TYPICAL.items * inner(shape.items)
    case 'map':
      return TYPICAL.items * (inner(shape.keys) + inner(shape.values))
    default:
      return TYPICAL.tagged
  }
}
