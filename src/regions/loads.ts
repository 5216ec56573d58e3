import { TurnoverMap } from '../base/turnover-map.js'
import { isSameWrite, LOAD_LEASE_HEAD } from '../entry/format.js'
import type { Write, WriteResult } from '../store/store.js'

interface Load {
  readonly lease: Buffer
  readonly beganAt: number
  /** Its lease has lapsed by then, unless it is renewed. */
  readonly goneAt: number
}

/**
 * When this process's loads in flight took their leases. A read that sees such a lease shares the load's result,
 * which is as old as the lease, and a lease does not show its age. Other processes get the result only as an entry.
 */
export class Loads {
  readonly #byKey = new TurnoverMap<string, Load>()
  #pruneAt = 0

  /** When the load with this lease began; `Infinity` if the bytes are no lease of ours. */
  beganAt(key: string, seen: Buffer): number {
    const load = this.#byKey.get(key)
    return load && isSameWrite(seen, load.lease) ? load.beganAt : Number.POSITIVE_INFINITY
  }

  /** Call it for each write of an item, once the store has answered. */
  note(write: Write, { applied, current, full }: WriteResult, sentAt: number): void {
    const { key, when } = write
    if (write.action === 'mint') {
      if (applied && current && write.bytes.equals(LOAD_LEASE_HEAD))
        this.#keep(key, current, sentAt, sentAt, write.ttl)
      return
    }
    const load = this.#byKey.get(key)
    if (!load || full || typeof when === 'string' || !isSameWrite(when.startsWith, load.lease)) return
    if (applied && write.action === 'put' && write.bytes.equals(load.lease))
      this.#keep(key, load.lease, load.beganAt, sentAt, Number(write.ttl))
    else if (!applied || write.action !== 'inspect') this.#byKey.delete(key)
  }

  #keep(key: string, lease: Buffer, beganAt: number, now: number, ttl: number): void {
    // Twice the lease's life allows for a renewal whose reply was lost.
    this.#byKey.set(key, { lease, beganAt, goneAt: now + 2 * ttl })
    if (now < this.#pruneAt) return
    // A load that ends while the store is down sends nothing more.
    this.#pruneAt = now + ttl
    for (const [other, { goneAt }] of this.#byKey.entries()) if (goneAt < now) this.#byKey.delete(other)
  }
}
