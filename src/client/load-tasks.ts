import { because, LoadError } from '../base/errors.js'
import { type Entry, endOf } from '../entry/format.js'
import { valueLayer } from '../entry/layers.js'
import { isLoadedAt } from '../entry/resolve.js'
import type { Binding } from './binding.js'
import type { Committed, Committer } from './committer.js'
import type { Composer } from './composer.js'
import { callerOf, type ReadyJob, type Task } from './job.js'
import { type Loaded, type Loader, MAX_KEYS_PER_LOAD } from './loader.js'
import { MAX_TAGS, namesOn, type Tags } from './tags.js'

export interface LoadParts {
  readonly binding: Binding
  readonly loader: Loader
  readonly composer: Composer
  readonly committer: Committer
  readonly tags: Tags
}

export const KEYS_PER_RELOAD = 100

/** Loads this version's value for an entry that has none, and appends it beside what other versions read. */
export function reloadTask(parts: LoadParts): Task {
  const { binding, composer, committer, tags } = parts
  const { version, runtime } = binding
  return {
    ...loadTask(parts, 'reload', async ({ job: { item }, entry, isExact }, loaded) => {
      const lifetime = Math.max(0, Math.ceil(endOf(entry) - runtime.link.store.now()))
      const tagLayers = await composer
        .tagLayers(tags.of(loaded.value, item), loaded.fence, lifetime)
        .catch(() => undefined)
      const layer = valueLayer(composer.whole(loaded.value))
      const isStored =
        tagLayers !== undefined && (await committer.append(item, entry, [layer, ...tagLayers], isExact))
      return { loaded, isStored }
    }),
    name: `reload:${version.number}:${version.shapeId}`,
    isNeeded: (entry: Entry) => !isLoadedAt(entry, version),
  }
}

/** Replaces an entry that is stale, or soon will be. Every version shares the one lock. */
export function refreshTask(parts: LoadParts): Task {
  return { ...loadTask(parts, 'refresh', (job, loaded) => replace(parts, job, loaded, [])), name: 'refresh' }
}

/**
 * Replaces an entry that lacks a tag of this cache's. It keeps the old tags, or two releases that tag
 * differently would replace each other's entries for ever.
 */
export function retagTask(parts: LoadParts): Task {
  const store = (job: ReadyJob, loaded: Loaded): Promise<Committed> =>
    replace(parts, job, loaded, namesOn(job.entry).slice(0, MAX_TAGS))
  return { ...loadTask(parts, 'reload', store), name: 'retag' }
}

async function replace(
  { binding, composer, committer, tags }: LoadParts,
  { job, entry }: ReadyJob,
  loaded: Loaded,
  keptTags: readonly string[],
): Promise<Committed> {
  // The new value may lack a tag of the old one, and so slip past its invalidation.
  if (entry.tagged && !(await tags.hold(entry))) {
    return { loaded, isStored: false }
  }
  const draft = composer.draftLoaded(job.item, loaded)
  const allTags = [...new Set([...draft.tags, ...keptTags])]
  return committer.replace({ ...draft, tags: allTags }, loaded, entry.bytes, binding.runtime.keyspace.changes)
}

function loadTask(
  { binding: { runtime, version, settings }, loader }: LoadParts,
  kind: 'reload' | 'refresh',
  store: (job: ReadyJob, loaded: Loaded) => Promise<Committed>,
): Omit<Task, 'name'> {
  const origin = kind === 'reload' ? runtime.origin(version.contract) : undefined
  return {
    origin,
    batchSize: !settings.loadMany ? 1 : kind === 'reload' ? KEYS_PER_RELOAD : MAX_KEYS_PER_LOAD,
    isNeeded: () => true,
    perform(jobs, slot) {
      const items = jobs.map(({ job }) => job.item)
      const loads = loader.load(items, { ...callerOf(jobs), kind, origin: origin?.name, slot })
      return loads.map(async (load, at) => ({
        kind: 'loaded' as const,
        ...(await store(jobs[at] as ReadyJob, await load)),
      }))
    },
    describe: (cause) => new LoadError(...because(`${version.contract}: a ${kind} failed.`, cause)),
  }
}
