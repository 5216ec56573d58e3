import type { Background } from '../base/background.js'
import { type Cancel, sleep, waitAtMost } from '../base/clock.js'
import { type Deferred, deferred } from '../base/deferred.js'
import { because, StoreError } from '../base/errors.js'
import type { Origin } from '../origin/origin.js'
import type { Slot } from '../origin/slots.js'
import type { Audit } from './audit.js'
import { Batch, type BatchParts } from './batch.js'
import { SetAsideError } from './errors.js'
import {
  CLAIM_MS,
  claimableAt,
  claimPage,
  cutToBatch,
  hurry,
  isSaving,
  type Ledger,
  noteSaver,
  type Page,
  renewClaim,
} from './ledger.js'
import type { Reporter } from './report.js'
import { needsTidying, relist, tidy } from './upkeep.js'
import { applyVerdicts } from './verdicts.js'

export interface SaverParts extends Omit<BatchParts, 'onQueued'> {
  readonly version: string
  readonly origin: Origin
  readonly background: Background
  readonly reporter: Reporter
  readonly audit: Audit
  /** A page has been dealt with. */
  onProgress(): void
}

interface Claimed {
  readonly claim: number
  readonly page: Page
  /** `undefined` if the page was spilled, and its keys are gone. */
  readonly texts: readonly string[] | undefined
  /** As it was when the page was claimed. */
  readonly ledger: Ledger
}

/** An instance that has nothing to do looks this often, for what another may have left behind. */
const IDLE_LOOK_MS = 60_000
const BUSY_LOOK_MS = 1000
const REFUSED_LOOK_MS = 250
/** Well within the 30 seconds that hosts commonly give a process to end. */
const LONGEST_FINISH_MS = 10_000
const LONGEST_PAUSE_MS = 100

/** Watches the ledger, and saves its pages as the origin's budget allows. */
export class Saver {
  #state: 'resting' | 'looking' | 'stopped' = 'resting'
  #isWoken = false
  #cancelRest: Cancel | undefined
  #restsUntil = 0
  /** Counts each slot from its request until it has a page. */
  #slotsAsked = 0
  readonly #requests = new Set<Deferred<Slot | undefined>>()
  readonly #saving = new Set<Promise<void>>()
  #hasJustFailed = false

  constructor(private readonly parts: SaverParts) {}

