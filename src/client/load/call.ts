import { type Cancel, type Clock, runIn } from '../../base/clock.js'
import { ClosedError, TimeoutError } from '../../base/errors.js'
import type { Soon } from '../../base/soon.js'
import type { Slot } from '../../origin/slots.js'
import type { Item } from '../entries/entries.js'
import type { Events, Interceptor, OriginCall } from '../events.js'
import type { Settings } from '../settings.js'
import type { CacheStats } from '../stats.js'
import { RunningCall } from './nesting.js'
import type { Cause } from './waits.js'

/** The second argument of a loader or hydrator. */
export interface CallContext<Context = unknown> {
  /** Aborted when the call runs past `timeout`, or, if nobody waits for it, when the client is closed. */
  readonly signal: AbortSignal
  /** What the read that caused this call passed as `context`. A backfill has none, nor has a bulk call that nobody waits for. */
  readonly context: Context | undefined
}

/** On whose behalf a call is made. */
export interface Callers {
  readonly slot: Slot
  /** The read that caused the call, if the call is for one key. */
  readonly cause: Cause | undefined
  /** For a bulk call: the `context` that all who wait for it share. */
  readonly context: unknown
  /** Says whether nobody waits for the call, so that `close()` may abort it. */
  readonly isBackground?: () => boolean
}

export interface CallPlan extends Omit<OriginCall, 'contract'> {
  readonly callers: Callers
  readonly isBulk: boolean
  /** The kind of work, and the items that it is for, by which nested reads recognise a cycle. */
  readonly work: string
  readonly items: readonly Item[]
}

export interface CallHost {
  readonly clock: Clock
  readonly events: Events
  readonly onClose: Set<() => void>
  readonly isClosed: boolean
  readonly interceptor: Interceptor | undefined
}

type UserCall = (context: CallContext) => unknown
type Accept<T> = (result: unknown, duration: number) => Soon<T>

/** A call that ignores its signal keeps its slots for this many timeouts. */
const SLOT_TIMEOUTS = /* @fence slot-outlasts-timeout */ 10

const COUNTERS = {
  load: 'loads',
  reload: 'reloads',
  refresh: 'refreshes',
  hydrate: 'hydrations',
  verifyLoad: 'verifyLoads',
} as const

/** Every call of a cache's loader or hydrators goes through here: its slots, context, timeout and counts. */
export class OriginCalls {
  constructor(
    private readonly host: CallHost,
    private readonly settings: Pick<Settings, 'version' | 'timeout'>,
    private readonly stats: CacheStats,
  ) {}

  /**
   * Releases the plan's slot when the call really settles, which may be after its timeout. `accept` is given the
   * result and the milliseconds that it took, and what it throws does not count as a failed call.
   */
  make(plan: CallPlan, call: UserCall): Promise<unknown>
  make<T>(plan: CallPlan, call: UserCall, accept: Accept<T>): Promise<T>
  make(plan: CallPlan, call: UserCall, accept: Accept<unknown> = (result) => result): Promise<unknown> {
    const { clock, interceptor } = this.host
    return runIn(plan.isBulk ? undefined : plan.callers.cause?.asyncContext, () => {
      const startedAt = clock.now()
      this.stats[COUNTERS[plan.kind]]++
      const calling = interceptor ? this.#intercepted(interceptor, plan, call) : this.#withTimeout(plan, call)
      return calling.then(
        (result) => accept(result, this.#report(plan, startedAt, true)),
        (error) => {
          this.#report(plan, startedAt, false)
          throw error
        },
      )
    })
  }

  async #intercepted(interceptor: Interceptor, plan: CallPlan, call: UserCall): Promise<unknown> {
    const { kind, origin, field, keys } = plan
    const { contract } = this.settings.version
    return interceptor({ contract, kind, origin, field, keys }, () => this.#withTimeout(plan, call))
  }

  /** Counts a call that has ended, and gives how long it took. */
  #report({ kind, origin, field, keys }: CallPlan, startedAt: number, ok: boolean): number {
    const { contract } = this.settings.version
    const duration = this.host.clock.now() - startedAt
    if (!ok) this.stats.failedCalls++
    this.host.events.emit(kind, { contract, kind, origin, field, keys, duration, ok })
    return duration
  }

  #withTimeout(plan: CallPlan, call: UserCall): Promise<unknown> {
    const { host, settings } = this
    const { slot, cause, context, isBackground } = plan.callers
    return new Promise((resolve, reject) => {
      const given = new LazyContext(plan.isBulk ? context : cause?.context)
      const running = new RunningCall(plan.work, plan.items, slot)
      const calledAt = slot.report ? host.clock.now() : 0
      let isOver = false
      let cancelTimer: Cancel

      const end = (succeeded: boolean, outcome: unknown): void => {
        cancelTimer()
        if (isBackground) host.onClose.delete(abortIfBackground)
        if (!isOver) slot.report?.(succeeded, host.clock.now() - calledAt)
        isOver = true
        if (succeeded) resolve(outcome)
        else reject(outcome)
      }
      const release = (): void => {
        running.end()
        slot.release(true)
      }
      const settle = (succeeded: boolean, outcome: unknown): void => {
        end(succeeded, outcome)
        release()
      }
      const abort = (reason: Error): void => {
        end(false, reason)
        cancelTimer = host.clock.after(settings.timeout * (SLOT_TIMEOUTS - 1), release, true)
        LazyContext.abort(given, reason)
      }
      const abortIfBackground = (): void => {
        if (isBackground?.()) abort(new ClosedError('The client was closed.'))
      }

      cancelTimer = host.clock.after(settings.timeout, () => {
        const what = plan.kind === 'hydrate' ? `the hydrator of "${plan.field}"` : 'the loader'
        abort(
          new TimeoutError(
            `${settings.version.contract}: ${what} ran past timeout (${settings.timeout} ms).`,
          ),
        )
      })
      if (isBackground) host.onClose.add(abortIfBackground)
      if (host.isClosed && isBackground?.()) return settle(false, new ClosedError('The client was closed.'))
      try {
        // Resolved inside `run`, since a query builder starts its work only when its `then` is called.
        running
          .run(() => Promise.resolve(call(given)))
          .then(
            (result) => settle(true, result),
            (error) => settle(false, error),
          )
      } catch (error) {
        settle(false, error)
      }
    })
  }
}

/** Making a signal costs a good part of a miss, and many loaders never ask for it. */
class LazyContext implements CallContext {
  declare readonly signal: AbortSignal
  #controller: AbortController | undefined

  // An own property, so that spreading the context keeps it.
  static readonly #signal: PropertyDescriptor = {
    enumerable: true,
    get(this: LazyContext) {
      this.#controller ??= new AbortController()
      return this.#controller.signal
    },
  }

  constructor(readonly context: unknown) {
    Object.defineProperty(this, 'signal', LazyContext.#signal)
  }

  static abort(given: LazyContext, reason: Error): void {
    given.#controller ??= new AbortController()
    given.#controller.abort(reason)
  }
}
