import { type Cancel, systemClock, waitAtMost } from '../../base/clock.js'
import { OptionError, StoreError } from '../../base/errors.js'
import { toCount } from '../../base/options.js'
import { spanningPartitions } from '../batches.js'
import type { ScanPage, Store, Write, WriteResult } from '../store.js'
import { CLAIM, claimArguments, toGrant } from './budget-script.js'
import type { Cluster } from './cluster-layout.js'
import { ADD_TO_SET, TALLY } from './control-scripts.js'
import { type Argument, randomNode, type Source, storeError } from './driver.js'
import { FailoverWatch } from './failover-watch.js'
import { hashSlotOf, keyInSlot } from './hash-slot.js'
import { evictsLastingKeys } from './info.js'
import { KeyByKey } from './key-by-key.js'
import { Listeners } from './listeners.js'
import { nodeReads } from './node-reads.js'
import { runRoster } from './roster-script.js'
import { scanCluster, scanServer } from './scan.js'
import { runScript, type Script } from './script.js'
import { keepSubscribed } from './subscription.js'
import { dropsUnknownCommands } from './twemproxy.js'
import { Waking } from './waking.js'
import { packWrites, unpackResults, WRITE, wholeTtl } from './write-script.js'

/**
 * While a hash slot moves between nodes, Redis refuses a command whose keys are not all on one of them. A
 * command with a single key is never refused for this, so the batch is then sent key by key.
 * ioredis first tries other nodes, so the last error that it reports may be a redirection.
 */
const HASH_SLOT_IS_MOVING = /\b(TRYAGAIN|MOVED|ASK)\b|non local key/

/** How long batches go key by key after that. ioredis takes about a second to pass the refusal on. */
const MOVE_MS = 5000

/** How long the last release waits for a probe to remove its keys, which would otherwise expire. */
const CLEAN_UP_MS = 250

function isUnheard(result: WriteResult): boolean {
  return result.heardIn !== undefined
}

function fail(error: unknown): never {
  throw error instanceof OptionError ? error : storeError(error)
}

const sources = new WeakMap<Store, Source>()

/** Gives `undefined` for a store that `storeOn` did not build. */
export function sourceBehind(store: Store): Source | undefined {
  return sources.get(store)
}

