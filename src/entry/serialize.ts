import { crc32 } from 'node:zlib'
import type { Random } from '../base/clock.js'
import {
  CHECKSUM_BYTES,
  ENTRY,
  type Entry,
  EXPIRED_FLAG,
  FORMAT,
  type Header,
  ID_AT,
  type LayerHead,
  LINEAGE_BYTES,
  LOADED_FLAG,
  MAGIC,
  SHAPE_BYTES,
  STAMP_BYTES,
  TICKET_FLAG,
  TICKET_UNIT,
  TIME_BYTES,
} from './format.js'

export interface LayerDraft extends Omit<LayerHead, 'age'> {
  readonly data: string | Buffer
  /** Unless given, that of the write or append that it is part of. */
  readonly age?: number
}

/** A new entry under a fresh write id. */
export function serializeEntry(header: Header, layers: readonly LayerDraft[], random: Random): Buffer {
  const writer = new Writer(sizeFor(layers) + header.keyTypes.length)
  writer.header(header, random)
  for (const layer of layers) writer.layer(layer, 0)
  return writer.finish()
}

/** The same entry, write id and all, with more layers. */
export function withLayers(entry: Entry, layers: readonly LayerDraft[], now: number): Buffer {
  const writer = new Writer(entry.bytes.length + roomFor(layers))
  writer.raw(entry.bytes.subarray(0, -CHECKSUM_BYTES))
  for (const layer of layers) writer.layer(layer, Math.max(0, Math.round(now - entry.writtenAt)))
  return writer.finish()
}

/** The same layers, known or not, under another header and a fresh write id. */
export function withHeader(entry: Entry, header: Header, random: Random): Buffer {
  const writer = new Writer(HEADER_ROOM + header.keyTypes.length + entry.bytes.length)
  writer.header(header, random)
  writer.raw(entry.bytes.subarray(entry.headerBytes, -CHECKSUM_BYTES))
  return writer.finish()
}

// Upper bounds for the fixed parts, with every varint at its longest.
const HEADER_ROOM = 64
const LAYER_ROOM = 40
/** The most that one unit of a string takes in UTF-8. */
const BYTES_PER_CHARACTER = 3

/** An upper bound for the size of an entry with these layers. */
export function sizeFor(layers: readonly LayerDraft[]): number {
  return HEADER_ROOM + roomFor(layers)
}

/** Like `sizeFor`, for one who cares only about sizes above `floor`. It does not measure text that is too short for that. */
export function sizeOrFloor(layers: readonly LayerDraft[], floor: number): number {
  let most = HEADER_ROOM
  for (const { note, data } of layers) most += LAYER_ROOM + BYTES_PER_CHARACTER * (note.length + data.length)
  return most <= floor ? floor : Math.max(floor, sizeFor(layers))
}

function roomFor(layers: readonly LayerDraft[]): number {
  let room = 0
  for (const { note, data } of layers)
    room += LAYER_ROOM + BYTES_PER_CHARACTER * note.length + Buffer.byteLength(data)
  return room
}

function flagsOf({ expired, ticket }: Header): number {
  const order =
    ticket === undefined ? 0 : ticket === 'load' ? LOADED_FLAG : TICKET_FLAG + ticket * TICKET_UNIT
  return order + (expired ? EXPIRED_FLAG : 0)
}

function varintSize(value: number): number {
  return value < 128 ? 1 : 1 + varintSize(Math.floor(value / 128))
}

class Writer {
  private readonly bytes: Buffer
  private at = 0

  constructor(room: number) {
    this.bytes = Buffer.allocUnsafe(room)
  }

  header(header: Header, random: Random): void {
    this.fixed(MAGIC, 2)
    this.fixed(FORMAT, 1)
    this.fixed(ENTRY, 1)
    for (let at = ID_AT; at < STAMP_BYTES; at += 4) this.fixed(Math.floor(random() * 2 ** 32), 4)
    if (header.lineage !== undefined) this.bytes.writeUIntBE(header.lineage, ID_AT, LINEAGE_BYTES)
    this.fixed(Math.floor(header.writtenAt), TIME_BYTES)
    this.varint(header.freshFor)
    this.varint(header.keepFor)
    this.varint(header.loadTime)
    this.varint(flagsOf(header))
    this.varint(header.keyTypes.length)
    this.raw(header.keyTypes)
  }

  layer(layer: LayerDraft, defaultAge: number): void {
    const { kind, version, shape, codec, note, data, age = defaultAge } = layer
    const noteBytes = note === '' ? 0 : Buffer.byteLength(note)
    const head = varintSize(version) + SHAPE_BYTES + varintSize(age) + 1 + varintSize(noteBytes) + noteBytes
    this.fixed(kind, 1)
    this.varint(head + Buffer.byteLength(data))
    this.varint(version)
    this.fixed(shape, SHAPE_BYTES)
    this.varint(age)
    this.fixed(codec, 1)
    this.varint(noteBytes)
    this.raw(note)
    this.raw(data)
  }

  raw(data: string | Buffer): void {
    if (data.length === 0) return
    this.at += typeof data === 'string' ? this.bytes.write(data, this.at) : data.copy(this.bytes, this.at)
  }

  finish(): Buffer {
    const end = this.bytes.writeUInt32LE(crc32(this.bytes.subarray(0, this.at)), this.at)
    return this.bytes.subarray(0, end)
  }

  private fixed(value: number, size: number): void {
    this.at = this.bytes.writeUIntBE(value, this.at, size)
  }

  private varint(value: number): void {
    let rest = value
    for (; rest >= 128; rest = Math.floor(rest / 128)) this.bytes[this.at++] = (rest % 128) + 128
    this.bytes[this.at++] = rest
  }
}
