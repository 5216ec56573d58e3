import { crc32 } from 'node:zlib'
import { LimitError, OptionError } from '../../base/errors.js'
import { KeyQueue } from '../../base/key-queue.js'
import { MAX_KEY_BYTES } from '../../base/limits.js'
import { TIME_BYTES } from '../../entry/format.js'
import { keyText } from '../../entry/keys.js'
import type { TagToken } from '../../entry/layers.js'
import type { Seen } from '../../store/link.js'
import { type Tally, TOKEN_BYTES } from '../../store/store.js'
import type { Storage } from '../entries/stored.js'

// An entry records the token that each of its tags' control keys held, and counts only while they all still
// do. Invalidating removes the key, so a key that was evicted errs on the safe side.
//
// A `set` knows its tags, and takes their tokens as it begins. That leaves a load in flight, whose tags are not
// yet known. So invalidating first (I1) bumps a tally and then (I2) removes the key, while a load notes the tally
// before it begins, as a checkpoint, and afterwards (W1) takes the tokens and then (W2) asks the tally. If W2
// follows I1 it sees the bump. If not, W1 came before I2, and the token that it took is removed.

/** The tally as it stood before a value was read. */
export type Checkpoint = Tally

/** Reads of tags' keys that are under way already, by tag. */
export type TagReads = ReadonlyMap<string, Promise<Seen>>

/** `counted` is the tally that has counted the invalidation, unless the store refused that. */
type Follower = (tags: readonly string[], counted: Tally | undefined) => Promise<unknown>

/** Tags share this many counters, which bounds the tally. A clash costs one load that is not stored. */
const TALLY_BUCKETS = 16_384
export const TALLY_TTL_MS = 3_600_000
/** Lets a token outlast an entry that was committed a little after it was taken. */
const TOKEN_MARGIN_MS = 60_000
const NO_BYTES = Buffer.alloc(0)

export function bucketOf(tag: string): string {
  return (crc32(tag) % TALLY_BUCKETS).toString(36)
}

/** A token begins with the time at which it was asked for. Those of release 0.1.0 do not, and count as old. */
export function mintedAt(token: Buffer): number {
  return token.length === TIME_BYTES + TOKEN_BYTES ? token.readUIntBE(0, TIME_BYTES) : 0
}

export function toTags(what: string, given: unknown): string[] {
  if (!Array.isArray(given) || !given.every((tag) => typeof tag === 'string')) {
    throw new OptionError(`${what} must be an array of strings.`)
  }
  if (given.some((tag) => Buffer.byteLength(tag) > MAX_KEY_BYTES)) {
    throw new LimitError(`A tag may take ${MAX_KEY_BYTES} bytes at most.`)
  }
  return [...new Set(given.map(keyText))]
}

/** A client's side of the tags' control keys, which all caches of the fleet share. */
export class TagTokens {
  /** What else each invalidation has to do, by name, such as to reach an old library that has tags of its own. */
  readonly followers = new Map<string, Follower>()
  readonly #invalidations = new KeyQueue()
  #checkpoint: Promise<Checkpoint | undefined> | undefined

  constructor(private readonly storage: Storage) {}

  async invalidate(tags: readonly string[]): Promise<void> {
    const { keyspace, changes, unconfirmed } = this.storage
    const keys = tags.map((tag) => keyspace.tag(tag))
    const invalidating = this.voidLoads(tags).then(async (counted) => {
      await Promise.all(keys.map((key) => this.#remove(key)))
      return counted
    })
    this.#invalidations.run(tags, () => invalidating.catch(() => {}))
    try {
      const counted = await invalidating
      for (const passOn of this.followers.values()) await passOn(tags, counted)
    } catch (error) {
      for (const key of [keyspace.tagTally, ...keys]) unconfirmed.add(key)
      throw error
    } finally {
      for (const key of keys) changes.message(key)
    }
  }

  /** Repeats all of an invalidation but the removal of the token, for when a failover may have lost it. */
  async announceAgain(tag: string): Promise<void> {
    const counted = await this.#tally([tag], [])
    for (const passOn of this.followers.values()) await passOn([tag], counted)
  }

  /** Bumps the tally, and gives it; or if that fails, removes it. Rejects if the store does neither. */
  voidLoads(tags: readonly string[]): Promise<Tally | undefined> {
    const { link, keyspace } = this.storage
    return this.#tally(tags, []).catch(async () => {
      await Promise.all([
        // A full store still deletes, and losing the tally stops every load in flight from being stored.
        this.#remove(keyspace.tagTally),
        // Tells caches that adopt that the tally no longer knows every invalidation.
        link.tryWrite({
          key: keyspace.tagEpoch,
          when: 'absent',
          action: 'mint',
          bytes: NO_BYTES,
          ttl: TALLY_TTL_MS,
        }),
      ])
      return undefined
    })
  }

