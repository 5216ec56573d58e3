import type { Clock } from '../../base/clock.js'
import { ContentionError, StoreError } from '../../base/errors.js'
import { type Entry, endOf, isBlock, isSameWrite, isWriteLease, ticketOf } from '../../entry/format.js'
import { parseStored } from '../../entry/parse.js'
import { unchanged } from '../../store/condition.js'
import type { Seen } from '../../store/link.js'
import type { Condition } from '../../store/store.js'
import { type Commit, type Draft, type Held, type Item, replacementOf } from './entries.js'
import type { Lease } from './leases.js'
import type { Storage } from './stored.js'

// A `set` takes two trips, and leaves the entry that it replaces in service meanwhile.
//
// 1. Claim. It learns what the key holds, and takes a ticket: the time of its call on the store's clock, and
//    above the ticket of any entry that is there. With no entry there it takes a lease, for a delete to void.
// 2. Commit. It swaps what it claimed for its entry. The swap is conditional, so a command that arrives late,
//    or a second time, cannot undo a later write.
//
// A commit that is refused has met another write, and what the key now holds says which came later:
//
// | The key holds            | So                                                    | The `set`       |
// |--------------------------|-------------------------------------------------------|-----------------|
// | nothing, or a block      | a delete came after the claim                         | is done         |
// | a load, or its lease     | the origin was read after the claim                   | is done         |
// | a ticket as high         | a later `set` won                                     | is done         |
// | a lower ticket           | an earlier `set` won, or a refresh or update of one   | commits again   |
// | a write's lease          | that write has yet to show its ticket                 | waits for it    |
// | an entry with no ticket  | `expire` or release 0.1.0 wrote it, earlier or later  | removes it      |

export interface SetStorage extends Pick<Storage, 'link' | 'leases' | 'unconfirmed' | 'keyspace'> {
  readonly clock: Clock
  readonly storeTimeout: number
}

/** Each retry follows another writer's success, so only a fleet that does nothing else comes near this. */
const MAX_TRIES = 100

/** One `set` of one key. Call `claim`, then `commit` if the value is still wanted, and always `release`. */
export class PendingSet {
  ticket = 0
  /** `undefined` if the key is blocked: the end of the block is a later delete, so there is nothing to store. */
  #held: Held | undefined
  #lease: Lease | undefined
  /** When the store would drop what is held, by itself. */
  #expiresAt = 0

  constructor(
    private readonly storage: SetStorage,
    private readonly contract: string,
    private readonly item: Item,
  ) {}

  /** Rejects if the store fails. */
  async claim(): Promise<void> {
    const { link, leases, unconfirmed, clock } = this.storage
    const key = this.item.storeKey
    const calledAt = clock.now()
    const removal = unconfirmed.settle(key)
    if (removal && !(await removal)) throw this.#unanswered()
    let when: Condition = 'absent'
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const taken = await leases.takeOrThrow(key, 'write', when)
      // The store's clock is known best just after a reply, so the time of the call is counted back from then.
      const calledAtInStore = Math.floor(link.store.now() - Math.max(0, clock.now() - calledAt))
      this.ticket = Math.max(this.ticket, calledAtInStore, 1)
      if (taken.type === 'lease') return this.#holdLease(taken)
      if (/* @fence set-keeps-block */ isBlock(taken.current)) return
      const stored = taken.current && parseStored(taken.current)
      if (stored && isWriteLease(stored.bytes)) {
        return this.#holdLease(leases.share(key, stored.bytes))
      }
      if (stored?.type === 'entry') {
        this.ticket = Math.max(this.ticket, ticketOf(stored) + 1)
        if (/* @fence set-keeps-entry */ !this.#isAboutToExpire(stored)) return this.#holdEntry(stored)
      }
      when = unchanged(taken.current ?? null)
    }
    throw this.#contended()
  }

