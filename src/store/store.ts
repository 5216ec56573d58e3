import type { StoreError } from '../base/errors.js'

/**
 * What stillwarm needs from a store: a few operations, each atomic on one key, over bytes that the store does
 * not interpret. Batching, deadlines and retries are stillwarm's job. Most users need only `memoryStore` or
 * `redisStore`. Build one of your own with `storeFrom`, and check it with `storeConformance` from
 * `stillwarm/testing`.
 *
 * One that wraps another should pass on `watch` and `addToSet`. One with `partition` should honour `{…}` hash tags,
 * or have few partitions.
 *
 * @example
 * ```ts
 * import { memoryStore, type Store } from 'stillwarm'
 *
 * const inner = memoryStore()
 * const logged: Store = {
 *   ...inner,
 *   read(keys) {
 *     log('keys read:', keys.length)
 *     return inner.read(keys)
 *   },
 * }
 * ```
 */
export interface Store {
  /**
   * The store's own time in epoch milliseconds, as best known here. Instances whose clocks differ agree on
   * it.
   */
  now(): number
  /**
   * True if answers come over a network. A lone command may then be sent without waiting for others to batch.
   */
  readonly isRemote?: boolean | undefined
  /**
   * True if a `write` is one command, which applies even if this process ends as soon as it has been sent.
   * @internal
   */
  readonly writesInOneTrip?: boolean | undefined
  /**
   * The same for stores that were made from the same URL.
   * @internal
   */
  readonly identity?: string | undefined
  /**
   * If present, the keys of one `read` or `write` all give the same number, such as a Redis Cluster hash
   * slot.
   */
  readonly partition?: ((key: string) => number) | undefined
  /** If present, names the server that holds a key, so that one that falls silent is bypassed alone. */
  readonly shard?: ((key: string) => string | undefined) | undefined
  /** The bytes under each key, in order, or `null` for a missing key. Callers do not change the bytes. */
  read(keys: readonly string[]): Promise<(Buffer | null)[]>
  /**
   * Applies the writes in order, each atomically, and gives a result for each. A store that resends after a
   * lost reply must resend the whole call, and not a part of it.
   */
  write(writes: readonly Write[]): Promise<WriteResult[]>
  /**
   * One page of the keys that start with `prefix`. `cursor` is `undefined` at first, and `count` is a hint of
   * how many keys to visit. Every key that exists throughout a scan comes at least once.
   */
  scan(prefix: string, cursor: string | undefined, count: number): Promise<ScanPage>
  /** Tells an origin's budget what one instance holds and wants, and takes what can be granted. */
  claim(key: string, claim: Claim): Promise<Grant>
  /** Lists a roster's live members, after adding, renewing or removing `change`'s. */
  roster(key: string, change?: RosterChange): Promise<Roster>
  /** Advances a tally for the `bump` names, if there are any, then reports on the `ask` names. */
  tally(key: string, request: TallyRequest): Promise<Tally>
  /**
   * Adds a member to a Redis set, which is created only if `create` is true. It is needed only to adopt from
   * keyv 4, whose `clear()` goes by such a set.
   */
  addToSet?(key: string, member: string, create: boolean): Promise<unknown>
  /** Listens for the keys of writes that name this channel in `notify`, until the result is called. */
  subscribe(channel: string, subscriber: Subscriber): () => void
  /**
   * For a store that can lose a write which it has acknowledged, as a replica does that is promoted too soon.
   * Calls `onChange` after each reconnection or change of primary, until the result is called. Commands sent
   * from then on must reach the new primary, or fail. The client then removes again what it invalidated in the
   * last minute, so a needless call costs some reads.
   */
  readonly watch?: ((onChange: () => void) => () => void) | undefined
  /**
   * Whether the store may drop a key that has no expiry, to make room; or a function that asks its server, and gives
   * `undefined` if that will not say. `writeBehind` takes only a queue that says it does not.
   */
  readonly evicts?: boolean | (() => Promise<boolean | undefined>) | undefined
  /** Marks the store as used by one more client. Connections that it opened close with the last release. */
  retain(): () => Promise<void>
}

/**
 * What a key must hold for a write to apply: anything or nothing (`'always'`), nothing (`'absent'`), or bytes
 * that begin with `startsWith` and, if `length` is given, are exactly that long.
 */
