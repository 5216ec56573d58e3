import { type Clock, systemClock, waitAtMost } from '../../base/clock.js'
import { TurnoverMap } from '../../base/turnover-map.js'
import { IS_ON_WORKERS } from '../../base/workers.js'
import { type LayerDraft, sizeOrFloor } from '../../entry/serialize.js'
import { LARGE_BYTES } from '../../store/value-sizes.js'
import type { Entries } from './entries.js'

// A miss answers its readers without waiting for the store to acknowledge its commit. That changes nothing about
// what is stored: the commit still applies only over its lease, which is renewed until then. It does let the caller
// come back before the commit has landed. A `set` or a delete needs no care, since it voids the lease if it is first.
// A read, an `expire` or a scan would find the lease in place of the entry, so each waits for the commit.

/** What the pending commits of one client may hold. Past it, readers wait for their commits, which slows the misses. */
const MAX_PENDING_BYTES = 8 * 1024 * 1024
/** Allows for what a commit holds beside its bytes, and keeps the count within what the link sends in one turn. */
const LEAST_BYTES = 8 * 1024

/** A load's commit that is on its way to the store. */
interface PendingCommit {
  /** The `identity` of its store. */
  readonly store: string | undefined
  readonly ended: Promise<unknown>
}

/** By store key. The clients of a process share this, so that each finds what another has just loaded. */
const IN_PROCESS = new TurnoverMap<string, PendingCommit>()

/** A client's commits that may land after their readers have been answered. */
export class PendingCommits {
  readonly #byKey: TurnoverMap<string, PendingCommit>
  #bytes = 0
  readonly #answers: (() => void)[] = []

  constructor(
    private readonly store: string | undefined,
    private readonly clock: Clock,
    private readonly storeTimeout: number,
  ) {
    // A client on a simulated clock stands for a process of its own. On Workers, no request may wait for another.
    this.#byKey = clock === systemClock && !IS_ON_WORKERS ? IN_PROCESS : new TurnoverMap()
  }

  /**
   * Calls `answer` once the commit's first command has been sent, and gives a function to call when it has ended.
   * Gives `undefined` if the readers must wait for that end: there is no room, the entry is so large that it may
   * queue behind others, or another commit is pending under the same key.
   */
  add(
    key: string,
    layers: readonly LayerDraft[],
    ended: Promise<unknown>,
    answer: () => void,
  ): (() => void) | undefined {
    const bytes = sizeOrFloor(layers, LEAST_BYTES)
    if (bytes >= LARGE_BYTES || this.#bytes + bytes > MAX_PENDING_BYTES || this.#byKey.get(key))
      return undefined
    this.#bytes += bytes
    this.#byKey.set(key, { store: this.store, ended })
    if (this.#answers.push(answer) === 1) this.clock.defer(this.#answerOnceSent)
    return () => {
      this.#bytes -= bytes
      this.#byKey.delete(key)
    }
  }

  /** Waits for a key's commit, for `storeTimeout` at most; `undefined` if it has none. */
  landed(key: string): Promise<void> | undefined {
    const commit = this.#byKey.size === 0 ? undefined : this.#byKey.get(key)
    if (!commit || commit.store !== this.store) return undefined
    return waitAtMost(this.clock, this.storeTimeout, commit.ended)
  }

  /** Like `landed` for every key, before a scan. */
  allLanded(): Promise<unknown> | undefined {
    const waits = this.#byKey.entries().flatMap(([key]) => this.landed(key) ?? [])
    return waits.length > 0 ? Promise.all(waits) : undefined
  }

  /**
   * The link sends a write at the end of its turn, and node-redis passes it to the socket a turn later. From then
   * on it reaches the store even if the caller ends the process, or its host freezes it.
   */
  readonly #answerOnceSent = (): void => {
    const answers = this.#answers.splice(0)
    this.clock.defer(() => {
      for (const answer of answers) answer()
    })
  }
}

/** Entries in which a client finds what the misses of its process have loaded. */
export function afterCommits(inner: Entries, commits: PendingCommits): Entries {
  return {
    ...inner,
    fetch: (item) =>
      /* @fence read-awaits-commit */ commits.landed(item.storeKey)?.then(() => inner.fetch(item)) ??
      inner.fetch(item),
    expire: (item) => commits.landed(item.storeKey)?.then(() => inner.expire(item)) ?? inner.expire(item),
  }
}
