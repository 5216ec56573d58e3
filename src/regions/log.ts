// A region's log of what it has invalidated. Each lane is a chain of pages, of which only the last, the head,
// changes. A batch of changes joins the log by one compare-and-set of the head, so a writer that dies leaves
// no gap, and a page that is missing always means that something was lost.
//
// - The store mints a new lane's epoch, so a resent command cannot bring back a lane that was lost.
// - Each batch has a random stamp, and each page names the stamp before its own. A reader looks for the stamp
//   that it read last, and so notices a failover that rolled the lane back, however far it has grown since.

import { StoreError } from '../base/errors.js'
import { unchanged } from '../store/condition.js'
import type { StoreLink } from '../store/link.js'
import { TOKEN_BYTES, type Write } from '../store/store.js'
import type { Change } from './changes.js'
import type { RegionKeys } from './keys.js'
import { decodeRecord, encodeRecord, readKeys } from './records.js'

/** A page takes one number for each this many bytes, so that a limit on numbers is a limit on bytes. */
export const PAGE_BYTES = 4096
/** A head is full from this size. Every append rewrites it, so it is kept small. */
const FULL_BYTES = 3072
const PAGES_PER_READ = 64
const MAX_RACES = 4

interface Contents {
  readonly epoch: string
  readonly number: number
  /** The last stamp of the page before, or the epoch. */
  readonly after: string
  /** How many changes the lane has had, these included. */
  readonly count: number
  readonly batches: readonly (readonly [stamp: string, changes: readonly Change[]])[]
}

/** Stored as the stamp of its last batch, and then its contents as JSON. A new lane is only its epoch. */
export interface Page extends Contents {
  readonly stamp: string
  readonly bytes: Buffer
}

/** A place in a lane: just after the batch with this stamp. */
export type Cursor = Pick<Page, 'epoch' | 'number' | 'stamp' | 'count'>

export interface Reading {
  /** `undefined` if some of what came after the cursor is lost. */
  readonly changes: readonly Change[] | undefined
  readonly cursor: Cursor
  readonly isAtHead: boolean
}

export function decodePage(bytes: Buffer | null | undefined): Page | undefined {
  if (!bytes || bytes.length < TOKEN_BYTES) return undefined
  const stamp = bytes.toString('hex', 0, TOKEN_BYTES)
  const contents =
    bytes.length === TOKEN_BYTES
      ? { epoch: stamp, number: 0, after: stamp, count: 0, batches: [] }
      : decodeRecord<Contents>(bytes.subarray(TOKEN_BYTES), ({ batches }) => batches.at(-1)?.[0] === stamp)
  return contents && { ...contents, stamp, bytes }
}

export function cursorAt({ epoch, number, stamp, count }: Cursor): Cursor {
  return { epoch, number, stamp, count }
}

export function stillAt({ stamp }: Cursor): Write['when'] {
  return { startsWith: Buffer.from(stamp, 'hex') }
}

/** Starts a lane anew, over nothing or over bytes that are no page. */
export function newLane(key: string, seen: Buffer | null): Write {
  // A head that expired would pass for a loss, and a `mint` cannot be given no expiry at all.
  return { key, when: unchanged(seen), action: 'mint', bytes: Buffer.alloc(0), ttl: 100 * 365 * 86_400_000 }
}

export function isFull(page: Page): boolean {
  return page.bytes.length >= FULL_BYTES
}

function numberAfter(page: Page): number {
  return page.number + Math.ceil(page.bytes.length / PAGE_BYTES)
}

/** The head that follows from one more batch. A full head never changes, so that batch begins the next page. */
export function withBatch(head: Page, stamp: string, changes: readonly Change[]): Page {
  const { epoch, number, after, batches } = isFull(head)
    ? { epoch: head.epoch, number: numberAfter(head), after: head.stamp, batches: [] }
    : head
  const count = head.count + changes.length
  const contents: Contents = { epoch, number, after, count, batches: [...batches, [stamp, changes]] }
  return { ...contents, stamp, bytes: Buffer.concat([Buffer.from(stamp, 'hex'), encodeRecord(contents)]) }
}

/** The changes in a page that came after a stamp; `undefined` if the page does not follow from it. */
export function changesAfter(page: Page, stamp: string): Change[] | undefined {
  const at = page.batches.findIndex(([own]) => own === stamp)
  if (at < 0 && page.after !== stamp) return undefined
  return page.batches.slice(at + 1).flatMap(([, changes]) => changes)
}

/** Reads on from a cursor, or with none, from the start of the lane. Rejects if the store fails. */
export async function readLane(
  link: StoreLink,
  keys: RegionKeys,
  lane: number,
  cursor: Cursor | undefined,
): Promise<Reading> {
  const head = await headUnlessAt(link, keys.head(lane), cursor)
  if (!head) return { changes: [], cursor: cursor as Cursor, isAtHead: true }
  const { epoch } = head
  const lost: Reading = {
    changes: /* @fence regions-loss-noticed */ undefined,
    cursor: cursorAt(head),
    isAtHead: true,
  }
  const from = cursor ?? { epoch, number: 0, stamp: epoch, count: 0 }
  if (from.epoch !== epoch || from.number > head.number) return lost

  const length = Math.min(head.number - from.number, PAGES_PER_READ)
  const full = await readKeys(
    link,
    Array.from({ length }, (_, at) => keys.page(lane, epoch, from.number + at)),
  )
  const found: Change[][] = []
  for (let { number, stamp } = from; ; ) {
    const page: Page | undefined = number === head.number ? head : decodePage(full[number - from.number])
    const changes = page && changesAfter(page, stamp)
    if (!page || !changes) return lost
    found.push(changes)
    number = numberAfter(page)
    stamp = page.stamp
    const isNextRead = number === head.number || number - from.number < length
    if (page === head || !isNextRead)
      return { changes: found.flat(), cursor: cursorAt(page), isAtHead: page === head }
  }
}

/** A head that has not moved is not sent. A lane that is missing is begun, since only an epoch can show a later loss. */
async function headUnlessAt(
  link: StoreLink,
  key: string,
  cursor: Cursor | undefined,
): Promise<Page | undefined> {
  const first = await link.write(
    cursor ? { key, when: stillAt(cursor), action: 'inspect' } : newLane(key, null),
  )
  if (cursor && first.applied) return undefined
  for (let { current } = first, races = 0; races < MAX_RACES; races++) {
    const head = decodePage(current)
    if (head) return head
    current = (await link.write(newLane(key, current))).current
  }
  throw new StoreError("A region's log could not be begun.")
}
