import { LRUCache } from 'lru-cache'
import type { Version } from '../../contract/version.js'
import { keyText } from '../../entry/keys.js'
import { tagNamesOf } from '../../entry/layers.js'
import { encodeInstance, isInstance } from '../../shape/classes.js'
import { copy } from '../../shape/conform.js'
import { type Copier, copierOf } from '../../shape/copier.js'
import type { Keyspace } from '../../store/keyspace.js'
import type { Store, Subscriber } from '../../store/store.js'
import type { Expiry } from '../entries/expiry.js'
import type { Get } from '../read/get.js'
import type { Answer, Request } from '../read/request.js'
import { deepFreeze } from './freeze.js'
import type { LocalSettings } from './options.js'

export interface LocalParts {
  readonly version: Version
  readonly keyspace: Keyspace
  readonly store: Pick<Store, 'now'>
  readonly expiry: Pick<Expiry, 'servedUntil'>
}

interface Kept {
  readonly answer: Answer
  readonly isShared: boolean
  /** On the store's clock: by this process's, a step back would let the copy outlive its entry. */
  readonly expiresAt: number
  readonly tagKeys: readonly string[]
}

/** Roughly what the bookkeeping for one value takes. */
const OVERHEAD_BYTES = 300
const MAX_RECENT_CHANGES = 10_000
const NONE: readonly never[] = []

/** Wraps `get`, and keeps its answers in this process for as long as it would hear of a change to them. */
export class LocalTier implements Subscriber {
  #isUp = false
  /** On the store's clock. Past it, a change may have gone unheard, and nothing kept is served. */
  #trustedUntil = Infinity
  readonly #kept: LRUCache<string, Kept>
  readonly #keysByTag = new Map<string, Set<string>>()
  /** Numbers the changes, so that a read can tell which came while it was on its way. */
  #changes = 0
  /** The last change of each key or tag, while any read is on its way. */
  readonly #changedAt = new Map<string, number>()
  /** Anything at all may have changed up to this one. */
  #forgottenAt = 0
  #reading = 0
  readonly #cleared: string
  readonly #tagPrefix: string
  readonly #itemPrefix: string
  readonly #copy: Copier

  constructor(
    private readonly parts: LocalParts,
    private readonly settings: LocalSettings,
    private readonly inner: Get,
  ) {
    const { keyspace, version } = parts
    this.#kept = new LRUCache({ maxSize: settings.maxBytes, dispose: (kept, key) => this.#untag(key, kept) })
    this.#cleared = keyspace.cleared(version.contract)
    this.#tagPrefix = keyspace.tag('')
    this.#itemPrefix = keyspace.items(version.contract)
    this.#copy = copierOf(version.shape)
  }

  /** `text` is the key without the prefix and the contract, which would take longer to add than to look up. */
  find(text: string): Answer | undefined {
    const kept = this.#kept.get(text)
    if (!kept || this.parts.store.now() >= Math.min(kept.expiresAt, this.#trustedUntil)) return undefined
    const { answer, isShared } = kept
    if (isShared) return answer
    const { value, storedVersion } = answer
    return { value: this.#copy(value), pending: NONE, source: 'local', storedVersion, stale: false }
  }

  /** Reads from the store, and keeps the answer unless its key or one of its tags changed on the way. */
  readonly get: Get = async (request) => {
    if (!this.#isUp) return this.inner(request)
    const since = this.#changes
    this.#reading++
    try {
      const answer = await this.inner(request)
      this.#keep(request, answer, since)
      return answer
    } finally {
      if (--this.#reading === 0) this.#changedAt.clear()
    }
  }

  message(key: string): void {
    if (key === this.#cleared) this.#empty()
    else if (key.startsWith(this.#tagPrefix)) {
      this.#noteChange(key)
      // @fence tag-leaves-tier
      for (const tagged of [...(this.#keysByTag.get(key) ?? [])]) this.#kept.delete(tagged)
    } else if (key.startsWith(this.#itemPrefix)) {
      this.#noteChange(key)
      this.#kept.delete(key.slice(this.#itemPrefix.length))
    }
  }

  up(): void {
    this.#empty()
    this.#isUp = true
  }

  confirmed(ms: number): void {
    this.#trustedUntil = this.parts.store.now() + ms
  }

  down(): void {
    this.#isUp = false
    this.#empty()
  }

  #noteChange(key: string): void {
    if (this.#changedAt.size >= MAX_RECENT_CHANGES) this.#forgetChanges()
    if (this.#reading > 0) this.#changedAt.set(key, ++this.#changes)
  }

  #forgetChanges(): void {
    this.#changedAt.clear()
    this.#forgottenAt = ++this.#changes
  }

  #keep(
    { item }: Request,
    { entry, base, value, pending, stale, storedVersion }: Answer,
    since: number,
  ): void {
    // A value with a pending field is read from the store each time, and so picks the field up.
    if (!entry || !base || stale || pending.length > 0) return
    const { store, keyspace, expiry } = this.parts
    const tagKeys = tagNamesOf(entry).map((tag) => keyspace.tag(tag))
    const hasChanged = (key: string): boolean => (this.#changedAt.get(key) ?? this.#forgottenAt) > since
    if (/* @fence tier-overtaken */ [item.storeKey, ...tagKeys].some(hasChanged)) return

    const until = /* @fence tier-expiry */ expiry.servedUntil(entry, { base, value }, item)
    // Callers' copies come from other code than this one. If they shared it, V8 would see that its results
    // live long, and allocate them all in old space.
    const own = value === undefined ? value : copy(value)
    const kept: Kept = {
      answer: { value: own, pending: NONE, source: 'local', storedVersion, stale: false },
      isShared: typeof own !== 'object' || (this.settings.frozen && deepFreeze(own)),
      expiresAt: Math.min(until, store.now() + this.settings.ttl),
      tagKeys,
    }
    const text = keyText(item.key)
    this.#kept.set(text, kept, { size: heapBytes(own) + text.length + OVERHEAD_BYTES })
    if (!this.#kept.has(text)) return
    for (const tag of tagKeys) this.#keysByTag.set(tag, (this.#keysByTag.get(tag) ?? new Set()).add(text))
  }

  #untag(text: string, { tagKeys }: Kept): void {
    for (const tag of tagKeys) {
      const keys = this.#keysByTag.get(tag)
      if (keys?.delete(text) && keys.size === 0) this.#keysByTag.delete(tag)
    }
  }

  #empty(): void {
    this.#forgetChanges()
    this.#kept.clear()
  }
}

/** An estimate. The stored size would not do, since a codec or compression can make it any fraction of this. */
function heapBytes(value: unknown): number {
  if (typeof value === 'string') return 32 + Buffer.byteLength(value)
  if (typeof value !== 'object' || value === null) return 16
  if (ArrayBuffer.isView(value)) return 200 + value.byteLength
  if (isInstance(value)) return 200 + heapBytes(encodeInstance(value))
  const parts = Symbol.iterator in value ? (value as Iterable<unknown>) : Object.values(value)
  let bytes = 80
  for (const part of parts) bytes += heapBytes(part)
  return bytes
}
