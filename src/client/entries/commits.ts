import { type Clock, waitAtMost } from '../../base/clock.js'
import { TurnoverMap } from '../../base/turnover-map.js'
import { type LayerDraft, sizeOrFloor } from '../../entry/serialize.js'
import { LARGE_BYTES } from '../../store/value-sizes.js'
import type { Entries } from './entries.js'

// A miss answers its readers without waiting for the store to acknowledge its commit. That changes nothing about
// what is stored: the commit still applies only over its lease, which is renewed until then. It does let the caller
// come back before the commit has landed. A `set` or a delete needs no care, since it voids the lease if it is first.
// A read or an `expire` would find the lease in place of the entry, so each waits for the commit.

/** What the pending commits of one client may hold. Past it, readers wait for their commits, which slows the misses. */
const MAX_PENDING_BYTES = 8 * 1024 * 1024
/** Allows for what a commit holds beside its bytes, and keeps the count within what the link sends in one turn. */
const LEAST_BYTES = 8 * 1024

/** A load's commit that is on its way to the store. */
export interface PendingCommit {
  readonly key: string
  readonly bytes: number
  readonly ended: Promise<unknown>
}

/** A client's commits that may land after their readers have been answered. */
export class PendingCommits {
  readonly #byKey = new TurnoverMap<string, PendingCommit>()
  #bytes = 0
  #isFirst = true
  #answers: (() => void)[] = []

  constructor(
    private readonly clock: Clock,
    private readonly storeTimeout: number,
  ) {}

  /**
   * Calls `answer` once the commit has been sent, or if it `hasSteps` to take first, once they have begun. `remove`
   * the result when it has ended. Gives `undefined` if the readers must wait for that: there is no room, or the
   * entry is so large that it may queue behind others.
   */
  add(
    key: string,
    layers: readonly LayerDraft[],
    hasSteps: boolean,
    ended: Promise<unknown>,
    answer: () => void,
  ): PendingCommit | undefined {
    // `process.exit` would cut such steps short, and a client's first miss may be a script's only one.
    if (hasSteps && this.#isFirst) {
      ended.then(this.#endFirst, this.#endFirst)
      return undefined
    }
    const bytes = sizeOrFloor(layers, LEAST_BYTES)
    if (bytes >= LARGE_BYTES || this.#bytes + bytes > MAX_PENDING_BYTES) return undefined
    const commit = { key, bytes, ended }
    this.#bytes += bytes
    this.#byKey.set(key, commit)
    if (this.#answers.push(answer) === 1) this.clock.defer(this.#answerOnceSent)
    return commit
  }

  remove(commit: PendingCommit): void {
    this.#endFirst()
    this.#bytes -= commit.bytes
    if (this.#byKey.get(commit.key) === commit) this.#byKey.delete(commit.key)
  }

  /** Waits for a key's commit, for `storeTimeout` at most; `undefined` if it has none. */
  landed(key: string): Promise<void> | undefined {
    const commit = this.#byKey.size === 0 ? undefined : this.#byKey.get(key)
    return commit && waitAtMost(this.clock, this.storeTimeout, commit.ended)
  }

  readonly #endFirst = (): void => {
    this.#isFirst = false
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

/** Entries in which a client finds what its own misses have loaded. */
export function afterCommits(inner: Entries, commits: PendingCommits): Entries {
  return {
    ...inner,
    fetch: (item) =>
      /* @fence read-awaits-commit */ commits.landed(item.storeKey)?.then(() => inner.fetch(item)) ??
      inner.fetch(item),
    expire: (item) => commits.landed(item.storeKey)?.then(() => inner.expire(item)) ?? inner.expire(item),
  }
}
