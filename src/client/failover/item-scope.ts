import { StoreError } from '../../base/errors.js'
import { type Entry, isWriteLease } from '../../entry/format.js'
import { oldKeyOf } from '../../entry/layers.js'
import { parseStored } from '../../entry/parse.js'
import { unchanged } from '../../store/condition.js'
import type { Seen } from '../../store/link.js'
import { pagesOf } from '../../store/pages.js'
import { digestOf, type OldKeys } from '../adopt/old-keys.js'
import { sameWrite } from '../entries/leases.js'
import type { SetStorage } from '../entries/set.js'
import type { Storage } from '../entries/stored.js'
import { isBefore } from './cutoff.js'
import type { Scope, Suspect } from './repairs.js'

export type ItemStorage = SetStorage & Pick<Storage, 'changes'>

/** A key that keeps changing is left for the next pass. */
const MAX_TRIES = 4

export function answered(seen: Seen): Buffer | null {
  if (seen === undefined) throw new StoreError('The store did not answer a read.')
  return seen
}

/** Removes what a failover brought back to one contract's keys. */
export function itemScope(storage: ItemStorage, contract: string, oldKeys: OldKeys | undefined): Scope {
  const { link, leases, keyspace, changes, storeTimeout } = storage
  const prefix = keyspace.items(contract)

  /** Gives the entry that may stay, if there is one. */
  async function removeOlder({ key, cutoff }: Suspect): Promise<Entry | undefined> {
    let seen = answered(await link.read(key))
    // A lease shows no age. A load can do without its own, but a `set` would be lost, so that is given time to end.
    if (seen && isWriteLease(seen)) seen = answered((await leases.outlast(key, seen, storeTimeout)).seen)
    for (let tries = 0; seen; tries++) {
      const stored = parseStored(seen)
      if (stored.type === 'newer-format' || stored.type === 'damaged') break
      if (stored.type === 'entry' && !isBefore(stored, cutoff)) return stored
      if (tries === MAX_TRIES) throw new StoreError('A key kept changing while it was being checked.')
      const result = await link.write({
        key,
        when: sameWrite(seen),
        action: 'remove',
        notify: keyspace.changes,
      })
      changes.message(key)
      seen = result.current
    }
    return undefined
  }

  return {
    prefix,
    async *pages() {
      for await (const keys of pagesOf(storage, prefix)) yield keys.map((key) => ({ key }))
      for await (const page of oldKeys?.pages() ?? [])
        yield page.map(({ item, name }) => ({ key: item.storeKey, oldKey: name }))
    },
    async repair(suspect) {
      const kept = await removeOlder(suspect)
      if (suspect.oldKey === undefined) return
      // Old code's bytes show no age, so they stay only if a later entry of ours records them.
      const old = answered(await link.read(suspect.oldKey))
      if (!old || (kept && oldKeyOf(kept)?.digest === digestOf(old))) return
      await link.write({ key: suspect.oldKey, when: unchanged(old), action: 'remove' })
      // A read may have adopted them meanwhile.
      await removeOlder(suspect)
    },
  }
}
