import type { Budget } from './budget.js'
import type { Slot, SlotSource, Standby } from './slots.js'
import { SlotRequests } from './worklist.js'

// Taken in turn, a claim, a lock and a recheck leave a slot idle for three round trips before each call. Where the
// store is far, background jobs therefore take their locks and recheck their entries while earlier calls are running,
// and stand by for those calls' slots. A job that stands by holds a lock which a caller elsewhere may be waiting on,
// so only as many do as will have a slot within a round trip, and one that gets none soon lets go.

/** The lock, the recheck, and one to spare. */
const TRIPS_AHEAD = 3
/** Beside a call of more round trips than this, the three cost under a fifth of the budget. */
const LONGEST_CALL_TRIPS = 16
const MOST_FOR_EACH_SLOT = 8

/** The calls of one origin that are being made ready before they have a slot. */
export class Pipeline {
  /** Those that are ready. */
  readonly ready: SlotRequests
  #preparing = 0

  constructor(
    private readonly origin: SlotSource & {
      /** The median, once a call has succeeded. */
      readonly callTime: number | undefined
      readonly budget: Pick<Budget, 'grant' | 'roundTrip'>
    },
  ) {
    this.ready = new SlotRequests(origin)
  }

  /** How many calls it takes to keep one slot busy, besides the one that is in it. */
  get depth(): number {
    const { callTime, budget } = this.origin
    if (callTime === undefined || callTime >= LONGEST_CALL_TRIPS * budget.roundTrip) return 0
    return Math.min(MOST_FOR_EACH_SLOT, (TRIPS_AHEAD * budget.roundTrip) / callTime)
  }

  /** How many calls it takes to keep the slots busy that this instance may have, as far as the rate allows. */
  get capacity(): number {
    const { budget } = this.origin
    const { keep = 0, perSecond } = budget.grant ?? {}
    const calls = Math.ceil(keep * this.depth)
    if (perSecond === undefined) return calls
    return Math.min(calls, Math.floor((perSecond * TRIPS_AHEAD * budget.roundTrip) / 1000))
  }

  get hasRoom(): boolean {
    return this.#preparing + this.ready.size < this.capacity
  }

  join(): Standby {
    const { callTime = 0, budget } = this.origin
    const leave = (): void => void this.#preparing--
    const take = (): Promise<Slot | undefined> => {
      leave()
      return this.ready.takeWithin(callTime + TRIPS_AHEAD * budget.roundTrip)
    }
    this.#preparing++
    return { take, leave }
  }
}
