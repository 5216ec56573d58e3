import { StoreError } from '../../base/errors.js'
import { type Entry, isSameWrite } from '../../entry/format.js'
import { type Key, keyText } from '../../entry/keys.js'
import { oldKeyOf } from '../../entry/layers.js'
import type { Seen } from '../../store/link.js'
import { pagesOf } from '../../store/pages.js'
import type { Item } from '../entries/entries.js'
import type { Storage } from '../entries/stored.js'
import { areTagsCurrent } from './bentocache-tags.js'
import type { OldEntry } from './formats.js'
import { digest, Marks } from './marks.js'
import { OldNames } from './names.js'
import type { AdoptSettings } from './options.js'
import { readOld, UNFIT } from './revive.js'
import { WriteTimes } from './write-times.js'

const KEYS_PER_SCAN = 500

export interface OldItem {
  readonly item: Item
  readonly name: string
  readonly bytes: Buffer
}

/** What an entry records of the old key's bytes, or of their absence. */
export function digestOf(bytes: Buffer | null): string {
  return bytes ? digest(bytes) : ''
}

/** One cache's old keys. While it adopts, an entry counts only if its old key still holds what the entry records. */
export class OldKeys {
  readonly names: OldNames
  readonly marks: Marks
  readonly writeTimes: WriteTimes

  constructor(
    private readonly storage: Pick<Storage, 'link' | 'keyspace' | 'unconfirmed'>,
    readonly adopt: AdoptSettings,
    longestLife: number,
  ) {
    this.names = new OldNames(adopt.version.contract, adopt, storage.keyspace)
    this.marks = new Marks(storage, adopt.version.contract)
    this.writeTimes = new WriteTimes(storage, adopt.version.contract, longestLife)
  }

  read(item: Item): Promise<Seen> {
    return this.storage.unconfirmed.read(this.names.of(item.key))
  }

  /** Like `read`, but a name that cannot be used is left for the write's own checks to report. */
  async tryRead(item: Item): Promise<Seen> {
    try {
      return await this.read(item)
    } catch {
      return undefined
    }
  }

  decode(bytes: Buffer): OldEntry {
    return readOld(this.adopt.format, this.adopt.version.shape, bytes)
  }

  /** Whether an entry counts, and what the old key was last seen to hold. Either is `undefined` if the store does not say. */
  async check(
    entry: Entry,
    item: Item,
    early: Promise<Seen> | undefined,
  ): Promise<[counts: boolean | undefined, old: Seen]> {
    let old = await early
    let counts = await this.agree(entry, item, old)
    if (!counts) {
      // The old key may have been read just before a mirror, and ours just after the commit that followed it.
      old = await this.read(item)
      counts = await this.agree(entry, item, old)
    }
    if (!counts || old) return [counts, old]
    // Old code may have deleted the empty key since, which nothing would show.
    if (/* @fence empty-old-key */ !this.adopt.trustsEmptyKeys && oldKeyOf(entry)) return [false, old]
    // A key can be empty twice: old code sets, we read our key, a `delete` removes both, we read the old key.
    const ours = await this.storage.link.read(item.storeKey)
    return [ours === undefined ? undefined : isSameWrite(ours, entry.bytes), old]
  }

  async agree(entry: Entry, item: Item, old: Seen): Promise<boolean | undefined> {
    if (old === undefined) return undefined
    const recorded = oldKeyOf(entry)
    if (recorded)
      return (
        /* @fence old-key-digest */ recorded.digest === digestOf(old) && (!old || this.isCurrent(item, old))
      )
    // An instance without `adopt` wrote the entry. It counts unless old code has written too, perhaps later.
    const isRivalled = old && (await this.marks.areNew(this.names.of(item.key), old))
    return isRivalled === undefined ? undefined : !isRivalled
  }

  /** Whether the old library has not invalidated these bytes from outside their key. */
  isCurrent(item: Item, bytes: Buffer): true | Promise<boolean | undefined> {
    if (this.adopt.format.name !== 'bentocache') return true
    return areTagsCurrent(this.storage, this.names.of(item.key), bytes)
  }

  /** Rejects if the store fails. */
  async remove(name: string): Promise<void> {
    const mark = await this.marks.lastAdopted(name)
    // @fence delete-old-key
    await this.storage.link.write({ key: name, when: 'always', action: 'remove' })
    await Promise.all([this.marks.forget(name, mark), this.writeTimes.replaced(name)])
  }

  /**
   * Walks the old keys, a page at a time. Only values that fit count, since `user:42:sessions` looks like
   * a name of `user:*` and is somebody else's data. Rejects if the store fails.
   */
  async *pages(): AsyncGenerator<OldItem[]> {
    if (!this.names.areReversible) return
    const prefix = this.names.affixes?.prefix ?? ''
    for await (const names of pagesOf(this.storage, prefix, undefined, KEYS_PER_SCAN)) {
      yield (await Promise.all(names.map((name) => this.#itemsAt(name)))).flat()
    }
  }

  async #itemsAt(name: string): Promise<OldItem[]> {
    const key = this.names.keyOf(name)
    const item = key === undefined ? undefined : this.#itemOf(key)
    if (!item) return []
    const bytes = await this.storage.link.read(name)
    if (bytes === undefined) throw new StoreError('The store failed during a walk over the old keys.')
    const value = bytes ? this.decode(bytes).value : undefined
    return bytes && value !== undefined && value !== UNFIT ? [{ item, name, bytes }] : []
  }

  #itemOf(key: Key): Item | undefined {
    try {
      return { key, storeKey: this.storage.keyspace.items(this.adopt.version.contract) + keyText(key) }
    } catch {
      // No call could name a key that is past the limits.
      return undefined
    }
  }
}
