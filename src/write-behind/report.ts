// `status` and `publish` are given the cache's store, and the queue may be in another. So instances copy what they see
// in the ledger to a roster in the cache's store. A copy is always a little old:
//
//   1. B reports that the queue is empty.
//   2. A, the last instance of v1, queues a write and dies.
//   3. `publish` reads B's report, and retires v1.
//
// So before A writes, it notes in the roster until when it may do so. Only a report from after then speaks for v1.
// If the cache's store loses its data, those notes go too. An instance that learns of it from a heartbeat marks the
// contract as having a queue, and until a report is later than any lost note could be, nothing is known of that queue.

import type { Place } from '../registry/registry.js'
import type { Roster } from '../store/store.js'
import { numberIn, QueueKeys } from './format.js'
import type { Ledger } from './ledger.js'
import { ledgerIn } from './queue.js'

/** What one contract's write-behind queue holds. Times are on the store's clock. */
export interface QueueStatus {
  readonly contract: string
  /** When it was counted. */
  readonly at: number
  /** Writes that wait to be saved, by the number of the version that made them. */
  readonly queued: Readonly<Record<string, number>>
  readonly setAside: Readonly<Record<string, number>>
  /** How long the oldest of `queued` had waited, in milliseconds. */
  readonly oldest: number | null
  /** The versions that may have queued more since it was counted. */
  readonly writing: readonly number[]
  /** False if any version may have, as just after the cache's store has lost its data. */
  readonly isKnown: boolean
}

type Counts = Pick<QueueStatus, 'queued' | 'setAside' | 'oldest'>

interface Report extends Counts {
  readonly at: number
  /** The ledger's counter. */
  readonly counter: number
}

const NO_REPORT: Report = { at: 0, counter: 0, queued: {}, setAside: {}, oldest: null }

const REPORT_LIFE_MS = 90 * 86_400_000
const REPORT_EVERY_MS = 5000
const WRITING_MS = 20_000

const rosterKey = ({ keyspace }: Place): string => keyspace.control('queues')

function countsIn({ pages }: Ledger, now: number): Counts {
  const queued: Record<string, number> = {}
  const setAside: Record<string, number> = {}
  let oldest: number | null = null
  for (const { lane, version, count, since } of pages) {
    // A write that is kept has still to be saved once more, by code that knows its version.
    const counts = lane === 'aside' ? setAside : queued
    counts[numberIn(version)] = (counts[numberIn(version)] ?? 0) + count
    if (lane !== 'aside') oldest = Math.max(oldest ?? 0, Math.round(now - since))
  }
  return { queued, setAside, oldest }
}

/** Members are `<contract>` with a report, `<contract> bound`, and `<contract> <version> <instance>` with a time. */
function writersIn(members: ReadonlyMap<string, string>, contract: string): [string, number, number][] {
  return [...members].flatMap(([member, until]) => {
    const [name, version, instance] = member.split(' ')
    return name === contract && instance
      ? [[member, Number(version), Number(until)] as [string, number, number]]
      : []
  })
}

/** The queues of these contracts, and of any other that an instance has reported. It writes nothing. */
export async function queuesIn(place: Place, contracts: Iterable<string>): Promise<QueueStatus[]> {
  const { link, keyspace } = place
  const { members, since = 0 } = await link.call((store) => store.roster(rosterKey(place)))
  const bound = new Set([...members.keys()].map((it) => it.split(' ')[0] as string))
  const names = new Set([...contracts, ...bound])
  const found = await Promise.all(
    [...names].sort().map(async (contract): Promise<QueueStatus[]> => {
      const key = new QueueKeys(keyspace, contract).ledger
      const [bytes] = await link.call((store) => store.read([key]), key)
      const now = Math.round(link.store.now())
      const text = members.get(contract)
      const { counter, ...report }: Report = text ? JSON.parse(text) : NO_REPORT
      // A ledger here speaks for itself, unless a report is ahead of it, as after the queue has moved to another store.
      const ledger = bytes && ledgerIn(bytes)
      if (ledger && ledger.counter >= counter)
        return [{ contract, at: now, ...countsIn(ledger, now), writing: [], isKnown: true }]

      const writers = writersIn(members, contract).filter(([, , until]) => until > report.at)
      const writing = [...new Set(writers.map(([, version]) => version))]
      const isKnown = report.at >= since + WRITING_MS
      return bound.has(contract) ? [{ contract, ...report, writing, isKnown }] : []
    }),
  )
  return found.flat()
}

