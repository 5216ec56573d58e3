// The bytes of an entry, as docs/internals/formats.md sets them out. Released bytes must open for ever.

import type { Versioned } from '../contract/migrate.js'

export const MAGIC = 0xf557
export const FORMAT = 1
export const ENTRY = 0x45
export const LOAD_LEASE = 0x4c
export const WRITE_LEASE = 0x53

export const ID_AT = 4
/** The magic, format, type and write id or lease token: what a conditional write compares. */
export const STAMP_BYTES = 12
export const TIME_BYTES = 6
export const SHAPE_BYTES = 6
export const CHECKSUM_BYTES = 4

/** The CRC-32 of any bytes followed by their own CRC-32, little-endian. */
export const CHECKSUM_RESIDUE = 0x2144df1c

export const EXPIRED_FLAG = 1
export const LOADED_FLAG = 2
export const TICKET_FLAG = 4
/** A ticket shares the flags' varint, above the seven bits that are flags. */
export const TICKET_UNIT = 128

/** A lease is these bytes and the store's token. */
export const LOAD_LEASE_HEAD: Buffer = Buffer.from([MAGIC >> 8, MAGIC & 0xff, FORMAT, LOAD_LEASE])
export const WRITE_LEASE_HEAD: Buffer = Buffer.from([MAGIC >> 8, MAGIC & 0xff, FORMAT, WRITE_LEASE])

export function isWriteLease(seen: Buffer | null | undefined): boolean {
  return seen?.length === STAMP_BYTES && WRITE_LEASE_HEAD.equals(seen.subarray(0, ID_AT))
}

/** What every entry and lease of this format starts with. */
export const FORMAT_HEAD: Buffer = LOAD_LEASE_HEAD.subarray(0, 3)

/** Whether bytes start as an entry does, whatever follows. */
export function isEntryStamp(bytes: Buffer): boolean {
  return bytes.length >= STAMP_BYTES && bytes[3] === ENTRY && FORMAT_HEAD.equals(bytes.subarray(0, 3))
}

/** Starts a block, which keeps a key empty. It claims a format that none will have, so that every release bypasses it. */
export const BLOCK_HEAD: Buffer = Buffer.from([MAGIC >> 8, MAGIC & 0xff, 0xff, 0x42])

export function isBlock(seen: Buffer | null | undefined): boolean {
  return Boolean(seen && seen[2] === BLOCK_HEAD[2] && BLOCK_HEAD.equals(seen.subarray(0, BLOCK_HEAD.length)))
}

/** A write id starts with its entry's lineage, which changes only when the key has been empty. */
export const LINEAGE_BYTES = 3

/** What a lease that is given up leaves, followed by its lineage. Readers replace it, like any bytes that are no entry. */
const VACANT_HEAD = Buffer.from([MAGIC >> 8, MAGIC & 0xff, FORMAT, 0x56])

export function vacantOf(lineage: number): Buffer {
  const vacant = Buffer.concat([VACANT_HEAD], ID_AT + LINEAGE_BYTES)
  vacant.writeUIntBE(lineage, ID_AT, LINEAGE_BYTES)
  return vacant
}

/** The lineage that an entry or a vacated key hands on; `undefined` for other bytes. */
export function lineageIn(seen: Buffer | null): number | undefined {
  const hasOne =
    seen && seen.length >= ID_AT + LINEAGE_BYTES && (seen[3] === ENTRY || seen[3] === VACANT_HEAD[3])
  return hasOne && seen.readUInt16BE() === MAGIC ? seen.readUIntBE(ID_AT, LINEAGE_BYTES) : undefined
}

export const LayerKind = {
  value: 1,
  notFound: 2,
  view: 3,
  field: 4,
  tags: 5,
  /** A value that `update` wrote while some fields were pending. */
  partial: 6,
  /** A value that `update` made from a view. Like a view, it is never passed to `up`. */
  editedView: 7,
  /** A digest of what the item's old key held, for caches that adopt. */
  oldKey: 8,
  /** When the store will drop an entry with sliding expiry, unless it is read. */
  idleDeadline: 9,
} as const

