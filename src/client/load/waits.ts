import { AsyncResource } from 'node:async_hooks'
import { Backlog } from '../../base/backlog.js'
import type { Cancel, Clock } from '../../base/clock.js'
import { deferred } from '../../base/deferred.js'
import { CycleError, LimitError } from '../../base/errors.js'
import type { Item } from '../entries/entries.js'
import type { Caller } from './caller.js'
import { currentCall, type RunningCall } from './nesting.js'

/** A read, as the work that it causes or waits for sees it. */
export interface Reader {
  readonly item: Item
  readonly context: unknown
  /** Absent if whoever reads will wait to the end. */
  readonly caller: Caller | undefined
}

/** What a call for one key takes over from the read that caused it. */
export interface Cause {
  readonly context: unknown
  readonly asyncContext: AsyncResource
}

export function causeOf({ context }: Reader): Cause {
  return { context, asyncContext: new AsyncResource('stillwarm') }
}

/** Who waits: a caller; a call that holds a slot; or such a call that would deadlock on shared work. */
export type Nesting = 'none' | 'nested' | 'alone'

export interface Joined<T> {
  readonly result: Promise<T>
  /** Called if the read's caller goes first. */
  leave?(): void
}

type Join<T> = (nesting: Nesting) => Joined<T>

/** A loader may start a read and not wait for it, which looks like a cycle until that loader has ended. */
const CYCLE_GRACE_MS = 500

let clients = 0

/** Every wait of a read for an origin goes through here, to be bounded, aborted, and kept out of deadlocks. */
export class Waits {
  /** Starts the name of each kind of work of this client's. Another client may have the same keys in another store. */
  readonly scope: string = `client ${++clients} `
  readonly #backlog = new Backlog()

  constructor(private readonly clock: Clock) {}

  /** `kind` is the kind of work that `join` starts or joins for the reader's item, as its calls are given it. */
  until<T>(reader: Reader, contract: string, kind: string, join: Join<T>): Promise<T> {
    if (!this.#backlog.add(1)) {
      const problem = `${this.#backlog.limit} reads of this client are waiting for origins already`
      return Promise.reject(new LimitError(`${contract}: ${problem}.`))
    }
    const call = currentCall()
    // Most reads are part of no call and have no signal, so nothing but the work can end their wait.
    const result =
      call || reader.caller ? this.#watch(reader, call, contract, kind, join) : join('none').result
    result.then(this.#leave, this.#leave)
    return result
  }

  readonly #leave = (): void => this.#backlog.remove(1)

  /** Waits for the work, unless the reader's caller goes, or the wait turns out to be a cycle. */
  async #watch<T>(
    reader: Reader,
    call: RunningCall | undefined,
    contract: string,
    kind: string,
    join: Join<T>,
  ): Promise<T> {
    const work = call ? kind + reader.item.storeKey : ''
    const stopWaiting = call?.waitFor(work)
    let joined: Joined<T> | undefined
    let cancelCheck: Cancel | undefined
    try {
      const ends: Promise<T>[] = reader.caller ? [reader.caller.gone] : []
      const isCycle = call?.isAwaitedBy(work, false)
      if (call && isCycle) {
        if (call.kind + call.items[0]?.storeKey === work) throw cycleIn(contract)
        const stuck = deferred<never>()
        cancelCheck = this.clock.after(
          CYCLE_GRACE_MS,
          () => call.isAwaitedBy(work, false) && stuck.reject(cycleIn(contract)),
        )
        ends.push(stuck.promise)
      }
      joined = join(
        !call
          ? 'none'
          : !isCycle && /* @fence bulk-deadlock */ call.isAwaitedBy(work, true)
            ? 'alone'
            : 'nested',
      )
      return await (ends.length > 0 ? Promise.race([joined.result, ...ends]) : joined.result)
    } catch (error) {
      if (reader.caller?.hasGone) joined?.leave?.()
      throw error
    } finally {
      cancelCheck?.()
      stopWaiting?.()
    }
  }
}

function cycleIn(contract: string): CycleError {
  return new CycleError(
    `${contract}: a loader or hydrator reads the very key that it is to give, directly or through other reads.`,
  )
}
