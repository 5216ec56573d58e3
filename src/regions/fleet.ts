import type { Cancel } from '../base/clock.js'
import { sameWrite } from '../client/entries/leases.js'
import { isBlock, isEntryStamp, WRITE_LEASE_HEAD } from '../entry/format.js'
import { entryIn } from '../entry/parse.js'
import { FAILOVER_MEMORY_MS, type Store, type Write, type WriteResult } from '../store/store.js'
import { isOlder, removeIfOlder } from './age.js'
import { hasHeldTag } from './apply.js'
import { Budgets } from './budgets.js'
import { changeIn } from './changes.js'
import type { Context } from './context.js'
import { Follower } from './follower.js'
import { lifeOfBlock } from './holds.js'
import { Loads } from './loads.js'
import { Outbox } from './outbox.js'
import { Trust } from './trust.js'

/** One fleet's side of a regional store: everything under one prefix, in one process. */
export class RegionalFleet {
  readonly trust: Trust
  readonly follower: Follower
  readonly budgets: Budgets
  readonly #store: Store
  readonly #outbox: Outbox
  readonly #loads = new Loads()
  readonly #unwatch: Cancel | undefined
  #failoverAt = Number.NEGATIVE_INFINITY

  constructor(readonly context: Context) {
    this.#store = context.link.store
    this.trust = new Trust(context)
    this.follower = new Follower(context, this.trust)
    this.budgets = new Budgets(context)
    this.#outbox = new Outbox(context)
    this.#unwatch = this.#store.watch?.(() => this.#onFailover())
  }

  /**
   * What a read may see of a key. An entry that the region cannot vouch for is hidden and kept, since it may prove
   * sound. After a failover it is removed, or a client that looks for what came back would take it for gone.
   */
  screen(key: string, seen: Buffer | null): Promise<Buffer | null> {
    const isRepairing = this.context.clock.now() - this.#failoverAt < FAILOVER_MEMORY_MS
    return this.#vouchedFor(key, this.budgets.pauseAt(key) ?? seen, isRepairing ? 'remove' : 'hide')
  }

  /** Applies writes here, and records for the other regions those that invalidate something. */
  async write(writes: readonly Write[]): Promise<WriteResult[]> {
    const { keys, replicaLag } = this.context
    const now = this.#store.now()
    const changes = writes.flatMap((write) => changeIn(write, keys, now) ?? [])
    let sent = writes.map((write) => this.#adjusted(write, now))
    const held = replicaLag > 0 ? this.#withoutHeldTags(sent) : undefined
    if (held) sent = await held
    const [results] = await Promise.all([
      this.#store.write(sent),
      changes.length > 0 && /* @fence regions-record-awaited */ this.#outbox.record(changes),
    ])

    // A `set` that finds a block stores nothing, and trusts the block's end to invalidate. A hold's end tells nobody.
    const blocked = writes.filter((write, at) => isBlock(results[at]?.current) && isClaimOfSet(write))
    // @fence regions-blocked-set
    if (blocked.length > 0) await this.#outbox.record(blocked.map(({ key }) => key))
    for (const [at, write] of sent.entries()) {
      if (write.key.startsWith(keys.allItems)) this.#loads.note(write, results[at] as WriteResult, now)
      else if (write.key.startsWith(keys.allLive)) this.follower.share(write.key)
    }
    if (this.#store.now() < this.trust.allUntil) return results
    // A refusal shows what the key holds, and a read may be answered with that. A hidden entry would refuse the
    // next write too, so here it is removed.
    return Promise.all(
      results.map(async (result, at) =>
        result.applied
          ? result
          : {
              ...result,
              current: await this.#vouchedFor((writes[at] as Write).key, result.current, 'remove'),
            },
      ),
    )
  }

  async close(): Promise<void> {
    this.#unwatch?.()
    this.follower.close()
    this.#outbox.close()
    await this.budgets.close()
  }

  async #vouchedFor(key: string, seen: Buffer | null, otherwise: 'hide' | 'remove'): Promise<Buffer | null> {
    const { link, keys, maxLag } = this.context
    if (!seen || !key.startsWith(keys.allItems)) return seen
    const beganAt = this.#loads.beganAt(key, seen)
    const isSlowLoad = beganAt < this.#store.now() - maxLag
    if (!isSlowLoad && !isEntryStamp(seen)) return seen
    await this.trust.refreshIfOld()
    const cutoff = this.trust.cutoffFor(key, this.#store.now())
    // The read would share the load, so that is voided, as the removal which may be on its way would void it.
    const held =
      isSlowLoad && beganAt < cutoff
        ? (await link.write({ key, when: sameWrite(seen), action: 'remove' })).current
        : seen
    if (otherwise === 'remove') return removeIfOlder(link, key, held, cutoff)
    return isOlder(held, cutoff) ? null : held
  }

  #adjusted(write: Write, now: number): Write {
    if (write.action !== 'put' || !write.key.startsWith(this.context.keys.allItems)) return write
    // A client gives a block the life of its own holder, and a hold in it may be longer or shorter.
    if (isBlock(write.bytes)) return { ...write, ttl: lifeOfBlock(write.bytes, now) }
    if (now < this.trust.allUntil) return write
    return isOlder(write.bytes, this.trust.cutoffFor(write.key, now)) ? this.#asRemoval(write) : write
  }

  /** Gives `undefined`, and so costs no round trip, unless one of the writes stores a tagged entry. */
  #withoutHeldTags(writes: readonly Write[]): Promise<Write[]> | undefined {
    const entries = writes.map((write) => (write.action === 'put' ? entryIn(write.bytes) : undefined))
    if (!entries.some((entry) => entry?.tagged)) return undefined
    return Promise.all(
      writes.map(async (write, at) => {
        const entry = entries[at]
        const isHeld =
          entry?.tagged && (await /* @fence regions-replica-tags */ hasHeldTag(this.context, entry))
        return isHeld ? this.#asRemoval(write) : write
      }),
    )
  }

  /** To its client, it is as if the entry had been stored and at once removed. Its local tier is told so. */
  #asRemoval({ key, when, guard }: Write): Write {
    return { key, when, guard, action: 'remove', notify: this.context.keys.changes }
  }

  #onFailover(): void {
    this.#failoverAt = this.context.clock.now()
    this.trust.onFailover()
    this.#outbox.onFailover(this.trust.refreshedAt)
    this.follower.onFailover()
  }
}

function isClaimOfSet(write: Write): boolean {
  return write.action === 'mint' && write.bytes.equals(WRITE_LEASE_HEAD)
}
