import { type Entry, type Header, WRITE_LEASE_HEAD } from '../../entry/format.js'
import { keyTypes } from '../../entry/keys.js'
import { tieLayer, tieOf, valueAndViews } from '../../entry/layers.js'
import { parseStored } from '../../entry/parse.js'
import { resolve } from '../../entry/resolve.js'
import { type LayerDraft, serializeEntry, sizeFor } from '../../entry/serialize.js'
import { unchanged } from '../../store/condition.js'
import { Again, type Binding, type Item, newRequest, type Request } from '../binding.js'
import type { Composer } from '../composer.js'
import { jittered, ttlOf } from '../expiry.js'
import { giveUp, sameWrite, tookEffect } from '../lease.js'
import { longestLife } from '../settings.js'
import type { Tags } from '../tags.js'
import type { OldEntry } from './formats.js'
import { type OldKeys, tieFor } from './old-keys.js'
import { UNFIT } from './revive.js'
import { earliestFence } from './tag-history.js'

const NOTE_EVERY_MS = 1000

/** An old entry that is ready to become ours, but for what is left of its key's life. */
interface Candidate {
  readonly item: Item
  readonly name: string
  readonly bytes: Buffer
  readonly old: OldEntry
  readonly layers: readonly LayerDraft[]
  /** The longest that this cache would keep the value fresh. */
  readonly ttl: number
}

/** Turns old code's entries into ours, which then migrate and hydrate like any other. */
export class Adopter {
  #notedAt = Number.NEGATIVE_INFINITY

  constructor(
    private readonly binding: Binding,
    readonly oldKeys: OldKeys,
    private readonly composer: Composer,
    private readonly tags: Tags,
  ) {
    if (binding.settings.tags)
      binding.runtime.onHeartbeat.set('tally', () => void earliestFence(binding.runtime, tags))
  }

  /** For a read that found nothing, or `unusable` bytes. Gives `undefined` if there is nothing to adopt. */
  async adopt(request: Request, unusable: Buffer | null): Promise<Again | undefined> {
    const { runtime } = this.binding
    const { item } = request
    const bytes = await request.old
    if (!bytes || runtime.doubts.covers(item.storeKey) || mayBeNewer(unusable)) return undefined
    const candidate = await this.#consider(item, bytes)
    if (!candidate) return undefined

    // A write's lease, which even a read that cannot load waits out.
    const mint = { action: 'mint', bytes: WRITE_LEASE_HEAD, ttl: runtime.leaseMs } as const
    const leased = await runtime.link.tryWrite({ key: item.storeKey, when: unchanged(unusable), ...mint })
    // A store that is full or read-only still has a warm cache.
    if (!leased && request.mode !== 'update') return new Again(this.#entryFor(candidate, Infinity)?.bytes)
    if (!leased?.applied || !leased.current) return new Again(leased?.current)

    const stored = await this.#storeUnder(leased.current, candidate)
    if (stored) return new Again(stored)
    await giveUp(runtime, item.storeKey, leased.current)
    return new Again(await runtime.doubts.read(item.storeKey))
  }

  /** Adopts every old entry whose key can be told from its name, and pauses after each page. */
  async adoptAll(pause: () => Promise<void>): Promise<void> {
    const { runtime } = this.binding
    const adopt = async (item: Item, old: Buffer): Promise<unknown> => {
      const seen = await runtime.doubts.read(item.storeKey)
      const stored = seen && parseStored(seen)
      if (seen === undefined || stored?.type === 'lease' || stored?.type === 'newer-format') return
      if (stored?.type === 'entry' && (await this.oldKeys.vouchFor(stored, { item, old: undefined }))) return
      return this.adopt({ ...newRequest(runtime, item, 'peek'), old: Promise.resolve(old) }, seen)
    }
    for await (const page of this.oldKeys.pages()) {
      await Promise.all(page.map(({ item, bytes }) => adopt(item, bytes)))
      await pause()
    }
  }

  async #consider(item: Item, bytes: Buffer): Promise<Candidate | undefined> {
    const { binding, oldKeys } = this
    const name = oldKeys.names.of(item.key)
    const verdicts = await Promise.all([oldKeys.marks.areNew(name, bytes), oldKeys.stands(item, bytes)])
    const old = verdicts.every(Boolean) ? oldKeys.decode(bytes) : undefined
    if (old?.value === undefined) return undefined

    // With no value layer, the entry is reloaded under the budget, and old code keeps its own bytes.
    const layers = old.value === UNFIT ? [] : this.#layersOf(old.value)
    const draft = { item, name, bytes, old, layers, ttl: binding.settings.ttl }
    const trial = this.#entryFor(draft, Infinity)
    if (!trial) return undefined
    if (!binding.settings.tags && !binding.settings.ttlOf)
      return { ...draft, ttl: jittered(binding, draft.ttl) }

    const found = resolve(parseStored(trial.bytes) as Entry, binding.version)
    const value = found.kind === 'value' ? found.value : undefined
    const ttl = jittered(binding, value === undefined ? draft.ttl : ttlOf(binding, value, item))
    const tagLayers = await this.#tagLayers(this.tags.of(value, item))
    return tagLayers && { ...draft, layers: [...layers, ...tagLayers], ttl }
  }

