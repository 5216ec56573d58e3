import { pagesOf } from '../store/pages.js'
import { type Ledger, listAtOnce, type Page } from './ledger.js'
import type { Queue } from './queue.js'
import { recordIn } from './record.js'

/** Pages keep their keys in the ledger while those are about this few, as they are unless a backlog is growing. */
const INLINE_KEYS = 500
/** Fewer keys than this take less room than the rest of their page. */
const FEWEST_TO_SPILL = 8

export function needsTidying(ledger: Ledger): boolean {
  return ledger.trash.length > 0 || toSpill(ledger).length > 0
}

/**
 * Keeps the ledger small, since every change rewrites it: moves the keys of pages that are far from their turn to
 * keys of their own, and removes those of pages that are gone. A page is marked first, so a crash leaks nothing.
 */
export async function tidy(queue: Queue): Promise<void> {
  const { link, keys } = queue
  const { pages, trash } = await queue.change((ledger) => {
    const pages = toSpill(ledger)
    for (const page of pages) page.isSpilled = true
    return structuredClone({ pages, trash: ledger.trash })
  })
  await Promise.all([
    ...trash.map((id) => link.write({ key: keys.page(id), when: 'always', action: 'remove' })),
    ...pages.map((page) => {
      const bytes = Buffer.from(JSON.stringify(page.keys))
      return link.write({ key: keys.page(page.id), when: 'always', action: 'put', bytes, ttl: 'forever' })
    }),
  ])
  await queue.change((ledger) => {
    const [removed, byId] = [new Set(trash), new Map(ledger.pages.map((page) => [page.id, page]))]
    ledger.trash = ledger.trash.filter((id) => !removed.has(id))
    for (const { id } of pages) {
      const page = byId.get(id)
      if (page) page.keys = undefined
      else ledger.trash.push(id)
    }
  })
}

function toSpill({ pages }: Ledger): Page[] {
  let inline = 0
  return pages
    .toSorted((a, b) => a.due - b.due)
    .filter(({ keys, count, isOpen, claim }) => {
      if (!keys || claim) return false
      inline += count
      return inline > INLINE_KEYS && !isOpen && count >= FEWEST_TO_SPILL
    })
}

/** The keys that these pages list, less those of a spilled page that has gone since. */
export async function keysIn(queue: Queue, pages: readonly Page[]): Promise<Set<string>> {
  const lists = await Promise.all(pages.map((page) => queue.keysOf(page)))
  return new Set(lists.flatMap((keys) => keys ?? []))
}

/** Lists those of the keys that hold a record, and gives whether any does. Listing a key twice does no harm. */
export async function listRecords(queue: Queue, texts: readonly string[]): Promise<boolean> {
  const records = (await queue.records(texts)).map(recordIn)
  if (!records.some(Boolean)) return false
  await queue.change((ledger, turn) => {
    for (const [at, record] of records.entries())
      if (record) listAtOnce(ledger, turn, [texts[at] as string], record.version)
  })
  return true
}

/** For a page whose keys are gone: lists every record that no page does, which takes a scan. */
export async function relist(queue: Queue, lost: Page): Promise<void> {
  const listed = await keysIn(queue, (await queue.ledger()).pages)
  for await (const found of pagesOf(queue, queue.keys.records)) {
    const texts = found.map((key) => key.slice(queue.keys.records.length)).filter((it) => !listed.has(it))
    await listRecords(queue, texts)
  }
  // Its writes may be in any page now, and a `flush` that waits for them must go on waiting.
  await queue.change(({ pages }) => {
    for (const page of pages) page.order = Math.min(page.order, lost.order)
  })
}
