// The keys of one contract's queue, and what their bytes have in common. None of them expires, apart from a
// placeholder and the priority, so a Redis with a `volatile-*` policy evicts nothing that matters. They share a hash
// tag, so that on a cluster a failover takes the whole queue back to one moment, and not the ledger alone.

import type { Random } from '../base/clock.js'
import { STAMP_BYTES } from '../entry/format.js'
import type { Keyspace } from '../store/keyspace.js'
import type { Condition } from '../store/store.js'

const FORMAT = 1

/** Each kind of value starts with a letter and the format. */
export const HEADS: Readonly<Record<'ledger' | 'record' | 'placeholder', Buffer>> = {
  ledger: Buffer.from([0x4c, FORMAT]),
  record: Buffer.from([0x51, FORMAT]),
  placeholder: Buffer.from([0x50, FORMAT]),
}

export class QueueKeys {
  readonly ledger: string
  /** The roster of instances that keep losing the race to change the ledger. */
  readonly priority: string
  /** What the keys of records start with. The rest is the item's key, as the cache spells it. */
  readonly records: string
  readonly #start: string

  constructor(keyspace: Keyspace, contract: string) {
    this.#start = keyspace.control(`queue:{${contract}}:`)
    this.ledger = `${this.#start}ledger`
    this.priority = `${this.#start}priority`
    this.records = `${this.#start}write:`
  }

  record(text: string): string {
    return this.records + text
  }

  /** The keys of a page that are not in the ledger itself. */
  page(id: number): string {
    return `${this.#start}page:${id}`
  }

  shape(id: string): string {
    return `${this.#start}shape:${id}`
  }
}

/** A head and random bytes. Every change gives a key a new stamp, so a condition on one cannot come true twice. */
export function newStamp(head: Buffer, random: Random): Buffer {
  const stamp = Buffer.concat([head], STAMP_BYTES)
  for (let at = head.length; at < STAMP_BYTES; at += 2)
    stamp.writeUInt16BE(Math.floor(random() * 2 ** 16), at)
  return stamp
}

export function hasHead(bytes: Buffer, head: Buffer): boolean {
  return bytes[0] === head[0] && bytes[1] === head[1]
}

/** True while the key has the stamp of what was seen in it. */
export function stillHolds(seen: Buffer): Condition {
  return { startsWith: seen.subarray(0, STAMP_BYTES) }
}

/** Names a version as `<number>:<shape id>`, since all shapes of an `auto` contract share a number. */
export function tagOf({ number, shapeId }: { readonly number: number; readonly shapeId: string }): string {
  return `${number}:${shapeId}`
}

export function numberIn(tag: string): number {
  return Number.parseInt(tag, 10)
}
