// An instance that is near the queue can change the ledger again before a farther one's compare-and-set arrives, and
// so can win every time. One that has tried for a second joins a roster, and all hold back for the oldest member.
// It is only a courtesy: nothing goes wrong if the roster is lost, or ignored.

import type { Clock, Random } from '../base/clock.js'
import type { StoreLink } from '../store/link.js'
import type { Roster, RosterChange } from '../store/store.js'
import type { QueueKeys } from './format.js'

interface PriorityParts {
  readonly link: StoreLink
  readonly keys: QueueKeys
  readonly clock: Clock
  readonly random: Random
}

/** Taking turns is slower than racing, so it is kept for changes that are getting nowhere. */
const PATIENCE_MS = 1000
/** How long an instance that dies in the roster holds up the rest. */
const LIFE_MS = 1000

/** One change's claim to go first. */
export class Priority {
  /** Whether the others were holding back for this change, when it last asked. */
  isFirst = false
  readonly #since: number
  #member: string | undefined

  constructor(private readonly parts: PriorityParts) {
    this.#since = parts.clock.now()
  }

  /** Gives false while a change that has waited longer is in the roster. */
  async mayTry(): Promise<boolean> {
    const { link, clock, random } = this.parts
    // The time comes first, so that members sort by it.
    if (clock.now() - this.#since >= PATIENCE_MS)
      this.#member ??= `${Math.floor(link.store.now())} ${random()}`
    const member = this.#member
    const { members } = await this.#roster(member ? { member, value: '', ttl: LIFE_MS } : undefined)
    const [first] = [...members.keys()].sort()
    this.isFirst = first !== undefined && first === member
    return first === undefined || this.isFirst
  }

  release(): void {
    if (this.#member) this.#roster({ member: this.#member, value: null, ttl: LIFE_MS }).catch(() => {})
  }

  #roster(change: RosterChange | undefined): Promise<Roster> {
    const { link, keys } = this.parts
    return link.call((store) => store.roster(keys.priority, change), keys.priority)
  }
}
