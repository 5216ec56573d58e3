import { type Claim, type Grant, LIMIT_MEMORY_MS, WANT_MEMORY_MS } from '../store.js'

// The claim script in ../redis/ follows this file step by step. Change them together.

/**
 * `perSecond` is split between the bucket's refill and its burst (on top of one token), so that a second
 * which begins with a full bucket still stays within it. The burst is what 30 ms without a claim save up.
 */
export const REFILL_SHARE = 0.96
export const BURST_SHARE = 0.03

/**
 * So many instances queue for background slots, and poll. The rest are each given a time to come back, a turn apart,
 * so that a large fleet asks no more often than a small one.
 */
export const QUEUE_PLACES = 5
export const SHORTEST_TURN_MS = 10
export const LONGEST_ABSENCE_MS = 10_000
/**
 * A call begins up to this many round trips after its grant. Calls that were granted in a little over a second can
 * thus begin within one, so each takes that much more than one token.
 */
export const LAG_TRIPS = 2.5

/** What an instance asked for and did not get. The lowest ticket has gone longest without a grant. */
interface Want {
  readonly slots: number
  readonly ticket: number
}

/** An instance's last claim, and what came of it. */
interface Position {
  readonly at: number
  readonly sequence: number
  readonly concurrency: number
  readonly perSecond: number
  held: number
  readonly heldUntil: number
  urgent: Want
  background: Want
  /** It can be sent away from the queue. Release 0.1.0 cannot, and so takes none of the places. */
  readonly isPatient?: boolean
}

const NO_WANT: Want = { slots: 0, ticket: 0 }

/** A budget as plain data. `storeFrom` stores this, so a later release must still read it. */
export interface SavedBudget {
  readonly positions: readonly (readonly [instance: string, position: Position])[]
  readonly tickets: number
  readonly spent: number
  readonly spentAt: number
  readonly lastTurn?: number
}

/** One origin's slots and rate, shared by a fleet. The memory store and `storeFrom` both schedule by it. */
export class Budget {
  expires = 0
  readonly #positions = new Map<string, Position>()
  #tickets = 0
  /** Tokens missing from the bucket at `#spentAt`. */
  #spent = 0
  #spentAt = 0
  /** When the instance that was last sent away is to come back. */
  #lastTurn = 0

  static restore({ positions, tickets, spent, spentAt, lastTurn = 0 }: SavedBudget): Budget {
    const budget = new Budget()
    for (const [instance, position] of positions) budget.#positions.set(instance, position)
    budget.#tickets = tickets
    budget.#spent = spent
    budget.#spentAt = spentAt
    budget.#lastTurn = lastTurn
    return budget
  }

