import { StoreError } from '../../base/errors.js'
import { isSameWrite, isWriteLease, LayerKind, vacantOf } from '../../entry/format.js'
import { oldKeyLayer, oldKeyOf } from '../../entry/layers.js'
import { entryIn } from '../../entry/parse.js'
import { unchanged } from '../../store/condition.js'
import type { Seen } from '../../store/link.js'
import type { Write } from '../../store/store.js'
import type { Commit, Held, Item, Replaced, Replacement } from '../entries/entries.js'
import type { Lease, Refused } from '../entries/leases.js'
import type { Storage } from '../entries/stored.js'
import { addToKeyvSet } from './keyv-set.js'
import { digestOf, type OldKeys } from './old-keys.js'
import type { OldValue, OldValues } from './old-values.js'

// Old code takes no leases, so its delete shows only if it removes something. A load is therefore stored only
// if the old key held the same bytes from before the origin was read until the commit. If that key is empty:
//
// - A format that has a placeholder, which old code takes for a miss, gets one before the load.
// - In the other formats, old code would take any bytes for a value. The load is mirrored, which leaves old code
//   no worse off than a load of its own would, but its entry does not count. The next read loads again, and
//   the old key now holds something that a delete would remove.

/** In place of a digest. It matches no bytes, so no release that adopts serves the entry. */
const UNCONFIRMED = '?'
/** A `set` goes on over what old code writes meanwhile, this many times under one lease. */
const MAX_SET_TRIES = 4
/** How many other writes one that was overtaken waits out. */
const MAX_RIVALS = 16

interface Attempt {
  readonly old: OldValue
  /** Whether old code has left its key alone since the value was read. */
  isAsItWas(now: Buffer | null): Promise<boolean | undefined>
  hasWritten: boolean
}

/**
 * Stores a value under both keys, which no command can do at once on a cluster. The old key goes first, while
 * a lease in ours keeps readers from seeing two keys that disagree.
 */
export class Mirror {
  constructor(
    private readonly host: Pick<Storage, 'link' | 'keyspace' | 'leases'>,
    private readonly oldKeys: OldKeys,
    private readonly oldValues: OldValues,
    private readonly loadTimeout: number,
  ) {}

  /** What the old key holds before the origin is read. It never rejects. */
  async beforeLoad(item: Item): Promise<Seen> {
    const { link, leases } = this.host
    const before = await this.oldKeys.tryRead(item)
    if (before !== null) return before
    const key = this.oldKeys.names.of(item.key)
    void this.oldKeys.writeTimes.seenEmpty(key)
    const [first, bytes] = [this.oldValues.placeholder(), this.oldValues.placeholder()]
    if (!first || !bytes) return null
    const ttl = this.loadTimeout + leases.life
    // A late copy of the first command would fill the key again after a delete, so the load rests on the second.
    const filled = await link.tryWrite({ key, when: 'absent', action: 'put', bytes: first, ttl })
    if (!filled?.applied) return filled?.current ?? undefined
    const result = await link.tryWrite({ key, when: unchanged(first), action: 'put', bytes, ttl })
    return result?.applied ? bytes : (result?.current ?? undefined)
  }

  /** `before` is what the old key held when the write began. */
  async replace(commit: Commit, replacement: Replacement, held: Held, before: Seen): Promise<Replaced> {
    const { link, leases } = this.host
    const { item, cause } = replacement
    const isSet = cause === 'set'
    const old = this.oldValues.of(replacement)
    if (old.bytes) await this.oldKeys.marks.mirrored(old.name, old.bytes, old.ttl)
    const isAsItWas = async (now: Buffer | null): Promise<boolean | undefined> =>
      held.type === 'entry'
        ? this.oldKeys.agree(held, item, now)
        : before !== undefined && isSame(before, now)

    // The old key may have held these very bytes before, and then they are not ours to take back.
    const attempt = { old, isAsItWas, hasWritten: false }

    for (let over = held, rivals = 0; ; rivals++) {
      const result = await leases.holding(async (holder): Promise<Replaced | Refused> => {
        // Sets share a lease, but only one at a time may write the old key, so each takes a lease of its own.
        const lease =
          over.type === 'lease' && !isSet ? over : await holder.takeOrThrow(item.storeKey, 'write', over)
        return lease.type === 'lease' ? this.#replaceBoth(commit, replacement, lease, attempt) : lease
      })
      if ('type' in result && !isSet) return result
      if ('stored' in result && result.stored) return result

      // What has to be cleaned up depends on how the write that overtook this one ends.
      const current = await this.#outlastWrites(item, result.current)
      const now = await this.oldKeys.read(item)
      if (now === undefined || (isSet && before === undefined))
        throw new StoreError('The store did not answer a read.')
      const rival = entryIn(current)
      const recorded = rival?.ticket === undefined ? undefined : oldKeyOf(rival)
      const isLeftOver = attempt.hasWritten && isSame(now, old.bytes) && recorded?.digest !== digestOf(now)
      // An adopted value may have been loaded before the `set`, however late old code wrote it. And a rival's
      // entry no longer counts if our mirror landed after its own. Either way, the `set` goes on over it.
      if (isSet && rival && recorded && rivals < MAX_RIVALS && (recorded.cause === 'adopt' || isLeftOver)) {
        over = rival
        continue
      }
      // A `set` that is overtaken counts as done, so older data must not stay for old code or for an adoption.
      const isOlder =
        isSet && !recorded && (isSame(now, before ?? null) || (rival && rival.ticket === undefined))
      if (now && (isLeftOver || isOlder))
        await link.write({ key: old.name, when: unchanged(now), action: 'remove' })
      return { current }
    }
  }

