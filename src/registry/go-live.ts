import type { Clock } from '../base/clock.js'
import { andThen, type Soon } from '../base/soon.js'
import type { Version } from '../contract/version.js'
import type { Entry } from '../entry/format.js'
import { distrustOldWrites, mayBeOldWrite } from '../entry/old-writes.js'
import { baseOf } from '../store/branch/index.js'
import { unchanged } from '../store/condition.js'
import type { Keyspace } from '../store/keyspace.js'
import type { Seen } from '../store/link.js'
import type { Place } from './registry.js'

/** A rollback may last this long, with what old code writes meanwhile still known for what it is. */
const RECORD_TTL_MS = 90 * 86_400_000
const RENEW_EVERY_MS = 86_400_000
const MAX_RACES = 4
const NOT_LIVE = Number.POSITIVE_INFINITY

export type VersionName = Pick<Version, 'contract' | 'number' | 'shapeId'>

interface LiveRecord {
  readonly key: string
  /** The earliest time that is known here, on the store's clock. */
  since: number
  /** Whether the store has ever said what it holds. */
  isKnown: boolean
  /** Whether the last exchange left the store with nothing more to be told. */
  isSettled: boolean
  /** When this process made the version live, on its own clock; `undefined` if it only reads the record. */
  wentLiveAt: number | undefined
  renewedAt: number
  syncing: Promise<void> | undefined
}

/**
 * When each version went live in a fleet: one control key for each, holding the time. The earliest time stands,
 * and an instance that runs the version puts it back if the store has lost it.
 */
export class GoLive {
  readonly #records = new Map<string, LiveRecord>()
  readonly #byVersion = new WeakMap<VersionName, LiveRecord>()
  /** On a branch: the base's records, by which the entries that it inherits are judged. */
  readonly #base: { readonly records: GoLive; isInherited(bytes: Buffer): boolean } | undefined

