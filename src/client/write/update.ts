import { type Clock, type Random, sleep } from '../../base/clock.js'
import { ContentionError, StoreError, TimeoutError } from '../../base/errors.js'
import type { Versioned } from '../../contract/migrate.js'
import { checkEdit } from '../../contract/validate.js'
import { isBlock, ticketOf } from '../../entry/format.js'
import { isView } from '../../entry/resolve.js'
import { copy } from '../../shape/conform.js'
import type { StoreLink } from '../../store/link.js'
import { type Commit, type Entries, type Item, replacementOf } from '../entries/entries.js'
import type { Expiry } from '../entries/expiry.js'
import { heldAs, type Leases } from '../entries/leases.js'
import { RunningCall, UPDATE } from '../load/nesting.js'
import type { Answer } from '../read/request.js'
import type { Settings } from '../settings.js'

export type Edit = (value: unknown) => unknown

export interface UpdateParts {
  readonly settings: Pick<Settings, 'version' | 'timeout'>
  readonly entries: Pick<Entries, 'begin' | 'draft' | 'fetch' | 'remove'>
  readonly expiry: Expiry
  readonly leases: Pick<Leases, 'holding'>
  readonly link: Pick<StoreLink, 'isAvailableFor' | 'store'>
  readonly clock: Clock
  readonly random: Random
  read(item: Item): Promise<Answer>
}

const MAX_TRIES = 100
/** Reads whose value is not in the store, which leaves nothing to make the write conditional on. One is normal after a reload. */
const MAX_UNSTORED_READS = 4
const LONGEST_PAUSE_MS = 50
const LOST = Symbol('lost')

/** `update`: read, edit, and write on condition that the write id is unchanged. */
export function updater(parts: UpdateParts): (item: Item, edit: Edit) => Promise<unknown> {
  const { settings, entries, expiry, leases, link, clock, random } = parts
  const { version } = settings

  async function update(item: Item, edit: Edit): Promise<unknown> {
    for (let tries = 0, unstored = 0; tries < MAX_TRIES; tries++) {
      if (!link.isAvailableFor(item.storeKey) || unstored === MAX_UNSTORED_READS) {
        throw new StoreError(`${version.contract}: \`update\` could not read the entry from the store.`)
      }
      const [commit, answer] = await Promise.all([entries.begin(item), parts.read(item)])
      const isUnstored = !answer.entry && answer.unusable === undefined
      // Nothing is stored under a key that is blocked, and the end of the block would remove it anyway.
      if (isUnstored && isBlock(await entries.fetch(item))) {
        const form = await edited(item, edit, answer)
        // This leaves the block as it is. It is how a store that has copies elsewhere hears of the change.
        await entries.remove(item)
        return form.value
      }
      if (isUnstored) unstored++
      else {
        const updated = await attempt(item, edit, answer, commit)
        if (updated !== LOST) return updated
        await sleep(clock, random() * Math.min(LONGEST_PAUSE_MS, 2 ** tries))
      }
    }
    throw new ContentionError(`${version.contract}: \`update\` lost to other writers ${MAX_TRIES} times.`)
  }

  /** Gives `LOST` only if the edit is sure not to have been stored. */
  async function attempt(item: Item, edit: Edit, answer: Answer, commit: Commit): Promise<unknown> {
    const { entry, base, value } = answer
    const form = await edited(item, edit, answer)
    // With nothing to edit, it still writes that nothing. The origin has changed all the same, and there may be an
    // older value that this cache does not see: one at a version that it cannot read, or in another store.
    const isEmpty = form.value === undefined

    if (entry && base) {
      const fromView = /* @fence edited-view */ isView(base)
      const draft = entries.draft(item, form, { loadTime: entry.loadTime, fromView })
      // An edit builds on what was loaded, so it does not make the entry any fresher.
      const left = Math.ceil(expiry.servedUntil(entry, { base, value }, item) - link.store.now())
      const isNew = value === undefined && !isEmpty
      const freshFor = isNew ? draft.freshFor : Math.max(1, Math.min(left, expiry.ttlOf(form.value, item)))
      const replacement = { ...draft, freshFor, cause: 'update', ticket: ticketOf(entry), base } as const
      return (await commit.replace(replacement, /* @fence update-needs-entry */ entry)).stored
        ? form.value
        : LOST
    }

    // A key can be empty twice, so a put that arrives late must not rest on that. A lease is minted only once.
    const draft = entries.draft(item, form, isEmpty ? { ttl: 0 } : {})
    return leases.holding(async (holder) => {
      const lease = await holder.takeOrThrow(item.storeKey, 'load', heldAs(answer.unusable))
      if (lease.type === 'refused') return LOST
      const { stored } = await commit.replace(replacementOf(draft, 'update', 'load'), lease)
      return stored || isEmpty ? form.value : LOST
    })
  }

  /** The function may give no value only if it was given none. */
  async function edited(item: Item, edit: Edit, { value, pending }: Answer): Promise<Versioned> {
    const result = await inTime(item, () => edit(value === undefined ? value : copy(value)))
    if (value === undefined && result === undefined) return { version, value, pending }
    return checkEdit({ version, value, pending }, result, '`update`')
  }

  /** An edit that never ends would hold up the key's other writes, and `close()`, for ever. */
  function inTime(item: Item, edit: () => unknown): Promise<unknown> {
    const call = new RunningCall(UPDATE, [item])
    return new Promise((resolve, reject) => {
      const cancel = clock.after(settings.timeout, () => {
        const problem = `the function of an \`update\` ran past timeout (${settings.timeout} ms)`
        reject(new TimeoutError(`${version.contract}: ${problem}.`))
      })
      call
        .run(async () => edit())
        .then(resolve, reject)
        .finally(cancel)
    }).finally(() => call.end())
  }

  return update
}
