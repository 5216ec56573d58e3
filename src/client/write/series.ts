/** A later `set` that is ready to commit, and whose outcome an earlier one shares in place of committing. */
export interface Superseded {
  readonly order: number
  readonly outcome: Promise<void>
}

/** One client's sets of one key that follow each other with no other write between. */
export class Series {
  /** How many have been called. Each is known by its order among them. */
  joined = 0
  /** The ticket of the last of them to commit, which the next must exceed. */
  ticket = 0
  /** One of them failed, so the key is about to be removed, perhaps after the others have committed. */
  failure: unknown
  #newest: Superseded | undefined
  #onReady: (() => void) | undefined

  /** `ahead` ends with the writes before the series. Its sets claim the key then, without waiting for each other. */
  constructor(readonly ahead: Promise<void> | undefined) {}

  /**
   * Notes that a set has claimed the key and has a valid value. Only such a set may take an earlier one's place:
   * if one that had merely been called could, none would ever commit while sets kept coming.
   */
  noteReady(order: number, outcome: Promise<void>): void {
    if (this.after(order)) return
    this.#newest = { order, outcome }
    this.#onReady?.()
  }

  after(order: number): Superseded | undefined {
    return this.#newest && this.#newest.order > order ? this.#newest : undefined
  }

  /** For the one set whose turn it is. Resolves once a later one is ready. */
  untilAfter(order: number): Promise<void> {
    return new Promise((resolve) => {
      if (this.after(order)) resolve()
      else this.#onReady = resolve
    })
  }
}
