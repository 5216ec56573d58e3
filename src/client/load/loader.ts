import { types } from 'node:util'
import type { Clock } from '../../base/clock.js'
import { LimitError, StoreError, ValueError } from '../../base/errors.js'
import { andThen, type Soon } from '../../base/soon.js'
import { parseValue } from '../../contract/validate.js'
import { ticketOf } from '../../entry/format.js'
import { type Key, keyText, ownKey } from '../../entry/keys.js'
import {
  type Commit,
  type Draft,
  type Entries,
  type Held,
  type Item,
  type Replacement,
  replacementOf,
} from '../entries/entries.js'
import type { CallKind, Events } from '../events.js'
import type { Settings } from '../settings.js'
import type { Callers, OriginCalls } from './call.js'
import type { Waits } from './waits.js'

export interface Loaded {
  /** Parsed, and nobody else's; `undefined` for "not found". */
  readonly value: unknown
  readonly loadTime: number
  /** On this process's clock. */
  readonly beganAt: number
  /** `Loader.loadsBegun` when this load began. */
  readonly sequence: number
}

/** A load's result, and what became of it. */
export interface Committed {
  readonly loaded: Loaded
  readonly isStored: boolean
  /** The entry that it became, if that is all in the store. */
  readonly bytes?: Buffer | undefined
  /** Set if the commit has yet to end, and gives what became of it. */
  readonly landing?: Promise<Committed>
}

export const MAX_KEYS_PER_LOAD = 1000

/** Calls one cache's `load` or `loadMany`, validates what they give, and stores it. */
export class Loader {
  /** Counts the loads, so that a read can tell whether one began after it did. */
  loadsBegun = 0
  /** Names this cache's loads as a kind of work. A loader may well read the same key at another version. */
  readonly work: string

  constructor(
    private readonly settings: Pick<Settings, 'version' | 'load' | 'loadMany'>,
    private readonly calls: OriginCalls,
    private readonly entries: Pick<Entries, 'draft' | 'isInvalidatedInKey'>,
    private readonly host: {
      readonly clock: Clock
      readonly events: Events
      readonly waits: Pick<Waits, 'scope'>
    },
  ) {
    this.work = `${host.waits.scope}v${settings.version.number} `
  }

  /** Makes one call. A value that fails its schema fails only its own item. */
  load(
    items: readonly Item[],
    kind: Exclude<CallKind, 'hydrate'>,
    callers: Callers,
    origin?: string,
  ): Promise<Loaded>[] {
    const { load, loadMany, version } = this.settings
    const sequence = this.loadsBegun++
    const beganAt = this.host.clock.now()
    const isBulk = !load || items.length > 1
    const plan = {
      kind,
      origin,
      field: undefined,
      keys: items.length,
      callers,
      isBulk,
      work: this.work,
      items,
    }
    const keys = items.map(({ key }) => ownKey(key))

    const accept = (supplied: unknown, duration: number): Soon<Loaded> => {
      const loadTime = Math.max(0, Math.ceil(duration))
      const source = isBulk ? '`loadMany`' : '`load`'
      const parsed = supplied === undefined ? undefined : parseValue(version, supplied, source)
      return andThen(parsed, (value) => ({ value, loadTime, beganAt, sequence }))
    }
    if (!isBulk) return [this.calls.make(plan, (context) => load(keys[0] as never, context as never), accept)]
    const calling = this.calls.make(
      plan,
      (context) => loadMany?.(keys as never, context as never),
      (result, duration) => ({ found: byKeyText(result, `${version.contract}: \`loadMany\``), duration }),
    )
    return items.map(({ key }) =>
      calling.then(({ found, duration }) => accept(found.get(keyText(key)), duration)),
    )
  }

  /** Gives `undefined` for a value that is too large to store. Throws what the user's callbacks throw. */
  draft(item: Item, loaded: Loaded): Draft | undefined {
    try {
      return this.entries.draft(
        item,
        { version: this.settings.version, value: loaded.value, pending: [] },
        loaded,
      )
    } catch (error) {
      this.#tolerate(error)
      return undefined
    }
  }

  /** Swaps a lease, or the entry that is being refreshed, for a loaded value. The store failing is not an error here. */
  async store(
    item: Item,
    loaded: Loaded,
    commit: Commit,
    held: Held,
    cause: Replacement['cause'],
  ): Promise<Committed> {
    return this.storeDraft(this.draft(item, loaded), loaded, commit, held, cause)
  }

  async storeDraft(
    draft: Draft | undefined,
    loaded: Loaded,
    commit: Commit,
    held: Held,
    cause: Replacement['cause'],
  ): Promise<Committed> {
    if (!draft || (draft.freshFor === 0 && held.type === 'lease')) return { loaded, isStored: false }
    try {
      const ticket = held.type === 'entry' ? /* @fence refresh-keeps-ticket */ ticketOf(held) : 'load'
      const { stored } = await commit.replace(replacementOf(draft, cause, ticket, loaded.beganAt), held)
      return { loaded, isStored: stored !== undefined, bytes: stored }
    } catch (error) {
      this.#tolerate(error)
      return { loaded, isStored: false }
    }
  }

  /** A value that cannot be stored is still served. */
  #tolerate(error: unknown): void {
    if (error instanceof LimitError) this.host.events.emit('error', error)
    else if (!(error instanceof StoreError)) throw error
  }

  /**
   * Whether a load may answer a read that joined it. The read saw the load's lease or entry, so no delete came
   * between. But an invalidation from outside the key, by a tag for one, may have resolved before the read began.
   */
  mayAnswer({ sequence }: Loaded, readBegan: number): boolean {
    return /* @fence join-tagged-load */ this.entries.isInvalidatedInKey || readBegan <= sequence
  }
}

/** Reads a bulk call's `Map` by what its keys spell, since it may hold `'42'` for `42`, or arrays of its own. */
export function byKeyText(found: unknown, source: string): Map<string, unknown> {
  return new Map([...asMap(found, source)].map(([key, value]) => [keyText(key as Key), value]))
}

export function asMap(found: unknown, source: string): Map<unknown, unknown> {
  if (types.isMap(found)) return found as Map<unknown, unknown>
  throw new ValueError(`${source} must return a Map.`)
}
