import { LRUCache } from 'lru-cache'
import type { Keyspace } from './keyspace.js'
import type { StoreLink } from './link.js'
import type { Condition } from './store.js'

interface Known {
  readonly bytes: Buffer
  /** Until when the store has been asked to keep it, on the store's clock. */
  until: number
  /** Whether the store has said that it will. */
  isKept: boolean
}

/** An attachment is kept this much longer than asked, so that the next entries need no write to extend it. */
const MARGIN_MS = 10_000
/** Up to this size, reading an attachment takes fewer bytes than asking whether it is there. */
const SMALL_BYTES = 128
/** Perhaps nobody knows a lost attachment any more, so its readers do not keep the fleet looking for it. */
const REPORT_EVERY_MS = 600_000
const NO_BYTES = Buffer.alloc(0)

/**
 * What entries name but do not hold: the shapes of compact values, and compression dictionaries. Each is
 * named by its hash, stays in the store as long as an entry needs it, and is put back by whoever knows it.
 */
export class Attachments {
  readonly #known = new Map<string, Known>()
  /** When each was last reported lost, on the store's clock. */
  readonly #reportedAt = new LRUCache<string, number>({ max: 100 })

  constructor(
    private readonly link: StoreLink,
    private readonly keyspace: Keyspace,
    /** Until when the store keeps each, as far as this process's other clients have just been told. */
    private readonly handedOver?: Map<string, number>,
    /** Called when one that is needed turns out to be missing or wrong, so that whoever knows it may put it back. */
    private readonly onLoss?: () => void,
  ) {}

  find(name: string): Buffer | undefined {
    return this.#known.get(name)?.bytes
  }

  /** Reads an attachment from the store. Without `isGenuine`, the caller must check its hash against its name. */
  async fetch(name: string, isGenuine?: (bytes: Buffer) => boolean): Promise<Buffer | undefined> {
    const seen = await this.link.read(this.keyspace.attachment(name))
    if (seen === undefined) return undefined
    // The store's buffer may be a slice of a much larger one.
    const bytes = seen && Buffer.from(seen)
    if (bytes && isGenuine?.(bytes) !== false) return bytes
    const now = this.link.store.now()
    if (now - (this.#reportedAt.get(name) ?? Number.NEGATIVE_INFINITY) >= REPORT_EVERY_MS) {
      this.#reportedAt.set(name, now)
      this.onLoss?.()
    }
    return undefined
  }

  /** Keeps these bytes in the store at least until `until`, on the store's clock. */
  need(name: string, bytes: Buffer, until: number): void {
    const earlier = this.#known.get(name)
    if (earlier && earlier.until >= until) return
    const keptUntil = this.handedOver?.get(name) ?? 0
    const isKept = keptUntil >= until
    const known = { bytes, until: isKept ? keptUntil : until + MARGIN_MS, isKept }
    this.#known.set(name, known)
    if (!isKept) this.#keep(name, known)
  }

  /** Restores what the store has lost or holds wrongly, and forgets what no entry needs any more. */
  renew(): void {
    for (const [name, known] of this.#needed()) this.#restore(name, known, true)
  }

  /** Like `renew`, but it looks only at those that `choose` picks, and at a large one only by its start and length. */
  glance(choose: (names: string[]) => string[]): void {
    const needed = this.#needed()
    const chosen = choose([...needed.keys()])
    for (const [name, known] of needed) {
      if (!known.isKept || chosen.includes(name)) this.#restore(name, known, false)
    }
  }

  #needed(): ReadonlyMap<string, Known> {
    const now = this.link.store.now()
    for (const [name, known] of this.#known) if (known.until <= now) this.#known.delete(name)
    return this.#known
  }

  /** Looking is one command among a batch, where keeping is two writes. A service may have a shape for each of many functions. */
  async #restore(name: string, known: Known, isThorough: boolean): Promise<void> {
    if (!known.isKept || (await this.#isLost(name, known.bytes, isThorough))) await this.#keep(name, known)
  }

  /** Gives false if the store does not say. */
  async #isLost(name: string, bytes: Buffer, isThorough: boolean): Promise<boolean> {
    const key = this.keyspace.attachment(name)
    if (isThorough || bytes.length <= SMALL_BYTES) {
      const seen = await this.link.read(key)
      return seen !== undefined && !seen?.equals(bytes)
    }
    const result = await this.link.tryWrite({ key, when: resembling(bytes), action: 'inspect' })
    return result?.applied === false
  }

  async #keep(name: string, known: Known): Promise<void> {
    const { bytes, until } = known
    const { link } = this
    const key = this.keyspace.attachment(name)
    const ttl = Math.max(1, Math.ceil(until - link.store.now()))
    const when = resembling(bytes)
    // A plain put could shorten what another instance needs, so one that is there is only extended.
    const put = link.tryWrite({ key, when: 'absent', action: 'put', bytes, ttl })
    const pinned = await link.tryWrite({ key, when, action: 'pin', bytes: NO_BYTES, ttl })
    await put
    const isWrong = pinned && !pinned.current?.equals(bytes)
    known.isKept = Boolean(
      isWrong ? await link.tryWrite({ key, when: 'always', action: 'put', bytes, ttl }) : pinned,
    )
    if (known.isKept) this.handedOver?.set(name, until)
  }
}

function resembling(bytes: Buffer): Condition {
  return { startsWith: bytes.subarray(0, 32), length: bytes.length }
}
