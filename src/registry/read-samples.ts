import type { Keyspace } from '../store/keyspace.js'
import type { StoreLink } from '../store/link.js'
import { HEARTBEAT_MS, INSTANCE_TTL_MS, rosterKeys, toFleet } from './fleet.js'

// Whoever wants to know which of a contract's keys are read raises a flag. Like the flag of asks.ts, it is a member
// of the roster of builds, which every heartbeat fetches anyway. An instance that sees it, and has served reads,
// stores its sample under a key of its own and joins the contract's roster of answers.

/** One instance's sample of its recent reads of one contract. */
export interface ReadSample {
  /** Each key as it stands in the store after the contract's name, with its reads and how many of them missed. */
  readonly keys: readonly (readonly [key: string, reads: number, misses: number])[]
  /** The instance's reads were completing entries, so the entries that it read are not like the rest. */
  readonly isMigrating: boolean
}

/** Every instance that serves reads has had a heartbeat by then. */
export const ANSWER_WITHIN_MS = HEARTBEAT_MS + 1000
/** The instances of a larger fleet see the same traffic, and would only fill the store. */
const MAX_SAMPLES = 8
/** Long enough for the next instance of a rolling deploy to find the samples there. */
const SAMPLE_TTL_MS = 120_000
const FLAG = 'samples:'
/** A member's value is when it stored its sample, or this. */
const NO_SAMPLE = 'none'

/** The contracts whose flags are among these members of the roster of builds. */
export function sampledAmong(members: Iterable<string>): string[] {
  return [...members].flatMap((member) => (member.startsWith(FLAG) ? [member.slice(FLAG.length)] : []))
}

/** One contract's samples in the store, as one instance sees them. Every method rejects if the store fails. */
export class SharedSamples {
  readonly #answersKey: string

  constructor(
    private readonly host: {
      readonly link: StoreLink
      readonly keyspace: Keyspace
      readonly instance: string
    },
    private readonly contract: string,
  ) {
    this.#answersKey = host.keyspace.control(FLAG + contract)
  }

  async flag(): Promise<void> {
    const { link, keyspace } = this.host
    const change = {
      member: FLAG + this.contract,
      value: 'flag',
      ttl: INSTANCE_TTL_MS,
      listing: 'none',
    } as const
    await link.call((store) => store.roster(rosterKeys(keyspace).builds, change))
  }

  /** Answering with no sample tells others not to wait for one. */
  async answer(own: ReadSample | undefined): Promise<void> {
    const { link, instance } = this.host
    const sample = own && this.#sharers(await this.#answers()).length < MAX_SAMPLES ? own : undefined
    if (sample) {
      const bytes = Buffer.from(JSON.stringify(sample))
      const key = this.#keyOf(instance)
      await link.write({ key, when: 'always', action: 'put', bytes, ttl: SAMPLE_TTL_MS })
    }
    const value = sample ? `${Math.floor(link.store.now())}` : NO_SAMPLE
    const ttl = sample ? SAMPLE_TTL_MS : INSTANCE_TTL_MS
    await link.call((store) =>
      store.roster(this.#answersKey, { member: instance, value, ttl, listing: 'none' }),
    )
  }

  /** The other live instances that use the contract. */
  async users(): Promise<string[]> {
    const { link, keyspace, instance } = this.host
    const keys = rosterKeys(keyspace)
    const [instances, builds] = await Promise.all([
      link.call((store) => store.roster(keys.instances)),
      link.call((store) => store.roster(keys.builds)),
    ])
    const using = [...builds.members].filter((member) =>
      toFleet(instances, { ...builds, members: new Map([member]) }).builds.some(({ uses }) =>
        uses.some(({ contract }) => contract === this.contract),
      ),
    )
    const ids = new Set(using.map(([id]) => id))
    return [...instances.members].flatMap(([user, id]) => (user !== instance && ids.has(id) ? [user] : []))
  }

  /** Whether these instances have answered, or have had the time to since an earlier request. */
  async areIn(users: readonly string[]): Promise<boolean> {
    const answers = await this.#answers()
    const sharers = this.#sharers(answers)
    const longAgo = this.host.link.store.now() - ANSWER_WITHIN_MS
    return (
      users.every((user) => answers.has(user)) ||
      sharers.length >= MAX_SAMPLES ||
      sharers.some((sharer) => Number(answers.get(sharer)) < longAgo)
    )
  }

  /** The other instances' samples. One that is gone or unreadable is left out. */
  async read(): Promise<ReadSample[]> {
    const sharers = this.#sharers(await this.#answers()).slice(0, MAX_SAMPLES)
    const seen = await this.host.link.readAll(sharers.map((sharer) => this.#keyOf(sharer)))
    return seen.flatMap((bytes) => (bytes ? decode(bytes) : []))
  }

  async #answers(): Promise<ReadonlyMap<string, string>> {
    return (await this.host.link.call((store) => store.roster(this.#answersKey))).members
  }

  #sharers(answers: ReadonlyMap<string, string>): string[] {
    const others = [...answers].filter(
      ([member, value]) => member !== this.host.instance && value !== NO_SAMPLE,
    )
    return others.map(([member]) => member).sort()
  }

  #keyOf(instance: string): string {
    return this.host.keyspace.control(`sample:${instance}:${this.contract}`)
  }
}

function decode(bytes: Buffer): ReadSample[] {
  const isCounted = ([key, reads, misses]: ReadSample['keys'][number]): boolean =>
    typeof key === 'string' && Number.isSafeInteger(reads) && reads > 0 && misses >= 0
  try {
    const { keys, isMigrating } = JSON.parse(bytes.toString())
    return keys.every(isCounted) ? [{ keys, isMigrating: isMigrating === true }] : []
  } catch {
    return []
  }
}
