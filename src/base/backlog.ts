const MOST = 100_000
/** Fits the smallest heap, so the heap's size need not be asked for below this. */
const ALWAYS_FITS = 2000
/** A call that waits holds about a third of this, with its promises and its abort signal. */
const HEAP_BYTES_PER_CALL = 32_000

/** Counts a client's calls of one kind that are waiting, and bounds them to what this process's heap can hold. */
export class Backlog {
  #count = 0
  #limit: number | undefined

  get limit(): number {
    this.#limit ??= Math.min(MOST, Math.max(ALWAYS_FITS, Math.floor(heapBytes() / HEAP_BYTES_PER_CALL)))
    return this.#limit
  }

  /** Gives false if there is no room. Otherwise call `remove` when they have ended. */
  add(count: number): boolean {
    const total = this.#count + count
    if (total > ALWAYS_FITS && total > this.limit) return false
    this.#count = total
    return true
  }

  remove(count: number): void {
    this.#count -= count
  }
}

function heapBytes(): number {
  return process.getBuiltinModule('node:v8').getHeapStatistics().heap_size_limit
}
