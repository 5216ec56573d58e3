import type { Cancel } from '../base/clock.js'
import { type Entry, idOf } from '../entry/format.js'
import { parseStored } from '../entry/parse.js'
import type { Slot } from '../origin/worklist.js'
import type { Seen } from '../store/link.js'
import type { Binding } from './binding.js'
import type { Job, Outcome, ReadyJob, Task } from './job.js'
import { giveUp, takeLocks } from './lease.js'

/** The entry to work on, or why there is no work. */
type Prepared = Entry | Outcome

interface Member {
  readonly job: Job
  lock: { readonly key: string; readonly bytes: Buffer; readonly stopRenewing: Cancel } | undefined
  /** `undefined` while the store has not said. */
  prepared: Prepared | undefined
}

const MOVED: Outcome = { kind: 'moved' }
const NO_STORE: Outcome = { kind: 'dropped', reason: 'store' }

/**
 * The jobs that share a slot: lock, recheck the entry, call. Each step goes to the store for all of them at
 * once, but each job has a lock of its own, since another instance may batch the same entries differently.
 */
export class JobBatch {
  readonly #members: readonly Member[]
  readonly #unlocks: Promise<unknown>[] = []

  constructor(
    private readonly binding: Binding,
    private readonly task: Task,
    jobs: readonly Job[],
    private readonly finish: (job: Job, outcome: Outcome) => void,
  ) {
    this.#members = jobs.map((job) => ({ job, lock: undefined, prepared: undefined }))
  }

  /** Resolves once every job has ended and its lock is gone. Never rejects. */
  async run(slot: Slot | undefined): Promise<void> {
    const end = this.binding.runtime.background.hold()
    await this.#recheck(await this.#lock(this.#members.filter(({ job }) => !job.waiter?.insists)))
    await this.#perform(slot)
    await Promise.all(this.#unlocks)
    end()
  }

  /** Gives the members that got their lock. */
  async #lock(members: readonly Member[]): Promise<Member[]> {
    const { runtime } = this.binding
    const start = runtime.keyspace.lock(`${this.task.name}:`)
    const keys = members.map(({ job }) => start + job.id)
    const results = await takeLocks(runtime, keys)
    return members.filter((member, at) => {
      const key = keys[at] as string
      const bytes = results[at]?.current
      if (!bytes) return false
      if (results[at]?.applied)
        member.lock = { key, bytes, stopRenewing: runtime.renewals.keepAlive(key, bytes) }
      else member.prepared = { kind: 'busy', key, lock: bytes }
      return member.lock !== undefined
    })
  }

  async #recheck(members: readonly Member[]): Promise<void> {
    const seen = await this.binding.runtime.doubts.readAll(members.map(({ job }) => job.item.storeKey))
    const opening = members.map((member, at) => this.#open(member, seen[at]))
    await Promise.all(opening.filter((it) => it !== undefined))
  }

  /** Gives a promise only if the entry cannot be opened at once. */
  #open(member: Member, seen: Seen): Promise<void> | void {
    if (seen === undefined) return
    try {
      const stored = seen && idOf(seen) === member.job.writeId ? parseStored(seen) : undefined
      const entry = stored?.type === 'entry' ? this.binding.unpacker.open(stored) : undefined
      if (!(entry instanceof Promise)) return this.#judge(member, entry)
      return entry.then((it) => this.#judge(member, it)).catch((error) => fail(member, error))
    } catch (error) {
      fail(member, error)
    }
  }

  #judge(member: Member, entry: Entry | undefined): void {
    const { job } = member
    const isNeeded = entry && (entry.bytes.length === job.length || this.task.isNeeded(entry, job))
    member.prepared = isNeeded ? entry : MOVED
  }

  #perform(slot: Slot | undefined): Promise<unknown> | undefined {
    const members: Member[] = []
    const ready: ReadyJob[] = []
    for (const member of this.#members) {
      const { job, prepared } = member
      // Locks only save duplicate work, so a caller does not go without an answer for want of the store.
      const state = prepared ?? job.waiter?.seen ?? NO_STORE
      if ('type' in state) {
        members.push(member)
        ready.push({ job, entry: state, isExact: prepared !== undefined })
      } else this.#settle(member, state)
    }
    if (ready.length === 0) return void slot?.release(false)
    return Promise.all(
      this.task.perform(ready, slot).map((outcome, at) =>
        outcome.then(
          (it) => this.#settle(members[at] as Member, it),
          (error) => this.#settle(members[at] as Member, { kind: 'failed', error }),
        ),
      ),
    )
  }

  #settle({ job, lock }: Member, outcome: Outcome): void {
    if (lock) {
      lock.stopRenewing()
      this.#unlocks.push(giveUp(this.binding.runtime, lock.key, lock.bytes))
    }
    this.finish(job, outcome)
  }
}

function fail(member: Member, error: unknown): void {
  member.prepared = { kind: 'failed', error }
}
