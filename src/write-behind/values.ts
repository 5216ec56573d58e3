import { isDeepStrictEqual } from 'node:util'
import type { Random } from '../base/clock.js'
import type { StepError } from '../base/errors.js'
import { checkSize, checkSizeBeforeEncoding } from '../client/entries/drafts.js'
import { OtherShapes } from '../client/entries/other-shapes.js'
import { shapeIn, shapeName } from '../client/entries/shapes.js'
import { addedFields } from '../contract/added-fields.js'
import type { Version } from '../contract/version.js'
import { type Entry, type Layer, LayerKind, shapeIdOf } from '../entry/format.js'
import { decodeJson, encodeJson } from '../entry/json-codec.js'
import { type Key, keyTypes } from '../entry/keys.js'
import { decodeLayer, valueAndViews } from '../entry/layers.js'
import { isView, resolve } from '../entry/resolve.js'
import { serializeEntry, sizeFor } from '../entry/serialize.js'
import { shapeToJson } from '../shape/serialize.js'
import { storedSide } from '../shape/stored-side.js'
import type { Queue } from './queue.js'

/** A delete needs no migrating, whichever version made it. */
export function isDelete({ layers }: Entry): boolean {
  return layers[0]?.kind === LayerKind.notFound
}

/** Turns one version's values into queued writes, and any version's writes into its values. */
export class Values {
  /** The shapes of an `auto` contract's writers, by the names that `OtherShapes` asks for. */
  readonly #shapes = new Map<string, Buffer>()
  readonly #otherShapes: OtherShapes
  /** The count of the queue's failovers when this shape was last stored there. */
  #shapeKeptAt: number | undefined

  constructor(
    readonly version: Version,
    private readonly queue: Queue,
    private readonly random: Random,
    private readonly onError: (error: StepError) => void,
  ) {
    const find = (name: string): Buffer | undefined => this.#shapes.get(name)
    this.#otherShapes = new OtherShapes(version, { find, fetch: async (name) => find(name) }, undefined)
  }

  /** `undefined` is a delete. Every older version gets a view, since a rollback may go back to any. */
  encode(key: Key, value: unknown): Buffer {
    const form = { version: this.version, value, pending: [] }
    checkSizeBeforeEncoding(form)
    const layers = valueAndViews(form, this.onError)
    checkSize(this.version.contract, sizeFor(layers))
    const times = { writtenAt: 0, freshFor: 0, keepFor: 0, loadTime: 0 }
    return serializeEntry({ ...times, expired: false, keyTypes: keyTypes(key) }, layers, this.random)
  }

  /** An `auto` write can be judged only by its shape, which must last as long as the write: so the queue keeps it. */
  async keepShape(): Promise<void> {
    const { auto, shape, shapeId } = this.version
    const { failovers } = this.queue
    if (!auto || this.#shapeKeptAt === failovers) return
    const [key, bytes] = [this.queue.keys.shape(shapeId), Buffer.from(JSON.stringify(shapeToJson(shape)))]
    await this.queue.link.write({ key, when: 'absent', action: 'put', bytes, ttl: 'forever' })
    this.#shapeKeptAt = failovers
  }

  /** Makes a write ready for `resolve`. */
  async open(entry: Entry): Promise<Entry> {
    const [first] = entry.layers
    if (!first || !this.version.auto || first.shape === this.version.shapeNumber) return entry
    const id = shapeIdOf(first)
    const bytes = this.#shapes.has(shapeName(id)) ? null : await this.queue.read(this.queue.keys.shape(id))
    if (bytes) this.#shapes.set(shapeName(id), Buffer.from(bytes))
    return this.#otherShapes.open(entry)
  }

  /** The write as this version may save it: with nothing missing, and nothing lost. Else `undefined`. */
  async whole(entry: Entry): Promise<{ readonly value: unknown } | undefined> {
    if (isDelete(entry)) return { value: undefined }
    const found = resolve(await this.open(entry), this.version)
    if (found.kind === 'reload' && found.error) this.onError(found.error)
    if (found.kind !== 'value' || found.pending.length > 0 || isView(found.base)) return undefined
    return !found.base.translate || this.#keepsAll(entry, found.base, found.value) ? found : undefined
  }

  /** A read of another `auto` shape may drop fields, as a view does. A save may not, even a field that is absent. */
  #keepsAll(entry: Entry, layer: Layer, value: unknown): boolean {
    const id = shapeIdOf(layer)
    const written = shapeIn(this.#shapes.get(shapeName(id)) as Buffer, id)
    if (!written || addedFields(storedSide(this.version.shape), written).length > 0) return false
    const { codec, data } = encodeJson(value)
    return isDeepStrictEqual(decodeJson(codec, `${data}`), decodeLayer(entry, layer))
  }
}
