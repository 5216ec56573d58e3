import { tryKeyFrom } from '../entry/keys.js'
import { decodeLayer } from '../entry/layers.js'
import { numberIn } from './format.js'
import type { Queue } from './queue.js'
import { entryOf, isVacant, recordIn } from './record.js'
import type { SetAsideWrite } from './types.js'
import { keysIn } from './upkeep.js'
import { isDelete } from './values.js'

const isSetAside = (seen: Buffer | null): boolean =>
  !isVacant(seen) && (recordIn(seen)?.reason !== undefined || !recordIn(seen))

/** A key may stay in its page after a later write has replaced the one that was set aside, so the records decide. */
export async function listSetAside(queue: Queue): Promise<SetAsideWrite[]> {
  const pages = (await queue.ledger()).pages.filter(({ lane }) => lane === 'aside')
  const texts = [...(await keysIn(queue, pages))]
  const held = await queue.records(texts)
  return texts.flatMap((text, at) => {
    const seen = held[at] ?? null
    if (!isSetAside(seen)) return []
    const record = recordIn(seen)
    const entry = entryOf(record)
    const first = entry && !isDelete(entry) ? entry.layers[0] : undefined
    return {
      key: (tryKeyFrom(text, entry?.keyTypes ?? '') ?? { key: text }).key,
      reason: record?.reason ?? 'version',
      version: record && numberIn(record.version),
      value: entry && first && decodeLayer(entry, first),
    }
  })
}

/** Moves the pages back among the queued ones, where each write has all its attempts again. */
export function retrySetAside(queue: Queue): Promise<void> {
  return queue.change(({ pages }, { now }) => {
    for (const page of pages) {
      if (page.lane !== 'aside') continue
      const cleared = { triedBy: undefined, failures: undefined, isOpen: undefined }
      Object.assign(page, { lane: 'queued', since: now, due: now, ...cleared })
    }
  })
}

/** Removes these items' records if they are set aside, and has their pages looked at again. */
export async function discardSetAside(queue: Queue, texts: readonly string[]): Promise<void> {
  async function discard(text: string, seen: Buffer | null): Promise<void> {
    if (!seen || !isSetAside(seen)) return
    const { applied, current } = await queue.swap(text, seen, null)
    if (!applied) await discard(text, current)
  }
  const held = await queue.records(texts)
  await Promise.all(texts.map((text, at) => discard(text, held[at] ?? null)))
  await queue.change(({ pages }, { now }) => {
    for (const page of pages) if (page.lane === 'aside') page.due = Math.min(page.due, now)
  })
}
