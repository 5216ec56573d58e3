import type { Listing, Roster, RosterChange } from '../store/store.js'
import { HEARTBEAT_MS, stampOfBuild } from './fleet.js'

/**
 * An instance's copy of the roster of builds. A build's record never changes but for the time at its start, so a
 * heartbeat asks only for the starts of those that were stamped since the last one. The whole roster is fetched again
 * when that shows a member that is new, or gone.
 */
export class BuildsCopy {
  #copy: { readonly roster: Roster; readonly at: number } | undefined

  /** What to ask for with this change, if less than everything will do. */
  listingFor({ member, value }: RosterChange): Listing | undefined {
    if (!this.#copy?.roster.members.has(member) || !value) return undefined
    // Instances differ a little on the store's time, and a stamp takes a while to arrive and to be listed.
    const from = stampOfBuild(Math.max(0, Math.round(this.#copy.at) - HEARTBEAT_MS))
    // Times sort as text only if they have as many digits.
    return value[from.length] === ',' ? { from } : undefined
  }

  /**
   * Takes in the store's answer to a request that was sent at `sentAt`, on the store's clock. Gives the whole roster,
   * or `undefined` if that must be fetched.
   */
  update(answer: Roster, sentAt: number): Roster | undefined {
    const roster = answer.size === undefined ? answer : this.#copy && restamped(this.#copy.roster, answer)
    this.#copy = roster && { roster, at: sentAt }
    return roster
  }
}

function restamped(known: Roster, { members: starts, since, size }: Roster): Roster | undefined {
  if (since !== known.since || size !== known.members.size) return undefined
  const members = new Map(known.members)
  for (const [member, start] of starts) {
    const text = members.get(member)
    if (text === undefined) return undefined
    members.set(member, start + text.slice(start.length))
  }
  return { members, since }
}
