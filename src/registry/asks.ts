import { unchanged } from '../store/condition.js'
import type { Keyspace } from '../store/keyspace.js'
import type { Seen, StoreLink } from '../store/link.js'
import { ROLL_CALL_MS, rosterKeys } from './fleet.js'

// A cache with no loader asks the fleet to complete the entries that it cannot use. Each version and shape of a
// contract has one list of asks, in a key of its own. Nobody polls a list until a flag says that it is in use. The
// flag is a member of the roster of builds, which every heartbeat fetches anyway, and which readers of builds skip.

/** Whose asks a list holds. */
export interface Asker {
  readonly contract: string
  readonly number: number
  readonly shapeId: string
}

export interface Ask {
  /** The item's key, as it stands in the store after the contract's name. */
  readonly key: string
  /** On the store's clock. */
  readonly at: number
  /** Set if the entry lacks a whole value for the asker, and not only fields. */
  readonly whole?: true | undefined
  /** The kinds of instance that have tried and could not help. They leave the ask to others. */
  readonly declined?: readonly string[] | undefined
}

export const MAX_ASKS = 2000
const MAX_LIST_BYTES = 160_000
/** An ask that nobody has taken by then, in a fleet that may be idle, is dropped. A later read makes it again. */
const ASK_TTL_MS = ROLL_CALL_MS
const MAX_RACES = 8

function nameOf({ contract, number, shapeId }: Asker): string {
  return `asks:${number}:${shapeId}:${contract}`
}

/** The askers whose flags are among these members of the roster of builds. */
export function askersAmong(members: Iterable<string>): Asker[] {
  return [...members].flatMap((member) => {
    const [, number, shapeId, contract] = /^asks:(\d+):(\w+):(.+)$/.exec(member) ?? []
    return shapeId && contract ? [{ contract, number: Number(number), shapeId }] : []
  })
}

/** One list in the store: at most one ask for each key, and the newest if there is no room for all. */
export class AskList {
  readonly key: string

  constructor(
    private readonly link: StoreLink,
    private readonly keyspace: Keyspace,
    private readonly asker: Asker,
  ) {
    this.key = keyspace.control(nameOf(asker))
  }

  /** Has the next heartbeats tell their instances of the list. Gives false if the store fails. */
  flag(): Promise<boolean> {
    const change = { member: nameOf(this.asker), value: 'flag', ttl: ROLL_CALL_MS, listing: 'none' } as const
    return this.link
      .call((store) => store.roster(rosterKeys(this.keyspace).builds, change))
      .then(
        () => true,
        () => false,
      )
  }

  /** Gives false if the store did not take them. */
  add(asks: readonly Ask[]): Promise<boolean> {
    return this.#edit(null, (listed) => [
      ...new Map([...listed, ...asks].map((ask) => [ask.key, ask])).values(),
    ])
  }

  /** Removes and gives the first asks that this kind of instance has not declined. */
  async take(count: number, kind: string): Promise<Ask[]> {
    let taken = new Set<Ask>()
    const isTaken = await this.#edit(await this.link.read(this.key), (listed) => {
      taken = new Set(listed.filter(({ declined }) => !declined?.includes(kind)).slice(0, count))
      return taken.size > 0 ? listed.filter((ask) => !taken.has(ask)) : undefined
    })
    return isTaken ? [...taken] : []
  }

  /** Swaps the list for an edited one, starting from a guess of what the key holds. */
  async #edit(guess: Seen, edit: (listed: Ask[]) => Ask[] | undefined): Promise<boolean> {
    for (let seen = guess, races = 0; seen !== undefined && races < MAX_RACES; races++) {
      const since = this.link.store.now() - ASK_TTL_MS
      const edited = edit(decode(seen).filter(({ at }) => at > since))
      if (!edited) return false
      const target = { key: this.key, when: unchanged(seen) }
      const result = await this.link.tryWrite(
        edited.length > 0
          ? { ...target, action: 'put', bytes: encode(edited), ttl: ASK_TTL_MS }
          : { ...target, action: 'remove' },
      )
      if (!result || result.applied || result.full) return result?.applied ?? false
      seen = result.current
    }
    return false
  }
}

function encode(asks: readonly Ask[]): Buffer {
  const texts = asks.slice(-MAX_ASKS).map((ask) => JSON.stringify(ask))
  let room = MAX_LIST_BYTES - 1
  const lastLeftOut = texts.findLastIndex((text) => {
    room -= Buffer.byteLength(text) + 1
    return room < 0
  })
  return Buffer.from(`[${texts.slice(lastLeftOut + 1).join(',')}]`)
}

function decode(bytes: Buffer | null): Ask[] {
  const isAsk = (it: Partial<Ask> | null): boolean =>
    typeof it?.key === 'string' && typeof it.at === 'number' && Array.isArray(it.declined ?? [])
  try {
    return bytes ? JSON.parse(bytes.toString()).filter(isAsk) : []
  } catch {
    return []
  }
}
