import { StoreError, ValueError } from '../base/errors.js'
import { parseValue } from '../contract/validate.js'
import { WRITE_LEASE_HEAD } from '../entry/format.js'
import { parseStored } from '../entry/parse.js'
import { sizeFor, withHeader } from '../entry/serialize.js'
import { unchanged } from '../store/condition.js'
import { pagesOf } from '../store/pages.js'
import type { Condition, WriteResult } from '../store/store.js'
import type { Binding, Item } from './binding.js'
import type { Composer, Draft } from './composer.js'
import { giveUp, sameWrite, tookEffect } from './lease.js'
import type { Fence, Tags } from './tags.js'

const MAX_EXPIRE_TRIES = 4

/** A value on its way into the store. It is a promise only if the schema is asynchronous. */
export interface Prepared {
  readonly item: Item
  readonly draft: Draft | Promise<Draft>
}

/** The write path. What the store does not acknowledge rejects, and leaves the key in doubt. */
export class Writer {
  constructor(
    protected readonly binding: Binding,
    private readonly composer: Composer,
    private readonly tags: Tags,
  ) {}

  /** Throws if the value may not be stored. Nothing has been touched by then, unless the schema is asynchronous. */
  prepare(item: Item, supplied: unknown, ttl: number | undefined): Prepared {
    const { version } = this.binding
    if (supplied === undefined)
      throw new ValueError(`${version.label}: \`set\` needs a value. Use \`delete\`, or null.`)
    const toDraft = (value: unknown): Draft =>
      this.checkSize(this.composer.draft(item, this.composer.whole(value), { ttl }))
    const parsed = parseValue(version, supplied, '`set`')
    if (!(parsed instanceof Promise)) return { item, draft: toDraft(parsed) }
    const draft = parsed.then(toDraft)
    // `setMany` never awaits it if a later value is refused.
    draft.catch(() => {})
    return { item, draft }
  }

  checkSize(draft: Draft): Draft {
    const error = this.composer.oversize(sizeFor(draft.layers))
    if (error) throw error
    return draft
  }

  /**
   * Forces a lease into the key and then commits like a load, so a command that arrives late, after
   * newer data, can only act as a delete. The lease is asked for at once, to keep the order of the calls.
   */
  set({ item, draft }: Prepared, leaseMs: number): Promise<void> {
    return this.changing(item, async () => {
      const [ready, fence, leased] = await Promise.allSettled([
        draft,
        this.binding.settings.tags && this.tags.fence(),
        this.lease(item, 'always', leaseMs),
      ])
      if (leased.status === 'rejected') throw leased.reason
      const lease = leased.value.current as Buffer
      let isStored = false
      try {
        if (ready.status === 'rejected') throw ready.reason
        isStored = await this.commit(
          ready.value,
          fence.status === 'fulfilled' ? fence.value : undefined,
          lease,
        )
      } finally {
        if (!isStored) await giveUp(this.binding.runtime, item.storeKey, lease)
      }
    })
  }

  lease({ storeKey: key }: Item, when: Condition, ttl: number): Promise<WriteResult> {
    const { link, keyspace } = this.binding.runtime
    return link.write({ key, when, action: 'mint', bytes: WRITE_LEASE_HEAD, ttl, notify: keyspace.changes })
  }

  /** Gives false if a later write, or an invalidation, got there first. */
  async commit(draft: Draft, fence: Fence | undefined, held: Buffer, notify?: string): Promise<boolean> {
    const ttl = draft.freshFor + draft.keepFor
    const bytes = await this.composer.seal(draft, fence)
    if (!bytes) return false
    const put = {
      key: draft.item.storeKey,
      when: sameWrite(held),
      action: 'put',
      bytes,
      ttl,
      notify,
    } as const
    return tookEffect(await this.binding.runtime.link.write(put), bytes)
  }

  delete(item: Item): Promise<void> {
    return this.changing(item, () => this.remove(item.storeKey))
  }

  /** Marks an entry stale under a new write id, which also voids a refresh that began earlier. */
  expire(item: Item): Promise<void> {
    const key = item.storeKey
    const { link, keyspace, doubts, random } = this.binding.runtime
    return this.changing(item, async () => {
      let seen = await doubts.read(key)
      for (let tries = 0; seen && tries < MAX_EXPIRE_TRIES; tries++) {
        const entry = parseStored(seen)
        if (entry.type !== 'entry') break
        const freshFor = Math.max(0, Math.min(entry.freshFor, Math.floor(link.store.now() - entry.writtenAt)))
        const keepFor = entry.freshFor + entry.keepFor - freshFor
        const bytes = withHeader(entry, { ...entry, freshFor, keepFor, expired: true }, random)
        const put = {
          key,
          when: unchanged(seen),
          action: 'put',
          bytes,
          ttl: 'keep',
          notify: keyspace.changes,
        } as const
        const result = await link.write(put)
        if (tookEffect(result, bytes)) return
        seen = result.current
      }
      // A load in flight, or a key too busy to mark: deleting is the stronger form of the same request.
      await this.remove(key)
    })
  }

  /** A load in flight has its lease in the item's key, so the scan finds and voids that too. */
  async clear(): Promise<void> {
    const { runtime, version } = this.binding
    const { link, keyspace, doubts } = runtime
    const cleared = keyspace.cleared(version.contract)
    const end = runtime.background.hold()
    try {
      for await (const keys of pagesOf(runtime, keyspace.items(version.contract))) {
        await Promise.all(keys.map((key) => link.write({ key, when: 'always', action: 'remove' })))
      }
      await this.remove(cleared)
    } catch (error) {
      doubts.doubtAll(keyspace.items(version.contract))
      doubts.add(cleared)
      throw error
    } finally {
      runtime.changes.message(cleared)
      end()
    }
  }

  /** Runs a change to one key. This process's local tiers learn of it without waiting for the message. */
  async changing({ storeKey: key }: Item, change: () => Promise<unknown>): Promise<void> {
    const { changes, doubts, background } = this.binding.runtime
    const end = background.hold()
    changes.message(key)
    try {
      await change()
    } catch (error) {
      if (error instanceof StoreError) doubts.add(key)
      throw error
    } finally {
      // Again, since a read may have refilled the tier while the change was on its way.
      changes.message(key)
      end()
    }
  }

  protected remove(key: string): Promise<unknown> {
    const { link, keyspace } = this.binding.runtime
    return link.write({ key, when: 'always', action: 'remove', notify: keyspace.changes })
  }
}
