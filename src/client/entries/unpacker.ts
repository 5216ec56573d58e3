import { andThen, type Soon } from '../../base/soon.js'
import type { Version } from '../../contract/version.js'
import {
  COMPACT,
  type Codec,
  decodeNamed,
  decodePayload,
  NAMED,
  nameIn,
  ORDERED_JSON,
} from '../../entry/codecs.js'
import {
  DEFLATED,
  dictionaryId,
  dictionaryOf,
  inflateLarge,
  inflateSmall,
  WITH_DICTIONARY,
} from '../../entry/compression.js'
import { type Entry, endOf, type Layer, LayerKind, shapeIdOf } from '../../entry/format.js'
import { isOf } from '../../entry/layers.js'
import { isLoadedAt } from '../../entry/resolve.js'
import type { Shape } from '../../shape/shape.js'
import type { Attachments } from '../../store/attachments.js'
import { shapeIn, shapeName } from './shapes.js'

export const dictionaryName = (id: string): string => `dictionary:${id}`

const SLOW_READS_PER_FETCH = 1000

type Decode = () => unknown

/**
 * Makes an entry's first value readable where that takes more than its bytes: a dictionary, a newer writer's
 * shape, a user's codec. Whatever is missing, the value just does not count, and the read reloads.
 */
export class Unpacker {
  readonly #shapes = new WeakMap<Buffer, Shape | undefined>()
  /** The last newer shape that was met, which is nearly always the next one too. */
  #newer: { readonly number: number; readonly id: string; readonly name: string } | undefined
  #slowReads = 0

  constructor(
    private readonly reader: Version,
    private readonly attachments: Attachments,
    private readonly codecs: readonly Codec[],
  ) {}

  /** Gives a promise only if something has to be fetched, or a large value inflated. */
  open(entry: Entry): Entry | Promise<Entry> {
    const first = entry.layers[0]
    if (!first || first.codec < ORDERED_JSON || isLoadedAt(entry, this.reader)) return entry
    const writer = this.#writerOf(first)
    const knowsShape = writer || first.translate
    if (knowsShape ? first.codec <= COMPACT : !this.#hasView(entry)) return entry
    return this.#unpack(entry, first, writer)
  }

  #hasView({ layers }: Entry): boolean {
    for (const layer of layers) if (layer.kind === LayerKind.view && isOf(layer, this.reader)) return true
    return false
  }

  #unpack(entry: Entry, first: Layer, writer: Version | undefined): Entry | Promise<Entry> {
    if (first.codec === ORDERED_JSON) {
      const shape = this.#newerShape(entry, first.shape, false)
      if (shape && !(shape instanceof Promise)) {
        first.decode = () => decodePayload(ORDERED_JSON, entry.bytes, first.start, first.end, shape)
      }
      return entry
    }
    const opened = (decode: Decode | undefined): Entry => {
      first.decode = decode
      return entry
    }
    try {
      const decode = ifAny(this.#inflated(entry, first), (payload) =>
        this.#decoder(entry, first, writer, payload),
      )
      return decode instanceof Promise ? decode.then(opened, () => entry) : opened(decode)
    } catch {
      return entry
    }
  }

  #writerOf({ version: number, shape }: Layer): Version | undefined {
    let version: Version | undefined = this.reader
    while (version && !(version.number === number && version.shapeNumber === shape))
      version = version.previous
    return version
  }

  #inflated(entry: Entry, { codec, start, end }: Layer): Maybe<Buffer> {
    const payload = entry.bytes.subarray(start, end)
    if (codec & DEFLATED) return inflateLarge(payload)
    if (!(codec & WITH_DICTIONARY)) return payload
    const id = dictionaryOf(payload)
    const dictionary = this.#attached(entry, dictionaryName(id), (bytes) => dictionaryId(bytes) === id)
    return ifAny(dictionary, (bytes) => inflateSmall(payload, bytes))
  }

  #decoder(entry: Entry, first: Layer, writer: Version | undefined, payload: Buffer): Maybe<Decode> {
    const codec = first.codec & ~(DEFLATED | WITH_DICTIONARY)
    const by = (shape: Shape | undefined) => (): unknown =>
      decodePayload(codec, payload, 0, payload.length, shape)
    if (codec === NAMED) {
      const named = this.codecs.find(({ name }) => name === nameIn(payload))
      return named && writer && (() => decodeNamed(named, writer, payload))
    }
    if (codec > COMPACT) return undefined
    return writer || codec !== COMPACT
      ? by(writer?.shape)
      : ifAny(this.#newerShape(entry, first.shape, true), by)
  }

  /** JSON can be read without its shape, only more slowly. So that is not waited for, nor asked for often. */
  #newerShape(entry: Entry, number: number, isRequired: boolean): Maybe<Shape> {
    if (this.#newer?.number !== number) {
      const id = shapeIdOf({ shape: number })
      this.#newer = { number, id, name: shapeName(id) }
    }
    const { id, name } = this.#newer
    const known = this.attachments.find(name)
    if (known) {
      this.attachments.need(name, known, endOf(entry))
      return this.#shapeIn(known, id)
    }
    if (!isRequired && this.#slowReads++ % SLOW_READS_PER_FETCH > 0) return undefined
    const json = this.#attached(entry, name, (bytes) => this.#shapeIn(bytes, id) !== undefined)
    return ifAny(json, (bytes) => this.#shapeIn(bytes, id))
  }

  #shapeIn(bytes: Buffer, id: string): Shape | undefined {
    if (!this.#shapes.has(bytes)) this.#shapes.set(bytes, shapeIn(bytes, id))
    return this.#shapes.get(bytes)
  }

  /** What is fetched must hash to its name, so a lost or overwritten attachment is never misread. */
  #attached(entry: Entry, name: string, isGenuine: (bytes: Buffer) => boolean): Maybe<Buffer> {
    const { attachments } = this
    const needed = (bytes: Buffer): Buffer => {
      attachments.need(name, bytes, endOf(entry))
      return bytes
    }
    const known = attachments.find(name)
    if (known) return needed(known)
    return ifAny(attachments.fetch(name, isGenuine), (bytes) => attachments.find(name) ?? needed(bytes))
  }
}

type Maybe<T> = Soon<T | undefined>

function ifAny<T, R>(value: Maybe<T>, next: (value: T) => Maybe<R>): Maybe<R> {
  return andThen(value, (settled) => (settled === undefined ? undefined : next(settled)))
}
