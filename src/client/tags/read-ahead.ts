import { LRUCache } from 'lru-cache'
import type { Seen } from '../../store/link.js'
import type { Item } from '../entries/entries.js'
import type { TagReads, TagTokens } from './tokens.js'

// An entry's tags are known only once it has been read, so checking them would take a second trip. But they can be
// guessed, from the key or from the last time that this client saw the entry, and read in the entry's own batch.
// Only names are remembered, and never tokens, so a wrong guess costs the second trip and nothing else.

const MAX_REMEMBERED_BYTES = 8 * 1024 * 1024
/** Roughly what the bookkeeping takes, for an item and for each of its tags. */
const ITEM_BYTES = 150
const TAG_BYTES = 32
const NONE: readonly never[] = []

/** The tags that entries had when they were last seen, by store key. A client's caches share one, and its bound. */
export type LastSeenTags = LRUCache<string, readonly string[]>

export function lastSeenTags(): LastSeenTags {
  return new LRUCache({ maxSize: MAX_REMEMBERED_BYTES })
}

/** Reads the tokens that one cache's entries are likely to carry, beside the entries. */
export class TagReadAhead {
  /** By the item, which belongs to one call: a read of the same key that began later must not use them. */
  #started: WeakMap<Item, TagReads> | undefined

  constructor(
    private readonly tokens: Pick<TagTokens, 'read'>,
    private readonly lastSeen: LastSeenTags,
    private readonly keyTagsOf: ((item: Item) => readonly string[]) | undefined,
  ) {}

  /** Call it as the entry's read is queued. */
  start(item: Item): void {
    const tags = this.lastSeen.get(item.storeKey) ?? this.#tagsOfKey(item)
    if (tags.length === 0) return void this.take(item)
    const reads = new Map<string, Promise<Seen>>()
    for (const tag of tags) reads.set(tag, this.tokens.read(tag))
    this.#started ??= new WeakMap()
    this.#started.set(item, reads)
  }

  /** Gives what `start` read, once. A later look at the item has to see what was invalidated meanwhile. */
  take(item: Item): TagReads | undefined {
    const reads = this.#started?.get(item)
    if (reads) this.#started?.delete(item)
    return reads
  }

  /** Notes the tags that an item's entry has now. Those that follow from the key need no memory. */
  remember(item: Item, tags: readonly string[]): void {
    const { storeKey } = item
    const ofKey = new Set(this.#tagsOfKey(item))
    if (tags.every((tag) => ofKey.has(tag))) return void this.lastSeen.delete(storeKey)
    const size = tags.reduce((sum, tag) => sum + TAG_BYTES + tag.length, ITEM_BYTES + storeKey.length)
    this.lastSeen.set(storeKey, tags, { size })
  }

  #tagsOfKey(item: Item): readonly string[] {
    try {
      return this.keyTagsOf?.(item) ?? NONE
    } catch {
      // This is only a guess. A read or write that needs the tags calls `keyTags` again, and rejects.
      return NONE
    }
  }
}