  /**
   * Resolves once the draft is stored, or a later write has replaced it. A lease that it has to wait for may be
   * that of a later `set` which is queued behind it. So it stops, and gives false, once `untilSuperseded` resolves.
   */
  async commit(commit: Commit, draft: Draft, untilSuperseded: () => Promise<void>): Promise<boolean> {
    const { leases } = this.storage
    const replacement = replacementOf(draft, 'set', this.ticket)
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const result = this.#held && (await commit.replace(replacement, this.#held))
      if (!result || result.stored) return true
      let { current } = result
      while (current && isWriteLease(current)) {
        const outlasted = await Promise.race([
          leases.outlast(this.item.storeKey, current, leases.life),
          untilSuperseded(),
        ])
        if (!outlasted) return false
        if (isSameWrite(outlasted.seen, current)) break
        current = outlasted.seen
      }
      if (!(await this.#mayRetryOver(current))) return true
    }
    throw this.#contended()
  }

  release(): Promise<unknown> | undefined {
    return this.#lease && this.storage.leases.release(this.#lease)
  }

  /** The table above. It holds what the key now holds, if the commit is to be tried again. */
  async #mayRetryOver(current: Seen): Promise<boolean> {
    const { link, keyspace } = this.storage
    if (current === undefined) throw this.#unanswered()
    if (current === null) {
      const hasExpired = link.store.now() >= this.#expiresAt
      await this.#notify(current)
      if (!hasExpired) return false
      throw new ContentionError(
        `${this.contract}: \`set\` took so long that its key expired meanwhile, which could hide a delete. Nothing was stored.`,
      )
    }
    const stored = parseStored(current)
    if (stored.type === 'damaged' || isWriteLease(current)) {
      // A write has given up its lease, or has stopped renewing it.
      this.#held = { type: 'other', bytes: current }
      return true
    }
    if (stored.type !== 'entry' || stored.ticket === 'load') return this.#notify(current)
    if (stored.ticket === undefined) {
      // @fence set-removes-unordered
      const when = unchanged(current)
      const result = await link.write({
        key: this.item.storeKey,
        when,
        action: 'remove',
        notify: keyspace.changes,
      })
      return !result.applied && this.#mayRetryOver(result.current)
    }
    if (/* @fence set-ticket-order */ stored.ticket >= this.ticket) return false
    this.#holdEntry(stored)
    return true
  }

  /**
   * Tells local tiers that the key has changed, without changing it. What overtook this `set` may have been an
   * eviction, or a load after one, and those tell nobody. Gives false, since the `set` is then done.
   */
  async #notify(seen: Buffer | null): Promise<false> {
    const { link, keyspace } = this.storage
    const target = { key: this.item.storeKey, notify: /* @fence lost-set-notifies */ keyspace.changes }
    for (let current = seen, tries = 0; tries < MAX_TRIES; tries++) {
      const result = await link.write(
        current
          ? {
              ...target,
              when: { startsWith: current.subarray(0, 2) },
              action: 'pin',
              bytes: Buffer.alloc(0),
              ttl: 1,
            }
          : { ...target, when: 'absent', action: 'remove' },
      )
      if (result.applied) return false
      current = result.current
    }
    throw this.#contended()
  }

  /** An entry that expires before the commit would pass for a deleted one, so a lease takes its place. */
  #isAboutToExpire(entry: Entry): boolean {
    const { link, storeTimeout } = this.storage
    return endOf(entry) - link.store.now() < Math.min(storeTimeout, (entry.freshFor + entry.keepFor) / 2)
  }

  #holdEntry(entry: Entry): void {
    this.#held = entry
    this.#expiresAt = endOf(entry)
  }

  #holdLease(lease: Lease): void {
    const { link, leases } = this.storage
    this.#held = lease
    this.#lease = lease
    this.#expiresAt = link.store.now() + leases.life
  }

  #unanswered(): StoreError {
    return new StoreError(`${this.contract}: the store did not take a \`set\`.`)
  }

  #contended(): ContentionError {
    return new ContentionError(`${this.contract}: \`set\` lost to other writers ${MAX_TRIES} times.`)
  }
}
