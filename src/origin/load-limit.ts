import { type Clock, nextTurn } from '../base/clock.js'
import { LimitError } from '../base/errors.js'
import type { StoreLink } from '../store/link.js'
import { bothSlots, type Slot, type SlotSource, type Waiting } from './slots.js'
import { SlotRequests } from './worklist.js'

export interface LoadLimitOptions {
  readonly contract: string
  readonly maxLoads: number
  readonly timeout: number
  readonly clock: Clock
  readonly link: Pick<StoreLink, 'settled'>
  /** Every limit of the client that has jobs waiting, for its counts and for `close`. */
  readonly busy: Set<LoadLimit>
}

/**
 * Holds one cache to `maxLoads` calls at once in this process.
 *
 * If every slot's call waited for a read of its own, and those reads waited for slots, nothing would ever end.
 * So a blocked call does not count against the reads that calls wait for. It still counts against all others.
 */
export class LoadLimit implements SlotSource {
  readonly clock: Clock
  readonly maxWait: number
  readonly congestedAfter = 100
  readonly refusal = undefined
  readonly #requests: SlotRequests = new SlotRequests(this)
  readonly #lists = new Set<Waiting>()
  #running = 0
  #blocked = 0
  #inBackground = 0
  #isGathering = false
  #isGranting = false

  constructor(private readonly options: LoadLimitOptions) {
    this.clock = options.clock
    this.maxWait = options.timeout
  }

  get queued(): number {
    return [...this.#lists].reduce((sum, list) => sum + list.size, 0)
  }

  takeFree(isNested: boolean): Slot | undefined {
    return this.#hasRoom(isNested) ? this.#take(false) : undefined
  }

  /** For a call that has a slot of a budget, and needs one here too. If none comes, that slot is released. */
  alongside(budget: Slot, priority: 'urgent' | 'first'): Promise<Slot> {
    return this.#requests.take(priority).then(
      (load) => bothSlots(budget, load as Slot),
      (error) => {
        budget.release(false)
        throw error
      },
    )
  }

  request(list: Waiting, isUrgent: boolean): void {
    this.#lists.add(list)
    this.options.busy.add(this)
    if (isUrgent && list.batchSize === 1) this.#grant()
    else if (!this.#isGathering) this.#gather(list.batchSize > 1)
  }

  overdue(): LimitError {
    const { contract, maxLoads, timeout } = this.options
    return new LimitError(
      `${contract}: maxLoads (${maxLoads}) loads are running, and this one's turn did not come within timeout (${timeout} ms).`,
    )
  }

  close(): void {
    for (const list of this.#lists) list.dropBackground('closed')
  }

  /** The reads of one tick come back in several commands, and some take a second trip. A bulk call waits for all. */
  async #gather(isBulk: boolean): Promise<void> {
    this.#isGathering = true
    for (let trips = isBulk ? 2 : 0; trips > 0; trips--) {
      await nextTurn(this.clock)
      await this.options.link.settled()
    }
    await nextTurn(this.clock)
    this.#isGathering = false
    this.#grant()
  }

  #grant(): void {
    // A job can give its slot back before `runNext` returns, and the loop below then passes it on.
    if (this.#isGranting || this.#lists.size === 0) return
    this.#isGranting = true
    for (let list = this.#nextList(); list; list = this.#nextList()) {
      this.#lists.delete(list)
      this.#lists.add(list)
      list.runNext(this.#take(list.urgentCalls === 0))
    }
    this.#isGranting = false
    for (const list of this.#lists) if (list.size === 0) this.#lists.delete(list)
    if (this.#lists.size === 0) this.options.busy.delete(this)
  }

  /** Background work keeps to half of the slots, so that a miss does not queue behind it. */
  #nextList(): Waiting | undefined {
    const lists = [...this.#lists]
    const nested = this.#hasRoom(true) ? lists.find((list) => list.hasNested) : undefined
    if (nested || !this.#hasRoom(false)) return nested
    const mayRunBackground = this.#inBackground < this.options.maxLoads / 2
    return lists.find((it) => it.urgentCalls > 0) ?? lists.find((it) => mayRunBackground && it.size > 0)
  }

  #hasRoom(isNested: boolean): boolean {
    return this.#running - (isNested ? /* @fence nested-progress */ this.#blocked : 0) < this.options.maxLoads
  }

  #take(isBackground: boolean): Slot {
    let state: 'running' | 'blocked' | 'released' = 'running'
    const become = (next: typeof state): void => {
      if (state === 'released') return
      this.#blocked += Number(next === 'blocked') - Number(state === 'blocked')
      state = next
      if (next === 'released') this.#running--
      if (next === 'released' && isBackground) this.#inBackground--
      this.#grant()
    }
    this.#running++
    if (isBackground) this.#inBackground++
    return {
      setBlocked: (isBlocked) => become(isBlocked ? 'blocked' : 'running'),
      release: () => become('released'),
    }
  }
}