  #layersOf(value: unknown): LayerDraft[] {
    const { runtime, settings } = this.binding
    const form = { version: this.oldKeys.adopt.version, value, pending: [] }
    // A user's codec is written for the newest version.
    const codec = typeof settings.codec === 'string' ? settings.codec : 'json'
    try {
      const layers = valueAndViews(form, (error) => runtime.events.emit('error', error), codec)
      return this.composer.oversize(sizeFor(layers)) ? [] : layers
    } catch {
      return []
    }
  }

  /** An old entry's age is unknown, so any invalidation of its tags that the tally remembers may be later. */
  async #tagLayers(names: readonly string[]): Promise<LayerDraft[] | undefined> {
    if (names.length === 0) return []
    const fence = await earliestFence(this.binding.runtime, this.tags)
    const lifetime = longestLife(this.binding.settings)
    return this.composer.tagLayers(names, fence, lifetime).catch(() => undefined)
  }

  async #storeUnder(lease: Buffer, candidate: Candidate): Promise<Buffer | undefined> {
    const { link } = this.binding.runtime
    const { marks } = this.oldKeys
    const { item, name, bytes: old } = candidate
    const askedAt = link.store.now()
    // Again, now that the lease is held. A `delete` may have come and gone since the first look.
    const [inspected, isNew] = await Promise.all([
      link.tryWrite({ key: name, when: unchanged(old), action: 'inspect' }),
      marks.areNew(name, old),
    ])
    const life = inspected?.applied && isNew ? inspected.life : undefined
    const entry = life === undefined ? undefined : this.#entryFor(candidate, askedAt + life)
    if (life === undefined || !entry) return undefined
    const [result] = await Promise.all([
      link.tryWrite({ key: item.storeKey, when: sameWrite(lease), action: 'put', ...entry }),
      marks.adopted(name, old, life),
      this.#noteAdoption(),
    ])
    return tookEffect(result, entry.bytes) ? entry.bytes : undefined
  }

  /** Lets `status` tell that old code was writing lately. */
  async #noteAdoption(): Promise<void> {
    const { runtime, settings, version } = this.binding
    const now = Math.floor(runtime.link.store.now())
    if (now - this.#notedAt < NOTE_EVERY_MS) return
    this.#notedAt = now
    const key = runtime.keyspace.lastAdoption(version.contract)
    await runtime.link.tryWrite({
      key,
      when: 'always',
      action: 'put',
      bytes: Buffer.from(`${now}`),
      ttl: settings.ttl,
    })
  }

  /** It ends with the old entry, or sooner: retiring a version rests on no entry outliving the cache's TTL. */
  #entryFor(candidate: Candidate, keyEndsAt: number): { bytes: Buffer; ttl: number } | undefined {
    const { runtime, settings } = this.binding
    const { item, bytes, old, layers, ttl } = candidate
    const now = Math.floor(runtime.link.store.now())
    const freshUntil = Math.floor(Math.min(now + ttl, old.freshUntil, keyEndsAt))
    const window = Math.max(settings.staleWhileRevalidate, settings.staleIfError)
    const endsAt = Math.floor(Math.min(freshUntil + window, old.usableUntil, keyEndsAt))
    if (endsAt <= now) return undefined
    const writtenAt = Math.min(now, freshUntil)
    const header: Header = {
      writtenAt,
      freshFor: freshUntil - writtenAt,
      keepFor: endsAt - freshUntil,
      loadTime: 0,
      expired: false,
      keyTypes: keyTypes(item.key),
    }
    const tie = tieLayer(this.oldKeys.adopt.version, { digest: tieFor(bytes), cause: 'adopt' })
    return { bytes: serializeEntry(header, [...layers, tie], runtime.random), ttl: endsAt - now }
  }
}

/** An entry with no tie was written without `adopt`, perhaps after what the old key holds. */
function mayBeNewer(unusable: Buffer | null): boolean {
  const stored = unusable && parseStored(unusable)
  return stored?.type === 'entry' && !tieOf(stored)
}
