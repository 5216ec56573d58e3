import type { Roster, RosterChange, Tally, TallyRequest } from '../store.js'

/** The memory store's state for one `Store.roster` key. */
export class MemoryRoster {
  expires = 0
  readonly #since: number
  readonly #members = new Map<string, { readonly value: string; readonly expires: number }>()

  constructor(since: number) {
    this.#since = since
  }

  change({ member, value, ttl }: RosterChange, now: number): void {
    if (value === null) {
      this.#members.delete(member)
      return
    }
    this.#members.set(member, { value, expires: now + ttl })
    this.expires = Math.max(this.expires, now + ttl)
  }

  list(now: number): Roster {
    const members = new Map<string, string>()
    for (const [member, { value, expires }] of this.#members) {
      if (expires > now) members.set(member, value)
      else this.#members.delete(member)
    }
    return { members, since: this.#since }
  }
}

/** The memory store's state for one `Store.tally` key. */
export class MemoryTally {
  expires = 0
  readonly #epoch: string
  readonly #bumpedAt = new Map<string, number>()
  #count = 0

  constructor(epoch: string) {
    this.#epoch = epoch
  }

  request({ bump, ask, ttl }: TallyRequest, now: number): Tally {
    this.expires = Math.max(this.expires, now + ttl)
    if (bump.length > 0) this.#count++
    for (const name of bump) this.#bumpedAt.set(name, this.#count)
    const latest = ask.reduce((highest, name) => Math.max(highest, this.#bumpedAt.get(name) ?? 0), 0)
    return { epoch: this.#epoch, count: this.#count, latest }
  }
}
