import { beatOf, type Context } from './context.js'
import { decodeProfile, type Profile, profileWrite } from './profile.js'
import { decodeProgress, type Floor, type Progress, progressWrite } from './progress.js'
import { readKeys } from './records.js'

/** A record of progress, and the bytes that the store had for it. */
export interface Known {
  readonly progress: Progress
  readonly bytes: Buffer | null
}

/** Told when `Trust.tiersUntil` may have moved. With `mustEmpty`, what a local tier holds can no longer be served. */
export type Watcher = (mustEmpty: boolean) => void

const RENEW_PROFILE_MS = 86_400_000

/** What one instance knows of its region's progress, and so which entries it may serve. Times are on the store's clock. */
export class Trust {
  /** Until then, every entry may be served. */
  allUntil: number = Number.NEGATIVE_INFINITY
  /** Until then, a local tier may serve what it has kept. */
  tiersUntil = 0
  /** When the store last gave the records, on this process's clock. */
  refreshedAt: number = Number.NEGATIVE_INFINITY
  readonly watchers = new Set<Watcher>()
  readonly #known = new Map<string, Known>()
  #heardAt = 0
  #floors: Floor[] = []
  #floorsSeen = ''
  #refreshing: Promise<void> | undefined
  /** The store may have gone back to older records than those in `#known`. */
  #isInDoubt = false
  #profileAt = Number.NEGATIVE_INFINITY

  constructor(private readonly context: Context) {}

  of(peer: string): Known | undefined {
    return this.#known.get(peer)
  }

  /** An entry whose data is from before this time may not be served. */
  cutoffFor(key: string, now: number): number {
    const oldest = now - this.context.maxLag
    let cutoff = /* @fence regions-max-lag */ this.#heardAt < oldest ? oldest : Number.NEGATIVE_INFINITY
    for (const { start, before, from } of this.#floors)
      if (from <= now && key.startsWith(start)) cutoff = Math.max(cutoff, before)
    return cutoff
  }

  /** A record that has only grown old in this process, as while it was frozen, is no reason to drop an entry. */
  refreshIfOld(): Promise<void> | undefined {
    const isOld = Math.abs(this.context.clock.now() - this.refreshedAt) > 2 * beatOf(this.context)
    return isOld || this.#isInDoubt ? this.refresh() : undefined
  }

  /** A promoted replica has only the removals that its own records show, so those are read before any entry is served. */
  onFailover(): void {
    this.#isInDoubt = true
    this.allUntil = Number.NEGATIVE_INFINITY
  }

  /** Rejects if the store fails. */
  refresh(): Promise<void> {
    this.#refreshing ??= this.#read().finally(() => {
      this.#refreshing = undefined
    })
    return this.#refreshing
  }

  learn(peer: string, known: Known): void {
    this.#known.set(peer, known)
    this.#judge()
  }

  async #read(): Promise<void> {
    const { link, keys, peers, clock } = this.context
    const isFirst = this.#known.size === 0
    const [[described, ...found]] = await Promise.all([
      readKeys(link, [keys.profile, ...peers.map((peer) => keys.progress(peer))]),
      // A write's reply sets this process's idea of the store's clock, which a read's does not.
      isFirst && link.write({ key: keys.profile, when: 'always', action: 'inspect' }),
    ])
    const profile = decodeProfile(described)
    const all = await Promise.all(
      peers.map((peer, at) => this.#openOrBegin(peer, found[at] ?? null, profile)),
    )
    for (const [at, peer] of peers.entries()) this.#known.set(peer, all[at] as Known)
    this.refreshedAt = clock.now()
    this.#isInDoubt = false
    this.#judge()
    if (profile && clock.now() - this.#profileAt < RENEW_PROFILE_MS) return
    this.#profileAt = clock.now()
    link.tryWrite(profileWrite(keys, this.context, 'always'))
  }

  /** With no record of what it has applied, a region can vouch only for what it loads from now on. */
  async #openOrBegin(peer: string, bytes: Buffer | null, profile: Profile | undefined): Promise<Known> {
    const stored = decodeProgress(bytes)
    if (stored) return { progress: stored, bytes }
    const { link, keys } = this.context
    // A little earlier, so that a new region keeps the first writes of the instance that is starting it.
    const heardAt = Math.floor(link.store.now() - beatOf(this.context))
    const isAdded = profile && !profile.peers.includes(peer)
    const floors = isAdded ? [] : [{ start: keys.allItems, before: heardAt, from: 0, isClear: false }]
    const progress: Progress = { heardAt, readAt: 0, isAdded, floors, floorsAt: heardAt }
    const write = progressWrite(keys, peer, progress, bytes)
    const result = await link.tryWrite(write)
    const rival = decodeProgress(result?.current)
    if (rival) return { progress: rival, bytes: result?.current ?? null }
    return { progress, bytes: result?.applied ? write.bytes : bytes }
  }

  #judge(): void {
    const now = this.context.link.store.now()
    const all = [...this.#known.values()].map(({ progress }) => progress)
    this.#heardAt = Math.min(...all.map(({ heardAt }) => heardAt))
    this.#floors = all.flatMap(({ floors }) => floors)
    const starts = this.#floors.map(({ from }) => from)
    const coming = starts.filter((from) => from > now)
    const heardUntil = this.#heardAt + this.context.maxLag
    if (!this.#isInDoubt) this.allUntil = Math.min(heardUntil, ...starts)
    this.tiersUntil = Math.min(heardUntil, ...coming)

    // A tier is emptied when a floor begins to apply. What it keeps from then on has been judged by that floor.
    const floorsSeen = `${all.map(({ floorsAt }) => floorsAt)} ${coming.length}`
    const mustEmpty = /* @fence regions-floor-empties-tiers */ floorsSeen !== this.#floorsSeen
    this.#floorsSeen = floorsSeen
    for (const watcher of this.watchers) watcher(mustEmpty)
  }
}
