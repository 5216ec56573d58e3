import { crc32 } from 'node:zlib'
import { type Clock, sleep } from '../../base/clock.js'
import { andThen } from '../../base/soon.js'
import { TurnoverMap } from '../../base/turnover-map.js'
import {
  ENTRY,
  type Entry,
  idOf,
  isSameWrite,
  LINEAGE_BYTES,
  LOAD_LEASE_HEAD,
  lineageIn,
  stampOf,
  vacantOf,
  WRITE_LEASE_HEAD,
} from '../../entry/format.js'
import { unchanged } from '../../store/condition.js'
import type { Seen, StoreLink } from '../../store/link.js'
import type { Condition, Write, WriteResult } from '../../store/store.js'
import type { UnconfirmedWrites } from './unconfirmed.js'

/**
 * - `load`: in an item's key. A `set` replaces it, and a read that cannot load does not wait for it.
 * - `write`: in an item's key. A `set` shares it, and every read waits for it.
 * - `lock`: in a control key. It only saves duplicate work, so losing one does no harm.
 */
export type LeaseKind = 'load' | 'write' | 'lock'

/** A lease that this process renews, until it is released or a commit has replaced it. */
export interface Lease {
  readonly type: 'lease'
  readonly kind: LeaseKind
  readonly key: string
  readonly bytes: Buffer
  /** Another write minted it, and it is that write's to release. */
  readonly isShared: boolean
  /** For the entry that takes its place: that of what the lease replaced, or else a new one. */
  readonly lineage: number
  /** It replaced an entry, which a `set` may have claimed. */
  readonly isOverEntry: boolean
}

/** What a write expects a key to hold still. */
export type Held = Entry | Lease | { readonly type: 'other'; readonly bytes: Buffer }

/** No lease was taken. `current` is what the key holds, if the store said. */
export type Refused = { readonly type: 'refused'; readonly current: Seen }
export type Taken = Lease | Refused

export interface Outlasted {
  readonly seen: Seen
  /** The key still holds the lease, but its holder has stopped renewing it. */
  readonly isOverdue: boolean
}

/**
 * A lease's key outlives its term by this long. Others may take over a lease that is overdue, but if nobody
 * does, a holder that merely stalled can still commit.
 */
const GRACE_MS = 15_000
const SHORTEST_TERM_MS = 2000
const FIRST_POLL_MS = 2
const SLOWEST_POLL_MS = 50

/** True while the key holds this lease, or this entry with any layers that were appended since. */
export function sameWrite(bytes: Buffer): { readonly startsWith: Buffer } {
  return { startsWith: stampOf(bytes) }
}

/** True while the key holds what a write has claimed. */
export function conditionOn(held: Held): Condition {
  return held.type === 'other' ? unchanged(held.bytes) : sameWrite(held.bytes)
}

export function lineageOf(held: Held): number | undefined {
  return held.type === 'lease' ? held.lineage : lineageIn(held.bytes)
}

/** What a key was seen to hold, for a lease to replace if it is still there. */
export function heldAs(seen: Buffer | null | undefined): Held | undefined {
  return seen ? { type: 'other', bytes: seen } : undefined
}

/** A client's leases and locks: it renews those that it holds, and waits for those of others. */
export class Leases {
  /** How long a holder that has died holds others up. */
  readonly term: number
  /** How long the store keeps a lease that is not renewed. */
  readonly life: number
  /** Says of each whether it was there at the last tick. Most are gone within one, and are never renewed. */
  readonly #held = new TurnoverMap<Lease, boolean>()
  readonly #polls = new Map<string, Promise<Outlasted>>()
  #isTicking = false

  constructor(
    private readonly link: StoreLink,
    private readonly unconfirmed: Pick<UnconfirmedWrites, 'read'>,
    private readonly clock: Clock,
    storeTimeout: number,
  ) {
    this.term = Math.max(SHORTEST_TERM_MS, 4 * storeTimeout)
    this.life = this.term + GRACE_MS
  }

  get isHolding(): boolean {
    return this.#held.size > 0
  }

  /** The only way to take leases. Whatever `work` takes is renewed while it runs, and released however it ends. */
  holding<T>(work: (holder: Holder) => Promise<T>): Promise<T> {
    const holder = new Holder(this, this.link)
    // This makes fewer promises than `finally` would, and while async context is tracked each slows a miss.
    return work(holder).then(
      (result) => andThen(holder.releaseAll(), () => result),
      async (error) => {
        await holder.releaseAll()
        throw error
      },
    )
  }