  async #replaceBoth(
    commit: Commit,
    replacement: Replacement,
    lease: Lease,
    attempt: Attempt,
  ): Promise<Replaced> {
    const { link, keyspace } = this.host
    const { adopt, marks, writeTimes } = this.oldKeys
    const { item, cause, layers, base } = replacement
    const { name, bytes, ttl } = attempt.old
    const isWrite = cause === 'set' || cause === 'update'
    try {
      for (let tries = cause === 'set' ? MAX_SET_TRIES : 1; tries > 0; tries--) {
        // Old code cannot see our leases, so a load that a `delete` overtook must not reach its key.
        const [ours, now, mark] = await Promise.all([
          link.read(item.storeKey),
          this.oldKeys.read(item),
          marks.lastAdopted(name),
        ])
        if (ours === undefined || now === undefined) throw new StoreError('The store did not answer a read.')
        if (!isSameWrite(ours, lease.bytes)) return { current: ours }
        // If old code has written or deleted since this value was read, its word is the later one.
        if (cause !== 'set' && !(await attempt.isAsItWas(now))) break

        const target = { key: name, when: unchanged(now) }
        const write: Write = bytes
          ? { ...target, action: 'put', bytes, ttl }
          : { ...target, action: 'remove' }
        const { applied, current } = await (now || !bytes
          ? link.write(write)
          : // A late copy would find the key empty again after old code's delete, and our entry would count again.
            link.writeGuarded(write, keyspace.control('receipt:'), `${digestOf(lease.bytes)}${tries}`))
        // A client that resends sees its own write refuse the repeat.
        if (!applied && !isSame(current, bytes)) continue
        attempt.hasWritten = true
        await Promise.all([
          marks.forget(name, mark),
          isWrite && writeTimes.replaced(name),
          bytes && adopt.format.name === 'keyv' && addToKeyvSet(link, name, adopt.namespace),
        ])
        const isLoaded = !isWrite || (base && base.kind !== LayerKind.notFound)
        const isUnconfirmed =
          /* @fence load-over-empty-key */ bytes && isLoaded && !now && !adopt.trustsEmptyKeys
        const digest = isUnconfirmed ? UNCONFIRMED : digestOf(bytes)
        const layer = oldKeyLayer(adopt.version, { digest, cause: isWrite ? cause : 'load' })
        return await commit.replace({ ...replacement, layers: [...layers, layer] }, lease)
      }
      // That is what releasing a write's lease leaves, and a `set` tries again over it.
      return { current: cause === 'set' ? vacantOf(lease.lineage) : null }
    } catch (error) {
      if (bytes) await link.tryWrite({ key: name, when: unchanged(bytes), action: 'remove' })
      throw error
    }
  }

  /** What our key holds once the writes that have a lease in it have ended, or have stalled. */
  async #outlastWrites({ storeKey }: Item, current: Seen): Promise<Seen> {
    const { leases } = this.host
    for (let rivals = 0; current && isWriteLease(current) && rivals < MAX_RIVALS; rivals++) {
      const { seen } = await leases.outlast(storeKey, current, leases.term)
      if (isSameWrite(seen, current)) break
      current = seen
    }
    return current
  }
}

function isSame(a: Buffer | null, b: Buffer | null): boolean {
  return a && b ? a.equals(b) : a === b
}
