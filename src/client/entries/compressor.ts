import type { Background } from '../../base/background.js'
import {
  DEFLATED,
  deflateLarge,
  deflateSmall,
  dictionaryId,
  SMALL_BYTES,
  WITH_DICTIONARY,
} from '../../entry/compression.js'
import { LayerKind } from '../../entry/format.js'
import type { LayerDraft } from '../../entry/serialize.js'
import type { Attachments } from '../../store/attachments.js'
import type { Keyspace } from '../../store/keyspace.js'
import type { StoreLink } from '../../store/link.js'
import type { Settings } from '../settings.js'
import { dictionaryName } from './unpacker.js'

interface DictionaryStorage {
  readonly link: StoreLink
  readonly keyspace: Keyspace
  readonly attachments: Attachments
  readonly background: Background
}

interface Dictionary {
  readonly id: string
  readonly bytes: Buffer
  /** No entry is written with it after this. */
  readonly retiresAt: number
}

/** Deflate reads the whole dictionary for each value, and twice this size saves only a few bytes more. */
const DICTIONARY_BYTES = 8192
/** Dictionaries hold real data, so each is replaced after this long, or the TTL if that is longer. */
const SHORTEST_SERVICE_MS = 3_600_000
const LOOK_EVERY_MS = 10_000

/**
 * Compresses the values that a cache writes. A small one has too little in it to refer back to, so the fleet
 * shares a dictionary for each shape: a sample of earlier values, from the first instance to gather one.
 */
export class Compressor {
  #dictionary: Dictionary | undefined
  #samples: Buffer[] = []
  #sampledBytes = 0
  #lookedAt = Number.NEGATIVE_INFINITY
  /** Names the fleet's dictionary, and says when it retires. */
  readonly #pointer: string

  constructor(
    private readonly storage: DictionaryStorage,
    private readonly settings: Pick<Settings, 'version' | 'codec' | 'ttl'>,
  ) {
    const { version } = settings
    const codec = typeof settings.codec === 'string' ? settings.codec : `named:${settings.codec.name}`
    this.#pointer = storage.keyspace.control(`dictionary:${version.contract}:${version.shapeId}:${codec}`)
  }

  /** Compresses the first layer, which is the value. */
  async compress(layers: readonly LayerDraft[], lifetime: number): Promise<readonly LayerDraft[]> {
    const first = layers[0] as LayerDraft
    return first.kind === LayerKind.notFound ? layers : layers.with(0, await this.#shrink(first, lifetime))
  }

  /** Gives the layer as it is if compressing does not shrink it, or there is no dictionary yet. */
  async #shrink(layer: LayerDraft, lifetime: number): Promise<LayerDraft> {
    const { link, attachments } = this.storage
    const bytes = Buffer.from(layer.data)
    if (bytes.length > SMALL_BYTES) {
      const data = await deflateLarge(bytes)
      return data.length < bytes.length ? { ...layer, codec: layer.codec | DEFLATED, data } : layer
    }
    const now = link.store.now()
    const dictionary = this.#dictionary
    if (!dictionary || now >= dictionary.retiresAt) {
      this.#gather(bytes, now)
      return layer
    }
    const data = deflateSmall(bytes, dictionary.id, dictionary.bytes)
    if (data.length >= bytes.length) return layer
    attachments.need(dictionaryName(dictionary.id), dictionary.bytes, now + lifetime)
    return { ...layer, codec: layer.codec | WITH_DICTIONARY, data }
  }

  #gather(sample: Buffer, now: number): void {
    const { background, link } = this.storage
    this.#dictionary = undefined
    if (this.#sampledBytes < DICTIONARY_BYTES) {
      this.#samples.push(sample)
      this.#sampledBytes += sample.length
      if (this.#sampledBytes >= DICTIONARY_BYTES) background.track(this.#propose(now))
    }
    if (Math.abs(now - this.#lookedAt) < LOOK_EVERY_MS) return
    this.#lookedAt = now
    background.track(link.read(this.#pointer).then((pointer) => this.#follow(pointer)))
  }

  async #propose(now: number): Promise<void> {
    const { storage, settings } = this
    const bytes = Buffer.concat(this.#samples)
    const ttl = Math.max(SHORTEST_SERVICE_MS, settings.ttl)
    const own = { id: dictionaryId(bytes), bytes, retiresAt: Math.floor(now + ttl) }
    const pointer = Buffer.from(`${own.id} ${own.retiresAt}`)
    const result = await storage.link.tryWrite({
      key: this.#pointer,
      when: 'absent',
      action: 'put',
      bytes: pointer,
      ttl,
    })
    await this.#follow(result?.current)
    // If another instance's won and cannot be fetched, ours will do, since each entry names its own dictionary.
    this.#use(this.#dictionary ?? own)
    if (this.#dictionary === own) storage.attachments.need(dictionaryName(own.id), bytes, now)
  }

  async #follow(pointer: Buffer | null | undefined): Promise<void> {
    const { attachments, link } = this.storage
    const [id, retiresAt] = pointer?.toString().split(' ') ?? []
    if (!id || !(Number(retiresAt) > link.store.now())) return
    const bytes = await attachments.fetch(dictionaryName(id))
    if (bytes && dictionaryId(bytes) === id) this.#use({ id, bytes, retiresAt: Number(retiresAt) })
  }

  #use(dictionary: Dictionary): void {
    this.#dictionary = dictionary
    this.#samples = []
    this.#sampledBytes = 0
  }
}
