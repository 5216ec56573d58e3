import { OptionError } from '../base/errors.js'
import { isPlainObject } from '../base/objects.js'
import { checkFunction } from '../base/options.js'
import { withHydrators } from '../contract/auto.js'
import type { Definition } from '../contract/contract.js'
import { LoadLimit } from '../origin/load-limit.js'
import type { AdoptUse, OriginUse } from '../registry/fleet.js'
import { Readers } from '../registry/readers.js'
import { checkDeclared } from '../shape/instances.js'
import { type Adoption, adoption } from './adopt/index.js'
import { useOf } from './adopt/names.js'
import { toAdopt } from './adopt/options.js'
import { afterCommits } from './entries/commits.js'
import { Compressor } from './entries/compressor.js'
import { drafter } from './entries/drafts.js'
import type { Entries, Item } from './entries/entries.js'
import { Expiry } from './entries/expiry.js'
import { entryOpener } from './entries/opener.js'
import { shapeKeeper } from './entries/shapes.js'
import { storedEntries } from './entries/stored.js'
import { withRepairs } from './failover/entries.js'
import { OriginCalls } from './load/call.js'
import { Flights } from './load/flights.js'
import { Loader, MAX_KEYS_PER_LOAD } from './load/loader.js'
import { LocalTier } from './local/local-tier.js'
import { toLocal } from './local/options.js'
import { AskServer } from './migrate/ask-server.js'
import type { BackfillParts } from './migrate/backfill.js'
import { BackfillOrders } from './migrate/backfill-orders.js'
import type { Task } from './migrate/job.js'
import { Migrator } from './migrate/migrator.js'
import { refreshTask } from './migrate/reload.js'
import { Worker } from './migrate/worker.js'
import { Asking } from './read/asking.js'
import { type Get, getter } from './read/get.js'
import { Incomplete } from './read/incomplete.js'
import { Misses } from './read/miss.js'
import { Request } from './read/request.js'
import { SlidingExpiry } from './read/sliding-expiry.js'
import { Stale } from './read/stale.js'
import type { Runtime } from './runtime.js'
import { type Settings, toSettings } from './settings.js'
import type { CacheStats } from './stats.js'
import { keyTagger, tagger, withTags } from './tags/entries.js'
import { type Verification, verification } from './verify/index.js'
import { toContinuous } from './verify/options.js'
import { isKeyed, KeyedWorker } from './wrap/keyed.js'
import { type Edit, updater } from './write/update.js'
import { Writer } from './write/writer.js'

/** One cache, put together. */
export interface Parts {
  readonly contract: Definition
  readonly settings: Settings
  readonly stats: CacheStats
  readonly entries: Entries
  readonly loader: Pick<Loader, 'loadsBegun'>
  readonly get: Get
  readonly local: LocalTier | undefined
  readonly writer: Writer
  readonly update: (item: Item, edit: Edit) => Promise<unknown>
  readonly backfill: BackfillParts
  readonly verify: Verification['verify']
  readonly adoption: Adoption | undefined
  /** What heartbeats say of it. */
  readonly longestLife: number
  readonly origins: readonly OriginUse[]
  readonly adoptUse: AdoptUse | undefined
}

