import { type Clock, sleep, systemClock } from '../base/clock.js'
import { checkOptionNames, type Duration, optionError, toMilliseconds, toShare } from '../base/options.js'
import type { Store, Subscriber } from '../store/store.js'
import { seededRandom } from './seeded-random.js'

/** What goes wrong while the store is up. A share is from 0 to 1, and is 0 unless given. */
export interface Faults {
  /** Each command, reply and message takes up to this long, so commands can overtake each other. */
  readonly latency?: Duration
  /** The share of commands that arrive late, perhaps after their sender has given up. */
  readonly late?: number
  /** The share of commands that run twice, the second time late. The sender hears either reply. */
  readonly repeats?: number
  /** The share of commands that run and are never answered. */
  readonly lostReplies?: number
  /** The share of commands that reject. Half of them have run all the same. */
  readonly errors?: number
  /** How late a command can be. Short delays are the likeliest. Default: `'5s'`. */
  readonly lateBy?: Duration
}

/** The options of {@link faultyStore}: the faults to begin with, and what makes them repeatable. */
export interface FaultyStoreOptions extends Faults {
  /** The same seed, commands and clock give the same faults. Default: 1. */
  readonly seed?: number
  /** What times the delays. Default: the system's. */
  readonly clock?: Clock
}

/** A store whose faults a test can change while it runs. */
export interface FaultyStore extends Store {
  /** Replaces the faults. `{}` ends them; commands already on their way keep their fate. */
  setFaults(faults: Faults): void
  /** Stops answering, like a frozen server. Commands and replies wait, and go through on `recover`. */
  silence(): void
  /** Rejects every new command at once, like a closed port. */
  refuse(): void
  /** Ends `silence` or `refuse`, and brings subscriptions back up. */
  recover(): void
}

const FAULTS = ['latency', 'late', 'repeats', 'lostReplies', 'errors', 'lateBy']

/**
 * Wraps a store as if it were behind a bad network. Give each client its own, over one shared store, to cut
 * instances off one at a time.
 *
 * @example
 * ```ts
 * import { createClient, memoryStore } from 'stillwarm'
 * import { fakeClock, faultyStore } from 'stillwarm/testing'
 *
 * const clock = fakeClock()
 * const store = faultyStore(memoryStore({ clock }), { clock, latency: 5, lostReplies: 0.01 })
 * const cache = createClient({ clock, store }).cache(userProfile, { ttl: '1h' })
 *
 * store.silence()
 * await clock.run(cache.get('u1')) // a miss, after one storeTimeout
 * store.recover()
 * ```
 */
export function faultyStore(store: Store, options: FaultyStoreOptions = {}): FaultyStore {
  if (typeof store?.retain !== 'function') throw optionError('store', 'memoryStore() or redisStore(…)', store)
  checkOptionNames('faultyStore', options, [...FAULTS, 'seed', 'clock'])
  const { seed = 1, clock = systemClock, ...given } = options
  if (!Number.isSafeInteger(seed)) throw optionError('seed', 'a whole number', seed)
  if (typeof clock?.after !== 'function') throw optionError('clock', 'a clock, such as fakeClock()', clock)
  const random = seededRandom(seed)
  const held: (() => void)[] = []
  const subscriptions = new Set<{ drop(): void; open(): void }>()
  let faults = toFaults(given)
  let state: 'up' | 'silent' | 'refusing' = 'up'

  const happens = (share: number): boolean => share > 0 && random() < share
  const latency = (): number => Math.round(random() * faults.latency)
  const lateness = (): number => Math.ceil(random() ** 4 * faults.lateBy)
  const recovery = (): Promise<void> => new Promise((resume) => held.push(resume))

  async function send<T>(command: () => Promise<T>): Promise<T> {
    if (state === 'refusing') throw new Error('faultyStore refused the command.')
    // The whole fate is drawn now, so that it does not depend on how fast the real store answers.
    const there = happens(faults.late) ? lateness() : latency()
    const back = latency()
    const repeatAfter = happens(faults.repeats) ? lateness() : 0
    const hearsRepeat = repeatAfter > 0 && happens(0.5)
    const isLost = happens(faults.lostReplies)
    const fails = happens(faults.errors)
    const runs = !fails || happens(0.5)

    if (state === 'silent') await recovery()
    if (there > 0) await sleep(clock, there)
    let reply = runs ? await command() : undefined
    if (runs && repeatAfter > 0) {
      const repeat = sleep(clock, repeatAfter).then(command)
      if (hearsRepeat) reply = await repeat
      else repeat.catch(() => {})
    }
    if (isLost) return new Promise(() => {})
    if (back > 0) await sleep(clock, back)
    if (state === 'silent') await recovery()
    if (fails) throw new Error('faultyStore failed the command.')
    return reply as T
  }

  /** Messages keep their order and are lost only with the subscription, as on a real connection. */
  function subscribe(channel: string, subscriber: Subscriber): () => void {
    let close: (() => void) | undefined
    const open = (): void => {
      let isOpen = true
      let lastDue = 0
      const deliver = (tell: () => void): void => {
        lastDue = Math.max(lastDue, clock.now() + latency())
        clock.after(lastDue - clock.now(), () => isOpen && tell())
      }
      const unsubscribe = store.subscribe(channel, {
        message: (key) => deliver(() => subscriber.message(key)),
        up: () => deliver(() => subscriber.up()),
        down: () => deliver(() => subscriber.down()),
      })
      close = () => {
        isOpen = false
        close = undefined
        unsubscribe()
      }
    }
    const drop = (): void => {
      close?.()
      subscriber.down()
    }
    const subscription = { open, drop }
    subscriptions.add(subscription)
    if (state === 'up') open()
    return () => {
      subscriptions.delete(subscription)
      close?.()
    }
  }

  function become(next: typeof state): void {
    const wasUp = state === 'up'
    state = next
    if (wasUp && next !== 'up') for (const subscription of subscriptions) subscription.drop()
    if (wasUp || next !== 'up') return
    for (const subscription of subscriptions) subscription.open()
    for (const resume of held.splice(0)) resume()
  }

  return {
    now: () => store.now(),
    evicts: store.evicts,
    get partition() {
      return store.partition?.bind(store)
    },
    get shard() {
      return store.shard?.bind(store)
    },
    get watch() {
      return store.watch?.bind(store)
    },
    read: (keys) => send(() => store.read(keys)),
    write: (writes) => send(() => store.write(writes)),
    scan: (prefix, cursor, count) => send(() => store.scan(prefix, cursor, count)),
    claim: (key, claim) => send(() => store.claim(key, claim)),
    roster: (key, change) => send(() => store.roster(key, change)),
    tally: (key, request) => send(() => store.tally(key, request)),
    addToSet: (key, member, create) => send(async () => store.addToSet?.(key, member, create)),
    subscribe,
    retain: () => store.retain(),
    setFaults(next) {
      checkOptionNames('setFaults', next, FAULTS)
      faults = toFaults(next)
    },
    silence: () => become('silent'),
    refuse: () => become('refusing'),
    recover: () => become('up'),
  }
}

function toFaults(faults: Faults): Record<keyof Faults, number> {
  const { latency = 0, lateBy = 5000, late = 0, repeats = 0, lostReplies = 0, errors = 0 } = faults
  return {
    latency: latency === 0 ? 0 : toMilliseconds('latency', latency),
    lateBy: toMilliseconds('lateBy', lateBy),
    late: toShare('late', late),
    repeats: toShare('repeats', repeats),
    lostReplies: toShare('lostReplies', lostReplies),
    errors: toShare('errors', errors),
  }
}
