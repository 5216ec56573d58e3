import { andThen, type Soon } from '../../base/soon.js'
import { type Entry, idOf } from '../../entry/format.js'
import { entryIn } from '../../entry/parse.js'
import type { Slot } from '../../origin/slots.js'
import type { Seen } from '../../store/link.js'
import type { Holder, Lease } from '../entries/leases.js'
import type { Storage } from '../entries/stored.js'
import { ABANDONED, type Job, mayCall, type Outcome, type ReadyJob, type Task } from './job.js'

export interface BatchParts extends Pick<Storage, 'keyspace' | 'leases' | 'unconfirmed'> {
  unpack(entry: Entry): Soon<Entry>
}

interface Member {
  readonly job: Job
  lock: Lease | undefined
  /** The entry to work on, or why there is no work; `undefined` while the store has not said. */
  state: Entry | Outcome | undefined
}

const CHANGED: Outcome = { kind: 'changed' }
const NO_STORE: Outcome = { kind: 'dropped', reason: 'store' }

/** The jobs of a batch that have a call to make. They hold their locks. */
export interface ReadyBatch {
  readonly jobs: readonly Job[]
  /** Makes the call, and resolves once every job has ended. Never rejects. */
  perform(slot: Slot): Promise<unknown> | undefined
}

/**
 * Makes ready the jobs that are to share a slot: lock, then recheck the entry. Each stage goes to the store for all
 * of them at once, but each job has a lock of its own, since another instance may batch the same entries differently.
 * Those that turn out to have no call to make are finished. Never rejects.
 */
export async function prepareBatch(
  { keyspace, unconfirmed, unpack }: BatchParts,
  holder: Holder,
  task: Task,
  jobs: readonly Job[],
  finish: (job: Job, outcome: Outcome) => void,
): Promise<ReadyBatch> {
  const members = jobs.map((job): Member => ({ job, lock: undefined, state: undefined }))

  async function takeLocks(wanting: readonly Member[]): Promise<void> {
    const start = keyspace.lock(`${task.name}:`)
    for (const [at, taken] of (await holder.takeLocks(wanting.map(({ job }) => start + job.id))).entries()) {
      const member = wanting[at] as Member
      if (taken.type === 'lease') member.lock = taken
      else if (taken.current) member.state = { kind: 'busy', key: start + member.job.id, lock: taken.current }
    }
  }

  function recheck(member: Member, seen: Seen): Soon<unknown> {
    const { job } = member
    const judge = (entry: Entry | undefined): void => {
      try {
        member.state =
          entry && (entry.bytes.length === job.length || task.isNeeded(entry, job)) ? entry : CHANGED
      } catch (error) {
        member.state = { kind: 'failed', error }
      }
    }
    const stored = seen && idOf(seen) === job.writeId ? entryIn(seen) : undefined
    return seen !== undefined && andThen(stored && unpack(stored), judge)
  }

  function settle({ job, lock }: Pick<Member, 'job' | 'lock'>, outcome: Outcome): void {
    if (lock) holder.release(lock)
    finish(job, outcome)
  }

  await takeLocks(members.filter(({ job }) => !job.waiters?.skipsLock))
  const locked = members.filter((member) => member.lock)
  const seen = await unconfirmed.readAll(locked.map(({ job }) => job.item.storeKey))
  await Promise.all(locked.map((member, at) => recheck(member, seen[at])).filter((it) => it))

  const ready: (ReadyJob & Pick<Member, 'lock'>)[] = []
  for (const member of members) {
    const { job, lock } = member
    // Only a caller who still waits may take a job over its budget.
    const isAbandoned = job.isOverBudget && !job.waiters?.count
    // Locks only save duplicate work, so a caller does not go without an answer for want of the store.
    const state = isAbandoned ? ABANDONED : (member.state ?? job.waiters?.seen ?? NO_STORE)
    if ('type' in state)
      ready.push({ job, lock, item: job.item, entry: state, isExact: member.state !== undefined })
    else settle(member, state)
  }

  function perform(slot: Slot): Promise<unknown> | undefined {
    if (ready.length === 0 || !mayCall(ready, slot)) {
      for (const member of ready) settle(member, ABANDONED)
      return void slot.release(false)
    }
    const outcomes = task.perform(ready, slot)
    return Promise.all(
      ready.map((member, at) =>
        outcomes[at]?.then(
          (it) => settle(member, it),
          (error) => settle(member, { kind: 'failed', error }),
        ),
      ),
    )
  }
  return { jobs: ready.map(({ job }) => job), perform }
}
