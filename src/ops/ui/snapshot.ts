// All that passes between the server and the page. The page compiles against it, so it imports nothing.

export interface Snapshot {
  readonly address: string
  readonly prefix: string
  readonly branch: string | undefined
  readonly readOnly: boolean
  /** On the server's clock, as are all times here. */
  readonly now: number
  /** The last that could be read. */
  readonly board: Board | undefined
  /** Why the latest read failed. */
  readonly problem: string | undefined
  /** Why the latest count of entries failed. */
  readonly countProblem: string | undefined
}

export interface Board {
  readonly at: number
  readonly instances: number
  /** Live instances whose heartbeat cannot be read. */
  readonly strangers: number
  /** Heartbeats have only just begun, or are not all back after a failure, so instances may be missing. */
  readonly isGathering: boolean
  /** Pauses and throttles that the store has lost. */
  readonly lost: readonly { readonly origin: string; readonly throttle: ThrottleView }[]
  readonly contracts: readonly ContractView[]
  /** Empty in a region that is not home. */
  readonly origins: readonly OriginView[]
  /** `null` for a fleet that has no regions. */
  readonly regions: RegionsView | null
}

export interface RegionsView {
  readonly here: string
  readonly home: string
  readonly maxLag: number
  readonly others: readonly {
    readonly name: string
    readonly lag: number | null
    readonly backlog: number
    readonly isBehind: boolean
    readonly isDropping: boolean
  }[]
}

export interface Point {
  readonly at: number
  /** `null` while it could not be read. */
  readonly value: number | null
  readonly limit?: number | null
}

export interface ContractView {
  readonly name: string
  /** Newest first. */
  readonly versions: readonly VersionView[]
  /** `undefined` until the first count. */
  readonly entries: EntriesView | undefined
  /** `undefined` if the registry has no readable record of it. */
  readonly history: HistoryView | undefined
  readonly verified: VerifiedView | undefined
}

export interface VerifiedView {
  readonly checked: number
  readonly wrong: number
  readonly repaired: number
  readonly windowMs: number
}

export interface VersionView {
  /** Such as `v3`, or the id of a shape under `auto`. */
  readonly name: string
  readonly instances: number
  readonly entries: number
  readonly retirement: 'live' | 'cached' | 'unknown' | 'safe' | 'retired' | 'auto'
  /** How long until `retirement` changes by itself. */
  readonly waitMs: number | undefined
  /** Why `retirement` is unknown, and what to do. */
  readonly advice?: string | undefined
  /** How long ago a shape went live. */
  readonly ageMs?: number | undefined
}

export interface EntriesView {
  readonly at: number
  readonly total: number
  /** How many were read, if not all. */
  readonly sample: number | undefined
  /** The name of the version that the rest is counted for. */
  readonly target: string | null
  /** Entries that a migration has to deal with: the others are replaced by their next read. */
  readonly fresh: number
  readonly complete: number
  readonly reload: number
  /** Those of which the store says too little, and that `pending` does not cover. */
  readonly unknown: number
  /** Stale or invalidated. With `fresh`, they make up the total. */
  readonly stale: number
  /** Unless it `isExact`, the count is an upper bound. */
  readonly pending: readonly { readonly path: string; readonly entries: number; readonly isExact: boolean }[]
  /** `complete` as a share of `fresh`. Empty if it has been the whole all along. */
  readonly progress: readonly Point[]
  /** The recent change in that share, for each millisecond, if there is a clear one. */
  readonly pace: number | undefined
  /** By the jobs that the fleet has counted. If it `isPartial`, some kind of job is not being done. */
  readonly timeLeft: {
    readonly seconds: number
    readonly jobsPerSecond: number
    readonly isPartial: boolean
    readonly isAtMost: boolean
  } | null
  /** Of the origins that it calls: whether one is paused, and whether one has calls in flight that no job count explains. */
  readonly isPaused: boolean
  readonly isCalling: boolean
  readonly backfill:
    | { readonly state: string; readonly completed: number; readonly failed: number }
    | undefined
}

export interface HistoryView {
  readonly compatibility: string
  /** Oldest first. */
  readonly versions: readonly {
    readonly version: number
    readonly id: string
    readonly isRetired: boolean
    readonly step: string
  }[]
  readonly fields: readonly {
    readonly path: string
    readonly type: string
    readonly events: readonly { readonly version: number; readonly source: string; readonly words: string }[]
  }[]
}

export interface Limits {
  readonly concurrency?: number | null | undefined
  readonly perSecond?: number | null | undefined
}

export interface ThrottleView extends Limits {
  readonly paused?: boolean | undefined
}

export interface OriginView extends Limits {
  readonly name: string
  readonly contracts: readonly string[]
  readonly inUse: number
  /** `uncounted` instances have used the origin, and are not in the figure. */
  readonly pace: { readonly callsPerSecond: number; readonly uncounted: number }
  /** The limits in the code. */
  readonly configured: Limits | null
  readonly throttle: ThrottleView | null
  /** The throttle allows more than the code does. */
  readonly raised: boolean
  readonly load: readonly Point[]
}

/** What is left out stays as it is. */
export interface Change {
  readonly origin: string
  readonly concurrency?: number | undefined
  readonly perSecond?: number | undefined
  readonly paused?: boolean | undefined
  readonly reset?: boolean | undefined
  /** Confirms a limit above the code's. */
  readonly yes?: boolean | undefined
}
