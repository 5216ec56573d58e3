import { LimitError, type StepError } from '../../base/errors.js'
import { MAX_ENTRY_BYTES } from '../../base/limits.js'
import type { Versioned } from '../../contract/migrate.js'
import { valueAndViews } from '../../entry/layers.js'
import { sizeOrFloor } from '../../entry/serialize.js'
import { leastBytes } from '../../entry/size.js'
import type { Readers } from '../../registry/readers.js'
import type { Settings } from '../settings.js'
import type { Entries } from './entries.js'
import type { Expiry } from './expiry.js'

const NO_TAGS: readonly string[] = []

/** Gives the function that turns a cache's values into drafts. */
export function drafter(
  { codec }: Pick<Settings, 'codec'>,
  expiry: Expiry,
  onError: (error: StepError) => void,
  readers?: Pick<Readers, 'numbers'>,
): Entries['draft'] {
  return (item, form, { ttl, loadTime = 0, fromView } = {}) => {
    // A user's codec may shrink a value by any amount, so only its result can be judged.
    if (typeof codec === 'string') checkSizeBeforeEncoding(form)
    const layers = valueAndViews(form, onError, codec, fromView, readers?.numbers)
    checkSize(form.version.contract, sizeOrFloor(layers, MAX_ENTRY_BYTES))
    const freshFor = expiry.jittered(ttl ?? expiry.ttlOf(form.value, item))
    return {
      item,
      form,
      layers,
      freshFor,
      keepFor: form.value === undefined ? 0 : expiry.staleWindow,
      loadTime,
      tags: NO_TAGS,
    }
  }
}

/** Encoding copies a value more than once, which one that is far too large would not survive. */
export function checkSizeBeforeEncoding({ version, value }: Versioned): void {
  checkSize(version.contract, leastBytes(value))
}

export function checkSize(contract: string, bytes: number): void {
  if (bytes <= MAX_ENTRY_BYTES) return
  throw new LimitError(
    `${contract}: an entry of ${bytes} bytes or more was not stored. The limit is ${MAX_ENTRY_BYTES}.`,
  )
}
