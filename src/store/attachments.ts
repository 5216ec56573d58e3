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
const NO_BYTES = Buffer.alloc(0)

/**
 * What entries name but do not hold: the shapes of compact values, and compression dictionaries. Each is
 * named by its hash, stays in the store as long as an entry needs it, and is put back by whoever knows it.
 */
export class Attachments {
  readonly #known = new Map<string, Known>()

  constructor(
    private readonly link: StoreLink,
    private readonly keyspace: Keyspace,
    /** Until when the store keeps each, as far as this process's other clients have just been told. */
    private readonly handedOver?: Map<string, number>,
  ) {}

  find(name: string): Buffer | undefined {
    return this.#known.get(name)?.bytes
  }

  /** Reads an attachment from the store. The caller must check its hash against its name before using it. */
  async fetch(name: string): Promise<Buffer | undefined> {
    const bytes = await this.link.read(this.keyspace.attachment(name))
    // The store's buffer may be a slice of a much larger one.
    return bytes ? Buffer.from(bytes) : undefined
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

  /** Restores what the store has lost, and forgets what no entry needs any more. */
  renew(): void {
    const now = this.link.store.now()
    for (const [name, known] of this.#known) {
      if (known.until > now) this.#restore(name, known)
      else this.#known.delete(name)
    }
  }

  /** Looking is one command among a batch, where keeping is two writes. A service may have a shape for each of many functions. */
  async #restore(name: string, known: Known): Promise<void> {
    if (!known.isKept || (await this.#isLost(name, known.bytes))) await this.#keep(name, known)
  }

  /** Gives false if the store does not say. A large one is not fetched, so only `#keep` compares all of its bytes. */
  async #isLost(name: string, bytes: Buffer): Promise<boolean> {
    const key = this.keyspace.attachment(name)
    if (bytes.length > SMALL_BYTES)
      return (
        (await this.link.tryWrite({ key, when: resembling(bytes), action: 'inspect' }))?.applied === false
      )
    const seen = await this.link.read(key)
    return seen !== undefined && !seen?.equals(bytes)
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
