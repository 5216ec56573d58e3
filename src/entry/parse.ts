import { crc32 } from 'node:zlib'
import { emptyList } from '../base/objects.js'
import {
  CHECKSUM_BYTES,
  CHECKSUM_RESIDUE,
  ENTRY,
  type Entry,
  EXPIRED_FLAG,
  FORMAT,
  LAST_LAYER_KIND,
  type Layer,
  LayerKind,
  LOAD_LEASE,
  LOADED_FLAG,
  MAGIC,
  STAMP_BYTES,
  type Stored,
  TICKET_FLAG,
  TICKET_UNIT,
  WRITE_LEASE,
} from './format.js'

// Node's zlib looks for the processor's CRC instructions only when it is first given no memory at all, as here, or
// first deflates. Until then a checksum takes up to five times as long.
crc32(new Uint8Array(new ArrayBuffer(0)))

/** Never throws: bytes that are no entry are `damaged`. */
export function parseStored(bytes: Buffer): Stored {
  if (bytes.length > 2 && bytes[0] === MAGIC >> 8 && bytes[1] === (MAGIC & 0xff)) {
    if ((bytes[2] as number) > FORMAT) return { type: /* @fence newer-format-kept */ 'newer-format', bytes }
    if (bytes[2] === FORMAT) {
      const leased = bytes[3] === LOAD_LEASE || bytes[3] === WRITE_LEASE
      if (leased && bytes.length === STAMP_BYTES) return { type: 'lease', bytes }
      // The checksum is what lets a hit at the reader's own version go unchecked.
      const entry =
        bytes[3] === ENTRY && /* @fence checksum */ crc32(bytes) === CHECKSUM_RESIDUE && parseEntry(bytes)
      if (entry) return entry
    }
  }
  return { type: 'damaged', bytes }
}

/** The entry that a key was seen to hold, if it held one. */
export function entryIn(seen: Buffer | null | undefined): Entry | undefined {
  const stored = seen && parseStored(seen)
  return stored?.type === 'entry' ? stored : undefined
}

function parseEntry(bytes: Buffer): Entry | undefined {
  const end = bytes.length - CHECKSUM_BYTES
  const cursor = new Cursor(bytes)
  const entry = new ParsedEntry(bytes, cursor)
  for (let index = 0; cursor.at < end; index++) {
    const kind = cursor.byte()
    const layerEnd = cursor.varint() + cursor.at
    if (kind >= 1 && kind <= LAST_LAYER_KIND) {
      entry.layers.push(new ParsedLayer(kind, index, layerEnd, cursor))
      if (kind === LayerKind.tags) entry.tagged = true
    }
    if (cursor.at > layerEnd) return undefined
    cursor.at = layerEnd
  }
  return cursor.at === end ? entry : undefined
}

// These two are classes, and not literals, for the reason that `emptyList` gives.

class ParsedEntry implements Entry {
  readonly type = 'entry'
  readonly writtenAt: number
  readonly freshFor: number
  readonly keepFor: number
  readonly loadTime: number
  readonly expired: boolean
  readonly ticket: Entry['ticket']
  readonly keyTypes: string
  readonly headerBytes: number
  readonly layers = emptyList<Layer>()
  tagged = false

  /** Reads the header. */
  constructor(
    readonly bytes: Buffer,
    cursor: Cursor,
  ) {
    this.writtenAt = cursor.sixBytes()
    this.freshFor = cursor.varint()
    this.keepFor = cursor.varint()
    this.loadTime = cursor.varint()
    const flags = cursor.varint()
    this.expired = (flags & EXPIRED_FLAG) !== 0
    this.ticket =
      flags & LOADED_FLAG ? 'load' : flags & TICKET_FLAG ? Math.floor(flags / TICKET_UNIT) : undefined
    this.keyTypes = cursor.text()
    this.headerBytes = cursor.at
  }
}

class ParsedLayer implements Layer {
  readonly version: number
  readonly shape: number
  readonly age: number
  readonly codec: number
  readonly note: string
  readonly start: number
  decode: Layer['decode']
  translate: Layer['translate']
  isOldWrite = false

  /** Reads what follows the layer's length, up to its payload. */
  constructor(
    readonly kind: number,
    readonly index: number,
    readonly end: number,
    cursor: Cursor,
  ) {
    this.version = cursor.varint()
    this.shape = cursor.sixBytes()
    this.age = cursor.varint()
    this.codec = cursor.byte()
    this.note = cursor.text()
    this.start = cursor.at
  }
}

/** The entries of one cache repeat their notes, and comparing a short one is quicker than decoding it. */
let lastText = ''

/** Reads zeros past the end, so that one check of `at` afterwards covers every read. */
class Cursor {
  at = STAMP_BYTES

  constructor(private readonly bytes: Buffer) {}

  byte(): number {
    return this.bytes[this.at++] ?? 0
  }

  /** A time or a shape id. */
  sixBytes(): number {
    const high = (this.byte() << 16) | (this.byte() << 8) | this.byte()
    return high * 2 ** 24 + ((this.byte() << 16) | (this.byte() << 8) | this.byte())
  }

  varint(): number {
    let value = 0
    for (let scale = 1; scale < Number.MAX_SAFE_INTEGER; scale *= 128) {
      const byte = this.bytes[this.at++] ?? 0
      value += (byte & 0x7f) * scale
      if (byte < 0x80) break
    }
    return value
  }

  text(): string {
    const length = this.varint()
    if (length === 0) return ''
    const { bytes, at: start } = this
    this.at += length
    let same = 0
    while (same < length && bytes[start + same] === lastText.charCodeAt(same)) same++
    if (same === length && same === lastText.length) return lastText
    const text = bytes.toString('utf8', start, this.at)
    if (text.length === length && length < 100) lastText = text
    return text
  }
}
