const FEWEST_DELETES = 128

/**
 * A map that lives long, and whose entries do not.
 *
 * V8 gives a `Map` a new table after every few deletes, and leaves the entries in the table that it drops. Once a
 * map is old its tables are made in old space, where the dropped ones keep those entries alive until the next full
 * collection. So this moves to a new `Map` now and then, and its tables die young.
 */
export class TurnoverMap<Key, Value> {
  #map = new Map<Key, Value>()
  #deletes = 0

  get size(): number {
    return this.#map.size
  }

  get(key: Key): Value | undefined {
    return this.#map.get(key)
  }

  set(key: Key, value: Value): void {
    this.#map.set(key, value)
  }

  delete(key: Key): boolean {
    const wasThere = this.#map.delete(key)
    if (wasThere && ++this.#deletes >= FEWEST_DELETES + 4 * this.#map.size) {
      this.#map = new Map(this.#map)
      this.#deletes = 0
    }
    return wasThere
  }

  /** A copy, so the map may be changed meanwhile. */
  entries(): [Key, Value][] {
    return [...this.#map]
  }
}