  save(): SavedBudget {
    return {
      positions: [...this.#positions],
      tickets: this.#tickets,
      spent: this.#spent,
      spentAt: this.#spentAt,
      lastTurn: this.#lastTurn,
    }
  }

  claim(claim: Claim, now: number): Grant {
    this.#forget(now)
    const last = this.#positions.get(claim.instance)
    if (last && claim.sequence <= last.sequence) return this.#report(claim, last, 0, now)

    const mine: Position = {
      at: now,
      sequence: claim.sequence,
      concurrency: claim.concurrency,
      perSecond: claim.perSecond ?? Infinity,
      held: claim.held,
      heldUntil: now + claim.ttl,
      urgent: NO_WANT,
      background: NO_WANT,
      isPatient: claim.roundTrip !== undefined,
    }
    if (claim.sequence === 0) return this.#report(claim, mine, 0, now)
    this.#positions.set(claim.instance, mine)
    const { concurrency, perSecond, inUse } = this.#report(claim, mine, 0, now)
    const others = [...this.#positions.values()].filter((other) => other !== mine)
    const cost = 1 + (LAG_TRIPS * (claim.roundTrip ?? 0)) / 1000
    const tokens = this.#tokens(perSecond, cost, now)
    let room = Math.min(concurrency - inUse, tokens)
    let owedInAll = 0

    for (const kind of ['urgent', 'background'] as const) {
      const rivals = others.filter((other) => other[kind].slots > 0)
      const share = concurrency / (rivals.length + 1)
      const ticket = last?.[kind].slots ? last[kind].ticket : ++this.#tickets
      // An instance that claims as it frees a slot would always beat those that poll, so rivals are owed a
      // due. Up to its own due it yields to those who have waited longer, and beyond that to all.
      const due = Math.max(1, Math.floor(share))
      let owed = 0
      let owedFirst = 0
      for (const { held, [kind]: want } of rivals) {
        const lack = clamp(due - held, want.slots)
        owed += lack
        if (want.ticket < ticket) owedFirst += lack
      }
      const withinDue = Math.min(room - owedFirst, due - mine.held)
      const beyondDue = Math.min(room - owed, Math.ceil(share) - mine.held)
      const taken = clamp(Math.max(withinDue, beyondDue), claim[kind])
      mine.held += taken
      mine[kind] = { slots: claim[kind] - taken, ticket: taken > 0 ? ++this.#tickets : ticket }
      // Background work gets what is left after every urgent want, met or not.
      const wanted = rivals.reduce((sum, rival) => sum + rival[kind].slots, 0)
      room -= wanted + claim[kind]
      owedInAll += kind === 'urgent' ? wanted : owed
    }

    const granted = mine.held - claim.held
    const hasPlace = granted === 0 && Boolean(last?.background.slots)
    const askAgainIn = hasPlace ? 0 : this.#sendAway(mine, others, claim.roundTrip ?? 0, granted > 0)
    const keep = askAgainIn > 0 ? 0 : Math.max(0, concurrency - (inUse - claim.held) - owedInAll)
    const reuses = keep > 0 ? clamp(tokens - granted - owedInAll, claim.ahead ?? 0) : 0
    let life = Math.max(LIMIT_MEMORY_MS, mine.held > 0 ? claim.ttl : 0)
    if (perSecond !== undefined) {
      // @fence budget-rate
      this.#spent += (granted + reuses) * cost
      life = Math.max(life, (1000 * this.#spent) / (REFILL_SHARE * perSecond))
    }
    this.expires = Math.max(this.expires, now + life)
    const grant = this.#report(claim, mine, granted, now)
    if (!mine.isPatient) return grant
    const isBefore = ({ urgent, background }: Position): boolean =>
      mine.urgent.slots > 0
        ? urgent.slots > 0 && urgent.ticket < mine.urgent.ticket
        : urgent.slots + background.slots > 0
    const waiting = others.filter(isBefore).length
    return { ...grant, waiting, askAgainIn, reuses, keep }
  }

  /** Takes a background want out of a full queue, and gives the milliseconds until its turn; otherwise 0. */
  #sendAway(mine: Position, others: readonly Position[], roundTrip: number, wasServed: boolean): number {
    const queued = others.filter((it) => it.isPatient && it.background.slots > 0).length
    // One that was served leaves the last place free, or those who come back would never find one.
    const places = QUEUE_PLACES - Number(wasServed)
    if (!mine.isPatient || mine.background.slots === 0 || queued < places) return 0
    mine.background = NO_WANT
    // A store that is slow to answer, as one is whose instances compete for a row, is asked less often.
    const turn = Math.max(SHORTEST_TURN_MS, Math.ceil(2 * roundTrip))
    const wait = Math.min(Math.max(0, this.#lastTurn - mine.at) + turn, LONGEST_ABSENCE_MS)
    this.#lastTurn = mine.at + wait
    return wait
  }

  #forget(now: number): void {
    for (const [instance, position] of this.#positions) {
      if (now >= position.heldUntil) position.held = 0
      if (now >= position.at + WANT_MEMORY_MS) position.urgent = position.background = NO_WANT
      if (now >= position.at + LIMIT_MEMORY_MS && position.held === 0) this.#positions.delete(instance)
    }
  }

  /** Refills the bucket, and counts the calls that it has tokens for. */
  #tokens(perSecond: number | undefined, cost: number, now: number): number {
    if (perSecond === undefined) return Infinity
    const capacity = 1 + BURST_SHARE * perSecond
    const refill = (Math.max(0, now - this.#spentAt) * REFILL_SHARE * perSecond) / 1000
    this.#spent = clamp(this.#spent - refill, capacity)
    this.#spentAt = now
    const left = capacity - this.#spent
    // The bucket of a low rate may never hold a call's whole cost.
    return left < 1 ? 0 : Math.max(1, Math.floor(left / cost))
  }

  #report({ throttle }: Claim, mine: Position, granted: number, now: number): Grant {
    let { concurrency, perSecond } = mine
    let inUse = mine.held
    let instances = 1
    for (const position of this.#positions.values()) {
      if (position === mine) continue
      // @fence fleet-slots
      inUse += position.held
      if (now >= position.at + LIMIT_MEMORY_MS) continue
      instances++
      concurrency = Math.min(concurrency, position.concurrency)
      perSecond = Math.min(perSecond, position.perSecond)
    }
    concurrency = throttle?.concurrency ?? concurrency
    perSecond = throttle?.perSecond ?? perSecond
    return { granted, concurrency, perSecond: perSecond < Infinity ? perSecond : undefined, inUse, instances }
  }
}

function clamp(value: number, most: number): number {
  return Math.max(0, Math.min(value, most))
}
