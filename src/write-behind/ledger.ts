// The ledger says which keys have writes to be saved. This file holds its rules, as plain functions of its state.

/** `'aside'` holds writes that were set aside, and `'kept'` those that are saved but must be saved once more. */
export type Lane = 'queued' | 'aside' | 'kept'

/** Keys that wait together. One that is claimed has a batch at most, for one call of `saveMany`. */
export interface Page {
  /** A page that may have been spilled gets a new id if its keys change. */
  id: number
  /** The id of the oldest page that it descends from, which is what `flush` waits on. */
  order: number
  lane: Lane
  /** The tag of the version that wrote to its keys. */
  version: string
  since: number
  /** It is not claimed before this. */
  due: number
  count: number
  /** Absent once they have moved to a key of their own. */
  keys?: string[] | undefined
  /** Whether that key may exist. */
  isSpilled?: boolean | undefined
  /** Whether keys may still join it. */
  isOpen?: boolean | undefined
  claim?: { readonly id: number; until: number } | undefined
  /** Set once a call with its keys has failed. It counts those in which a key was alone. */
  failures?: number | undefined
  /** In the lane `'aside'`: the versions that have set it aside. Any other may try at once. */
  triedBy?: string[] | undefined
}

export interface Ledger {
  /** Gives ids and sequence numbers. It keeps up with the time, so that a new queue does not repeat an old one's. */
  counter: number
  /** For each version's tag, until when an instance of it is known to be saving. */
  savers: Record<string, number>
  /** Since when the instance that has waited longest for room has done so, and with how many writes. */
  longestWait?: { readonly since: number; readonly count: number; readonly until: number } | undefined
  pages: Page[]
  /** Pages that are gone, and whose spilled keys are still to be removed. */
  trash: number[]
}

/** What one instance brings to the rules. Times are on the queue's clock. */
export interface Turn {
  readonly now: number
  readonly version: string
  readonly batchSize: number
}

/** How long a claim, and a version's place among the savers, lasts unless it is renewed. */
export const CLAIM_MS = 5000
const WAIT_NOTE_MS = 1000
/** A page takes this many keys even if batches are smaller, since the ledger grows with the number of pages. */
const KEYS_PER_PAGE = 100
/** A merged page is as old as its oldest part, which would otherwise pass its age from batch to batch without end. */
const MERGE_WITHIN_MS = 500
const IDS_PER_MS = 1000

export function emptyLedger(): Ledger {
  return { counter: 0, savers: {}, pages: [], trash: [] }
}

export function numberAfter(last: number, now: number): number {
  return Math.max(last + 1, Math.floor(now) * IDS_PER_MS)
}

export function nextId(ledger: Ledger, now: number): number {
  ledger.counter = numberAfter(ledger.counter, now)
  return ledger.counter
}

/** Writes that are set aside take no room until there are `maxPending` of them, so the store holds twice that at most. */
function roomIn({ pages }: Ledger, maxPending: number): number {
  let [queued, others] = [0, 0]
  for (const { lane, count } of pages) {
    if (lane === 'queued') queued += count
    else others += count
  }
  return Math.max(0, maxPending - queued - Math.max(0, others - maxPending))
}

/**
 * The room for writes that have waited since a time. The instance that saves a batch is the first to know of the room
 * that this makes, and could take it all for ever. So room is held for an instance that has waited longer.
 */
export function roomFor(ledger: Ledger, maxPending: number, since: number, now: number): number {
  const { longestWait: noted } = ledger
  const held = noted && noted.until > now && noted.since < since ? noted.count : 0
  return Math.max(0, roomIn(ledger, maxPending) - held)
}

export function noteWait(ledger: Ledger, since: number, count: number, now: number): void {
  const { longestWait: noted } = ledger
  const isDue = noted?.since === since && noted.until - now < WAIT_NOTE_MS / 2
  if (!noted || noted.until <= now || since < noted.since || isDue)
    ledger.longestWait = { since, count, until: now + WAIT_NOTE_MS }
}

/** Adds keys to the open page that is like `wanted`, and to new ones as each fills. */
export function addKeys(
  ledger: Ledger,
  { now, batchSize }: Turn,
  keys: readonly string[],
  wanted: Pick<Page, 'lane' | 'version' | 'due' | 'triedBy'>,
): void {
  const { lane, version, due, triedBy } = wanted
  let page = ledger.pages.find(
    (it) => it.isOpen && it.lane === lane && it.version === version && `${it.triedBy}` === `${triedBy}`,
  )
  for (const key of keys) {
    if (!page?.isOpen) {
      const id = nextId(ledger, now)
      page = { id, order: id, since: now, count: 0, keys: [], isOpen: true, ...wanted }
      ledger.pages.push(page)
    }
    if (!page.keys?.includes(key)) page.count = page.keys?.push(key) ?? 0
    if (lane === 'kept') page.due = Math.max(page.due, due)
    if (lane === 'queued') page.due = Math.min(page.due, page.count >= batchSize ? now : due)
    if (page.count >= Math.max(batchSize, KEYS_PER_PAGE)) page.isOpen = undefined
  }
}

/** Lists keys whose writes are in the store already, and so need no room. */
export function listAtOnce(ledger: Ledger, turn: Turn, keys: readonly string[], version: string): void {
  addKeys(ledger, turn, keys, { lane: 'queued', version, due: turn.now })
}

