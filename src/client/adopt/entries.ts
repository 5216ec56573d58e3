import { OptionError } from '../../base/errors.js'
import { meets, unchanged } from '../../store/condition.js'
import type { Seen } from '../../store/link.js'
import { BYPASS, type Entries, type Found, type Item } from '../entries/entries.js'
import type { Storage } from '../entries/stored.js'
import type { Adopter } from './adopter.js'
import type { Mirror } from './mirror.js'
import type { OldKeys } from './old-keys.js'

export interface AdoptParts extends Pick<Storage, 'keyspace' | 'unconfirmed'> {
  readonly oldKeys: OldKeys
  readonly adopter: Adopter
  readonly mirror: Mirror
}

/** A read that other writes keep overtaking gives way to a load. */
const MAX_LOOKS = 16

/** Entries that are shared with code from before stillwarm: reads heed its keys, and every change reaches them. */
export function withAdoption(
  inner: Entries,
  { oldKeys, adopter, mirror, keyspace, unconfirmed }: AdoptParts,
): Entries {
  const { contract } = oldKeys.adopt.version
  const fetched = new WeakMap<Item, Promise<Seen>>()

  async function open(item: Item, seen: Seen, looks = 1): Promise<Found> {
    const early = fetched.get(item)
    fetched.delete(item)
    const found = await inner.open(item, seen)
    if (found.type !== 'entry' && found.type !== 'missing') return found
    const [counts, old] =
      found.type === 'entry'
        ? await oldKeys.check(found, item, early)
        : [false, await (early ?? oldKeys.read(item))]
    if (counts !== false) return counts ? found : BYPASS
    const missing = { type: 'missing', bytes: found.bytes } as const
    if (looks === MAX_LOOKS || (!old && found.type === 'missing')) return missing
    const adopted = old && (await adopter.adopt(item, old, found.bytes))
    if (adopted) return open(item, adopted.seen, looks + 1)
    // The keys also seem to disagree if a `set` or an adoption came between the two reads, and that is no miss.
    const now = await inner.fetch(item)
    return now && !meets(unchanged(found.bytes), now) ? open(item, now, looks + 1) : missing
  }

  async function remove(item: Item): Promise<void> {
    const name = oldKeys.names.of(item.key)
    // Ours first: a load in flight could otherwise mirror and commit between the other two removals.
    await inner.remove(item)
    await oldKeys.remove(name)
    // And ours last: a read may have adopted the old key meanwhile, and instances without `adopt` would serve that.
    await inner.remove(item)
  }

  /** In the order of `remove`, for the same reasons. */
  async function clear(spared: ReadonlySet<string>): Promise<void> {
    if (!oldKeys.names.areReversible) {
      throw new OptionError(
        `${contract}: \`clear\` cannot find the old keys, since adopt.key does more than wrap a key. Add adopt.keyOf.`,
      )
    }
    try {
      await inner.clear(spared)
      for await (const page of oldKeys.pages())
        await Promise.all(page.map(({ item, name }) => spared.has(item.storeKey) || oldKeys.remove(name)))
      await inner.clear(spared)
    } catch (error) {
      unconfirmed.addAll(keyspace.items(contract))
      throw error
    }
  }

  return {
    ...inner,
    isInvalidatedInKey: false,
    fetch(item) {
      // Not awaited, so that both keys go to the store in one batch.
      fetched.set(item, oldKeys.read(item))
      return inner.fetch(item)
    },
    open: (item, seen) => open(item, seen),
    draft(item, form, options) {
      // Throws for a name that cannot be used, before anything has been written.
      oldKeys.names.of(item.key)
      return inner.draft(item, form, options)
    },
    async begin(item, upcoming) {
      const [commit, before] = await Promise.all([
        inner.begin(item, upcoming),
        upcoming ? oldKeys.tryRead(item) : mirror.beforeLoad(item),
      ])
      return { ...commit, replace: (replacement, held) => mirror.replace(commit, replacement, held, before) }
    },
    remove,
    // Old code has to see it, and not every format can say "stale".
    expire: remove,
    block(item) {
      const block = inner.block(item)
      const removeOld = (): Promise<void> => oldKeys.remove(oldKeys.names.of(item.key))
      // Old code may store the older row while ours is blocked, so its key is emptied again before the block is lifted.
      return {
        place: () => block.place().then(removeOld),
        lift: () => removeOld().finally(() => block.lift()),
      }
    },
    clear,
    distrust(item) {
      inner.distrust(item)
      unconfirmed.add(oldKeys.names.of(item.key))
    },
  }
}
