import { unchanged } from '../../store/condition.js'
import { pagesOf } from '../../store/pages.js'
import type { Storage } from '../entries/stored.js'
import { mintedAt, type TagTokens } from '../tags/tokens.js'
import { afterRemoval } from './cutoff.js'
import { answered } from './item-scope.js'
import type { Repairs, Scope } from './repairs.js'

/** Gives `tokens.invalidate`, with each invalidation remembered in case a failover brings its token back. */
export function tagInvalidator(
  storage: Storage,
  tokens: TagTokens,
  repairs: Repairs,
): (tags: readonly string[]) => Promise<void> {
  const { link, keyspace, changes } = storage
  const prefix = keyspace.tag('')
  const scope: Scope = {
    prefix,
    async *pages() {
      for await (const keys of pagesOf(storage, prefix)) yield keys.map((key) => ({ key }))
    },
    async repair({ key, cutoff }) {
      // Loads in flight first and the token second, in the order of an invalidation.
      await tokens.announceAgain(key.slice(prefix.length))
      const token = answered(await link.read(key))
      if (!token || mintedAt(token) > cutoff.time) return
      await link.write({ key, when: unchanged(token), action: 'remove', notify: keyspace.changes })
      changes.message(key)
    },
  }

  return async (tags) => {
    const survived = repairs.failovers
    await tokens.invalidate(tags)
    if (!link.store.watch) return
    const at = link.store.now()
    for (const tag of tags) repairs.note(keyspace.tag(tag), { scope, cutoff: afterRemoval(at), at, survived })
  }
}
