import { because, CallbackError, StillwarmError } from '../../base/errors.js'
import {
  type BackfillCounts,
  type BackfillOrder,
  type BackfillReport,
  decodeOrder,
  decodeReport,
  NO_COUNTS,
  orderKey,
  REPORT_EVERY_MS,
  reportKey,
} from '../../registry/backfill-order.js'
import type { Leases } from '../entries/leases.js'
import { Backfill, type BackfillParts } from './backfill.js'

const REPORT_TTL_MS = 60_000

/** Runs the backfills that `stillwarm backfill` asks of live instances. One instance takes each. */
export class BackfillOrders {
  #isBusy = false

  constructor(
    private readonly parts: BackfillParts & { readonly leases: Leases },
    private readonly host: { readonly isClosed: boolean },
  ) {}

  /** Called with each heartbeat while a summons stands, so if the instance that took an order dies, another goes on. */
  async check(): Promise<void> {
    if (this.#isBusy) return
    const { link, keyspace, leases, settings } = this.parts
    const { version } = settings
    this.#isBusy = true
    const order = decodeOrder(await link.read(orderKey(keyspace, version.contract)))
    if (order?.version === version.number && (order.shape ?? version.shapeId) === version.shapeId) {
      await leases.holding(async (holder) => {
        const lock = await holder.take(keyspace.lock(`backfill:${order.id}`), 'lock')
        if (lock.type === 'refused') return
        const earlier = decodeReport(await link.read(reportKey(keyspace, order)))
        if ((earlier?.state ?? 'running') === 'running' && !this.host.isClosed) await this.#carryOut(order)
      })
    }
    this.#isBusy = false
  }

  async #carryOut(order: BackfillOrder): Promise<void> {
    const { link, keyspace, clock, events, settings } = this.parts
    const withdrawn = new AbortController()
    let counts = NO_COUNTS

    const report = (state: BackfillReport['state'], error?: string): Promise<unknown> => {
      const bytes = Buffer.from(JSON.stringify({ ...counts, state, error } satisfies BackfillReport))
      return link.tryWrite({
        key: reportKey(keyspace, order),
        when: 'always',
        action: 'put',
        bytes,
        ttl: REPORT_TTL_MS,
      })
    }
    const reportProgress = async (): Promise<void> => {
      cancel = clock.after(REPORT_EVERY_MS, reportProgress, true)
      report('running')
      const seen = await link.read(orderKey(keyspace, settings.version.contract))
      if (seen !== undefined && decodeOrder(seen)?.id !== order.id) withdrawn.abort()
    }

    let cancel = clock.after(0, reportProgress, true)
    const onProgress = (latest: BackfillCounts): void => {
      counts = latest
    }
    try {
      counts = await new Backfill(this.parts, { signal: withdrawn.signal, onProgress })
        .run()
        .finally(() => cancel())
      await report('done')
    } catch (cause) {
      if (withdrawn.signal.aborted || this.host.isClosed) return
      const error =
        cause instanceof StillwarmError ? cause : new CallbackError(...because('A backfill failed.', cause))
      events.emit('error', error)
      await report('failed', error.message.split('\n')[0])
    }
  }
}
