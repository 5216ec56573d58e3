import type { ScanPage, Store } from '../store.js'

/** What a {@link StoreBackend} keeps under a key. It gives all three back as they came, and interprets none. */
export interface Row {
  /** Any bytes, or none. */
  readonly bytes: Uint8Array
  /** When the row expires, in whole epoch milliseconds by `now`, or `null` for never. From then on it may be dropped. */
  readonly expires: number | null
  /** At most 64 ASCII characters, and new with every change, even one that brings back earlier bytes. */
  readonly version: string
}

/** One step of {@link StoreBackend.compareAndSet}. */
export interface RowChange {
  /** Any text, NUL included, and perhaps over 8 KB of it. */
  readonly key: string
  /** The `version` that the key's row must have, or `null` if the key must have no row. */
  readonly expected: string | null
  /** The row to put in its place, or `null` to leave the key with none. */
  readonly next: Row | null
  /** Channels that are sent `key` if the change applies. A backend with no `subscribe` ignores them. */
  readonly notify: readonly string[]
  /**
   * True if a crash may undo the change without harm, so that it need not wait for a disk. Budgets' are, since
   * instances restate their claims every second. Many compete for that one row, so it should be quick.
   */
  readonly mayBeLost?: boolean
}

/**
 * What `storeFrom` needs of a database: four operations, each of which may answer at once or with a promise.
 * A promise must settle in the end, since later writes of its keys wait for it.
 *
 * The rest is optional, and means what it does in {@link Store}. A `claim`, `roster` or `tally` of your own
 * replaces the one that would be built on rows. With no `subscribe`, local tiers are bypassed, because they
 * could not hear of another process's deletes.
 */
export interface StoreBackend
  extends Partial<
    Pick<
      Store,
      | 'claim'
      | 'roster'
      | 'tally'
      | 'subscribe'
      | 'watch'
      | 'retain'
      | 'isRemote'
      | 'partition'
      | 'shard'
      | 'evicts'
    >
  > {
  /**
   * The row under each key, in order, or nothing for a key that has none. It must show every change that has been
   * acknowledged, so it cannot come from a replica. Expired rows need no filtering. If you do hide them, then
   * `compareAndSet` too must take them for absent.
   */
  read(keys: readonly string[]): (Row | null | undefined)[] | Promise<(Row | null | undefined)[]>
  /**
   * Applies each change whose key is as `expected`, and says for each whether it did. The check and the change
   * are one atomic step, but the batch need not be, and no key comes twice in it. `false` means that the change
   * certainly did not apply: if a reply is lost, throw, and do not send the change again.
   */
  compareAndSet(changes: readonly RowChange[]): boolean[] | Promise<boolean[]>
  /** As {@link Store.scan}. It should leave out rows that have expired. */
  scan(prefix: string, cursor: string | undefined, count: number): ScanPage | Promise<ScanPage>
  /**
   * The time in epoch milliseconds, by one clock that all instances share. On a single machine, `Date.now` will do.
   * Otherwise ask the server and return the promise: it is then asked every few seconds while the store is in use.
   */
  now(): number | Promise<number>
}
