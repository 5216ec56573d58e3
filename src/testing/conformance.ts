import { randomUUID } from 'node:crypto'
import { sleep, systemClock } from '../base/clock.js'
import type { Store } from '../store/store.js'
import { controlCases } from './conformance-controls.js'
import { dataCases } from './conformance-data.js'
import { createKit } from './conformance-kit.js'

/** The options of {@link storeConformance}. */
export interface ConformanceOptions {
  /** Called once for each case. The store need not be empty: a case keeps to keys of its own, which expire. */
  createStore(): Store | Promise<Store>
  /** Lets the store's time pass. Default: really waits. */
  wait?(ms: number): Promise<void>
}

/** One test of a store. */
export interface ConformanceCase {
  /** What the case checks, for use as the test's title. */
  readonly name: string
  /** Runs the case on a store from `createStore`, and rejects if the store is at fault. */
  run(): Promise<void>
}

/**
 * What every store must do, as cases for any test runner. The built-in stores pass the same cases.
 *
 * @example
 * ```ts
 * import { test } from 'node:test'
 * import type { Store } from 'stillwarm'
 * import { storeConformance } from 'stillwarm/testing'
 *
 * declare function myStore(): Store
 *
 * for (const { name, run } of storeConformance({ createStore: () => myStore() })) test(name, run)
 * ```
 */
export function storeConformance(options: ConformanceOptions): ConformanceCase[] {
  const { createStore, wait = (ms) => sleep(systemClock, ms) } = options
  return Object.entries({ ...dataCases, ...controlCases }).map(([name, check]) => ({
    name,
    async run() {
      const store = await createStore()
      const release = store.retain()
      try {
        await check(createKit(store, randomUUID(), wait))
      } finally {
        await release()
      }
    },
  }))
}
