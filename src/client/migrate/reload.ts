import { because, LoadError } from '../../base/errors.js'
import { hasRoomFor } from '../../entry/layers.js'
import { isLoadedAt } from '../../entry/resolve.js'
import type { Origin } from '../../origin/origin.js'
import type { Commit, Entries } from '../entries/entries.js'
import { type Committed, type Loaded, type Loader, MAX_KEYS_PER_LOAD } from '../load/loader.js'
import type { Settings } from '../settings.js'
import { KEYS_PER_RELOAD } from './batch-limits.js'
import { ABANDONED, callersOf, mayCall, type Outcome, type ReadyJob, type Task } from './job.js'

export interface ReloadParts {
  readonly settings: Pick<Settings, 'version' | 'loadMany'>
  readonly entries: Pick<Entries, 'begin'>
  readonly loader: Loader
}

type Store = (job: ReadyJob, loaded: Loaded, commit: Commit) => Promise<Committed>

/** Loads this version's value for an entry that has none, and appends it beside what other versions read, if there is room. */
export function reloadTask(parts: ReloadParts, origin: Origin | undefined): Task {
  const { version } = parts.settings
  const replace = replacing(parts, 'reload')
  const append: Store = async (job, loaded, commit) => {
    if (!hasRoomFor(job.entry, version)) return replace(job, loaded, commit)
    return { loaded, isStored: await commit.appendValue(job, { version, value: loaded.value, pending: [] }) }
  }
  return {
    ...loadTask(parts, origin ? 'reload' : 'load', origin, append),
    name: `reload:${version.number}:${version.shapeId}`,
    isNeeded: (entry) => !isLoadedAt(entry, version),
  }
}

/** Replaces an entry that has this version's value, but could have missed an invalidation: one that lacks a tag. */
export function replaceTask(parts: ReloadParts, origin: Origin): Task {
  return { ...loadTask(parts, 'reload', origin, replacing(parts, 'reload')), name: 'retag' }
}

/** Replaces an entry that is stale, or soon will be. Every version shares the one lock. */
export function refreshTask(parts: ReloadParts): Task {
  return { ...loadTask(parts, 'refresh', undefined, replacing(parts, 'refresh')), name: 'refresh' }
}

function replacing({ loader }: ReloadParts, cause: 'reload' | 'refresh'): Store {
  return ({ item, entry }, loaded, commit) => loader.store(item, loaded, commit, entry, cause)
}

function loadTask(
  { settings, entries, loader }: ReloadParts,
  kind: 'load' | 'reload' | 'refresh',
  origin: Origin | undefined,
  store: Store,
): Omit<Task, 'name'> {
  return {
    origin,
    work: loader.work,
    callsLoader: true,
    batchSize: !settings.loadMany ? 1 : origin ? KEYS_PER_RELOAD : MAX_KEYS_PER_LOAD,
    isNeeded: () => true,
    perform(jobs, slot) {
      const items = jobs.map(({ item }) => item)
      const started = Promise.all(items.map((item) => entries.begin(item))).then((commits) => {
        if (!mayCall(jobs, slot)) return slot.release(false)
        return { commits, loads: loader.load(items, kind, callersOf(jobs, slot), origin?.name) }
      })
      return jobs.map(async (job, at): Promise<Outcome> => {
        const { commits, loads } = (await started) ?? {}
        if (!commits || !loads) return ABANDONED
        return { kind: 'loaded', ...(await store(job, (await loads[at]) as Loaded, commits[at] as Commit)) }
      })
    },
    describe: (cause) => new LoadError(...because(`${settings.version.contract}: a ${kind} failed.`, cause)),
  }
}