  /** Take this before reading the origin. Without one, a tagged value cannot be stored. The keys of a bulk call share one. */
  checkpoint(): Promise<Checkpoint | undefined> {
    if (!this.#checkpoint) queueMicrotask(() => (this.#checkpoint = undefined))
    this.#checkpoint ??= this.#tally([], []).catch(() => undefined)
    return this.#checkpoint
  }

  /** The tags' present tokens, for an entry that lasts `lifetime`. Rejects if the store fails. */
  take(tags: readonly string[], lifetime: number): Promise<TagToken[]> {
    const { link, keyspace, unconfirmed } = this.storage
    const ttl = lifetime + TOKEN_MARGIN_MS
    return Promise.all(
      tags.map(async (tag): Promise<TagToken> => {
        const key = keyspace.tag(tag)
        // An invalidation that this client began earlier must not remove the token that a later write takes.
        const earlier = this.#invalidations.drained(tag) ?? unconfirmed.settle(key)
        if (earlier) await earlier
        const bytes = Buffer.allocUnsafe(TIME_BYTES)
        bytes.writeUIntBE(Math.floor(link.store.now()), 0, TIME_BYTES)
        const { current } = await link.write({ key, when: 'always', action: 'pin', bytes, ttl })
        return [tag, current?.toString('base64url') ?? '']
      }),
    )
  }

  /** Like `take`, but gives `undefined` if one of the tags may have been invalidated since the checkpoint. */
  async takeSince(
    checkpoint: Checkpoint,
    tags: readonly string[],
    lifetime: number,
  ): Promise<TagToken[] | undefined> {
    const tokens = await this.take(tags, lifetime)
    const { epoch, latest } = await this.#tally([], tags)
    const isSameTally = /* @fence lost-tally */ epoch === checkpoint.epoch
    return isSameTally && /* @fence tally-bump */ latest <= checkpoint.count ? tokens : undefined
  }

  /** What a tag's key holds. */
  read(tag: string): Promise<Seen> {
    return this.storage.unconfirmed.read(this.storage.keyspace.tag(tag))
  }

  /**
   * Whether none of an entry's tags has been invalidated; `undefined` if the store does not say. `tokens` is
   * `undefined` for an entry whose tags are damaged. `early` must have begun after the caller did.
   */
  async areCurrent(tokens: readonly TagToken[] | undefined, early?: TagReads): Promise<boolean | undefined> {
    if (!tokens) return false
    const current = await Promise.all(tokens.map(([tag]) => early?.get(tag) ?? this.read(tag)))
    if (current.includes(undefined)) return undefined
    const hold = /* @fence tag-tokens */ tokens.every(
      ([, token], at) => current[at]?.toString('base64url') === token,
    )
    // An early read may have come before the entry's token was minted, and a sound entry must not be replaced.
    return hold || /* @fence early-tokens-read-again */ (early !== undefined && this.areCurrent(tokens))
  }

  #remove(key: string): Promise<unknown> {
    const { link, keyspace } = this.storage
    return link.write({ key, when: 'always', action: 'remove', notify: keyspace.changes })
  }

  #tally(bumped: readonly string[], asked: readonly string[]): Promise<Tally> {
    const { link, keyspace } = this.storage
    const request = { bump: [...new Set(bumped.map(bucketOf))], ask: asked.map(bucketOf), ttl: TALLY_TTL_MS }
    return link.call((store) => store.tally(keyspace.tagTally, request), keyspace.tagTally)
  }
}
