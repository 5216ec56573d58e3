import { type Cancel, systemClock } from '../../base/clock.js'
import { FAILOVER_MEMORY_MS } from '../store.js'
import type { Source } from './driver.js'
import { hashSlotOf } from './hash-slot.js'

const PROBE_MS = 1000
/** Does nothing, but is redirected if its key has another primary. */
export const PROBE = 'return 0'

/**
 * `Store.watch` for Redis. The client's events tell of most failovers, but not of a cluster's: no connection
 * need drop, and the client learns of it only when a command is redirected. So each primary that took a write
 * lately is sent an empty script once a second, and the client's map of hash slots is then compared.
 */
export class FailoverWatch {
  readonly #watchers = new Set<{ onChange(): void }>()
  /** The last write that went to each primary of a cluster, by its address. */
  readonly #written = new Map<string, { readonly key: string; readonly at: number }>()
  #stopListening: Cancel | undefined
  #cancelProbe: Cancel | undefined

  constructor(private readonly source: Source) {}

  add(onChange: () => void): Cancel {
    const watcher = { onChange }
    this.#watchers.add(watcher)
    // A dead replica reports every attempt to reach it, and has lost nothing.
    this.#stopListening ??= this.source.watch((address) => {
      if (address === undefined || this.#written.has(address)) this.#tell()
    })
    return () => {
      if (!this.#watchers.delete(watcher) || this.#watchers.size > 0) return
      this.#stopListening?.()
      this.#cancelProbe?.()
      this.#stopListening = this.#cancelProbe = undefined
      this.#written.clear()
    }
  }

  /** Call it both before a write is sent and once it is answered, since either primary may have taken it. */
  noteWrite(key: string): void {
    const address = this.source.cluster && this.#watchers.size > 0 && this.#ownerOf(key)
    if (!address) return
    this.#written.set(address, { key, at: Date.now() })
    this.#probeLater()
  }

  #probeLater(): void {
    this.#cancelProbe ??= systemClock.after(PROBE_MS, () => this.#probe(), true)
  }

  #probe(): void {
    this.#cancelProbe = undefined
    const compare = (): void => this.#compareOwners()
    // A probe of a silent primary may never end, though the client has heard of its successor.
    compare()
    for (const [address, { key, at }] of this.#written) {
      if (Date.now() - at > FAILOVER_MEMORY_MS) this.#written.delete(address)
      else this.source.driver?.evaluate('eval', PROBE, [key], []).then(compare, compare)
    }
    if (this.#written.size > 0) this.#probeLater()
  }

  #compareOwners(): void {
    for (const [address, write] of this.#written) {
      const owner = this.#ownerOf(write.key)
      if (owner === undefined || owner === address) continue
      this.#written.delete(address)
      if (!this.#written.has(owner)) this.#written.set(owner, write)
      this.#tell()
    }
  }

  #ownerOf(key: string): string | undefined {
    return this.source.driver?.ownerOf?.(hashSlotOf(this.source.prefix + key))
  }

  #tell(): void {
    for (const watcher of this.#watchers) watcher.onChange()
  }
}
