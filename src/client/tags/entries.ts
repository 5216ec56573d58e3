import { ContentionError, LimitError, StoreError } from '../../base/errors.js'
import { andThen, type Soon } from '../../base/soon.js'
import type { Version } from '../../contract/version.js'
import { type Entry, endOf } from '../../entry/format.js'
import { type Key, sortedKey } from '../../entry/keys.js'
import { type TagToken, tagNamesOf, tagsLayer, tagsOf } from '../../entry/layers.js'
import { copy, fits } from '../../shape/conform.js'
import type { Seen } from '../../store/link.js'
import type { Store } from '../../store/store.js'
import {
  BYPASS,
  type Commit,
  type Entries,
  type Found,
  type Held,
  type Item,
  type Replaced,
  type Replacement,
  type Upcoming,
} from '../entries/entries.js'
import { type LastSeenTags, TagReadAhead } from './read-ahead.js'
import { type Checkpoint, type TagReads, type TagTokens, toTags } from './tokens.js'

const MAX_TAGS = 1000
const NONE: readonly never[] = []

/** Gives the tags that one cache puts on a value, or with `undefined`, on "not found". */
export type Tagger = (value: unknown, item: Item) => readonly string[]

/** Gives the tags that follow from an item's key alone. */
export type KeyTagger = (item: Item) => readonly string[]

export function keyTagger(
  contract: string,
  keyTags: ((key: Key) => unknown) | undefined,
): KeyTagger | undefined {
  return keyTags && (({ key }) => toTags(`${contract}: what \`keyTags\` returns`, keyTags(sortedKey(key))))
}

export function tagger(
  contract: string,
  tags: ((value: unknown, key: Key) => unknown) | undefined,
  keyTagsOf: KeyTagger | undefined,
): Tagger | undefined {
  if (!tags && !keyTagsOf) return undefined
  return (value, item) => {
    const ofKey = keyTagsOf?.(item) ?? NONE
    const ofValue =
      tags && value !== undefined
        ? toTags(`${contract}: what \`tags\` returns`, tags(copy(value), sortedKey(item.key)))
        : NONE
    const names = ofKey.length > 0 ? [...new Set([...ofKey, ...ofValue])] : ofValue
    if (names.length > MAX_TAGS)
      throw new LimitError(`${contract}: a value may have ${MAX_TAGS} tags at most.`)
    return names
  }
}

export interface TagParts {
  readonly version: Version
  readonly tokens: TagTokens
  readonly lastSeenTags: LastSeenTags
  /** With none, the cache still honours the tags that other releases put on its entries. */
  readonly tagsFor: Tagger | undefined
  readonly keyTagsOf: KeyTagger | undefined
  readonly store: Pick<Store, 'now'>
  readonly longestLife: number
}

