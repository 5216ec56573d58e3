// The metrics that are read from `client.stats()` at each collection. Store errors are among them, because
// listening for the 'error' event would silence the client's default warning.
//
// An observation replaces any other with the same attributes, so a callback for each client would show only the
// last client. A meter therefore has one callback, which adds up all of its clients.
import { createNoopMeter, type Meter } from '@opentelemetry/api'
import type { Client } from '../client/client.js'
import { namespaced } from './attributes.js'

const observers = new WeakMap<Meter, StatsObserver>()

/** Adds a client to its meter's totals, until the result is called. */
export function observeStats(client: Client, meter: Meter): () => void {
  // With no SDK set up, the meter is a global that never collects. It should not keep clients alive.
  if (meter === createNoopMeter()) return () => {}
  const observer = observers.get(meter) ?? new StatsObserver(meter)
  observers.set(meter, observer)
  return observer.add(client)
}

class StatsObserver {
  readonly #observed = new Set<{ readonly client: Client; readonly errorsBefore: number }>()
  /** Kept so that the counter does not fall when a client leaves, which a backend would take for a restart. */
  #errorsOfFormerClients = 0
  /** Every origin ever reported. The SDK would go on exporting the last value of one that was left out. */
  readonly #origins = new Set<string>()

  constructor(meter: Meter) {
    const queued = meter.createObservableUpDownCounter('stillwarm.queue.depth', {
      unit: '{job}',
      description: 'Jobs that wait for a slot',
    })
    const inFlight = meter.createObservableUpDownCounter('stillwarm.budget.in_flight', {
      unit: '{slot}',
      description: 'Slots held here',
    })
    const errors = meter.createObservableCounter('stillwarm.store.errors', {
      unit: '{error}',
      description: 'Failed store commands',
    })
    const open = meter.createObservableGauge('stillwarm.store.circuit_open', {
      unit: '{client}',
      description: 'Clients that are bypassing their store',
    })

    meter.addBatchObservableCallback(
      (result) => {
        const all = [...this.#observed].map(({ client, errorsBefore }) => ({
          ...client.stats(),
          errorsBefore,
        }))
        const sum = (count: (stats: (typeof all)[number]) => number | undefined): number =>
          all.reduce((total, stats) => total + (count(stats) ?? 0), 0)

        result.observe(errors, this.#errorsOfFormerClients + sum((it) => it.storeErrors - it.errorsBefore))
        result.observe(open, all.filter((it) => it.circuitOpen).length)
        for (const origin of all.flatMap((it) => Object.keys(it.origins))) this.#origins.add(origin)
        for (const origin of this.#origins) {
          const jobs = sum((it) => it.origins[origin]?.queued)
          const slots = sum((it) => it.origins[origin]?.inFlight)
          result.observe(queued, jobs, namespaced({ origin }))
          result.observe(inFlight, slots, namespaced({ origin }))
        }
      },
      [queued, inFlight, errors, open],
    )
  }

  /** Errors count from now on, so that a client which leaves and comes back has none counted twice. */
  add(client: Client): () => void {
    const observed = { client, errorsBefore: client.stats().storeErrors }
    this.#observed.add(observed)
    return () => {
      if (!this.#observed.delete(observed)) return
      this.#errorsOfFormerClients += client.stats().storeErrors - observed.errorsBefore
    }
  }
}