export const LAST_LAYER_KIND = LayerKind.idleDeadline

export interface Header {
  /** On the store's clock. */
  readonly writtenAt: number
  readonly freshFor: number
  /** How much longer the store keeps the entry, to be served stale. */
  readonly keepFor: number
  /** Milliseconds from the start of the load to `writtenAt`. */
  readonly loadTime: number
  /** Stale by `expire`, whatever any clock says. */
  readonly expired: boolean
  readonly keyTypes: string
  /**
   * Orders the entry against a `set` that races it: the time at which the write that it descends from began,
   * or `'load'` if it was loaded under a lease. `expire` and release 0.1.0 write none.
   */
  readonly ticket?: number | 'load' | undefined
  /** When writing: what the write id is to start with. Default: a random one. */
  readonly lineage?: number | undefined
}

export interface LayerHead {
  readonly kind: number
  readonly version: number
  readonly shape: number
  /** Milliseconds from the entry's `writtenAt` to this layer's writing. */
  readonly age: number
  readonly codec: number
  /** A field's base and path, or the pending paths of a partial value or its view. */
  readonly note: string
}

export interface Layer extends LayerHead {
  /** Its position among all the entry's layers, unknown kinds included. */
  readonly index: number
  /** Where its payload lies in the entry's bytes. */
  readonly start: number
  readonly end: number
  /** Set afterwards, where reading the payload takes more than these bytes. */
  decode: (() => unknown) | undefined
  /** Set afterwards, if it has an `auto` reader's number and another shape. Gives that reader's form of it, if there is one. */
  translate: (() => Versioned | undefined) | undefined
  /** Beside `translate`, for a reader with no loader: the fields for want of which that gives nothing. */
  lacking?: () => Versioned['pending'] | undefined
  /** Set afterwards, if older code wrote it once newer code was live. Its value is then not migrated. */
  isOldWrite: boolean
}

export interface Entry extends Header {
  readonly type: 'entry'
  readonly bytes: Buffer
  /** Where the first layer starts. */
  readonly headerBytes: number
  /** The layers of known kinds. */
  readonly layers: readonly Layer[]
  readonly tagged: boolean
}

/** What a key that exists holds. */
export type Stored = Entry | { readonly type: 'lease' | 'newer-format' | 'damaged'; readonly bytes: Buffer }

export function shapeIdOf({ shape }: Pick<Layer, 'shape'>): string {
  return shape.toString(16).padStart(2 * SHAPE_BYTES, '0')
}

export function freshUntil({ writtenAt, freshFor }: Header): number {
  return writtenAt + freshFor
}

/** When the store lets go of an entry, at the latest. */
export function endOf({ writtenAt, freshFor, keepFor }: Header): number {
  return writtenAt + freshFor + keepFor
}

/** The ticket that an entry hands on to one that is made from it, and that a later `set` must exceed. */
export function ticketOf({ ticket, expired, writtenAt, freshFor }: Header): number {
  return ticket === 'load' ? writtenAt : (ticket ?? (expired ? writtenAt + freshFor : 0))
}

/** The write id of an entry, or the token of a lease. */
export function idOf(bytes: Buffer): string {
  return bytes.toString('hex', ID_AT, STAMP_BYTES)
}

export function stampOf(bytes: Buffer): Buffer {
  return bytes.length === STAMP_BYTES ? bytes : bytes.subarray(0, STAMP_BYTES)
}

/** Whether a key holds this lease, or this entry with any layers that were appended since. */
export function isSameWrite(seen: Buffer | null | undefined, bytes: Buffer): boolean {
  if (!seen || seen.length < STAMP_BYTES) return false
  for (let at = 0; at < STAMP_BYTES; at++) if (seen[at] !== bytes[at]) return false
  return true
}