/** One instance's part in that roster. The cache's store being down holds up nothing here. */
export class Reporter {
  readonly #member: string
  #writingUntil = 0
  /** `status` and `publish` need a report from this time or later. */
  #reportAfter = 0
  #fleetSince: number | undefined
  #noted: Promise<unknown> | undefined
  #last = { at: Number.NEGATIVE_INFINITY, kinds: '', hadQueued: false }

  constructor(
    private readonly place: Place,
    private readonly contract: string,
    version: number,
    instance: string,
    private readonly queueNow: () => number,
  ) {
    this.#member = `${contract} ${version} ${instance}`
  }

  /** Whether this instance has yet to report that the queue has drained, or to report after its own writes. */
  get owesReport(): boolean {
    return (
      this.#last.hadQueued || Math.max(this.#writingUntil, this.#reportAfter) > Math.max(0, this.#last.at)
    )
  }

  /** Takes the time since which heartbeats have been recorded. If it is new, so may the roster be, and this gives true. */
  noteFleet(since: number | undefined): boolean {
    if (since === undefined || since === this.#fleetSince) return false
    this.#fleetSince = since
    this.#writingUntil = Math.min(this.#writingUntil, this.#now())
    this.#last.at = Number.NEGATIVE_INFINITY
    this.#set(`${this.contract} bound`, '').catch(() => (this.#fleetSince = undefined))
    return true
  }

  /** Call it, and await it, before a write is queued. */
  noteWriting(): Promise<unknown> | undefined {
    const now = this.#now()
    if (this.#writingUntil - now > WRITING_MS / 2) return this.#noted
    this.#writingUntil = now + WRITING_MS
    this.#noted = this.#set(this.#member, `${this.#writingUntil}`).catch(() => (this.#writingUntil = now))
    return this.#noted
  }

  /** Reads the ledger, and reports it every few seconds, or at once if the versions that are set aside have changed. */
  async observe(read: () => Promise<Ledger>, isLast = false): Promise<Ledger> {
    const at = this.#now()
    const ledger = await read()
    const report = { at, counter: ledger.counter, ...countsIn(ledger, this.queueNow()) }
    const kinds = `${Object.keys(report.setAside)}`
    if (!isLast && kinds === this.#last.kinds && Math.abs(at - this.#last.at) < REPORT_EVERY_MS) return ledger
    this.#last = { at, kinds, hadQueued: report.oldest !== null }
    const sent = this.#send(report, isLast).catch(() => {})
    if (isLast) await sent
    return ledger
  }

  async #send(report: Report, isLast: boolean): Promise<void> {
    const { members, since = 0 } = await this.#set(this.contract, JSON.stringify(report))
    this.#reportAfter = since + WRITING_MS
    // An instance that is still writing may renew its note at any moment, so only old ones are removed.
    const over = writersIn(members, this.contract).filter(
      ([member, , until]) => until + WRITING_MS < report.at || (isLast && member === this.#member),
    )
    await Promise.all(over.map(([member]) => this.#set(member, null)))
  }

  #set(member: string, value: string | null): Promise<Roster> {
    const key = rosterKey(this.place)
    return this.place.link.call((store) => store.roster(key, { member, value, ttl: REPORT_LIFE_MS }), key)
  }

  #now(): number {
    return Math.round(this.place.link.store.now())
  }
}
