import { type Entry, stampOf } from '../entry/format.js'
import { isSlotTaken } from '../entry/layers.js'
import { parseStored } from '../entry/parse.js'
import { type LayerDraft, withLayers } from '../entry/serialize.js'
import { unchanged } from '../store/condition.js'
import type { Binding, Item } from './binding.js'
import type { Composer, Draft } from './composer.js'
import { isSameWrite, sameWrite, tookEffect } from './lease.js'
import type { Loaded } from './loader.js'

/** A load's result as its callers read it. */
export interface Committed {
  readonly loaded: Loaded
  readonly isStored: boolean
  /** The entry that it became, if that is all in the store. */
  readonly bytes?: Buffer
}

/** Each refusal means that another layer took a slot, so there are few. */
const MAX_APPEND_TRIES = 32

/** Stores what origins gave, on condition that nothing has overtaken it. The store failing is not an error here. */
export class Committer {
  constructor(
    protected readonly binding: Binding,
    private readonly composer: Composer,
  ) {}

  /** Swaps a lease, or the entry that is being refreshed, for a new entry. */
  async replace(draft: Draft, loaded: Loaded, held: Buffer, notify?: string): Promise<Committed> {
    const sealed = this.composer.seal(draft, loaded.fence)
    const bytes = sealed instanceof Promise ? await sealed.catch(() => undefined) : sealed
    if (!bytes || !this.#fits(bytes)) return { loaded, isStored: false }
    const [key, ttl] = [draft.item.storeKey, draft.freshFor + draft.keepFor]
    const put = { key, when: sameWrite(held), action: 'put', bytes, ttl, notify } as const
    const isStored = tookEffect(await this.binding.runtime.link.tryWrite(put), bytes)
    return isStored ? { loaded, isStored, bytes } : { loaded, isStored }
  }

  /**
   * Adds layers to an entry, keeping its write id and its expiry. The first of them names the slot, and
   * the first append to a slot wins. Gives false if the entry is still there and could not take them.
   * `isExact` is false for an entry that a reader may have added layers to by itself.
   */
  async append(
    { storeKey: key }: Item,
    seen: Entry,
    layers: readonly LayerDraft[],
    isExact = true,
  ): Promise<boolean> {
    const { link } = this.binding.runtime
    let entry = seen
    for (let tries = 0; tries < MAX_APPEND_TRIES; tries++) {
      if (isSlotTaken(entry, layers[0] as LayerDraft)) return true
      const bytes = withLayers(entry, layers, link.store.now())
      if (!this.#fits(bytes)) return false
      // Layers only accrue under one write id, so the length tells whether any came since.
      // But a reader's own layer may be as long as one that another instance stored, and would replace it.
      const when = isExact
        ? { startsWith: stampOf(entry.bytes), length: entry.bytes.length }
        : unchanged(entry.bytes)
      const result = await link.tryWrite({ key, when, action: 'put', bytes, ttl: 'keep' })
      if (!result || result.applied) return result !== undefined
      if (!isSameWrite(result.current, entry.bytes)) return true
      const current = parseStored(result.current as Buffer)
      if (current.type !== 'entry') return false
      entry = current
    }
    return false
  }

  #fits(bytes: Buffer): boolean {
    const error = this.composer.oversize(bytes.length)
    if (error) this.binding.runtime.events.emit('error', error)
    return !error
  }
}
