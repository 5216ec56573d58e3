import { LRUCache } from 'lru-cache'
import { andThen, type Soon } from '../../base/soon.js'
import { Translation, withoutFields } from '../../contract/translation.js'
import type { Version } from '../../contract/version.js'
import { type Entry, type Layer, LayerKind, shapeIdOf } from '../../entry/format.js'
import { decodeLayer, notedPaths } from '../../entry/layers.js'
import { writtenAtOf } from '../../entry/old-writes.js'
import { isLoadedAt } from '../../entry/resolve.js'
import type { GoLive, VersionName } from '../../registry/go-live.js'
import { conform, Misfit } from '../../shape/conform.js'
import type { Shape } from '../../shape/shape.js'
import type { Attachments } from '../../store/attachments.js'
import { shapeIn, shapeName } from './shapes.js'

/** What wrote a layer: its whole shape, and how its values are read, given the fields that were pending in it. */
interface Writer {
  readonly shape: Shape
  readonly name: VersionName
  /** Names the record of when the first wider shape after it went live. */
  readonly outgrown: VersionName
  readonly translation: Translation
}

const MAX_WRITERS = 100

/** For an `auto` reader: makes the values that other shapes wrote under its number readable, where they are of use. */
export class OtherShapes {
  readonly #writers = new LRUCache<string | number, Writer | Promise<Writer | undefined>>({
    max: MAX_WRITERS,
  })

  /** With no `goLive`, every writer is taken at its word. */
  constructor(
    private readonly reader: Version,
    private readonly attachments: Pick<Attachments, 'find' | 'fetch'>,
    private readonly goLive: Pick<GoLive, 'timesOf' | 'announceWith'> | undefined,
  ) {}

  /** Gives a promise only the first time that it meets a shape. */
  open(entry: Entry): Soon<Entry> {
    if (isLoadedAt(entry, this.reader)) return entry
    const waits: Promise<void>[] = []
    for (const layer of entry.layers) {
      if (!this.#isOther(layer)) continue
      const wait = andThen(this.#writerOf(layer), (writer) => writer && this.#attach(entry, layer, writer))
      if (wait) waits.push(wait)
    }
    return waits.length > 0 ? Promise.all(waits).then(() => entry) : entry
  }

  #isOther({ kind, version, shape }: Layer): boolean {
    const isValue = kind === LayerKind.value || kind === LayerKind.partial
    return (
      isValue &&
      /* @fence auto-same-number */ version === this.reader.number &&
      shape !== this.reader.shapeNumber
    )
  }

  #attach(entry: Entry, layer: Layer, { shape, name, outgrown, translation }: Writer): Soon<void> {
    const { reader, goLive } = this
    const withWritten = <T>(use: (written: unknown) => T): T | undefined => {
      const value = decodeLayer(entry, layer, shape)
      // What a partial value holds under its pending paths does not count.
      const written = layer.note ? conform(translation.writer, value) : value
      return written instanceof Misfit ? undefined : use(written)
    }
    layer.translate = () => withWritten((it) => translation.translate(it))
    if (!goLive) layer.lacking = () => withWritten((it) => translation.lacking(it))
    if (!translation.isReaderWider || !goLive) return
    return andThen(goLive.timesOf(entry, [reader, name, outgrown]), ([ours = 0, theirs = 0, wider = 0]) => {
      // A narrower shape that is known to have gone live later is the newer code, and was narrowed on purpose.
      if (ours > 0 && theirs > ours && Number.isFinite(theirs)) return
      if (ours > 0) goLive.announceWith(reader, outgrown)
      const writtenAt = writtenAtOf(entry, layer)
      // @fence auto-old-writes
      if (writtenAt > ours) layer.isOldWrite = true
      // It was a late write for a release between the two, and is no better now. After a long rollback every entry is
      // such a one, so these are reloaded under the budget.
      if (writtenAt <= ours && writtenAt > wider) layer.translate = undefined
    })
  }

  #writerOf(layer: Layer): Soon<Writer | undefined> {
    // Printing the id would take longer than the rest of the look-up.
    const name = layer.note ? `${layer.shape}${layer.note}` : layer.shape
    const known = this.#writers.get(name)
    if (known) return known
    const finding = this.#find(layer).then((writer) => {
      // A shape that the store lacks may be back at the next heartbeat, so that is not remembered.
      this.#writers.set(name, writer)
      return writer
    })
    this.#writers.set(name, finding)
    return finding
  }

  async #find(layer: Layer): Promise<Writer | undefined> {
    const id = shapeIdOf(layer)
    const bytes =
      this.attachments.find(shapeName(id)) ??
      (await this.attachments.fetch(shapeName(id), (it) => shapeIn(it, id) !== undefined))
    const shape = bytes && shapeIn(bytes, id)
    const written = shape && withoutFields(shape, notedPaths(layer))
    const name = { contract: this.reader.contract, number: layer.version, shapeId: id }
    const outgrown = { ...name, shapeId: `${id}:outgrown` }
    return shape && written && { shape, name, outgrown, translation: new Translation(written, this.reader) }
  }
}
