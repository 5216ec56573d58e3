import { OptionError } from '../base/errors.js'
import type { Context } from './context.js'
import { decodeProfile, profileWrite } from './profile.js'

/** Long enough for a peer whose store was emptied to put its records back, even if it is idle. */
const CONFIRM_EVERY_MS = 60_000

/** Reports options that do not match a peer's own. Its log would read as sound all the same, and say nothing. */
export class PeerCheck {
  #confirmAt = Number.NEGATIVE_INFINITY
  #wasSuspect = false

  constructor(
    private readonly context: Context,
    private readonly peer: string,
  ) {}

  /** If the peer has no instance to describe it, this does, since a command must still know it for a region. */
  async compareProfiles(): Promise<void> {
    const { context, peer } = this
    const { keys, here, home, peers } = context
    const expected = {
      ...context,
      here: peer,
      peers: [here, ...peers.filter((name) => name !== peer)].sort(),
    }
    const result = await context.linkTo(peer).tryWrite(profileWrite(keys, expected, 'absent'))
    const theirs = decodeProfile(result?.current)
    if (!theirs || (theirs.here === peer && theirs.home === home && theirs.peers.includes(here))) return
    this.#report(
      `says that it is "${theirs.here}", with home "${theirs.home}" and the other regions ${theirs.peers.join(', ')}`,
    )
  }

  /**
   * A store that nobody uses, as a wrong database number gives, looks like a region with no instances. But a peer that
   * has read this region's log has instances, and they keep a record of that in the store which is really theirs.
   */
  async confirmStore(): Promise<void> {
    const { context, peer } = this
    const { keys, here, link, clock } = context
    if (clock.now() < this.#confirmAt) return
    this.#confirmAt = clock.now() + CONFIRM_EVERY_MS
    const theirRecord = await context.linkTo(peer).read(keys.progress(here))
    const isSuspect = theirRecord === null && Boolean(await link.read(keys.readBy(peer)))
    const isWrong = isSuspect && this.#wasSuspect
    this.#wasSuspect = isSuspect
    if (theirRecord || isWrong) this.#confirmAt = Number.POSITIVE_INFINITY
    if (isWrong)
      this.#report("is not the one that the region's instances use, so their invalidations do not arrive")
  }

  #report(problem: string): void {
    this.context.events.error(
      new OptionError(
        `The store given for "${this.peer}" ${problem}. Give every region the same home and regions.`,
      ),
    )
  }
}