/** Entries that count only while none of their tags has been invalidated. `tokens.ts` sets out the protocol. */
export function withTags(
  inner: Entries,
  { version, tokens, lastSeenTags, tagsFor, keyTagsOf, store, longestLife }: TagParts,
): Entries {
  const readAhead = new TagReadAhead(tokens, lastSeenTags, keyTagsOf)

  function fetch(item: Item): Promise<Seen> {
    readAhead.start(item)
    return inner.fetch(item)
  }

  function open(item: Item, seen: Seen): Soon<Found> {
    const early = readAhead.take(item)
    const found = inner.open(item, seen)
    return found instanceof Promise
      ? found.then((it) => verified(item, it, early))
      : verified(item, found, early)
  }

  function verified(item: Item, found: Found, early: TagReads | undefined): Soon<Found> {
    if (found.type !== 'entry' || !(found.tagged || early)) return found
    const carried = tagsOf(found)
    const tags = carried?.map(([tag]) => tag) ?? NONE
    if (tags.length !== early?.size || !tags.every((tag) => early.has(tag))) readAhead.remember(item, tags)
    if (!found.tagged) return found
    return tokens
      .areCurrent(carried, early)
      .then((are) => (are ? found : are === false ? { type: 'missing', bytes: found.bytes } : BYPASS))
  }

  /** The tokens to record, of which some are `known`; `undefined` if another's tag was invalidated since the checkpoint. */
  async function tokensFor(
    tags: readonly string[],
    known: ReadonlyMap<string, string>,
    checkpoint: Checkpoint | undefined,
    lifetime: number,
  ): Promise<TagToken[] | undefined> {
    const unknown = tags.filter((tag) => !known.has(tag))
    if (unknown.length > 0 && !checkpoint)
      throw new StoreError("The store failed while a value's tags were being checked.")
    const taken =
      checkpoint && unknown.length > 0 ? await tokens.takeSince(checkpoint, unknown, lifetime) : NONE
    return (
      taken && [
        ...tags.flatMap((tag) => (known.has(tag) ? [[tag, known.get(tag)] as TagToken] : [])),
        ...taken,
      ]
    )
  }

  function tagging(commit: Commit, checkpoint?: Checkpoint, early?: Promise<readonly TagToken[]>): Commit {
    async function replace(replacement: Replacement, held: Held): Promise<Replaced> {
      const { cause, base, freshFor, keepFor, layers } = replacement
      const old = held.type === 'entry' && held.tagged && cause !== 'set' ? held : undefined
      // The new value may lack a tag of the old one, and so slip past its invalidation.
      if (old && !(await tokens.areCurrent(tagsOf(old)))) return { current: old.bytes }
      // An update keeps the tags of what it was made from. So does a reload, or two releases that tag
      // differently would replace each other's entries for ever.
      const kept = old && cause !== 'refresh' ? /* @fence keeps-tags */ tagNamesOf(old, base) : NONE
      const tags = [...new Set([...replacement.tags, ...kept])].slice(0, MAX_TAGS)
      if (tags.length === 0) return commit.replace(replacement, held)
      readAhead.remember(replacement.item, tags)

      // A cache that sets no tags takes no checkpoint. The old tokens will do, since they are older than its load.
      const known = new Map(old && (cause === 'update' || !tagsFor) ? tagsOf(old) : await early)
      const recorded = await tokensFor(tags, known, checkpoint, freshFor + keepFor)
      if (!recorded && cause !== 'set') return { current: held.bytes }
      // A `set` must take the older value out of service even so. An empty token is one that never holds.
      const layer = tagsLayer(version, recorded ?? tags.map((tag) => [tag, '']))
      const result = await commit.replace({ ...replacement, layers: [...layers, layer] }, held)
      if (recorded || !result.stored) return result
      throw new ContentionError(
        `${version.contract}: a tag may have been invalidated during \`set\`, so the key was emptied.`,
      )
    }
    return {
      replace: (replacement, held) =>
        replacement.tags.length > 0 || (held.type === 'entry' && held.tagged)
          ? replace(replacement, held)
          : commit.replace(replacement, held),
      async appendValue(to, form) {
        const tags = tagsFor?.(form.value, to.item) ?? NONE
        if (tags.length === 0) return commit.appendValue(to, form)
        const lifetime = Math.max(0, Math.ceil(endOf(to.entry) - store.now()))
        const recorded = await tokensFor(tags, new Map(), checkpoint, lifetime).catch(() => undefined)
        return recorded !== undefined && commit.appendValue(to, form, [tagsLayer(version, recorded)])
      },
    }
  }

  /** An asynchronous schema has not given its value yet, but what was supplied nearly always has the same tags. */
  function takeEarly(item: Item, { draft, supplied }: Upcoming): Promise<readonly TagToken[]> {
    if (!(draft instanceof Promise)) return tokens.take(draft.tags, draft.freshFor + draft.keepFor)
    try {
      return tokens.take(
        tagsFor?.(fits(version.shape, supplied) ? supplied : undefined, item) ?? NONE,
        longestLife,
      )
    } catch {
      // If `tags` throws on the parsed value too, the draft rejects with that.
      return Promise.resolve(NONE)
    }
  }

  if (!tagsFor)
    return { ...inner, fetch, open, begin: (item, upcoming) => andThen(inner.begin(item, upcoming), tagging) }
  return {
    ...inner,
    isInvalidatedInKey: false,
    fetch,
    open,
    // A tag that came with a later reload does not count: untagged value, invalidation, tagged reload.
    covers(item, entry: Entry, served) {
      const own = tagsFor(served.value, item)
      const carried = new Set(own.length > 0 ? tagNamesOf(entry, served.base) : NONE)
      return /* @fence tags-cover */ own.every((tag) => carried.has(tag)) && inner.covers(item, entry, served)
    },
    draft: (item, form, options) => ({
      ...inner.draft(item, form, options),
      tags: tagsFor(form.value, item),
    }),
    async begin(item, upcoming) {
      const early = upcoming && /* @fence set-takes-tokens */ takeEarly(item, upcoming)
      // A failure shows when the commit awaits it.
      early?.catch(() => {})
      const needsCheckpoint = !early || upcoming?.draft instanceof Promise
      const [commit, checkpoint] = await Promise.all([
        inner.begin(item, upcoming),
        needsCheckpoint ? tokens.checkpoint() : undefined,
      ])
      return tagging(commit, checkpoint, early)
    },
  }
}