/** Checks a cache's options, and wires its parts from the store up. This is the one place that knows them all. */
export function assemble(runtime: Runtime, declared: Definition, given: unknown): Parts {
  const contract = asBound(declared, given)
  const { name } = contract
  for (const { shape, label } of contract.versions) checkDeclared(shape, label)
  const settings = toSettings(contract, given, ['tags', 'keyTags', 'local', 'adopt', 'verify'])
  const options = given as {
    tags?: () => unknown
    keyTags?: () => unknown
    local?: unknown
    adopt?: unknown
    verify?: unknown
  }
  checkFunction(`${name}: tags`, options.tags)
  checkFunction(`${name}: keyTags`, options.keyTags)
  const keyTagsOf = keyTagger(name, options.keyTags)
  const tagsFor = tagger(name, options.tags, keyTagsOf)
  const localSettings = options.local === undefined ? undefined : toLocal(name, options.local)
  const adopt = options.adopt === undefined ? undefined : toAdopt(contract, options.adopt)
  const continuous = options.verify === undefined ? undefined : toContinuous(settings, options.verify)
  if (localSettings && adopt) {
    throw new OptionError(
      `${name}: local cannot be used with adopt, since old code's writes would not reach it. Add local once adopt is gone.`,
    )
  }
  const hydrating = [...settings.hydrators.values()].map(({ origin }) => origin)
  for (const origin of hydrating) runtime.checkOriginName(origin)

  const { link, keyspace, leases, unconfirmed, tokens, waits, clock, random, events, storeTimeout } = runtime
  const { version, maxLoads, timeout } = settings
  const { store } = link
  const stats = runtime.statsOf(name)

  // The entries, and what wraps them.
  const expiry = new Expiry(settings, store, random)
  const { longestLife } = expiry
  const goLive = settings.canLoad ? runtime.goLive : undefined
  const unpack = entryOpener(version, settings.codecs, runtime.attachments, goLive)
  const onError = events.emit.bind(events, 'error')
  const compressor = settings.compress ? new Compressor(runtime, settings) : undefined
  const stored = storedEntries(runtime, {
    contract: name,
    draft: drafter(settings, expiry, onError, new Readers(version, runtime)),
    unpack,
    compressor,
    onError,
  })
  const adopting = adopt && adoption(stored, adopt, { host: runtime, settings, expiry, tagsFor })
  const sliding = settings.idle ? new SlidingExpiry(runtime, version, settings.idle) : undefined
  const repaired = withRepairs(
    adopting?.entries ?? sliding?.entries(stored) ?? stored,
    runtime,
    name,
    adopting?.oldKeys,
  )
  const { lastSeenTags } = runtime
  const tagged = withTags(repaired, { version, tokens, lastSeenTags, tagsFor, keyTagsOf, store, longestLife })
  const entries = afterCommits(tagged, runtime.commits)

  // Calling origins.
  const limit = new LoadLimit({ contract: name, maxLoads, timeout, clock, link, busy: runtime.busyLimits })
  const calls = new OriginCalls(runtime, settings, stats)
  const loader = new Loader(settings, calls, entries, runtime)
  const batchSize = settings.loadMany ? MAX_KEYS_PER_LOAD : 1
  // The next read looks in a local tier, which keeps only what has been stored. Old code looks in its own key.
  const commits = store.writesInOneTrip && !localSettings && !adopt ? runtime.commits : undefined
  const commitHasSteps = Boolean(tagsFor || compressor)
  const flights = new Flights({
    entries,
    leases,
    commits,
    commitHasSteps,
    loader,
    limit,
    batchSize,
    clock,
    storeTimeout,
  })
  const workerParts = {
    contract: name,
    keyspace,
    leases,
    unconfirmed,
    unpack,
    limit,
    waits,
    stats,
    host: runtime,
  }
  const workerFor = (task: Task): Worker =>
    new (task.callsLoader && isKeyed(settings.load) ? KeyedWorker : Worker)(workerParts, task)
  const originOf = runtime.origin.bind(runtime)
  const migrator = new Migrator({ limit, settings, entries, calls, loader, random, originOf, workerFor })

  // Reading.
  const misses = new Misses({
    link,
    keyspace,
    settings,
    entries,
    leases,
    loader,
    flights,
    waits,
    background: runtime.background,
    wantsEntries: Boolean(localSettings),
  })
  const asking = settings.canLoad ? undefined : new Asking(runtime, version)
  const incomplete = new Incomplete({ version, store, expiry, migrator, misses, asking })
  const refreshes = workerFor(refreshTask({ settings, entries, loader }))
  const stale = new Stale({ settings, entries, refreshes, incomplete, clock, events })
  const fetch: Entries['fetch'] = (item) =>
    runtime.writes.beforeRead(item.storeKey, clock, storeTimeout)?.then(() => entries.fetch(item)) ??
    entries.fetch(item)
  const getParts = {
    version,
    entries: { ...entries, fetch },
    expiry,
    events,
    migrator: asking?.offering(migrator) ?? migrator,
    misses,
    stale,
    incomplete,
  }
  const { get, verify } = verification(sliding?.getter(getParts) ?? getter(getParts), continuous, {
    host: runtime,
    settings,
    stats,
    entries: getParts.entries,
    expiry,
    loader,
    limit,
    originOf,
    oldKeys: adopting?.oldKeys,
    isKeyed: isKeyed(settings.load),
  })
  const localParts = { version, keyspace, store, expiry: sliding?.localExpiry(expiry) ?? expiry }
  const local = localSettings && new LocalTier(localParts, localSettings, get)
  if (local) runtime.changes.add(local)

  // Writing.
  const writer = new Writer(runtime, version, entries)
  const read = (item: Item): ReturnType<Get> => get(new Request(item, 'update', loader.loadsBegun))
  const update = updater({ settings, entries, expiry, leases, link, clock, random, read })

  // Work for each heartbeat.
  const { onClose, onHeartbeat } = runtime
  const prepare = adopting?.adoptAll
  const backfill = {
    settings,
    link,
    keyspace,
    leases,
    unconfirmed,
    entries,
    expiry,
    migrator,
    clock,
    events,
    onClose,
    prepare,
    hotKeys: runtime.samples,
    canRebuildCalls: !isKeyed(settings.load),
  }
  if (migrator.workers.length > 0 || !runtime.warmable.has(version.label))
    runtime.warmable.set(version.label, backfill)
  if (migrator.workers.length > 0) {
    const orders = new BackfillOrders(backfill, runtime)
    runtime.patrol.orders.set(version.label, { contract: version.contract, check: () => orders.check() })
  }
  const asks = new AskServer(backfill, runtime)
  onHeartbeat.set(`asks of ${name} ${asks.kind}`, () => asks.check())
  if (typeof settings.codec === 'string' || version.auto) {
    // The adopted version's shape is kept too, since `status` tells old entries from other data by it.
    const keepShapes = shapeKeeper(runtime.attachments, [
      ...contract.versions.slice(version.auto ? 0 : 1),
      ...(adopt ? [adopt.version] : []),
    ])
    const keep = (): void => keepShapes(store.now() + longestLife)
    onHeartbeat.set(`shapes of ${version.label}`, keep)
    runtime.activity.sleepers.set(`shapes of ${version.label}`, { wake: keep })
    keep()
  }

  runtime.bind(version, settings.canLoad)
  const origins = [...new Set(settings.canLoad ? [name, ...hydrating] : hydrating)]
  return {
    contract,
    settings,
    stats,
    entries,
    loader,
    get: local?.get ?? get,
    local,
    writer,
    update,
    backfill,
    verify,
    adoption: adopting,
    longestLife,
    origins: origins.map((origin) => ({ name: origin, ...runtime.limitsOf(origin) })),
    adoptUse: adopt && useOf(adopt),
  }
}

/** Under `auto` no step names the hydrated fields, so the cache's hydrators do. */
function asBound(contract: Definition, options: unknown): Definition {
  const [version] = contract.versions
  const { hydrate } = Object(options)
  if (!version?.auto || !isPlainObject(hydrate)) return contract
  const paths = Object.keys(hydrate).filter((path) => hydrate[path] !== undefined)
  return { ...contract, versions: [withHydrators(version, paths)] }
}
