import type { Clock, Random } from '../../base/clock.js'
import { LimitError } from '../../base/errors.js'
import type { Soon } from '../../base/soon.js'
import { type Entry, isBlock, isSameWrite, stampOf } from '../../entry/format.js'
import { keyTypes } from '../../entry/keys.js'
import { hasLayerLike, valueLayer } from '../../entry/layers.js'
import { parseStored } from '../../entry/parse.js'
import { type LayerDraft, serializeEntry, withHeader, withLayers } from '../../entry/serialize.js'
import { unchanged } from '../../store/condition.js'
import type { Keyspace } from '../../store/keyspace.js'
import type { Seen, StoreLink } from '../../store/link.js'
import { pagesOf } from '../../store/pages.js'
import type { Write } from '../../store/store.js'
import { Block, removeUnlessBlocked } from './blocks.js'
import type { Changes } from './changes.js'
import type { Compressor } from './compressor.js'
import { checkSize, checkSizeBeforeEncoding } from './drafts.js'
import {
  type Appending,
  BLOCKED,
  BYPASS,
  type Commit,
  type Entries,
  type Held,
  type Item,
  type Replaced,
  type Replacement,
} from './entries.js'
import { conditionOn, type Leases, lineageOf } from './leases.js'
import type { UnconfirmedWrites } from './unconfirmed.js'

/** A client's way to its store, which all its caches share. */
export interface Storage {
  readonly link: StoreLink
  readonly keyspace: Keyspace
  readonly leases: Leases
  readonly unconfirmed: UnconfirmedWrites
  readonly changes: Changes
  readonly clock: Clock
  readonly random: Random
  readonly isClosed: boolean
}

/** How one cache's values become bytes, and back. */
export interface Encoder {
  readonly contract: string
  readonly draft: Entries['draft']
  readonly compressor: Compressor | undefined
  /** Makes an entry ready for `resolve`. */
  unpack(entry: Entry): Soon<Entry>
  onError(error: LimitError): void
}

/** Each refusal means that another layer was appended, and an entry has few. */
const MAX_APPEND_TRIES = 32
const MAX_EXPIRE_TRIES = 4

