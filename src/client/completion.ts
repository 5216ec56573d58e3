import { OptionError } from '../base/errors.js'
import type { HydratedField } from '../contract/version.js'
import type { Entry, Layer } from '../entry/format.js'
import { isLoadedAt, type Resolution } from '../entry/resolve.js'
import { withLayers } from '../entry/serialize.js'
import { Again, type Answer, type Binding, type Item, type Request } from './binding.js'
import { freshUntil, staleness } from './expiry.js'
import { HydrateTask, hydrationError, rejectionFor } from './hydrate-task.js'
import type { Outcome } from './job.js'
import { type LoadParts, reloadTask, retagTask } from './load-tasks.js'
import { nothing } from './misses.js'
import type { Outcomes } from './outcomes.js'
import type { Tags } from './tags.js'
import { Worker } from './worker.js'

interface Hydrating {
  readonly task: HydrateTask
  readonly worker: Worker
  readonly probability: number
}

/** Gets an older entry what this version lacks, under the budget: fields from their hydrators, or a reload. */
export class Completion {
  readonly workers: readonly Worker[]
  readonly #binding: Binding
  readonly #tags: Tags
  readonly #hydrators = new Map<HydratedField, Hydrating>()
  readonly #reloads: Worker | undefined
  readonly #retags: Worker | undefined

  constructor(
    parts: LoadParts,
    private readonly outcomes: Outcomes,
  ) {
    const { binding, committer } = parts
    this.#binding = binding
    this.#tags = parts.tags
    for (const [field, hydrator] of binding.settings.hydrators) {
      const task = new HydrateTask(binding, committer, field, hydrator)
      this.#hydrators.set(field, {
        task,
        worker: new Worker(binding, task),
        probability: hydrator.probability,
      })
    }
    const { canLoad, tags } = binding.settings
    if (canLoad) this.#reloads = new Worker(binding, reloadTask(parts))
    if (canLoad && tags) this.#retags = new Worker(binding, retagTask(parts))
    const hydrating = [...this.#hydrators.values()].map(({ worker }) => worker)
    this.workers = [...hydrating, this.#reloads, this.#retags].filter((it) => it !== undefined)
  }

  /** Offers background jobs for an entry's pending fields, and returns at once. */
  offer(item: Item, entry: Entry, base: Layer, pending: readonly HydratedField[]): void {
    // One load fills every field, so it makes the hydrators' calls needless.
    if (this.#reloads && pending.some((field) => !this.#hydratorFor(field, entry, base))) {
      this.#reloads.offer(item, entry)
      return
    }
    for (const field of pending) {
      const hydrator = this.#hydratorFor(field, entry, base)
      if (!hydrator || (hydrator.probability < 1 && this.#binding.runtime.random() >= hydrator.probability))
        continue
      hydrator.worker.offer(item, entry, base.index)
    }
  }

  /** Offers every job that would complete an entry; `undefined` if this cache has no source for something. */
  errandsFor(
    item: Item,
    entry: Entry,
    found: Exclude<Resolution, { kind: 'damaged' }>,
  ): Promise<Outcome>[] | undefined {
    const { settings, version } = this.#binding
    const isUncovered = found.kind === 'value' && settings.tags && !this.#tags.cover(entry, found, item)
    if (found.kind !== 'reload' && !isUncovered) {
      const hydrators = (found.kind === 'value' ? found.pending : found.on).map((field) =>
        this.#hydratorFor(field, entry, found.base),
      )
      if (hydrators.every((it) => it !== undefined)) {
        return hydrators.map(({ worker }) => worker.errand(item, entry, found.base.index))
      }
    }
    const worker = isLoadedAt(entry, version) ? this.#retags : this.#reloads
    return worker && [worker.errand(item, entry)]
  }

  /** Waits for fields. The read then goes on from the entry with their layers. */
  async awaitFields(
    request: Request,
    entry: Entry,
    base: Layer,
    fields: readonly HydratedField[],
  ): Promise<Answer | Again> {
    const { version, runtime } = this.#binding
    if (request.mode === 'peek') return nothing(entry.bytes)
    const unsourced = fields.find((field) => !this.#hydratorFor(field, entry, base))
    if (unsourced) return this.#awaitLoadOf(unsourced, request, entry)

    const ended = await Promise.all(
      fields.map((field) =>
        (this.#hydrators.get(field) as Hydrating).worker.wait(request, entry, base.index),
      ),
    )
    for (const [at, outcome] of ended.entries()) {
      if (outcome.kind === 'failed') throw rejectionFor(version, fields[at] as HydratedField, outcome.error)
    }
    const unfilled = ended.find((it) => it.kind === 'busy') ?? ended.find((it) => it.kind !== 'filled')
    if (unfilled) return this.outcomes.follow(request, unfilled)
    // It went stale during the wait, and may have been deleted too, so it is not served without another look.
    if (staleness(this.#binding, entry, freshUntil(entry)) !== undefined) {
      return this.outcomes.follow(request, { kind: 'moved' })
    }
    const layers = ended.flatMap((outcome) => (outcome.kind === 'filled' ? [outcome.layer] : []))
    return new Again(withLayers(entry, layers, runtime.link.store.now()))
  }

  /** No layer serves this version, or the one that does lacks a tag. */
  async awaitReload(request: Request, entry: Entry): Promise<Answer | Again> {
    const worker = isLoadedAt(entry, this.#binding.version) ? this.#retags : this.#reloads
    if (!worker || request.mode === 'peek') return nothing(entry.bytes)
    return this.outcomes.follow(request, await worker.wait(request, entry))
  }

  async #awaitLoadOf(field: HydratedField, request: Request, entry: Entry): Promise<Answer | Again> {
    const { version } = this.#binding
    if (!this.#reloads) {
      if (!request.need.includes(field.path)) return nothing(entry.bytes)
      throw hydrationError(
        version,
        field,
        new OptionError('This cache has no hydrator for it, and no `load`.'),
      )
    }
    const outcome = await this.#reloads.wait(request, entry)
    if (outcome.kind === 'failed') throw rejectionFor(version, field, outcome.error)
    return this.outcomes.follow(request, outcome)
  }

  #hydratorFor(field: HydratedField, entry: Entry, base: Layer): Hydrating | undefined {
    const hydrator = this.#hydrators.get(field)
    return hydrator?.task.canFill(entry, base) ? hydrator : undefined
  }
}
