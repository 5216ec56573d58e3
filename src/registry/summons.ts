import { ROLL_CALL_MS, rosterKeys } from './fleet.js'
import type { Place } from './registry.js'

// An idle instance reads nothing but the two rosters. Whoever has work for the fleet, such as a backfill order,
// therefore leaves a summons in the roster of builds, whose other readers skip it.

const FLAG = 'summons:'

/** Wakes the idle instances that use this contract, at their next heartbeat. Rejects if the store fails. */
export async function summon({ link, keyspace }: Place, contract: string): Promise<void> {
  const change = { member: FLAG + contract, value: 'flag', ttl: ROLL_CALL_MS, listing: 'none' } as const
  await link.call((store) => store.roster(rosterKeys(keyspace).builds, change))
}

/** The contracts whose summonses are among these members of the roster of builds. */
export function summonedAmong(members: readonly string[]): string[] {
  return members.flatMap((member) => (member.startsWith(FLAG) ? [member.slice(FLAG.length)] : []))
}
