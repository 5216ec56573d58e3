import { autoReleaseOf } from './auto.js'
import type { Dice } from './dice.js'
import type { Instance } from './instance.js'
import { type Release, type Row, releaseOf } from './versions.js'

/** One reading of the origin, one `set` or one edit. Values carry its id, so each answer names its sources. */
export interface Datum {
  readonly id: number
  readonly key: string
  readonly kind: 'whole' | 'field' | 'edit'
  readonly by: Instance
  /** `undefined` for "not found", a field or an edit. */
  readonly row: Row | undefined
  readonly madeAt: number
  /** The tick at which it was current. A `set` may take effect at any point, so it counts from its end. */
  asOf: number
  /** When the store first took it. */
  storedAt?: number
  isSet?: boolean
  /** For an edit: those of the same `update`, of which one at most may be stored. */
  attempts?: Datum[]
}

/** A call that has ended, and that later reads must respect. */
export interface Invalidation {
  readonly name: string
  readonly by: Instance
  readonly began: number
  readonly endedAt: number
  readonly keys?: readonly string[]
  readonly tags?: readonly string[]
  /** `expire`: older data may still be served as stale. */
  readonly isSoft?: boolean
  /** It rejected, so it binds only the instance that made it. */
  readonly failed?: boolean
  /** `update`: it binds only values made from `of`, which must show `edit`. */
  readonly edit?: { readonly of: string; readonly id: string }
}

export const GROUPS = ['x', 'y']

export function liveKeyOf({ contract }: Release): string {
  const newest = contract.versions.at(-1)
  return `sw!live:item:${newest?.number}:${newest?.shapeId}`
}

/** The origin's rows, and the history that answers are judged against. */
export class Model {
  readonly data: Datum[] = []
  readonly invalidations: Invalidation[] = []
  /** Hydrated fields that may be pending even in a value that was loaded with them. */
  readonly revokedFields: Set<string> = new Set()
  /** When the store first held each go-live record, by its key. */
  readonly liveAt = new Map<string, number>()
  /** The times that each of those has held. */
  readonly liveTimes = new Map<string, number[]>()
  /** The store has lost one of those, so an instance that starts afterwards may take a later time for it. */
  hasLostLiveRecord = false
  readonly #rows = new Map<string, Row | undefined>()
  #ticks = 0

  constructor(
    private readonly dice: Dice,
    private readonly now: () => number,
    private readonly isTrusting: boolean,
    /** Which kinds of release the fleet may run. */
    private readonly runs: { readonly auto: boolean; readonly numbered: boolean },
  ) {}

  /** Orders events, also within one millisecond. */
  tick(): number {
    return ++this.#ticks
  }

  change(key: string, mustExist = false): void {
    const { dice } = this
    const row: Row = {
      group: dice.pick(GROUPS),
      roles: ['admin', 'editor'].slice(0, this.#mayUse('2') ? dice.pick([0, 1, 2, 2]) : 1),
      dollars: dice.between(1, 99),
      status: dice.pick(['open', 'open', 'open', 'closed', this.#mayUse('9') ? 'frozen' : 'open'] as const),
      locale: this.#mayUse('3') ? dice.pick(['en', 'fr']) : 'en',
      isBanned: this.#mayUse('6b') && dice.chance(0.5),
      skus: ['p', 'q'].slice(0, dice.between(0, 2)),
    }
    this.put(key, mustExist || dice.chance(0.9) ? row : undefined)
  }

  has(key: string): boolean {
    return this.#rows.get(key) !== undefined
  }

  put(key: string, row: Row | undefined): void {
    this.#rows.set(key, row)
  }

  record(kind: Datum['kind'], key: string, by: Instance): Datum {
    const row = kind === 'whole' ? this.#rows.get(key) : undefined
    const datum = { id: this.data.length, key, kind, by, row, madeAt: this.now(), asOf: this.tick() }
    this.data.push(datum)
    return datum
  }

  /** What only some version can say appears at the origin once that version is live. Those who trust old code take its losses. */
  #mayUse(version: string): boolean {
    const auto = this.runs.auto ? autoReleaseOf(version) : undefined
    const releases = [auto, (!auto || this.runs.numbered) && releaseOf(version, 0)].filter((it) => !!it)
    const isLive = (it: Release): boolean =>
      (this.liveAt.get(liveKeyOf(it)) ?? Number.POSITIVE_INFINITY) < this.now()
    return this.isTrusting || releases.every(isLive)
  }

  /** Whether the store has ever said that the writer went live after an `auto` reader, and so is the newer code. */
  seemsNewer(writer: Release, reader: Release): boolean {
    const [theirs = [], ours = []] = [writer, reader].map((it) => this.liveTimes.get(liveKeyOf(it)))
    return Boolean(reader.isAuto) && Math.max(...theirs) > Math.min(...ours)
  }

  /** The datum that a text such as `tier#12` names. */
  named(text: unknown): Datum | undefined {
    return typeof text === 'string' ? this.data[Number(text.split('#')[1])] : undefined
  }
}
