import type { Roster } from '../store/store.js'
import type { Asker } from './asks.js'
import { ROLL_CALL_MS, rosterKeys, type Use } from './fleet.js'
import type { Place } from './registry.js'

// An idle instance reads nothing but the two rosters. Whoever has work for the fleet, such as a backfill order,
// therefore leaves a summons in the roster of builds, whose other readers skip it.

const memberFor = (contract: string): string => `summons:${contract}`

/** Wakes the idle instances that use this contract, at their next heartbeat. Rejects if the store fails. */
export async function summon({ link, keyspace }: Place, contract: string): Promise<void> {
  const change = { member: memberFor(contract), value: 'flag', ttl: ROLL_CALL_MS, listing: 'none' } as const
  await link.call((store) => store.roster(rosterKeys(keyspace).builds, change))
}

/** The flag of a cache that asks for entries is a summons too. */
export function isSummoned(builds: Roster, uses: readonly Use[], askers: readonly Asker[]): boolean {
  return uses.some(
    ({ contract }) =>
      builds.members.has(memberFor(contract)) || askers.some((asker) => asker.contract === contract),
  )
}