export type Condition = 'always' | 'absent' | { readonly startsWith: Buffer; readonly length?: number }

/** How long after a write a failover is still taken to have lost it, perhaps. */
export const FAILOVER_MEMORY_MS = 60_000

/** How many bytes the store mints for `mint` and `pin`. */
export const TOKEN_BYTES = 8

/** One conditional change to one key. Every `ttl` is in milliseconds. */
export type Write = {
  /** The whole key, with the fleet's prefix. */
  readonly key: string
  /** The write applies only if this holds. The check and the change are one atomic operation. */
  readonly when: Condition
  /** A channel that is sent `key` if the write applies. */
  readonly notify?: string | undefined
  /**
   * It stores what the origin gave, and so outdates no copy in another store, even if local tiers are notified.
   * @internal
   */
  readonly isRefill?: boolean | undefined
  /**
   * The key of a receipt. If the write just before this one in the call is of that key and is refused, the call is
   * a repeat, and this write is refused too. A store that never resends can ignore it.
   * @internal
   */
  readonly guard?: string | undefined
} & (
  | {
      /** Replaces what the key holds with `bytes`. */
      readonly action: 'put'
      readonly bytes: Buffer
      /** `'keep'` leaves the expiry as it is, and never applies to a missing key. */
      readonly ttl: number | 'keep' | 'forever'
    }
  | { readonly action: 'remove' }
  /** Changes nothing, and reports the key's `life`. It never applies to a missing key. */
  | { readonly action: 'inspect' }
  /** Puts `bytes` followed by a token that is new on every run, even when the command is a repeat. */
  | { readonly action: 'mint'; readonly bytes: Buffer; readonly ttl: number }
  /** Mints if the key is missing. Otherwise keeps its bytes, and makes it last at least `ttl`. */
  | { readonly action: 'pin'; readonly bytes: Buffer; readonly ttl: number }
)

/** What became of one {@link Write}. */
export interface WriteResult {
  /** False if the condition did not hold or there was no room. The key is then unchanged. */
  readonly applied: boolean
  /** True if the condition held, but the store had no room. */
  readonly full?: boolean
  /** What the key holds now, after a refusal, a `mint` or a `pin`. Otherwise `null`. */
  readonly current: Buffer | null
  /** After an `inspect`: the milliseconds until the key expires, or `Infinity`. */
  readonly life?: number
  /**
   * Set on a refusal if the write had to go apart from the rest of its batch, through a client that may resend
   * it. A receipt in the same batch then says nothing about how often this write ran.
   * @internal
   */
  readonly wasSentAlone?: boolean
  /**
   * Set if the write's channel could not be notified: the milliseconds until every subscriber is `down`. The write
   * is not reported done before then.
   * @internal
   */
  readonly heardIn?: number
}

/** The result of a write whose condition held, but for which there is no room. The key is left as it was. */
export const NO_ROOM: WriteResult = Object.freeze({ applied: false, current: null, full: true })

/** One page of {@link Store.scan}. */
export interface ScanPage {
  /** May be empty even though the scan has not ended. */
  readonly keys: string[]
  /** Where to go on from, in any process; `undefined` at the end. */
  readonly cursor: string | undefined
}

/**
 * What one instance holds and wants of an origin's budget, where a slot is the right to have one call in
 * flight. An instance states its whole position each time, so a claim that is lost or repeated cannot leak a
 * slot or free one twice.
 */
export interface Claim {
  /** The id of the instance that claims. */
  readonly instance: string
  /** Rises from 1 with each claim. One that is not above the instance's last, or is 0, only gets a report. */
  readonly sequence: number
  /** Slots that the instance is still using. */
  readonly held: number
  /** Milliseconds after which the held and granted slots lapse, unless they are claimed again. */
  readonly ttl: number
  /** Slots wanted for waiting callers. Other instances' background work yields to these. */
  readonly urgent: number
  /** Slots wanted for background work. */
  readonly background: number
  /** This instance's limit on calls in flight. The lowest limits stated in the last 30 seconds apply. */
  readonly concurrency: number
  /** This instance's limit on calls begun in one second, if it has one. */
  readonly perSecond: number | undefined
  /** An operator's limits. For this claim they replace the lowest, and they are not remembered. */
  readonly throttle?:
    | { readonly concurrency?: number | undefined; readonly perSecond?: number | undefined }
    | undefined
  /**
   * The milliseconds that this instance's claims take. Giving it says that the instance heeds the optional fields of
   * a {@link Grant}. A store may ignore it, and then gives none of them.
   */
  readonly roundTrip?: number | undefined
  /** How many calls the instance is preparing, to begin in its own slots as they come free. */
  readonly ahead?: number | undefined
}