  /** Renews a lease until it is forgotten. */
  keep(lease: Lease): void {
    this.#held.set(lease, false)
    if (!this.#isTicking) this.#tickLater()
  }

  /** Stops renewing a lease, which leaves nothing to release. Gives false if that has happened already. */
  forget(lease: Lease): boolean {
    return this.#held.delete(lease)
  }

  async renew(lease: Lease): Promise<void> {
    const { key, kind, bytes } = lease
    const when = /* @fence conditional-renewal */ sameWrite(bytes)
    const result = await this.link.tryWrite({ key, when, action: 'put', bytes, ttl: this.ttlOf(kind) })
    if (result && !result.applied) this.forget(lease)
  }

  ttlOf(kind: LeaseKind): number {
    return kind === 'lock' ? this.term : /* @fence lease-grace */ this.life
  }

  /** Empties a key without removing it. A `set` that is under way takes a missing key for a delete, and gives up. */
  vacating(key: string, held: Held): Write {
    return {
      key,
      when: conditionOn(held),
      action: 'put',
      bytes: vacantOf(lineageOf(held) ?? 0),
      ttl: this.life,
    }
  }

  /** Waits until the key no longer holds this lease, the lease is overdue, or `patience` has run out. */
  outlast(key: string, lease: Buffer, patience: number): Promise<Outlasted> {
    // Sharing a poll is safe: the caller has just seen this lease, so whatever follows it is newer than the caller.
    const id = `${idOf(lease)}:${patience}:${key}`
    const poll = this.#polls.get(id) ?? this.#poll(key, lease, patience).finally(() => this.#polls.delete(id))
    this.#polls.set(id, poll)
    return poll
  }

  async #poll(key: string, lease: Buffer, patience: number): Promise<Outlasted> {
    const giveUpAt = this.clock.now() + patience
    let untilDue = SLOWEST_POLL_MS
    for (let pause = FIRST_POLL_MS; ; pause = Math.min(pause * 1.5, SLOWEST_POLL_MS)) {
      const pausedAt = this.clock.now()
      await sleep(this.clock, Math.round(pause))
      const seen = await this.unconfirmed.read(key)
      const now = this.clock.now()
      if (!isSameWrite(seen, lease) || now >= giveUpAt) return { seen, isOverdue: false }
      untilDue -= Math.max(pause, now - pausedAt)
      if (untilDue > 0) continue
      const { life = 0 } =
        (await this.link.tryWrite({ key, when: unchanged(lease), action: 'inspect' })) ?? {}
      // A lock, and a lease of release 0.1.0, have no grace. They are left to lapse, which takes one term at most.
      untilDue = life > this.term ? life - GRACE_MS : this.term
      if (/* @fence overdue-takeover */ untilDue <= 0) return { seen, isOverdue: true }
    }
  }

  #tickLater(): void {
    this.#isTicking = this.#held.size > 0
    if (this.#isTicking) this.clock.after(this.term / 5, () => this.#tick(), true)
  }

  #tick(): void {
    for (const [lease, isOld] of this.#held.entries()) {
      if (/* @fence renewal */ isOld) this.renew(lease)
      else this.#held.set(lease, true)
    }
    this.#tickLater()
  }
}

/** Takes the leases of one piece of work. `Leases.holding` makes it. */
export class Holder {
  readonly #leases: Lease[] = []
  readonly #releases: unknown[] = []

  constructor(
    private readonly all: Leases,
    private readonly link: StoreLink,
  ) {}

  /** The store mints the token, so a client that resends the command cannot bring an old lease back. */
  take(key: string, kind: LeaseKind, held?: Held): Promise<Taken> {
    return this.link.tryWrite(this.#minting(key, kind, held)).then((it) => this.#taken(key, kind, held, it))
  }

  /** Like `take`, for a write, whose caller must hear why the store failed. */
  takeOrThrow(key: string, kind: LeaseKind, held: Held | undefined): Promise<Taken> {
    return this.link.write(this.#minting(key, kind, held)).then((it) => this.#taken(key, kind, held, it))
  }

  /** Like `take` for each, under one promise. */
  async takeLocks(keys: readonly string[]): Promise<Taken[]> {
    const results = await this.link.tryWriteAll(keys.map((key) => this.#minting(key, 'lock', undefined)))
    return keys.map((key, at) => this.#taken(key, 'lock', undefined, results[at]))
  }

  /**
   * Helps to keep another write's lease alive. Whichever write commits first replaces it. It is renewed at
   * once, since its holder may have died, and a lease that lapsed would pass for one that was deleted.
   */
  async share(key: string, bytes: Buffer): Promise<Lease> {
    const lease = this.#hold(key, 'write', bytes, undefined, true)
    await this.all.renew(lease)
    return lease
  }

  /** Lets one lease go before the rest of the work has ended. It never rejects. */
  release(lease: Lease): Promise<unknown> | undefined {
    const wasHeld = /* @fence release-lease */ this.all.forget(lease)
    if (!wasHeld || lease.isShared) return undefined
    const { key, kind, bytes, isOverEntry } = lease
    const isClaimable = kind === 'write' || isOverEntry
    const releasing = this.link.tryWrite(
      isClaimable ? this.all.vacating(key, lease) : { key, when: sameWrite(bytes), action: 'remove' },
    )
    this.#releases.push(releasing)
    return releasing
  }

  releaseAll(): Promise<unknown> | undefined {
    for (const lease of this.#leases) this.release(lease)
    return this.#releases.length > 0 ? Promise.all(this.#releases) : undefined
  }

  #minting(key: string, kind: LeaseKind, held: Held | undefined): Write {
    const when = held ? /* @fence conditional-lease */ conditionOn(held) : 'absent'
    const bytes = kind === 'write' ? WRITE_LEASE_HEAD : LOAD_LEASE_HEAD
    return { key, when, action: 'mint', bytes, ttl: this.all.ttlOf(kind) }
  }

  #taken(key: string, kind: LeaseKind, held: Held | undefined, result: WriteResult | undefined): Taken {
    if (!result?.applied || !result.current) return { type: 'refused', current: result?.current }
    return this.#hold(key, kind, result.current, held, false)
  }

  #hold(key: string, kind: LeaseKind, bytes: Buffer, replaced: Held | undefined, isShared: boolean): Lease {
    // A new lineage follows from the token, so that every `set` which shares the lease has the same.
    const lineage =
      (replaced && lineageOf(replaced)) ?? (kind === 'lock' ? 0 : crc32(bytes) % 256 ** LINEAGE_BYTES)
    const isOverEntry = replaced?.bytes[3] === ENTRY
    const lease: Lease = { type: 'lease', kind, key, bytes, isShared, lineage, isOverEntry }
    this.#leases.push(lease)
    this.all.keep(lease)
    return lease
  }
}
