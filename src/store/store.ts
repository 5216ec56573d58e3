/**
 * What stillwarm needs from a store: a few operations, each atomic on one key, over bytes that the
 * store does not interpret. Batching, deadlines and retries are the caller's job.
 */
export interface Store {
  /** The store's own clock in epoch milliseconds, as best known here. It orders a fleet whose clocks differ. */
  now(): number
  /** Its answers come over a network, so awaiting one lets the event loop run. */
  readonly isRemote?: boolean | undefined
  /** If present, the keys of one `read` or `write` must all give the same number (a cluster's slot). */
  readonly partition?: ((key: string) => number) | undefined
  /** If present, names the server that holds a key, so that one that falls silent is bypassed alone. */
  readonly shard?: ((key: string) => string | undefined) | undefined
  /** The bytes under each key, in order. Callers do not change them. */
  read(keys: readonly string[]): Promise<(Buffer | null)[]>
  /** Applies the writes in order, each atomically. */
  write(writes: readonly Write[]): Promise<WriteResult[]>
  /** One page of the keys that start with `prefix`. Every key that exists throughout comes at least once. */
  scan(prefix: string, cursor: string | undefined, count: number): Promise<ScanPage>
  /** Tells an origin's budget what one instance holds and wants, and takes what can be granted. */
  claim(key: string, claim: Claim): Promise<Grant>
  /** Lists a roster's live members, after adding, renewing or removing `change`'s. */
  roster(key: string, change?: RosterChange): Promise<Roster>
  /** Advances a tally for the `bump` names, if there are any, then reports on the `ask` names. */
  tally(key: string, request: TallyRequest): Promise<Tally>
  /** Listens for the keys of writes that name this channel in `notify`, until the result is called. */
  subscribe(channel: string, subscriber: Subscriber): () => void
  /** Marks the store as used by one more client. Connections that it opened close with the last release. */
  retain(): () => Promise<void>
}

/** What a key must hold for a write to apply. */
export type Condition = 'always' | 'absent' | { readonly startsWith: Buffer; readonly length?: number }

/** How many bytes the store mints for `mint` and `pin`. */
export const TOKEN_BYTES = 8

export type Write = {
  readonly key: string
  readonly when: Condition
  /** A channel that is sent `key` if the write applies. */
  readonly notify?: string | undefined
} & (
  | {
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

export interface WriteResult {
  readonly applied: boolean
  /** See `NO_ROOM`. */
  readonly full?: boolean
  /** What the key holds now, after a refusal, a `mint` or a `pin`. Otherwise `null`. */
  readonly current: Buffer | null
  /** After an `inspect`: the milliseconds until the key expires, or `Infinity`. */
  readonly life?: number
  /**
   * The store had to send this write apart from the rest of its batch, through a client that may resend it.
   * A receipt in the same batch then says nothing about how often this write ran.
   * @internal
   */
  readonly wasSentAlone?: boolean
}

/** The result of a write whose condition held, but for which there is no room. The key is left as it was. */
export const NO_ROOM: WriteResult = Object.freeze({ applied: false, current: null, full: true })

export interface ScanPage {
  readonly keys: string[]
  /** Where to go on from, in any process; `undefined` at the end. */
  readonly cursor: string | undefined
}

/**
 * An instance states its whole position each time, so a claim that is lost or repeated cannot leak a
 * slot or free one twice.
 */
export interface Claim {
  readonly instance: string
  /** Rises from 1 with each claim. One that is not above the instance's last, or is 0, only gets a report. */
  readonly sequence: number
  /** Slots that the instance is still using. They lapse, with those granted, after `ttl`. */
  readonly held: number
  readonly ttl: number
  /** Slots wanted for waiting callers. Other instances' background work yields to these. */
  readonly urgent: number
  /** Slots wanted for background work. */
  readonly background: number
  /** This instance's limits. The lowest that any instance stated in the last `LIMIT_MEMORY_MS` apply. */
  readonly concurrency: number
  readonly perSecond: number | undefined
  /** An operator's limits. For this claim they replace the lowest, and they are not remembered. */
  readonly throttle?:
    | { readonly concurrency?: number | undefined; readonly perSecond?: number | undefined }
    | undefined
}

/** How long an instance's limits count after its last claim. */
export const LIMIT_MEMORY_MS = 30_000

/** How long a want that was not granted holds others back. An instance that still wants asks sooner. */
export const WANT_MEMORY_MS = 250

export interface Grant {
  /** Slots granted on top of `held`. They serve the urgent want first. */
  readonly granted: number
  /** The limits that applied. */
  readonly concurrency: number
  readonly perSecond: number | undefined
  /** Slots held across the fleet, these included. */
  readonly inUse: number
  /** Instances whose limits count, this one included. */
  readonly instances: number
}

export interface RosterChange {
  readonly member: string
  /** `null` removes the member. */
  readonly value: string | null
  readonly ttl: number
}

export interface Roster {
  readonly members: ReadonlyMap<string, string>
  /** Since when, on the store's clock, the roster has existed without a break. It lasts as long as its longest `ttl`. */
  readonly since: number | undefined
}

export interface TallyRequest {
  readonly bump: readonly string[]
  readonly ask: readonly string[]
  /** Every request makes the tally last this much longer. */
  readonly ttl: number
}

/** A counter that remembers, for each name, its value when that name was last bumped. */
export interface Tally {
  /** Minted by the store when the tally is created, so a tally that was lost is never mistaken for its successor. */
  readonly epoch: string
  readonly count: number
  /** The highest count at which one of the `ask` names was bumped, or 0. */
  readonly latest: number
}

export interface Subscriber {
  message(key: string): void
  /** From now on no message is missed. */
  up(): void
  /** Messages may be missed until the next `up`. */
  down(): void
}
