import { type Clock, systemClock } from '../../base/clock.js'
import { checkOptionNames, optionError, toCount } from '../../base/options.js'
import { applyWrite, type Items } from '../apply-write.js'
import { isGuarded } from '../receipts.js'
import type { Store, Subscriber, Write, WriteResult } from '../store.js'
import { Budget } from './budget.js'
import { MemoryRoster, MemoryTally } from './controls.js'
import { Keyspace } from './keyspace.js'

/** The options of {@link memoryStore}. */
export interface MemoryStoreOptions {
  /** Past this, the least recently used entries go. Keys and bookkeeping count too. Default: 256 MB. */
  readonly maxBytes?: number | undefined
  /** Where expiry gets its time. Give it the same clock as its clients. Default: the system's. */
  readonly clock?: Clock | undefined
}

const DEFAULT_MAX_BYTES = 256 * 1024 * 1024

/**
 * A store in this process, for tests and for a service that runs as one instance. Clients that share one are
 * a fleet, so a test can run a rolling deploy. It sets no timers and needs no closing.
 *
 * @example
 * ```ts
 * import { createClient, memoryStore } from 'stillwarm'
 *
 * const client = createClient({ store: memoryStore({ maxBytes: 64 * 1024 * 1024 }) })
 * ```
 */
export function memoryStore(options: MemoryStoreOptions = {}): Store {
  checkOptionNames('memoryStore', options, ['maxBytes', 'clock'])
  const { maxBytes = DEFAULT_MAX_BYTES, clock = systemClock } = options
  if (typeof clock?.now !== 'function') throw optionError('clock', 'a Clock', clock)
  const keyspace = new Keyspace(toCount('maxBytes', maxBytes))
  const subscriptions = new Set<{ readonly channel: string; readonly subscriber: Subscriber }>()
  let minted = 0

  const items: Items = {
    item: (key, now) => keyspace.item(key, now),
    put: (key, bytes, expires) => keyspace.put(key, bytes, expires),
    remove: (key) => keyspace.remove(key),
    fillToken: (token) => token.writeDoubleBE(/* @fence minted-token */ ++minted),
  }

  function apply(write: Write, now: number): WriteResult {
    const result = applyWrite(write, items, now)
    if (result.applied && write.notify !== undefined) publish(write.notify, write.key)
    return result
  }

  // @fence change-published
  function publish(channel: string, key: string): void {
    for (const subscription of subscriptions) {
      if (subscription.channel !== channel) continue
      // Later, so that a subscriber never runs in the middle of a batch.
      queueMicrotask(() => subscriptions.has(subscription) && subscription.subscriber.message(key))
    }
  }

  return {
    now: () => clock.now(),
    evicts: true,
    async read(keys) {
      const now = clock.now()
      return keys.map((key) => keyspace.item(key, now)?.bytes ?? null)
    },
    async write(writes) {
      const now = clock.now()
      let wasRefused = false
      return writes.map((write, at) => {
        const isRepeat = wasRefused && isGuarded(writes, at)
        const result = isRepeat
          ? { applied: false, current: keyspace.item(write.key, now)?.bytes ?? null }
          : apply(write, now)
        wasRefused = !result.applied && !result.full
        return result
      })
    },
    scan: async (prefix, cursor, count) =>
      keyspace.scan(prefix, cursor, toCount('count', count), clock.now()),
    async claim(key, claim) {
      const now = clock.now()
      const budget =
        keyspace.control(key, Budget, now) ??
        (claim.sequence === 0 ? new Budget() : keyspace.putControl(key, new Budget(), now))
      return budget.claim(claim, now)
    },
    async roster(key, change) {
      const now = clock.now()
      let roster = keyspace.control(key, MemoryRoster, now)
      if (change && change.value !== null) roster ??= keyspace.putControl(key, new MemoryRoster(now), now)
      if (change) roster?.change(change, now)
      return roster?.list(now, change?.listing) ?? { members: new Map(), since: undefined }
    },
    async tally(key, request) {
      const now = clock.now()
      const tally =
        keyspace.control(key, MemoryTally, now) ??
        keyspace.putControl(key, new MemoryTally(`${++minted}`), now)
      return tally.request(request, now)
    },
    subscribe(channel, subscriber) {
      const subscription = { channel, subscriber }
      subscriptions.add(subscription)
      queueMicrotask(() => subscriptions.has(subscription) && subscriber.up())
      return () => void subscriptions.delete(subscription)
    },
    retain: () => async () => {},
  }
}
