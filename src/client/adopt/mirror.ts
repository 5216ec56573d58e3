import { because, CallbackError, StoreError } from '../../base/errors.js'
import { olderForms } from '../../contract/older-forms.js'
import { isSameWrite } from '../../entry/format.js'
import { oldKeyLayer } from '../../entry/layers.js'
import { copy } from '../../shape/conform.js'
import { fingerprint } from '../../shape/values.js'
import { unchanged } from '../../store/condition.js'
import type { Seen } from '../../store/link.js'
import type { Write } from '../../store/store.js'
import type { Commit, Held, Replaced, Replacement } from '../entries/entries.js'
import { conditionOn, type Lease } from '../entries/leases.js'
import type { Storage } from '../entries/stored.js'
import type { Events } from '../events.js'
import type { Settings } from '../settings.js'
import type { Tagged } from '../tags/entries.js'
import { signed } from './marks.js'
import { digestOf, type OldKeys } from './old-keys.js'
import { UNFIT } from './revive.js'

/** A `set` goes on over what old code writes meanwhile, this many times. */
const MAX_SET_TRIES = 4

/** What the old key is to hold; `null` for nothing. */
interface OldValue {
  readonly name: string
  readonly bytes: Buffer | null
  readonly ttl: number
}

/**
 * Stores a value under both keys, which no command can do at once on a cluster. The old key goes first, while
 * a lease in ours keeps readers from seeing two keys that disagree.
 */
export class Mirror {
  constructor(
    private readonly host: Pick<Storage, 'link' | 'leases' | 'random'> & { readonly events: Events },
    private readonly settings: Pick<Settings, 'staleWhileRevalidate'>,
    private readonly oldKeys: OldKeys,
  ) {}

  /** `before` is what the old key held when the write began. */
  async replace(commit: Commit, replacement: Replacement, held: Held, before: Seen): Promise<Replaced> {
    const { link, leases } = this.host
    const { item, cause } = replacement
    const old = this.#oldValueOf(replacement)
    if (old.bytes) await this.oldKeys.marks.mirrored(old.name, old.bytes, old.ttl)
    // Sets share a lease, but only one at a time may write the old key, so each takes a lease of its own.
    const hasLease = held.type === 'lease' && cause !== 'set'
    const lease = hasLease ? held : await leases.takeOrThrow(item.storeKey, 'write', conditionOn(held))
    const isAsItWas = async (now: Buffer | null): Promise<boolean | undefined> =>
      held.type === 'entry'
        ? this.oldKeys.agree(held, item, now)
        : before !== undefined && isSame(before, now)
    const result =
      lease.type === 'lease' ? await this.#replaceBoth(commit, replacement, lease, old, isAsItWas) : lease
    if (cause !== 'set' || 'stored' in result) return result
    // A `set` that is overtaken counts as done, so what it was to replace must not stay behind to be adopted.
    if (before === undefined) throw new StoreError('The store did not answer a read.')
    if (before) await link.write({ key: old.name, when: unchanged(before), action: 'remove' })
    return result
  }

  async #replaceBoth(
    commit: Commit,
    replacement: Replacement,
    lease: Lease,
    old: OldValue,
    isAsItWas: (now: Buffer | null) => Promise<boolean | undefined>,
  ): Promise<Replaced> {
    const { link, leases } = this.host
    const { item, cause, layers } = replacement
    const { name, bytes, ttl } = old
    let result: Replaced | undefined
    try {
      for (let tries = cause === 'set' ? MAX_SET_TRIES : 1; tries > 0; tries--) {
        // Old code cannot see our leases, so a load that a `delete` overtook must not reach its key.
        const [ours, now, mark] = await Promise.all([
          link.read(item.storeKey),
          this.oldKeys.read(item),
          this.oldKeys.marks.lastAdopted(name),
        ])
        if (ours === undefined || now === undefined) throw new StoreError('The store did not answer a read.')
        if (!isSameWrite(ours, lease.bytes)) return { current: ours }
        // If old code has written or deleted since this value was read, its word is the later one.
        if (cause !== 'set' && !(await isAsItWas(now))) break

        const target = { key: name, when: unchanged(now) }
        const write: Write = bytes
          ? { ...target, action: 'put', bytes, ttl }
          : { ...target, action: 'remove' }
        const { applied, current } = await link.write(write)
        // A client that resends sees its own write refuse the repeat.
        if (!applied && !isSame(current, bytes)) continue
        await this.oldKeys.marks.forget(name, mark)
        const recorded = {
          digest: digestOf(bytes),
          cause: cause === 'set' || cause === 'update' ? cause : 'load',
        } as const
        const layer = oldKeyLayer(this.oldKeys.adopt.version, recorded)
        result = await commit.replace({ ...replacement, layers: [...layers, layer] }, lease)
        return result
      }
      return { current: null }
    } finally {
      const retracting =
        bytes && !result?.stored && link.tryWrite({ key: name, when: unchanged(bytes), action: 'remove' })
      await Promise.all([retracting, leases.release(lease)])
    }
  }

  #oldValueOf(draft: Tagged): OldValue {
    const { format } = this.oldKeys.adopt
    // Where old code goes by the key's life alone, it would take our stale window for fresh time.
    const ttl = draft.freshFor + (format.holdsExpiry ? draft.keepFor : 0)
    return { name: this.oldKeys.names.of(draft.item.key), bytes: this.#encode(draft), ttl }
  }

  /** The value as old code would store it; `null` if it has no honest old form, or would not come back equal. */
  #encode({ form: newest, freshFor, loadTime, tags = [] }: Tagged): Buffer | null {
    const { host, settings } = this
    const { format, version: old } = this.oldKeys.adopt
    if (newest.value === undefined) return null
    // A `down` that fails was reported when the draft's views were made.
    const form = [newest, ...olderForms(newest, () => {})].find((it) => it.version === old)
    if (!form || form.pending.length > 0) return null
    const now = Math.floor(host.link.store.now())
    const { staleWhileRevalidate } = settings
    try {
      const stamp = { now, createdAt: now - loadTime, freshFor, staleWhileRevalidate, tags }
      const written = format.write(copy(form.value), stamp)
      if (written === undefined) return null
      const bytes = Buffer.from(format.name === 'custom' ? written : signed(written as string, host.random))
      const { value } = this.oldKeys.decode(bytes)
      return value !== UNFIT && fingerprint(value) === fingerprint(form.value) ? bytes : null
    } catch (cause) {
      // A built-in format throws only because JSON cannot hold a bigint, which is no fault of the user's.
      if (format.name === 'custom') {
        const error = new CallbackError(...because(`${old.contract}: adopt.format.encode threw.`, cause))
        host.events.emit('error', error)
      }
      return null
    }
  }
}

function isSame(a: Buffer | null, b: Buffer | null): boolean {
  return a && b ? a.equals(b) : a === b
}
