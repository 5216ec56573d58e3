import { LRUCache } from 'lru-cache'
import type { ScanPage } from '../store.js'
import { type Position, ScanOrder } from './scan-order.js'

export interface Item {
  readonly bytes: Buffer
  expires: number
  readonly position: Position
}

/** A budget, a roster or a tally. Unlike an item, it is never evicted. */
export interface Control {
  readonly expires: number
}

/** What an item costs besides its bytes and its key's characters: objects, an allocation and the LRU's bookkeeping. */
const ITEM_OVERHEAD = 640

/** One namespace of keys, as in Redis, in which only items compete for `maxBytes`. */
export class Keyspace {
  readonly #order = new ScanOrder()
  readonly #items: LRUCache<string, Item>
  readonly #controls = new Map<string, { readonly control: Control; readonly position: Position }>()
  #sweepAt = 0

  constructor(maxBytes: number) {
    this.#items = new LRUCache({
      maxSize: maxBytes,
      noDisposeOnSet: true,
      dispose: (item) => this.#order.remove(item.position),
    })
  }

  item(key: string, now: number): Item | undefined {
    const item = this.#items.get(key)
    if (item === undefined || item.expires > now) return item
    this.#items.delete(key)
    return undefined
  }

  /** Stores a copy of `bytes` and returns it. If that cannot fit, nothing changes. */
  put(key: string, bytes: Buffer, expires: number): Buffer | null {
    const size = bytes.length + 2 * key.length + ITEM_OVERHEAD
    if (size > this.#items.maxSize) return null
    this.#removeControl(key)
    // Not from Node's shared pool, where one small survivor would keep a whole slab alive.
    const copy = Buffer.allocUnsafeSlow(bytes.length)
    copy.set(bytes)
    // `get` makes the key the most recent, so the room for its new bytes is not made by evicting it.
    const position = this.#items.get(key)?.position ?? this.#order.add(key)
    this.#items.set(key, { bytes: copy, expires, position }, { size })
    return copy
  }

  control<T extends Control>(key: string, kind: new (...args: never[]) => T, now: number): T | undefined {
    const control = this.#controls.get(key)?.control
    return control instanceof kind && control.expires > now ? control : undefined
  }

  putControl<T extends Control>(key: string, control: T, now: number): T {
    this.remove(key)
    if (this.#controls.size >= this.#sweepAt) this.#sweep(now)
    this.#controls.set(key, { control, position: this.#order.add(key) })
    return control
  }

  remove(key: string): void {
    if (!this.#items.delete(key)) this.#removeControl(key)
  }

  scan(prefix: string, cursor: string | undefined, count: number, now: number): ScanPage {
    const page = this.#order.page(cursor, count)
    const isLive = (key: string): boolean =>
      ((this.#items.peek(key) ?? this.#controls.get(key)?.control)?.expires ?? now) > now
    return { keys: page.keys.filter((key) => key.startsWith(prefix) && isLive(key)), cursor: page.cursor }
  }

  #removeControl(key: string): void {
    const held = this.#controls.get(key)
    if (held === undefined) return
    this.#controls.delete(key)
    this.#order.remove(held.position)
  }

  /** Nothing evicts controls and no timer expires them, so they are swept whenever their number has doubled. */
  #sweep(now: number): void {
    for (const [key, { control }] of this.#controls) if (control.expires <= now) this.#removeControl(key)
    this.#sweepAt = 2 * this.#controls.size + 16
  }
}
