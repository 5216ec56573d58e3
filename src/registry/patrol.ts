import type { Attachments } from '../store/attachments.js'
import { HEARTBEAT_MS, INSTANCE_TTL_MS, rosterKeys } from './fleet.js'
import type { GoLive } from './go-live.js'
import type { Place } from './registry.js'
import { ALARM, type Sighting } from './sighting.js'

// An instance watches a control key for each go-live record, attachment and backfill order. To read them all with every
// heartbeat would cost as much as the service is large, so that is done only when the roster of builds gives a reason:
// a deploy, a flush, or an alarm. Whoever changes such a key, or needs one and finds it lost, raises the alarm, which
// is a flag in that roster. Otherwise the keys take turns, which finds a loss before anyone needs the key.

/** Release 0.1.0's `backfill` leaves no summons, and gives up if nobody has taken its order after six heartbeats. */
const BEATS_FOR_ALL_ORDERS = 5
/** Go-live records get what orders leave of this many turns in each heartbeat, and at least one. */
const TURNS = 5
/** Asking after an attachment takes about as many bytes as reading four records. */
const BEATS_FOR_EACH_ATTACHMENT = 6

export interface OrderWatch {
  readonly contract: string
  check(): void
}

interface Host extends Place {
  readonly goLive: Pick<GoLive, 'refresh'>
  readonly attachments: Pick<Attachments, 'renew' | 'glance'>
}

/** Chooses which control keys to look at after each heartbeat. */
export class Patrol {
  /** By version, so that a cache which is bound again replaces its own. */
  readonly orders = new Map<string, OrderWatch>()
  readonly #rotas = { orders: new Rota(), records: new Rota(), attachments: new Rota() }
  #beats = 0
  /** An alarm waits for the next heartbeat if there has been none yet, or if the store did not take it. */
  #isAlarmHeld = false
  #alarmedAt = Number.NEGATIVE_INFINITY

  constructor(private readonly host: Host) {}

  onHeartbeat(sighting: Sighting | undefined): void {
    const { goLive, attachments } = this.host
    const orders = [...this.orders.values()]
    this.#beats++
    if (this.#isAlarmHeld) this.raiseAlarm()
    if (!sighting?.isSteady) {
      goLive.refresh()
      attachments.renew()
      for (const order of orders) order.check()
      return
    }
    const rotas = this.#rotas
    const inTurn = rotas.orders.next(orders, Math.ceil(orders.length / BEATS_FOR_ALL_ORDERS))
    const summoned = orders.filter(({ contract }) => sighting.summoned.includes(contract))
    goLive.refresh((records) => rotas.records.next(records, Math.max(1, TURNS - inTurn.length)))
    attachments.glance((names) =>
      rotas.attachments.next(names, this.#beats % BEATS_FOR_EACH_ATTACHMENT === 0 ? 1 : 0),
    )
    for (const order of new Set([...inTurn, ...summoned])) order.check()
  }

  /** Has every instance that is in use look at all of its keys, with its next few heartbeats. */
  raiseAlarm(): void {
    const { link, keyspace } = this.host
    // A client that never sends a heartbeat, such as a rehearsal's, must leave the roster alone.
    this.#isAlarmHeld = this.#beats === 0
    const now = link.store.now()
    if (this.#isAlarmHeld || Math.abs(now - this.#alarmedAt) < HEARTBEAT_MS) return
    this.#alarmedAt = now
    const change = { member: ALARM, value: 'flag', ttl: INSTANCE_TTL_MS, listing: 'none' } as const
    const key = rosterKeys(keyspace).builds
    link
      .call((store) => store.roster(key, change), key)
      .catch(() => {
        this.#isAlarmHeld = true
        this.#alarmedAt = Number.NEGATIVE_INFINITY
      })
  }
}

/** Goes round a list, a few items at a time. */
class Rota {
  #at = 0

  next<T>(items: readonly T[], count: number): T[] {
    const from = this.#at < items.length ? this.#at : 0
    const taken = [...items.slice(from), ...items.slice(0, from)].slice(0, count)
    this.#at = (from + taken.length) % Math.max(1, items.length)
    return taken
  }
}
