import type { Random } from '../base/clock.js'
import { type Entry, STAMP_BYTES } from '../entry/format.js'
import { entryIn } from '../entry/parse.js'
import { HEADS, hasHead, newStamp } from './format.js'

/** Why a write was set aside: `saveMany` kept refusing it, or no running code could make it whole. */
export type SetAsideReason = 'refused' | 'version'

/** A call of `saveMany` that has begun, and is not known to have ended. */
export interface OpenCall {
  /** The claim under which it was made. */
  readonly id: number
  /** On the queue's clock. After this it is taken to have ended. */
  readonly until: number
}

/** The latest write of one key, until it is safely saved. */
export interface QueueRecord {
  /** Higher for each write of the key. It keeps up with the time, so a failover does not take it back. */
  readonly sequence: number
  /** The tag of the version that wrote it. */
  readonly version: string
  /** `'waiting'` until a saver first takes it up. `'saved'` if it is kept only because of an open call. */
  readonly state: 'waiting' | 'taken' | 'saved'
  readonly calls: readonly OpenCall[]
  /** Set if an `update` made it from the write before. */
  readonly isEdit?: boolean | undefined
  readonly reason?: SetAsideReason | undefined
  /** The value and its views, or "not found" for a delete, in the format of a cache's entry. */
  readonly entry: Buffer
}

const LENGTH_BYTES = 4
const STATE_AT = STAMP_BYTES + LENGTH_BYTES

/** A stamp, the length of the JSON that follows, that JSON, and the entry. */
export function encodeRecord({ entry, ...rest }: QueueRecord, random: Random): Buffer {
  const json = Buffer.from(JSON.stringify(rest))
  const length = Buffer.allocUnsafe(LENGTH_BYTES)
  length.writeUInt32BE(json.length)
  return Buffer.concat([newStamp(HEADS.record, random), length, json, entry])
}

/** Gives `undefined` for no bytes, a placeholder, and whatever this release cannot read. */
export function recordIn(bytes: Buffer | null): QueueRecord | undefined {
  if (!bytes || !hasHead(bytes, HEADS.record)) return undefined
  try {
    const end = STATE_AT + bytes.readUInt32BE(STAMP_BYTES)
    return Object.assign(JSON.parse(bytes.toString('utf8', STATE_AT, end)), { entry: bytes.subarray(end) })
  } catch {
    return undefined
  }
}

/** Whether the key holds no write. */
export function isVacant(bytes: Buffer | null): boolean {
  return !bytes || hasHead(bytes, HEADS.placeholder)
}

/** Gives `undefined` if the write is damaged, or from a newer stillwarm. */
export function entryOf(record: QueueRecord | undefined): Entry | undefined {
  return entryIn(record?.entry)
}