  constructor(
    private readonly place: Place,
    private readonly clock: Clock,
    /** The times that this process's other clients have just recorded, by key. */
    private readonly handedOver?: Map<string, number>,
    /** Called when a record is missing or its time is changed, so that other instances may look at theirs. */
    private readonly onNews?: () => void,
  ) {
    const base = baseOf(place.link.store)
    this.#base = base && {
      ...base,
      records: new GoLive({ link: base.link, keyspace: place.keyspace }, clock),
    }
  }

  /** Records that a version, and so every earlier one, is live from now on, unless it was already. Never rejects. */
  announce(newest: Version): Promise<unknown> {
    const syncs = recorded(newest).map((version) => {
      const record = this.#recordOf(version)
      if (record.wentLiveAt !== undefined) return undefined
      record.wentLiveAt = this.clock.now()
      const since = this.handedOver?.get(record.key)
      if (since === undefined) return this.#sync(record, true)
      record.since = Math.min(record.since, since)
      record.isKnown = true
      return undefined
    })
    return Promise.all(syncs)
  }

  /** Gives `name` a record that holds the time of `version`, or an earlier one, if this process made that version live. */
  announceWith(version: VersionName, name: VersionName): void {
    const [{ wentLiveAt, since }, record] = [this.#recordOf(version), this.#recordOf(name)]
    if (wentLiveAt === undefined || (record.wentLiveAt !== undefined && record.since <= since)) return
    record.wentLiveAt ??= wentLiveAt
    record.since = Math.min(record.since, since)
    this.#sync(record, true)
  }

  /** Marks the layers of an entry that older code wrote too late for this reader. It waits for a record that it needs. */
  judge(entry: Entry, reader: Version): Soon<Entry> {
    if (!mayBeOldWrite(entry, reader)) return entry
    const versions = recorded(reader)
    return andThen(this.timesOf(entry, versions), (times) =>
      distrustOldWrites(entry, reader, (version) => times[versions.indexOf(version)] ?? NOT_LIVE),
    )
  }

  /** When each went live in the fleet that wrote this entry, or `Infinity` if it has not. */
  timesOf(entry: Entry, versions: readonly VersionName[]): Soon<number[]> {
    const source = this.#base?.isInherited(entry.bytes) ? this.#base.records : this
    const records = versions.map((version) => source.#recordOf(version))
    const unknown = records.filter((record) => !record.isKnown)
    const waiting =
      unknown.length > 0 ? Promise.all(unknown.map((record) => source.#sync(record))) : undefined
    // If the store does not say, the version may have been live for any length of time.
    return andThen(waiting, () => records.map(({ isKnown, since }) => (isKnown ? since : 0)))
  }

  /** Learns of earlier times, and restores what the store has lost. `choose` may leave out records that are settled. */
  refresh(choose = <T>(all: T[]): T[] => all): void {
    const records = [...this.#records.values()]
    const chosen = new Set(choose(records))
    for (const record of records) if (chosen.has(record) || !record.isSettled) this.#sync(record)
    // News of the base's records is told in the base's roster, which a branch does not hear.
    this.#base?.records.refresh()
  }

  /** After a time with no `refresh`. A read that needs a record then waits for the store's. */
  doubt(): void {
    for (const record of this.#records.values()) record.isKnown = false
    this.#base?.records.doubt()
  }

  #recordOf(version: VersionName): LiveRecord {
    const known = this.#byVersion.get(version)
    if (known) return known
    const key = liveKey(this.place.keyspace, version)
    const blank = {
      key,
      since: NOT_LIVE,
      isKnown: false,
      isSettled: false,
      wentLiveAt: undefined,
      renewedAt: 0,
      syncing: undefined,
    }
    const record = this.#records.get(key) ?? blank
    this.#records.set(key, record)
    this.#byVersion.set(version, record)
    return record
  }

  /** One exchange is out at a time. `hasNews` says that the one which is out began too early to tell the store. */
  #sync(record: LiveRecord, hasNews = false): Promise<void> {
    if (record.syncing && !hasNews) return record.syncing
    const exchange = (): Promise<void> => this.#exchange(record)
    const syncing = (record.syncing?.then(exchange) ?? exchange()).finally(() => {
      if (record.syncing === syncing) record.syncing = undefined
    })
    record.syncing = syncing
    return syncing
  }

  async #exchange(record: LiveRecord): Promise<void> {
    const { link } = this.place
    const { key, wentLiveAt } = record
    const isFirst = wentLiveAt !== undefined && record.renewedAt === 0
    record.isSettled = false
    // A write's reply also sets this process's idea of the store's clock, which a read's does not.
    let [seen] = await Promise.all([
      link.read(key),
      isFirst && link.tryWrite({ key, when: 'always', action: 'inspect' }),
    ])
    if (seen === undefined) return
    // It may have been lost, and another instance may know its time.
    if (seen === null && !record.isKnown) this.onNews?.()
    const now = Math.floor(link.store.now())
    if (isFirst)
      record.since = Math.min(record.since, now - Math.max(0, Math.floor(this.clock.now() - wentLiveAt)))

    for (let races = 0; races < MAX_RACES && seen !== undefined; races++) {
      const stored = timeIn(seen)
      record.since = Math.min(record.since, stored)
      const isDue = stored > record.since || now - record.renewedAt > RENEW_EVERY_MS
      record.isSettled = wentLiveAt === undefined || !isDue
      if (record.isSettled) break
      const bytes = Buffer.from(`${/* @fence earliest-go-live */ record.since}`)
      const result = await link.tryWrite({
        key,
        when: unchanged(seen),
        action: 'put',
        bytes,
        ttl: RECORD_TTL_MS,
      })
      if (result?.applied) {
        if (stored !== record.since) this.onNews?.()
        record.isSettled = true
        record.renewedAt = now
        this.handedOver?.set(key, record.since)
      }
      seen = result?.applied ? undefined : result?.current
    }
    record.isKnown = true
  }
}

/** The versions that have a record. A contract's first has no older code to be told from, unless it is `auto`. */
function recorded(newest: Version): Version[] {
  const versions: Version[] = newest.auto ? [newest] : []
  for (let version = newest; version.previous; version = version.previous) versions.push(version)
  return versions
}

export function liveKey(keyspace: Keyspace, { contract, number, shapeId }: VersionName): string {
  return keyspace.control(`live:${contract}:${number}:${shapeId}`)
}

export function timeIn(seen: NonNullable<Seen> | null): number {
  const time = Number(seen?.toString('latin1', 0, 20))
  return time > 0 ? time : NOT_LIVE
}
