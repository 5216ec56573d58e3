import type { Listing, Roster, RosterChange, Tally, TallyRequest } from '../store.js'

interface Member {
  readonly value: string
  readonly expires: number
}

// `storeFrom` stores these two forms, so a later release must still read them.

export interface SavedRoster {
  readonly since: number
  readonly members: readonly (readonly [name: string, member: Member])[]
}

export interface SavedTally {
  readonly epoch: string
  readonly count: number
  readonly bumpedAt: readonly (readonly [name: string, count: number])[]
}

/** The state of one `Store.roster` key, while it is in memory. */
export class MemoryRoster {
  expires = 0
  readonly #since: number
  readonly #members = new Map<string, Member>()

  constructor(since: number) {
    this.#since = since
  }

  static restore({ since, members }: SavedRoster): MemoryRoster {
    const roster = new MemoryRoster(since)
    for (const [name, member] of members) roster.#members.set(name, member)
    return roster
  }

  save(): SavedRoster {
    return { since: this.#since, members: [...this.#members] }
  }

  change({ member, value, ttl }: RosterChange, now: number): void {
    if (value === null) {
      this.#members.delete(member)
      return
    }
    this.#members.set(member, { value, expires: now + ttl })
    this.expires = Math.max(this.expires, now + ttl)
  }

  list(now: number, listing?: Listing): Roster {
    const members = new Map<string, string>()
    for (const [member, { value, expires }] of this.#members) {
      if (expires > now) members.set(member, value)
      else this.#members.delete(member)
    }
    const since = this.#since
    if (listing === 'none') return { members: new Map(), since }
    return listing ? { members: shorten(members, listing), since, size: members.size } : { members, since }
  }
}

function shorten(
  members: ReadonlyMap<string, string>,
  listing: Exclude<Listing, 'none'>,
): Map<string, string> {
  if (listing === 'values') {
    const byValue = new Map([...members].map(([member, value]) => [value, member]))
    return new Map([...byValue].map(([value, member]) => [member, value]))
  }
  const { from } = listing
  const listed = [...members].filter(([, value]) => value.length <= from.length || value >= from)
  return new Map(listed.map(([member, value]) => [member, value.slice(0, from.length)]))
}

/** The state of one `Store.tally` key, while it is in memory. */
export class MemoryTally {
  expires = 0
  readonly #epoch: string
  readonly #bumpedAt = new Map<string, number>()
  #count = 0

  constructor(epoch: string) {
    this.#epoch = epoch
  }

  static restore({ epoch, count, bumpedAt }: SavedTally): MemoryTally {
    const tally = new MemoryTally(epoch)
    tally.#count = count
    for (const [name, at] of bumpedAt) tally.#bumpedAt.set(name, at)
    return tally
  }

  save(): SavedTally {
    return { epoch: this.#epoch, count: this.#count, bumpedAt: [...this.#bumpedAt] }
  }

  request({ bump, ask, ttl }: TallyRequest, now: number): Tally {
    this.expires = Math.max(this.expires, now + ttl)
    if (bump.length > 0) this.#count++
    for (const name of bump) this.#bumpedAt.set(name, this.#count)
    const latest = ask.reduce((highest, name) => Math.max(highest, this.#bumpedAt.get(name) ?? 0), 0)
    return { epoch: this.#epoch, count: this.#count, latest }
  }
}