/** Builds the `Store` operations on a source of Redis connections. */
export function storeOn(source: Source): Store {
  const { prefix, cluster } = source
  const subscriptions = new Set<Cancel>()
  const failovers = new FailoverWatch(source)
  const waking = new Waking(source)
  const listeners = new Listeners(run, prefix)
  const keyByKey = new KeyByKey(source, { read, write, inParts })
  let canScan = cluster
  let users = 0
  let offset = 0
  let movingUntil = 0

  async function run(script: Script, keys: readonly string[], args: readonly Argument[]): Promise<unknown[]> {
    const sent = Date.now()
    const reply = (await waking
      .use((driver) => runScript(driver, script, keys, args))
      .catch(fail)) as unknown[]
    // The server read its clock at some time between `sent` and now, which bounds the true offset. The offset
    // moves only if it lies outside those bounds, so a slow reply, whose bounds are wide, does not disturb it.
    const time = Number(reply[0])
    offset = Math.min(Math.max(offset, time - Date.now()), time - sent)
    return reply
  }

  function read(keys: readonly string[]): Promise<(Buffer | null)[]> {
    return keys.length === 0 ? Promise.resolve([]) : waking.use((driver) => driver.read(keys)).catch(fail)
  }

  async function write(writes: readonly Write[]): Promise<WriteResult[]> {
    if (writes.length === 0) return []
    const keys = writes.map(({ key }) => key)
    // Heartbeats inspect a key. That leaves nothing to lose, and must not keep its primary probed.
    const mayChange = writes.some(({ action }) => action !== 'inspect')
    if (mayChange) failovers.noteWrite(keys[0] as string)
    const reply = await run(WRITE, keys, [packWrites(writes, prefix)])
    if (mayChange) failovers.noteWrite(keys[0] as string)
    const results = unpackResults(reply)
    return results.some(isUnheard)
      ? Promise.all(results.map((it, at) => heard(it, writes[at] as Write)))
      : results
  }

  async function heard(result: WriteResult, { notify }: Write): Promise<WriteResult> {
    if (!isUnheard(result)) return result
    const heardIn = await listeners.mute(notify as string)
    return heardIn > 0 ? { ...result, heardIn } : { applied: true, current: result.current }
  }

  async function inParts(send: () => Promise<WriteResult[]>): Promise<WriteResult[]> {
    const [epoch, resends] = [source.epoch?.(), waking.resends]
    const results = await send()
    const isSentOnce = source.neverResends || (source.epoch && source.epoch() === epoch)
    if (isSentOnce && waking.resends === resends) return results
    // Each command could be resent without the others, so a receipt among them proves nothing.
    return results.map((result) => (result.applied ? result : { ...result, wasSentAlone: true }))
  }

  async function readSingly(keys: readonly string[]): Promise<(Buffer | null)[]> {
    return (await Promise.all(keys.map((key) => read([key])))).flat()
  }

  function writeSingly(writes: readonly Write[]): Promise<WriteResult[]> {
    return inParts(async () => {
      const results: WriteResult[] = []
      for (const one of writes) results.push(...(await write([one])))
      return results
    })
  }

  type Batch<T, R> = (items: readonly T[]) => Promise<R[]>
  function acrossMoves<T, R>(together: Batch<T, R>, singly: Batch<T, R>): Batch<T, R> {
    return (items) => {
      if (items.length <= 1) return together(items)
      if (Date.now() < movingUntil) return singly(items)
      return together(items).catch((error: Error) => {
        if (!HASH_SLOT_IS_MOVING.test(error.message)) throw error
        movingUntil = Date.now() + MOVE_MS
        return singly(items)
      })
    }
  }

  const nodes: Cluster = {
    primaries: () => source.use((driver) => driver.primaries()),
    // Only the redirection matters, and the caller goes on to see whether it helped.
    visit: (slot) => read([`{${keyInSlot(slot)}}`]).catch(() => {}),
  }

  async function scanOne(start: string, cursor: string | undefined, count: number): Promise<ScanPage> {
    canScan ||= !(await source.use(dropsUnknownCommands))
    if (!canScan) {
      throw new StoreError(
        'This Redis is behind twemproxy, or a proxy like it, which has no SCAN. Delete by key or by tag, or connect to Redis itself.',
      )
    }
    return waking.use(async (driver) =>
      scanServer(randomNode(await driver.primaries()), start, cursor, count),
    )
  }

  const byNode =
    cluster &&
    nodeReads({
      prefix,
      use: (work) => waking.use(work),
      readSlot: acrossMoves(read, readSingly),
      writeSlot: acrossMoves(write, writeSingly),
    })

  const store: Store = {
    now: () => Date.now() + offset,
    isRemote: true,
    writesInOneTrip: true,
    evicts: () => source.use(evictsLastingKeys).catch(fail),
    partition: cluster ? (key) => hashSlotOf(prefix + key) : undefined,
    shard: cluster ? (key) => source.driver?.ownerOf?.(hashSlotOf(prefix + key)) : undefined,
    read: byNode ? spanningPartitions(byNode.read) : keyByKey.read,
    write: byNode ? byNode.write : keyByKey.write,

    async scan(start, cursor, count) {
      const request = [prefix + start, cursor, toCount('count', count)] as const
      const scanning = cluster ? waking.use(() => scanCluster(nodes, ...request)) : scanOne(...request)
      const page = await scanning.catch(fail)
      return { keys: page.keys.map((key) => key.slice(prefix.length)), cursor: page.cursor }
    },

    claim: (key, claim) => run(CLAIM, [key], claimArguments(claim)).then(toGrant),

    roster(key, change) {
      keyByKey.noteControlKey(key)
      return runRoster(run, key, change)
    },

    async tally(key, { bump, ask, ttl }) {
      const args = [
        `${wholeTtl(ttl)}`,
        Math.random().toString(36).slice(2, 8),
        `${bump.length}`,
        ...bump,
        ...ask,
      ]
      const [, epoch, count, latest] = await run(TALLY, [key], args)
      return { epoch: `${epoch}`, count: Number(count), latest: Number(latest) }
    },

    addToSet: (key, member, create) => run(ADD_TO_SET, [key], [member, create ? 'create' : '']),

    subscribe(channel, subscriber) {
      const cancel = keepSubscribed(source, listeners, channel, subscriber)
      subscriptions.add(cancel)
      return () => {
        if (subscriptions.delete(cancel)) cancel()
      }
    },

    watch: (onChange) => failovers.add(onChange),

    retain() {
      if (users++ === 0) source.open?.()
      let released = false
      return async () => {
        if (released) return
        released = true
        if (--users > 0) return
        for (const cancel of subscriptions) cancel()
        subscriptions.clear()
        if (keyByKey.probing) await waitAtMost(systemClock, CLEAN_UP_MS, keyByKey.probing)
        if (users === 0) await source.close?.()
      }
    },
  }
  sources.set(store, source)
  return store
}
