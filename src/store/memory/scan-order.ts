import { optionError } from '../../base/options.js'
import type { ScanPage } from '../store.js'

/** A key's position in scans, which stays the same from creation to removal, however it is read or rewritten. */
export interface Position {
  readonly id: number
  key: string | undefined
}

/** Keys in the order of their creation. A cursor stays valid in this order, while every read changes the LRU's. */
export class ScanOrder {
  #positions: Position[] = []
  #vacant = 0
  #nextId = 0

  add(key: string): Position {
    const position = { id: this.#nextId++, key }
    this.#positions.push(position)
    return position
  }

  remove(position: Position): void {
    position.key = undefined
    if (++this.#vacant * 2 <= this.#positions.length) return
    this.#positions = this.#positions.filter(({ key }) => key !== undefined)
    this.#vacant = 0
  }

  /** Visits `count` positions. The cursor also holds where the scan ends, so that new keys cannot prolong it. */
  page(cursor: string | undefined, count: number): ScanPage {
    if (cursor !== undefined && !/^\d+-\d+$/.test(cursor)) {
      throw optionError('cursor', 'one that a scan of this store gave', cursor)
    }
    const [from = 0, end = this.#nextId] = cursor?.split('-').map(Number) ?? []
    const first = this.#indexOf(from)
    const keys = this.#positions.slice(first, first + count).flatMap(({ key }) => key ?? [])
    const next = this.#positions[first + count]
    return { keys, cursor: next && next.id < end ? `${next.id}-${end}` : undefined }
  }

  #indexOf(id: number): number {
    let low = 0
    let high = this.#positions.length
    while (low < high) {
      const middle = (low + high) >>> 1
      if ((this.#positions[middle] as Position).id < id) low = middle + 1
      else high = middle
    }
    return low
  }
}