/** A cache's entries, each of which depends on nothing but its own key. */
export function storedEntries(storage: Storage, encoder: Encoder): Entries {
  const { link, keyspace, leases, unconfirmed, changes, clock, random } = storage
  const { contract, unpack, compressor } = encoder
  const notify = keyspace.changes

  const open: Entries['open'] = (item, seen) => {
    if (seen === undefined) return BYPASS
    const stored = seen && parseStored(seen)
    if (stored?.type === 'entry' && !unconfirmed.distrusts(item.storeKey, stored)) return unpack(stored)
    if (stored?.type === 'lease') return { type: 'lease', bytes: stored.bytes }
    if (stored?.type === 'newer-format') return isBlock(seen) ? BLOCKED : BYPASS
    return { type: 'missing', bytes: seen }
  }

  async function replace(replacement: Replacement, held: Held): Promise<Replaced> {
    const { item, cause, freshFor, keepFor, ticket, loadBeganAt } = replacement
    if (freshFor + keepFor === 0) {
      // "Not found" is not to be remembered, but nor may the value that it follows stay.
      await link.write({ ...leases.vacating(item.storeKey, held), notify })
      return { current: undefined }
    }
    const layers = compressor
      ? await compressor.compress(replacement.layers, freshFor + keepFor)
      : replacement.layers
    const now = Math.floor(link.store.now())
    const { writtenAt = now, endsAt = Number.POSITIVE_INFINITY } = replacement
    const ttl = Math.min(endsAt, writtenAt + freshFor + keepFor) - now
    // `writtenAt - loadTime` is taken for the age of the data, so it must allow for whatever held the commit up.
    const sinceLoad = loadBeganAt === undefined ? 0 : Math.ceil(clock.now() - loadBeganAt)
    const header = {
      writtenAt,
      freshFor,
      keepFor,
      loadTime: Math.max(replacement.loadTime, sinceLoad),
      ticket,
      lineage: /* @fence lineage-inherited */ lineageOf(held),
      expired: false,
      keyTypes: keyTypes(item.key),
    }
    const bytes = serializeEntry(header, layers, random)
    checkSize(contract, bytes.length)

    // @fence set-needs-claim
    const when = /* @fence load-needs-lease */ conditionOn(held)
    // A load replaces nothing that a local tier could hold a valid copy of.
    const put: Write = {
      key: item.storeKey,
      when,
      action: 'put',
      bytes,
      ttl,
      notify: cause === 'load' ? undefined : notify,
      isRefill: cause !== 'set' && cause !== 'update',
    }
    // Only an update does harm if it is taken for refused when it applied, since its function then runs again.
    const { applied, current } = await /* @fence update-once */ (cause === 'update'
      ? link.writeOnce(put, keyspace.control('receipt:'), stampOf(bytes).toString('base64url', 4))
      : link.write(put))
    if (held.type === 'lease') leases.forget(held)
    // A client that resends after a lost reply sees its own put refuse the repeat.
    return applied || isSameWrite(current, bytes) ? { stored: bytes } : { current }
  }

  async function append(
    { item, entry: seen, isExact }: Appending,
    layers: readonly LayerDraft[],
  ): Promise<boolean> {
    for (let entry = seen, tries = 0; tries < MAX_APPEND_TRIES; tries++) {
      if (hasLayerLike(entry, layers[0] as LayerDraft)) return true
      const bytes = withLayers(entry, layers, link.store.now())
      if (!fits(() => checkSize(contract, bytes.length))) return false
      // Layers only accrue under one write id, so the length tells whether any came since. But a layer that a
      // reader added by itself may be as long as one that another instance stored, and would replace it.
      const startsWith = isExact ? /* @fence append-same-write */ stampOf(entry.bytes) : entry.bytes
      const when = { startsWith, length: /* @fence append-same-layers */ entry.bytes.length }
      const ttl = /* @fence append-keeps-expiry */ 'keep'
      const result = await link.tryWrite({ key: item.storeKey, when, action: 'put', bytes, ttl })
      if (!result || result.applied) return result !== undefined
      if (!isSameWrite(result.current, entry.bytes)) return true
      const current = parseStored(result.current as Buffer)
      if (current.type !== 'entry') return false
      entry = current
    }
    return false
  }

  /** Those who wait for a layer are served whether or not it is stored, so one that is too large is only reported. */
  function fits(check: () => void): boolean {
    try {
      check()
      return true
    } catch (error) {
      if (!(error instanceof LimitError)) throw error
      encoder.onError(error)
      return false
    }
  }

  const commit: Commit = {
    replace,
    appendValue: async (to, form, more = []) =>
      fits(() => checkSizeBeforeEncoding(form)) && append(to, [valueLayer(form), ...more]),
  }

  const remove = (key: string): Promise<unknown> => removeUnlessBlocked(link, key, notify)

  /** Marks an entry stale under a new write id, which also voids a refresh that began earlier. */
  async function expire({ storeKey: key }: Item): Promise<unknown> {
    let seen: Seen = await unconfirmed.read(key)
    for (let tries = 0; seen && tries < MAX_EXPIRE_TRIES; tries++) {
      const entry = parseStored(seen)
      if (entry.type !== 'entry') break
      const freshFor = Math.max(0, Math.min(entry.freshFor, Math.floor(link.store.now() - entry.writtenAt)))
      const keepFor = entry.freshFor + entry.keepFor - freshFor
      const header = { ...entry, freshFor, keepFor, expired: true, ticket: undefined }
      const bytes = withHeader(entry, header, /* @fence expire-new-write-id */ random)
      const result = await link.write({
        key,
        when: unchanged(seen),
        action: 'put',
        bytes,
        ttl: 'keep',
        notify,
      })
      if (result.applied || isSameWrite(result.current, bytes)) return
      seen = result.current
    }
    // The key holds a load in flight, or is too busy to mark. Removing it is the stronger form of the same request.
    return remove(key)
  }

  /** A load in flight has its lease in the item's key, so the scan finds and voids that too. */
  async function clear(spared: ReadonlySet<string>): Promise<void> {
    const cleared = keyspace.cleared(contract)
    try {
      // Or the scan could overtake the lease of a `set` that was called just before.
      await link.settled()
      for await (const keys of pagesOf(storage, keyspace.items(contract))) {
        await Promise.all(keys.map((key) => spared.has(key) || removeUnlessBlocked(link, key)))
      }
      await remove(cleared)
    } catch (error) {
      unconfirmed.addAll(keyspace.items(contract))
      unconfirmed.add(cleared)
      throw error
    } finally {
      changes.message(cleared)
    }
  }

  return {
    isInvalidatedInKey: true,
    fetch: (item) => unconfirmed.read(item.storeKey),
    open,
    covers: () => true,
    draft: encoder.draft,
    begin: () => commit,
    append,
    remove: (item) => remove(item.storeKey),
    expire,
    block: (item) => new Block(storage, item.storeKey, notify),
    clear,
    distrust: (item) => unconfirmed.add(item.storeKey),
  }
}
