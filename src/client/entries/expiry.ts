import type { Random } from '../../base/clock.js'
import { toMilliseconds } from '../../base/options.js'
import { type Entry, freshUntil, LayerKind } from '../../entry/format.js'
import { ownKey } from '../../entry/keys.js'
import type { Served } from '../../entry/resolve.js'
import { copy } from '../../shape/conform.js'
import type { Store } from '../../store/store.js'
import type { Settings } from '../settings.js'
import type { Item } from './entries.js'

/** One cache's rules for how long a value is fresh, and how long it is kept after that. */
export class Expiry {
  /** How long past its TTL a value stays in the store, to be served stale. */
  readonly staleWindow: number
  /** The longest that an entry which this cache writes can stay in the store. */
  readonly longestLife: number

  constructor(
    private readonly settings: Settings,
    private readonly store: Pick<Store, 'now'>,
    private readonly random: Random,
  ) {
    this.staleWindow = Math.max(settings.staleWhileRevalidate, settings.staleIfError)
    this.longestLife = Math.max(settings.ttl, settings.notFoundTtl) + this.staleWindow
  }

  /** How long a value may be fresh, before jitter. */
  ttlOf(value: unknown, item: Item): number {
    const { ttl, ttlOf, notFoundTtl, version } = this.settings
    if (value === undefined) return notFoundTtl
    if (!ttlOf) return ttl
    const chosen = ttlOf(copy(value), ownKey(item.key))
    // A value that has run out already, such as an expired token, is as good as not cached.
    if (typeof chosen === 'number' && chosen <= 0) return 1
    if (chosen === Number.POSITIVE_INFINITY) return ttl
    return Math.min(ttl, toMilliseconds(`${version.contract}: what \`ttl.of\` returns`, chosen))
  }

  jittered(ttl: number): number {
    const { jitter } = this.settings
    return jitter ? Math.ceil(ttl * (1 - jitter * this.random())) : ttl
  }

  /** When a served value stops being fresh: "not found", or a value that a reload appended, may have a shorter TTL than its entry. */
  servedUntil(entry: Entry, { base, value }: Pick<Served, 'base' | 'value'>, item: Item): number {
    if (value === undefined && this.settings.notFoundTtl === 0) return 0
    const isReloaded = base.index > 0 && base.kind !== LayerKind.view
    if (value !== undefined && !(isReloaded && this.settings.ttlOf)) return freshUntil(entry)
    return Math.min(freshUntil(entry), entry.writtenAt + base.age + this.ttlOf(value, item))
  }

  /** For how long an entry has been stale; `undefined` while it is fresh. */
  staleness(entry: Entry, until: number = freshUntil(entry)): number | undefined {
    // An entry that is not kept past its TTL is fresh while the store has it, whatever any clock says.
    if (entry.keepFor === 0 && !entry.expired && until === freshUntil(entry)) return undefined
    const age = this.store.now() - until
    return age >= 0 || entry.expired ? Math.max(0, age) : undefined
  }

  /** XFetch: the nearer the expiry and the slower the load, the likelier that this read refreshes it. */
  isDueEarly(entry: Entry): boolean {
    if (!this.settings.earlyRefresh) return false
    const headStart = -Math.max(1, entry.loadTime) * Math.log(1 - this.random())
    return this.store.now() + headStart >= freshUntil(entry)
  }
}