/** How long an instance's limits count after its last claim. */
export const LIMIT_MEMORY_MS = 30_000

/**
 * How long slots that were wanted and not granted stay reserved. An instance that still wants them asks again
 * sooner.
 */
export const WANT_MEMORY_MS = 250

/** The answer to a {@link Claim}. */
export interface Grant {
  /** Slots granted on top of `held`. They serve the urgent want first. */
  readonly granted: number
  /** The limit on calls in flight that applied. */
  readonly concurrency: number
  /** The limit on calls begun in one second that applied, if any did. */
  readonly perSecond: number | undefined
  /** Slots held across the fleet, these included. */
  readonly inUse: number
  /** Instances whose limits count, this one included. */
  readonly instances: number
  /** Other instances in the queue for slots. If this one has an urgent want left, only those that go before it. */
  readonly waiting?: number
  /** Above 0 if the queue had no room for the background want: the milliseconds after which to state it again. */
  readonly askAgainIn?: number
  /** How many calls may begin, without another claim, in slots that the instance has just finished with. */
  readonly reuses?: number
  /** The instance may hold this many slots and still reuse one. Any more are owed to other instances. */
  readonly keep?: number
}

/** Adds, renews or removes one member of a roster. */
export interface RosterChange {
  /** The member's name, such as an instance's id. */
  readonly member: string
  /** What to keep for the member. `null` removes it. */
  readonly value: string | null
  /** Milliseconds until the member lapses, unless it is renewed. */
  readonly ttl: number
  /** How little of the roster will do for an answer. A store may ignore it, and list everything. */
  readonly listing?: Listing | undefined
}

/**
 * A short listing of a roster, which does not grow as the full one does. It may be up to a second behind other
 * members' renewals and expiries.
 *
 * - `'none'`: no members.
 * - `'values'`: one member for each value that any has.
 * - `{ from }`: values are cut to the length of `from`, and those that were longer and sort before it are left out.
 *   The caller promises that this member's value never changes past that length, so a store need not send the rest.
 */
export type Listing = 'none' | 'values' | { readonly from: string }

/** A set of members that each expire by themselves. Heartbeats are kept in one. */
export interface Roster {
  /** The value of each live member, by its name. */
  readonly members: ReadonlyMap<string, string>
  /** Since when, on the store's clock, the roster has existed without a break. It lasts as long as its longest `ttl`. */
  readonly since: number | undefined
  /** Given if, and only if, `members` is a `'values'` or `{ from }` {@link Listing}: how many there are in all. */
  readonly size?: number
}

/** What to change in a {@link Tally}, and what to ask of it. */
export interface TallyRequest {
  /** If there are any, the count rises by one, and each of these names is marked with the new count. */
  readonly bump: readonly string[]
  /** The names that `latest` reports on. */
  readonly ask: readonly string[]
  /** The tally lasts at least this many milliseconds from now. */
  readonly ttl: number
}

/**
 * A counter that remembers, for each name, its value when that name was last bumped. It tells a load whether
 * one of its tags was invalidated while it ran.
 */
export interface Tally {
  /** Minted by the store when the tally is created, so a tally that was lost is never mistaken for its successor. */
  readonly epoch: string
  /** How many requests have bumped a name since the tally was created. */
  readonly count: number
  /** The highest count at which one of the `ask` names was bumped, or 0. */
  readonly latest: number
}

/** What {@link Store.subscribe} calls. */
export interface Subscriber {
  /** A write to this key has applied, and named the channel in `notify`. */
  message(key: string): void
  /** The subscription is live. No message is missed from now until `down`. */
  up(): void
  /** The subscription was lost. Messages may be missed until the next `up`. */
  down(): void
  /** The subscription cannot be had, or could not be trusted. The store goes on trying, and may yet call `up`. */
  refused?(reason: StoreError): void
  /**
   * From a store that checks on its subscription. Unless this is called again, messages may be missed in `ms`, even
   * with no `down`: a process that was frozen runs its next request before it finds its connection gone.
   */
  confirmed?(ms: number): void
}
