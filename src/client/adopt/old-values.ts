import type { Random } from '../../base/clock.js'
import { because, CallbackError, OptionError } from '../../base/errors.js'
import { olderForms } from '../../contract/older-forms.js'
import { copy } from '../../shape/conform.js'
import { fingerprint } from '../../shape/values.js'
import type { StoreLink } from '../../store/link.js'
import type { Draft } from '../entries/entries.js'
import type { Events } from '../events.js'
import type { Settings } from '../settings.js'
import { signed } from './marks.js'
import type { OldKeys } from './old-keys.js'
import { UNFIT } from './revive.js'

/** What the old key is to hold; `null` for nothing. */
export interface OldValue {
  readonly name: string
  readonly bytes: Buffer | null
  readonly ttl: number
}

/** Turns our values into the bytes that old code reads. */
export class OldValues {
  #hasWarned = false

  constructor(
    private readonly host: { readonly link: StoreLink; readonly random: Random; readonly events: Events },
    private readonly settings: Pick<Settings, 'staleWhileRevalidate'>,
    private readonly oldKeys: OldKeys,
  ) {}

  of(draft: Draft): OldValue {
    const { format, trustsEmptyKeys } = this.oldKeys.adopt
    const encoded = this.#encode(draft)
    const bytes = encoded ?? this.placeholder()
    if (!bytes && !trustsEmptyKeys && draft.form.value !== undefined) this.#warnOnce()
    // Where old code goes by the key's life alone, it would take our stale window for fresh time.
    const ttl = draft.freshFor + (format.holdsExpiry || !encoded ? draft.keepFor : 0)
    return { name: this.oldKeys.names.of(draft.item.key), bytes, ttl }
  }

  /** Bytes that old code takes for a miss, and that its delete removes; `null` if there are none, or no need. */
  placeholder(): Buffer | null {
    const { format, trustsEmptyKeys } = this.oldKeys.adopt
    if (!format.placeholder || trustsEmptyKeys) return null
    return Buffer.from(signed(format.placeholder, this.host.random))
  }

  /** The value as old code would store it; `null` if it has no honest old form, or would not come back equal. */
  #encode({ form: newest, freshFor, loadTime, tags }: Draft): Buffer | null {
    const { host, settings } = this
    const { format, version: old } = this.oldKeys.adopt
    if (newest.value === undefined) return null
    // A `down` that fails was reported when the draft's views were made.
    const form = [newest, ...olderForms(newest, () => {})].find((it) => it.version === old)
    if (!form || form.pending.length > 0) return null
    const now = Math.floor(host.link.store.now())
    const { staleWhileRevalidate } = settings
    try {
      const stamp = { now, createdAt: now - loadTime, freshFor, staleWhileRevalidate, tags }
      const written = format.write(copy(form.value), stamp)
      if (written === undefined) return null
      // Old code may use a number with INCR, or compare `true` as text, so those are not signed.
      const maySign = format.name !== 'custom' && /[}\]"]$/.test(written as string)
      const bytes = Buffer.from(maySign ? signed(written as string, host.random) : written)
      const { value } = this.oldKeys.decode(bytes)
      return value !== UNFIT && fingerprint(value) === fingerprint(form.value) ? bytes : null
    } catch (cause) {
      // A built-in format throws only because JSON cannot hold a bigint, which is no fault of the user's.
      if (format.name === 'custom') {
        const error = new CallbackError(...because(`${old.contract}: adopt.format.encode threw.`, cause))
        host.events.emit('error', error)
      }
      return null
    }
  }

  /** If no value has an old form, every read goes to the origin, and the user has to hear why. */
  #warnOnce(): void {
    if (this.#hasWarned) return
    this.#hasWarned = true
    const { label } = this.oldKeys.adopt.version
    const problem = `a value that cannot be written for old code as ${label} is not cached, since old code's delete of it would not show`
    const fix = "Give its steps a `down`, or set adopt.emptyKeys to 'trust' once old code no longer deletes."
    this.host.events.emit('error', new OptionError(`adopt: ${problem}. ${fix}`))
  }
}
