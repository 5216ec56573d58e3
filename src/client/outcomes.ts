import { Again, type Answer, type Binding, type Request } from './binding.js'
import type { Outcome } from './job.js'
import type { Loader } from './loader.js'
import type { Misses } from './misses.js'
import type { Watcher } from './watcher.js'

/** Takes a read onward from a job that it waited for. */
export class Outcomes {
  constructor(
    private readonly binding: Binding,
    private readonly loader: Loader,
    private readonly misses: Misses,
    private readonly watcher: Watcher,
  ) {}

  async follow(request: Request, outcome: Outcome): Promise<Answer | Again> {
    const { runtime, settings } = this.binding
    if (outcome.kind === 'failed') throw outcome.error
    if (outcome.kind === 'loaded' && this.loader.mayAnswer(outcome.loaded, request)) {
      return this.misses.answer(outcome, request)
    }
    request.detours++
    if (outcome.kind === 'busy') {
      await this.watcher.outlast(outcome.key, outcome.lock, settings.timeout + runtime.leaseMs)
    }
    return new Again(await runtime.doubts.read(request.item.storeKey))
  }
}
