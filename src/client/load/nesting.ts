import { AsyncLocalStorage } from 'node:async_hooks'
import type { Cancel } from '../../base/clock.js'
import type { Slot } from '../../origin/slots.js'
import type { Item } from '../entries/entries.js'

const current = new AsyncLocalStorage<RunningCall>()
let running = 0
/** The calls that wait for a read of their own, by each piece of work that they do. Cycles can span clients. */
const blocked = new Map<string, Set<RunningCall>>()

/** The kind of work that the function of an `update` does. */
export const UPDATE = 'update '

/** The loader, hydrator or edit that the running code is part of, if there is one. */
export function currentCall(): RunningCall | undefined {
  const call = running > 0 ? current.getStore() : undefined
  return call?.isRunning ? call : undefined
}

/** A call of the user's code, and the work that its own reads are waiting for. */
export class RunningCall {
  isRunning = true
  /** The call whose read or update started this one. */
  #parent = currentCall()
  /** How many of its reads wait for each piece of work. */
  #awaited: Map<string, number> | undefined

  /** `kind` and an item's key together name a piece of work: this cache's load of it, or one field's hydration. */
  constructor(
    readonly kind: string,
    public items: readonly Item[],
    private slot?: Slot,
  ) {
    running++
  }

  /** This call and those that it is inside, as far as they are still running. */
  *withCallers(): Generator<RunningCall> {
    for (let call: RunningCall | undefined = this; call?.isRunning; call = call.#parent) yield call
  }

  run<T>(call: () => T): T {
    return current.run(this, call)
  }

  /** A socket or timer that the call started keeps this object, so it lets go of all that it refers to. */
  end(): void {
    if (!this.isRunning) return
    if (this.#awaited?.size) this.#setBlocked(false)
    this.isRunning = false
    this.#parent = undefined
    this.items = []
    this.slot = undefined
    // Before Node 24, tracking async context slows every promise in the process, and so every hit.
    if (--running === 0) current.disable()
  }

  /** Notes that one of its reads waits for some work, until the result is called. */
  waitFor(work: string): Cancel {
    this.#awaited ??= new Map()
    const awaited = this.#awaited
    if (awaited.set(work, (awaited.get(work) ?? 0) + 1).size === 1) this.#setBlocked(true)
    return () => {
      const left = (awaited.get(work) as number) - 1
      if (left > 0) awaited.set(work, left)
      else if (awaited.delete(work) && awaited.size === 0) this.#setBlocked(false)
    }
  }

  /**
   * Whether some work cannot end until this call has. Through a bulk call that is no true cycle: two keys may
   * merely have been put into one call, though the one is needed for the other.
   */
  isAwaitedBy(work: string, throughBulkCalls: boolean): boolean {
    const reached = new Set([work])
    for (const next of reached) {
      for (const call of blocked.get(next) ?? []) {
        if (call.items.length > 1 && !throughBulkCalls) continue
        if (call === this) return true
        for (const further of call.#awaited?.keys() ?? []) reached.add(further)
      }
    }
    return false
  }

  #setBlocked(isBlocked: boolean): void {
    for (const { storeKey } of this.items) {
      const work = this.kind + storeKey
      const calls = blocked.get(work) ?? new Set()
      if (isBlocked) blocked.set(work, calls.add(this))
      else if (calls.delete(this) && calls.size === 0) blocked.delete(work)
    }
    this.slot?.setBlocked?.(isBlocked)
  }
}
