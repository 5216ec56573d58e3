// A failover can undo one step of a writer or a saver and keep the next, which leaves a record that no page lists.
// The store may tell of it late, or never, so writers and readers check for themselves. index.ts has the argument.

import { addKeys, type Page } from './ledger.js'
import type { Queue } from './queue.js'
import { listRecords } from './upkeep.js'

/** Checks that the records which this instance writes or reads are listed, and lists those that are not. */
export class Audit {
  /** The keys whose records have been read since the last check. */
  readonly #read = new Set<string>()
  /** The keys of spilled pages, by the pages' ids. They never change, so each page is fetched once. */
  #spilled = new Map<number, ReadonlySet<string> | undefined>()

  constructor(
    private readonly queue: Queue,
    private readonly delay: number,
  ) {}

  /**
   * Call it once the records are stored. A claimed page will not do, since its saver may be done with the keys, unless
   * the claim is later than `listedAs`: the id that the ledger gave when the writer listed them.
   */
  async checkWritten(texts: readonly string[], listedAs: number = Number.POSITIVE_INFINITY): Promise<void> {
    const willBeMet = ({ lane, claim }: Page): boolean => lane === 'queued' && (!claim || claim.id > listedAs)
    const unlisted = await this.#unlisted(texts, willBeMet)
    if (unlisted.length === 0) return
    await this.queue.change((ledger, turn) =>
      addKeys(ledger, turn, unlisted, { lane: 'queued', version: turn.version, due: turn.now + this.delay }),
    )
  }

  noteRead(text: string): void {
    this.#read.add(text)
  }

  /** Gives whether it had to list any. If the store fails, the keys are kept for the next check. */
  async checkRead(): Promise<boolean> {
    const texts = [...this.#read]
    const hasListed = await listRecords(this.queue, await this.#unlisted(texts, () => true))
    for (const text of texts) this.#read.delete(text)
    return hasListed
  }

  /** Those of the keys that are in no page that counts. */
  async #unlisted(texts: readonly string[], counts: (page: Page) => boolean): Promise<string[]> {
    if (texts.length === 0) return []
    const { pages } = await this.queue.ledger()
    this.#spilled = new Map(pages.map(({ id }) => [id, this.#spilled.get(id)]))
    const counted = pages.filter(counts)
    const inline = new Set(counted.flatMap(({ keys }) => keys ?? []))
    const rest = texts.filter((text) => !inline.has(text))
    if (rest.length === 0) return rest
    const spilled = await Promise.all(counted.filter(({ keys }) => !keys).map((page) => this.#keysOf(page)))
    return rest.filter((text) => !spilled.some((keys) => keys.has(text)))
  }

  async #keysOf(page: Page): Promise<ReadonlySet<string>> {
    const keys = this.#spilled.get(page.id) ?? new Set(await this.queue.keysOf(page))
    this.#spilled.set(page.id, keys)
    return keys
  }
}