/** For keys that have just been queued, so that `status` and `publish` stop counting the writes that they replace. */
export function dropFromAside(ledger: Ledger, keys: readonly string[]): void {
  for (const page of ledger.pages) {
    if (page.lane !== 'aside' || page.claim || page.isSpilled) continue
    page.keys = page.keys?.filter((key) => !keys.includes(key))
    page.count = page.keys?.length ?? page.count
  }
  ledger.pages = ledger.pages.filter(({ count }) => count > 0)
}

/** Ends the wait of pages that were only gathering writes. */
export function hurry({ pages }: Ledger, now: number): void {
  for (const page of pages) if (page.lane === 'queued' && page.isOpen) page.due = Math.min(page.due, now)
}

export function noteSaver(ledger: Ledger, { now, version }: Turn): void {
  const others = Object.entries(ledger.savers).filter(([, until]) => until > now)
  ledger.savers = { ...Object.fromEntries(others), [version]: now + CLAIM_MS }
}

export function isSaving({ savers }: Ledger, version: string, now: number): boolean {
  return (savers[version] ?? 0) > now
}

export function isClaimLive({ pages }: Ledger, id: number, now: number): boolean {
  return pages.some(({ claim }) => claim?.id === id && claim.until > now)
}

function isUntried({ triedBy }: Page, version: string): boolean {
  return triedBy !== undefined && !triedBy.includes(version)
}

/** Whether the page is queued, or was set aside by other code and this version is about to try it. */
export function isAwaitingSave(ledger: Ledger, page: Page, version: string, now: number): boolean {
  const isLeftToOthers = page.version !== version && isSaving(ledger, page.version, now)
  return page.lane === 'queued' || (isUntried(page, version) && !isLeftToOthers)
}

/** When this version may claim the page. Code leaves another version's writes to it, for as long as that is saving. */
export function claimableAt(ledger: Ledger, page: Page, version: string): number {
  const yieldsUntil = page.version === version ? 0 : (ledger.savers[page.version] ?? 0)
  return Math.max(isUntried(page, version) ? 0 : page.due, page.claim?.until ?? 0, yieldsUntil)
}

/**
 * Claims the page that has been due longest, with any small ones that fit beside it. After a failure, a page that
 * has never failed goes first, so that a few bad writes are not taken for an origin that is down.
 */
export function claimPage(ledger: Ledger, turn: Turn, hasJustFailed: boolean): Page | undefined {
  const { now, version, batchSize } = turn
  const isClean = (page: Page): boolean => page.failures === undefined && page.lane !== 'aside'
  const due = ledger.pages
    .filter((page) => claimableAt(ledger, page, version) <= now)
    .sort((a, b) => a.due - b.due)
  const page = (hasJustFailed ? due.find(isClean) : undefined) ?? due[0]
  if (!page) return undefined

  const canMerge = (it: Page): boolean =>
    isClean(it) && !it.isSpilled && it.lane === page.lane && it.version === page.version
  for (const other of canMerge(page) ? due.filter(canMerge) : []) {
    if (other === page || page.count + other.count > batchSize) continue
    if (Math.abs(other.since - page.since) > MERGE_WITHIN_MS) continue
    page.keys = [...new Set([...(page.keys ?? []), ...(other.keys ?? [])])]
    page.count = page.keys.length
    page.id = nextId(ledger, now)
    page.order = Math.min(page.order, other.order)
    page.since = Math.min(page.since, other.since)
    ledger.pages.splice(ledger.pages.indexOf(other), 1)
  }
  page.isOpen = undefined
  page.claim = { id: nextId(ledger, now), until: now + CLAIM_MS }
  noteSaver(ledger, turn)
  return page.keys ? cutToBatch(ledger, turn, page.claim.id, page.keys) : page
}

/** Leaves a claim with the first batch of its page's keys, and gives its page; `undefined` if the claim is lost. */
export function cutToBatch(ledger: Ledger, turn: Turn, claim: number, keys: string[]): Page | undefined {
  const { now, batchSize } = turn
  const page = ledger.pages.find((it) => it.claim?.id === claim)
  if (!page || page.count <= batchSize) return page
  const { due, failures, triedBy, isSpilled, id } = page
  putBack(ledger, turn, page, { keys: keys.slice(batchSize), due, failures, triedBy })
  if (isSpilled) ledger.trash.push(id)
  const batch = {
    id: nextId(ledger, now),
    keys: keys.slice(0, batchSize),
    count: batchSize,
    isSpilled: undefined,
  }
  return Object.assign(page, batch)
}

export function renewClaim(ledger: Ledger, turn: Turn, id: number): void {
  const claim = ledger.pages.find((page) => page.claim?.id === id)?.claim
  if (claim) claim.until = turn.now + CLAIM_MS
  noteSaver(ledger, turn)
}

/** Takes a page out of the ledger. Gives `undefined`, and changes nothing, if the claim has passed to another. */
export function takeClaimed(ledger: Ledger, id: number): Page | undefined {
  const at = ledger.pages.findIndex(({ claim }) => claim?.id === id)
  const [page] = at < 0 ? [] : ledger.pages.splice(at, 1)
  if (page?.isSpilled) ledger.trash.push(page.id)
  return page
}

/** Puts some keys of a page that was taken out back in its place. */
export function putBack(
  ledger: Ledger,
  { now, version: own }: Turn,
  { order, lane, version, since, triedBy }: Page,
  rest: { readonly keys: string[] } & Pick<Page, 'due' | 'failures' | 'triedBy'>,
): void {
  if (rest.keys.length === 0) return
  const page = { id: nextId(ledger, now), order, lane, version, since, count: rest.keys.length }
  ledger.pages.push({ ...page, triedBy: triedBy && [...new Set([...triedBy, own])], ...rest })
}
