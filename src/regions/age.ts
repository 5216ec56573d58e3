import { StoreError } from '../base/errors.js'
import { sameWrite } from '../client/entries/leases.js'
import type { Entry } from '../entry/format.js'
import { entryIn } from '../entry/parse.js'
import type { StoreLink } from '../store/link.js'

const MAX_RACES = 8

/**
 * When an entry's data was read from the origin, at the earliest. An `update` is as old as what it built on, which
 * its ticket shows. An entry with no ticket, as `expire` leaves, may be of any age.
 */
export function dataTimeOf({ writtenAt, loadTime, ticket = 0 }: Entry): number {
  return (
    (ticket === 'load' ? writtenAt : /* @fence regions-update-keeps-age */ Math.min(writtenAt, ticket)) -
    loadTime
  )
}

export function isOlder(bytes: Buffer | null, cutoff: number): bytes is Buffer {
  const entry = entryIn(bytes)
  return entry !== undefined && dataTimeOf(entry) < cutoff
}

/** Removes a key's entry if its data is from before `cutoff`, and gives what the key then holds. */
export async function removeIfOlder(
  link: StoreLink,
  key: string,
  seen: Buffer | null,
  cutoff: number,
): Promise<Buffer | null> {
  let held = seen
  for (let races = 0; isOlder(held, cutoff); races++) {
    if (races === MAX_RACES) throw new StoreError('A key kept changing while it was being dropped.')
    held = (await link.write({ key, when: sameWrite(held), action: 'remove' })).current
  }
  return held
}
