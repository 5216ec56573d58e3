import { Backlog } from '../base/backlog.js'
import { runIn } from '../base/clock.js'
import { OptionError, type StillwarmError } from '../base/errors.js'
import { IN_COMMAND } from '../base/in-command.js'
import type { Cache } from '../client/cache-types.js'
import { type Host, type Inspection, removeUnlessBlocked } from '../client/inspect.js'
import { pathOf } from '../contract/version.js'
import { type Key, keyText } from '../entry/keys.js'
import { baseOf } from '../store/branch/index.js'
import { StoreLink } from '../store/link.js'
import { Audit } from './audit.js'
import { evictionCheck } from './eviction.js'
import { QueueKeys, tagOf } from './format.js'
import { Intake } from './intake.js'
import { Queue } from './queue.js'
import { Reporter } from './report.js'
import { Saver } from './saver.js'
import type { Settings } from './settings.js'
import { Values } from './values.js'
import { Writes } from './writes.js'

/** One cache's write-behind, put together. */
export interface Parts {
  readonly settings: Settings
  readonly host: Host
  readonly clock: Host['clock']
  readonly queue: Queue
  readonly values: Values
  readonly writes: Writes
  readonly saver: Saver
  invalidate(keys: readonly Key[]): Promise<void>
}

/** Wires the queue to a cache that is bound already, and starts saving. */
export function assemble(settings: Settings, cache: Cache, inspection: Inspection): Parts {
  const { host, keyspace, version: newest } = inspection
  const { clock, random, background, events, instance } = host
  const { contract, queue: store, batchSize } = settings
  if (baseOf(inspection.link.store))
    throw new OptionError(
      `${contract}: writeBehind cannot be used in a branch, whose writes would reach the origin.`,
    )
  host.checkOriginName(settings.origin)

  const onError = (error: StillwarmError): void => events.emit('error', error)
  const link = new StoreLink(store, {
    clock,
    timeout: host.storeTimeout,
    probeKey: keyspace.control('probe:'),
    onError,
    onCircuit() {},
  })
  const checkEviction = evictionCheck(settings, link, clock)
  const version = tagOf(newest)
  const queue = new Queue({
    link,
    keys: new QueueKeys(keyspace, contract),
    clock,
    random,
    version,
    batchSize,
    timeout: settings.timeout,
  })
  const audit = new Audit(queue, settings.delay)
  const values = new Values(newest, queue, random, onError)
  const reporter = new Reporter(inspection, contract, newest.number, instance, () => queue.now())
  async function invalidate(keys: readonly Key[]): Promise<void> {
    if (!host.isClosed) return cache.deleteMany(keys)
    // A client that is closing takes no new calls, but the writes and saves that it waits for must still remove entries.
    const remove = (key: Key): Promise<void> =>
      removeUnlessBlocked(inspection.link, keyspace.items(contract) + keyText(key), keyspace.changes)
    await Promise.all(keys.map(remove))
  }

  let receipts = 0
  const intake = new Intake({
    settings,
    queue,
    audit,
    clock,
    version,
    prepare: () => Promise.all([checkEviction(), values.keepShape(), reporter.noteWriting()]),
    async putOnce(text, seen, record) {
      const id = `${instance}:${contract}:${++receipts}`
      return (await link.writeOnce(queue.swapOf(text, seen, record), keyspace.control('receipt:'), id))
        .applied
    },
    onQueued: (dueIn) => saver.wakeWithin(dueIn),
  })
  const saver: Saver = new Saver({
    settings,
    queue,
    values,
    clock,
    version,
    origin: host.origin(settings.origin),
    background,
    reporter,
    audit,
    invalidate,
    onError,
    onProgress: () => intake.nudge(),
  })
  const read = (key: Key): Promise<unknown> => cache.get(key, { need: newest.open.map(pathOf) as never[] })
  const writes = new Writes({
    timeout: settings.timeout,
    values,
    intake,
    background,
    backlog: new Backlog(),
    clock,
    random,
    invalidate,
    read,
  })

  const releaseStore = runIn(undefined, () => store.retain())
  const unwatch = store.watch?.(() => {
    queue.failovers++
    saver.wake()
  })
  const close = async (): Promise<void> => {
    intake.close()
    await writes.settled()
    await saver.finish()
    unwatch?.()
    if (reporter.owesReport) await reporter.observe(() => queue.ledger(), true).catch(() => {})
    await link.close()
    await releaseStore()
  }
  host.onClose.add(function onClose() {
    host.onClose.delete(onClose)
    background.track(close())
  })

  // A command that loads the user's module, such as `plan`, must save nothing.
  if (IN_COMMAND in globalThis) saver.stop()
  else {
    saver.wake()
    host.onHeartbeat.set(`queue of ${newest.label}`, () => {
      if (reporter.noteFleet(host.sighting?.fleet.since)) saver.wake()
    })
    // The link reports a store that is down. A write checks again, and rejects.
    checkEviction().catch((error) => error instanceof OptionError && onError(error))
  }
  return { settings, host, clock, queue, values, writes, saver, invalidate }
}
