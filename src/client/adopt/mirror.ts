import { because, CallbackError, StoreError } from '../../base/errors.js'
import { olderForms } from '../../contract/older-forms.js'
import { WRITE_LEASE_HEAD } from '../../entry/format.js'
import { type Tie, tieLayer } from '../../entry/layers.js'
import { parseStored } from '../../entry/parse.js'
import { copy } from '../../shape/conform.js'
import { fingerprint } from '../../shape/values.js'
import { unchanged } from '../../store/condition.js'
import type { Write } from '../../store/store.js'
import type { Binding } from '../binding.js'
import type { Composer, Draft } from '../composer.js'
import { giveUp, isSameWrite, sameWrite, tookEffect } from '../lease.js'
import type { Fence } from '../tags.js'
import { signed } from './marks.js'
import { type OldKeys, tieFor } from './old-keys.js'
import { UNFIT } from './revive.js'

/** A `set` goes on over what old code writes meanwhile, this many times. */
const MAX_SET_TRIES = 4

/** What the old key is to hold; `null` for nothing. */
interface Reflection {
  readonly name: string
  readonly bytes: Buffer | null
  readonly ttl: number
}

/**
 * Stores a value under both keys, which no command can do at once on a cluster. The old key goes first,
 * while a lease in ours keeps readers from seeing a tie that does not hold yet.
 */
export class Mirror {
  constructor(
    private readonly binding: Binding,
    private readonly oldKeys: OldKeys,
    private readonly composer: Composer,
  ) {}

  /** Swaps a lease or an entry for the draft. Gives `undefined` if it was overtaken. Rejects if the store fails. */
  async store(
    draft: Draft,
    fence: Fence | undefined,
    held: Buffer,
    cause: Tie['cause'],
  ): Promise<Buffer | undefined> {
    const { runtime } = this.binding
    const { storeKey: key } = draft.item
    const reflection = this.#reflect(draft)
    const tie = tieLayer(this.oldKeys.adopt.version, { digest: tieFor(reflection.bytes), cause })
    const bytes = await this.composer.seal({ ...draft, tie }, fence)
    if (!bytes) return undefined
    const tooBig = this.composer.oversize(bytes.length)
    if (tooBig) throw tooBig
    if (reflection.bytes) await this.oldKeys.marks.mirrored(reflection.name, reflection.bytes, reflection.ttl)

    const lease = await this.#leaseFor(key, held)
    if (!lease) return undefined
    let isStored = false
    try {
      if (!(await this.#replaceOld(draft, held, lease, reflection, cause))) return undefined
      const ttl = draft.freshFor + draft.keepFor
      const result = await runtime.link.write({ key, when: sameWrite(lease), action: 'put', bytes, ttl })
      isStored = tookEffect(result, bytes)
      return isStored ? bytes : undefined
    } finally {
      if (!isStored) await Promise.all([this.#retract(reflection), giveUp(runtime, key, lease)])
    }
  }

  /** An entry gives way to a lease, or its readers would see the tie break and each start a load. */
  async #leaseFor(key: string, held: Buffer): Promise<Buffer | undefined> {
    if (parseStored(held).type === 'lease') return held
    const { link, keyspace, leaseMs } = this.binding.runtime
    const mint = { action: 'mint', bytes: WRITE_LEASE_HEAD, ttl: leaseMs, notify: keyspace.changes } as const
    const { applied, current } = await link.write({ key, when: sameWrite(held), ...mint })
    return applied && current ? current : undefined
  }

  async #replaceOld(
    draft: Draft,
    held: Buffer,
    lease: Buffer,
    { name, bytes, ttl }: Reflection,
    cause: Tie['cause'],
  ): Promise<boolean> {
    const { link } = this.binding.runtime
    for (let tries = cause === 'set' ? MAX_SET_TRIES : 1; tries > 0; tries--) {
      // Old code cannot see our leases, so a load that a `delete` overtook must not reach its key.
      const [ours, old, mark] = await Promise.all([
        link.read(draft.item.storeKey),
        this.oldKeys.look(draft.item),
        this.oldKeys.marks.lastAdopted(name),
      ])
      if (ours === undefined || old === undefined) throw new StoreError('The store did not answer a read.')
      if (!isSameWrite(ours, lease)) return false
      if (cause !== 'set' && !(await this.#isAsItWas(draft, held, old))) return false

      const target = { key: name, when: unchanged(old) }
      const write: Write = bytes ? { ...target, action: 'put', bytes, ttl } : { ...target, action: 'remove' }
      const { applied, current } = await link.write(write)
      // A client that resends sees its own write refuse the repeat.
      if (applied || isSame(current, bytes)) {
        await this.oldKeys.marks.forget(name, mark)
        return true
      }
    }
    return false
  }

  /** If old code has written or deleted since this value was read, its word is the later one. */
  async #isAsItWas({ item, over }: Draft, held: Buffer, old: Buffer | null): Promise<boolean> {
    const replaced = parseStored(held)
    if (replaced.type === 'entry') return (await this.oldKeys.agree(replaced, item, old)) === true
    const before = await over
    return before !== undefined && isSame(before, old)
  }

  async #retract({ name, bytes }: Reflection): Promise<void> {
    if (bytes)
      await this.binding.runtime.link.tryWrite({ key: name, when: unchanged(bytes), action: 'remove' })
  }

  #reflect(draft: Draft): Reflection {
    const { format } = this.oldKeys.adopt
    // Where old code goes by the key's life alone, it would take our stale window for fresh time.
    const ttl = draft.freshFor + (format.holdsExpiry ? draft.keepFor : 0)
    return { name: this.oldKeys.names.of(draft.item.key), bytes: this.#encode(draft), ttl }
  }

  /** The value as old code would store it; `null` if it has no honest old form, or would not come back equal. */
  #encode({ form: newest, freshFor, loadTime, tags }: Draft): Buffer | null {
    const { runtime, settings, version } = this.binding
    const { format, version: old } = this.oldKeys.adopt
    if (newest.value === undefined) return null
    // A `down` that fails was reported when the draft's views were made.
    const form = [newest, ...olderForms(newest, () => {})].find((it) => it.version === old)
    if (!form || form.pending.length > 0) return null
    const now = Math.floor(runtime.link.store.now())
    const { staleWhileRevalidate } = settings
    try {
      const stamp = { now, createdAt: now - loadTime, freshFor, staleWhileRevalidate, tags }
      const written = format.write(copy(form.value), stamp)
      if (written === undefined) return null
      const bytes = Buffer.from(
        format.name === 'custom' ? written : signed(written as string, runtime.random),
      )
      const { value } = this.oldKeys.decode(bytes)
      return value !== UNFIT && fingerprint(value) === fingerprint(form.value) ? bytes : null
    } catch (cause) {
      // Otherwise it is JSON refusing a bigint.
      if (format.name === 'custom') {
        const error = new CallbackError(...because(`${version.contract}: adopt.format.encode threw.`, cause))
        runtime.events.emit('error', error)
      }
      return null
    }
  }
}

function isSame(a: Buffer | null, b: Buffer | null): boolean {
  return a && b ? a.equals(b) : a === b
}
