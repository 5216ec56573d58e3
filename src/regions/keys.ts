import { Keyspace } from '../store/keyspace.js'

/** A region's log is this many independent lanes, so that its writers seldom race for one key. */
export const LANES: readonly number[] = [0, 1, 2, 3, 4, 5, 6, 7]

/** A fleet's keys, with those that regions add. Every region uses the same names, each in its own store. */
export class RegionKeys extends Keyspace {
  /** Says which region a store is, for commands that are given only its URL. */
  readonly profile: string = this.control('regions')
  /** The notice that this region cannot reach home, and may be using its share of the budgets. */
  readonly cutOff: string = this.control('regions:cut-off')
  /** What the key of every item starts with. */
  readonly allItems: string = `${this.prefix}:`
  /** What the key of every go-live record starts with. */
  readonly allLive: string = this.control('live:')

  /** The page of a lane that is being filled. */
  head(lane: number): string {
    return this.control(`regions:log:${lane}`)
  }

  /** A page that is full. */
  page(lane: number, epoch: string, number: number): string {
    return this.control(`regions:log:${lane}:${epoch}:${number}`)
  }

  /** How far this region has applied another's log. */
  progress(peer: string): string {
    return this.control(`regions:from:${peer}`)
  }

  /** How far another region has applied this one's log. Only `status` reads it. */
  readBy(peer: string): string {
    return this.control(`regions:read-by:${peer}`)
  }

  /** At home: the budget whose slots are an origin's calls a second. */
  rate(origin: string): string {
    return this.control(`regions:rate:${origin}`)
  }

  /** The budget that this region's waiting callers use while home is out of reach. */
  share(origin: string): string {
    return this.control(`regions:share:${origin}`)
  }

  /** When the notice with this token went up. */
  cutOffSince(token: string): string {
    return `${this.cutOff}:${token}`
  }

  /** When the local replica will have caught up with a tag's invalidation. */
  tagHold(tag: string): string {
    return this.control(`regions:held:${tag}`)
  }
}
