import { andThen } from '../../base/soon.js'
import type { OldKeys } from '../adopt/old-keys.js'
import type { Commit, Entries, Item } from '../entries/entries.js'
import { afterExpire, afterRemoval, afterSet, afterUpdate, type Cutoff } from './cutoff.js'
import { type ItemStorage, itemScope } from './item-scope.js'
import type { Repairs } from './repairs.js'

/** Entries whose acknowledged writes are remembered, in case a failover loses them. `repairs.ts` says how. */
export function withRepairs(
  inner: Entries,
  host: ItemStorage & { readonly repairs: Repairs },
  contract: string,
  oldKeys: OldKeys | undefined,
): Entries {
  const { repairs } = host
  const { store } = host.link
  if (!store.watch) return inner
  const scope = itemScope(host, contract, oldKeys)

  /** With no item, the write is of the whole contract. */
  async function remembered<T>(
    item: Item | undefined,
    write: () => Promise<T>,
    cutoffAfter: (earlier: Cutoff, now: number, result: T) => Cutoff | undefined,
  ): Promise<T> {
    const survived = repairs.failovers
    const oldKey = item && oldKeys?.names.of(item.key)
    const result = await write()
    const at = store.now()
    const cutoff = cutoffAfter(repairs.cutoffOf(item?.storeKey ?? ''), at, result)
    if (cutoff) repairs.note(item?.storeKey, { scope, cutoff, oldKey, at, survived })
    return result
  }

  const removal = (_: Cutoff, now: number): Cutoff => afterRemoval(now)

  const remembering = (commit: Commit): Commit => ({
    appendValue: commit.appendValue,
    replace(replacement, held) {
      const { item, cause, ticket } = replacement
      if (cause !== 'set' && cause !== 'update') return commit.replace(replacement, held)
      return remembered(
        item,
        () => commit.replace(replacement, held),
        (earlier, now, { stored }) =>
          cause === 'set'
            ? afterSet(earlier, now, ticket as number, stored)
            : stored && afterUpdate(earlier, now, stored),
      )
    },
  })

  return {
    ...inner,
    begin: (item, upcoming) => andThen(inner.begin(item, upcoming), remembering),
    remove: (item) => remembered(item, () => inner.remove(item), removal),
    // Under `adopt`, to expire is to remove.
    expire: (item) => remembered(item, () => inner.expire(item), oldKeys ? removal : afterExpire),
    block(item) {
      const block = inner.block(item)
      return { place: () => block.place(), lift: () => remembered(item, () => block.lift(), removal) }
    },
    clear: (spared) => remembered(undefined, () => inner.clear(spared), removal),
  }
}