  /** Looks at the ledger now, or again once the look that is under way has ended. */
  wake(): void {
    this.#isWoken = true
    if (this.#state !== 'resting') return
    this.#state = 'looking'
    this.#cancelRest?.()
    this.#lookWhileWoken().finally(this.parts.background.hold())
  }

  /** Looks at the ledger within this time, and sooner than an idle instance would. */
  wakeWithin(ms: number): void {
    const wait = Math.min(ms, BUSY_LOOK_MS)
    if (wait === 0 || this.#state !== 'resting') this.wake()
    else if (this.parts.clock.now() + wait < this.#restsUntil) this.#rest(wait)
  }

  /** A reader has met this key's record, so the next look makes sure that it will be saved. */
  noteRead(text: string): void {
    this.parts.audit.noteRead(text)
    this.wakeWithin(BUSY_LOOK_MS)
  }

  stop(): void {
    this.#state = 'stopped'
    this.#cancelRest?.()
  }

  /**
   * Saves this version's writes, for a few seconds at most, since the code that comes next may be unable to. Then it
   * stops, and waits for the calls under way.
   */
  async finish(): Promise<void> {
    const { clock, settings, origin } = this.parts
    // A queue that is down has been reported, and what it holds is left to other instances.
    const saving = this.#saveOwnWrites().catch(() => {})
    await waitAtMost(clock, Math.min(settings.timeout, LONGEST_FINISH_MS), saving)
    this.stop()
    // Or else a request for a slot that the budget cannot grant would keep the client open.
    for (const request of this.#requests) if (origin.requests.withdraw(request)) request.resolve(undefined)
    await Promise.allSettled([saving, ...this.#saving])
  }

  async #saveOwnWrites(): Promise<void> {
    const { queue, audit, clock, version } = this.parts
    if (this.#state === 'stopped') return
    await audit.checkRead()
    const isOwn = (page: Page): boolean =>
      page.lane === 'queued' && page.version === version && !page.failures
    const { pages, counter: last } = await queue.ledger()
    if (!pages.some(isOwn)) return
    await queue.change((ledger, { now }) => hurry(ledger, now))
    this.wake()
    for (let pause = 1; this.#isWorthWaiting(); pause = Math.min(LONGEST_PAUSE_MS, 2 * pause)) {
      await sleep(clock, pause)
      if (!(await queue.ledger()).pages.some((page) => isOwn(page) && page.order <= last)) return
    }
  }

  #isWorthWaiting(): boolean {
    return this.#state !== 'stopped' && this.parts.origin.refusal === undefined
  }

  async #lookWhileWoken(): Promise<void> {
    let rest = 0
    while (this.#isWoken && this.#state === 'looking') {
      this.#isWoken = false
      rest = await this.#look().catch((error) => {
        this.#report(error)
        return BUSY_LOOK_MS
      })
    }
    if (this.#state === 'stopped') return
    this.#state = 'resting'
    this.#rest(rest)
  }

  #rest(ms: number): void {
    const { clock } = this.parts
    this.#cancelRest?.()
    this.#restsUntil = clock.now() + ms
    this.#cancelRest = clock.after(ms, () => this.wake(), true)
  }

  /** Gives the time until the next look. */
  async #look(): Promise<number> {
    const { queue, audit, reporter, version, origin, settings } = this.parts
    const ledger = await reporter.observe(() => queue.ledger())
    if (this.#state === 'stopped') return 0
    const now = queue.now()
    const times = ledger.pages.map((page) => claimableAt(ledger, page, version))
    const ready = ledger.pages.filter((_, at) => (times[at] as number) <= now)
    const due = ready.reduce((calls, { count }) => calls + Math.ceil(count / settings.batchSize), 0)
    const { concurrency } = origin.budget.grant ?? origin.limits
    const isRefused = due > 0 && origin.refusal !== undefined
    while (!isRefused && this.#slotsAsked < Math.min(due, Math.max(1, concurrency))) this.#askForSlot()

    // Other versions leave this one's writes alone only while it shows that it is there.
    const hasOwn = ledger.pages.some((page) => page.lane === 'queued' && page.version === version)
    if (hasOwn && !isSaving(ledger, version, now + CLAIM_MS / 2)) await queue.change(noteSaver)
    if (needsTidying(ledger)) await tidy(queue)
    if (await audit.checkRead()) this.wake()

    const isBusy = due > 0 || reporter.owesReport || ledger.pages.some(({ lane }) => lane === 'queued')
    const longest = isRefused ? REFUSED_LOOK_MS : isBusy ? BUSY_LOOK_MS : IDLE_LOOK_MS
    return times.reduce((rest, time) => (time > now ? Math.min(rest, time - now) : rest), longest)
  }

  /** The slot comes before the claim, so that a page never waits on an instance that has no room to save it. */
  async #askForSlot(): Promise<void> {
    const { origin, background, onProgress } = this.parts
    this.#slotsAsked++
    const end = background.begin()
    const request = deferred<Slot | undefined>()
    this.#requests.add(request)
    origin.requests.offer(request)
    const slot = await request.promise
    this.#requests.delete(request)
    if (!slot || this.#state === 'stopped') {
      this.#slotsAsked--
      slot?.release(false)
      return end()
    }
    const saving = this.#saveOnePage(slot).then(
      () => this.wake(),
      (error) => this.#report(error),
    )
    this.#saving.add(saving)
    await saving
    this.#saving.delete(saving)
    onProgress()
    end()
  }

  async #saveOnePage(slot: Slot): Promise<void> {
    const { queue, clock } = this.parts
    let batch: Batch | undefined
    let cancelRenewal: Cancel | undefined
    try {
      const claimed = await this.#claim().finally(() => this.#slotsAsked--)
      if (!claimed) return
      const { claim, page, texts = [], ledger } = claimed
      const renew = (): void => {
        queue.change((ledger, turn) => renewClaim(ledger, turn, claim)).catch(() => {})
        cancelRenewal = clock.after(CLAIM_MS / 4, renew, true)
      }
      cancelRenewal = clock.after(CLAIM_MS / 4, renew, true)
      // The page can go only once its records have been found in another way.
      if (!claimed.texts) await relist(queue, page)

      batch = new Batch({ ...this.parts, onQueued: () => this.wake() }, page, ledger, slot)
      const { verdicts } = batch
      await batch.run(texts).catch((error) => this.#report(error))
      this.#hasJustFailed = batch.hasSucceeded === false
      await queue.change((ledger, turn) => applyVerdicts(ledger, turn, claim, texts, verdicts))
      if (page.lane !== 'aside') this.#reportSetAside(batch)
    } finally {
      cancelRenewal?.()
      if (batch?.hasSucceeded === undefined) slot.release(false)
    }
  }

  async #claim(): Promise<Claimed | undefined> {
    const { queue, settings } = this.parts
    const [first, ledger] = await queue.change(
      (ledger, turn) => [claimPage(ledger, turn, this.#hasJustFailed), ledger] as const,
    )
    if (!first?.claim) return undefined
    const claim = first.claim.id
    const texts = await queue.keysOf(first)
    if (!texts || texts.length <= settings.batchSize) return { claim, page: first, texts, ledger }
    const page = await queue.change((ledger, turn) => cutToBatch(ledger, turn, claim, texts))
    return page && { claim, page, texts: texts.slice(0, settings.batchSize), ledger }
  }

  #reportSetAside({ verdicts }: Batch): void {
    const { settings, onError } = this.parts
    const reasons = [...verdicts.values()].flatMap((it) => (it.kind === 'aside' ? it.reason : []))
    if (reasons.length === 0) return
    const why =
      reasons[0] === 'refused' ? '`saveMany` kept refusing them' : 'this code cannot make them whole'
    onError(
      new SetAsideError(`${settings.contract}: writes were set aside (${reasons.length}), since ${why}.`),
    )
  }

  #report(error: unknown): void {
    const { settings, onError } = this.parts
    if (this.#state !== 'stopped')
      onError(new StoreError(...because(`${settings.contract}: saving is held up.`, error)))
  }
}
