import { StoreError } from '../../base/errors.js'
import type { Entry } from '../../entry/format.js'
import { type Key, keyText } from '../../entry/keys.js'
import { tieOf } from '../../entry/layers.js'
import type { Seen } from '../../store/link.js'
import { pagesOf } from '../../store/pages.js'
import type { Binding, Item, Request } from '../binding.js'
import { isSameWrite } from '../lease.js'
import { tagInvalidations, tagsStand } from './bentocache-tags.js'
import type { OldEntry } from './formats.js'
import { digest, Marks } from './marks.js'
import { OldNames } from './names.js'
import type { AdoptSettings } from './options.js'
import { readOld, UNFIT } from './revive.js'

const KEYS_PER_SCAN = 500

export interface OldItem {
  readonly item: Item
  readonly name: string
  readonly bytes: Buffer
}

/** What a tie records of the old key's bytes, or of their absence. */
export function tieFor(bytes: Buffer | null): string {
  return bytes ? digest(bytes) : ''
}

/** One cache's old keys. While it adopts, an entry counts only if its old key is as the entry's tie says. */
export class OldKeys {
  readonly names: OldNames
  readonly marks: Marks

  constructor(
    private readonly binding: Binding,
    readonly adopt: AdoptSettings,
  ) {
    const { runtime, version, settings } = binding
    this.names = new OldNames(version.contract, adopt, runtime.keyspace)
    this.marks = new Marks(runtime, version.contract)
    const prefix = this.names.affixes?.prefix
    if (settings.tags && adopt.format.name === 'bentocache' && prefix) {
      const { link } = runtime
      runtime.onInvalidateTags.add((tags) =>
        Promise.all(tagInvalidations(prefix, tags, Math.floor(link.store.now())).map((it) => link.write(it))),
      )
    }
  }

  look(item: Item): Promise<Seen> {
    return this.binding.runtime.doubts.read(this.names.of(item.key))
  }

  decode(bytes: Buffer): OldEntry {
    return readOld(this.adopt.format, this.adopt.version.shape, bytes)
  }

  /** Whether an entry counts for a read; `undefined` if the store does not say. */
  async vouchFor(entry: Entry, request: Pick<Request, 'item' | 'old'>): Promise<boolean | undefined> {
    const { item } = request
    let agrees = request.old && (await this.agree(entry, item, await request.old))
    if (!agrees) {
      // The old key may have been read just before a mirror, and ours just after the commit that followed it.
      request.old = this.look(item)
      agrees = await this.agree(entry, item, await request.old)
    }
    if (!agrees || (await request.old)) return agrees
    // "Absent" can come true twice: old code sets, we read our key, a `delete` removes both, we read the old.
    const ours = await this.binding.runtime.link.read(item.storeKey)
    return ours === undefined ? undefined : isSameWrite(ours, entry.bytes)
  }

  async agree(entry: Entry, item: Item, old: Seen): Promise<boolean | undefined> {
    if (old === undefined) return undefined
    const tie = tieOf(entry)
    if (tie) return tie.digest === tieFor(old) && (!old || this.stands(item, old))
    // An instance without `adopt` wrote it. Only against a write of old code's is it unknown which came last.
    const isRivalled = old && (await this.marks.areNew(this.names.of(item.key), old))
    return isRivalled === undefined ? undefined : !isRivalled
  }

  /** Whether the old library has not invalidated these bytes from outside their key. */
  stands(item: Item, bytes: Buffer): true | Promise<boolean | undefined> {
    if (this.adopt.format.name !== 'bentocache') return true
    return tagsStand(this.binding.runtime, this.names.of(item.key), bytes)
  }

  /**
   * Walks the old keys, a page at a time. Only values that fit count, since `user:42:sessions` looks like
   * a name of `user:*` and is somebody else's data. Rejects if the store fails.
   */
  async *pages(): AsyncGenerator<OldItem[]> {
    if (!this.names.areReversible) return
    const prefix = this.names.affixes?.prefix ?? ''
    for await (const names of pagesOf(this.binding.runtime, prefix, undefined, KEYS_PER_SCAN)) {
      yield (await Promise.all(names.map((name) => this.#itemsAt(name)))).flat()
    }
  }

  async #itemsAt(name: string): Promise<OldItem[]> {
    const key = this.names.keyOf(name)
    const item = key === undefined ? undefined : this.#itemOf(key)
    if (!item) return []
    const bytes = await this.binding.runtime.link.read(name)
    if (bytes === undefined) throw new StoreError('The store failed during a walk over the old keys.')
    const value = bytes ? this.decode(bytes).value : undefined
    return bytes && value !== undefined && value !== UNFIT ? [{ item, name, bytes }] : []
  }

  #itemOf(key: Key): Item | undefined {
    const { runtime, version } = this.binding
    try {
      return { key, storeKey: runtime.keyspace.items(version.contract) + keyText(key) }
    } catch {
      // No call could name a key that is past the limits.
      return undefined
    }
  }
}
