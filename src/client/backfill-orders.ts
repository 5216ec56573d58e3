import { because, CallbackError, StillwarmError } from '../base/errors.js'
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
} from '../registry/backfill-order.js'
import { Backfill } from './backfill.js'
import type { BackfillParts } from './backfill-visitor.js'
import { giveUp, takeLease } from './lease.js'

const REPORT_TTL_MS = 60_000

/** Runs the backfills that `stillwarm backfill` asks of live instances. One instance takes each. */
export class BackfillOrders {
  #isBusy = false

  constructor(private readonly parts: BackfillParts) {}

  /** Called with each heartbeat, so if the instance that took an order dies, another goes on. */
  async check(): Promise<void> {
    if (this.#isBusy) return
    const { runtime, version } = this.parts.binding
    const { link, keyspace } = runtime
    this.#isBusy = true
    const order = decodeOrder(await link.read(orderKey(keyspace, version.contract)))
    if (order?.version === version.number) {
      const key = keyspace.lock(`backfill:${order.id}`)
      const locking = await takeLease(runtime, key, 'absent')
      if (locking?.applied && locking.current) {
        const stopRenewing = runtime.renewals.keepAlive(key, locking.current)
        const earlier = decodeReport(await link.read(reportKey(keyspace, order)))
        if ((earlier?.state ?? 'running') === 'running' && !runtime.isClosed) await this.#carryOut(order)
        stopRenewing()
        await giveUp(runtime, key, locking.current)
      }
    }
    this.#isBusy = false
  }

  async #carryOut(order: BackfillOrder): Promise<void> {
    const { runtime, version } = this.parts.binding
    const { link, keyspace, clock } = runtime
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
    const keepInTouch = async (): Promise<void> => {
      cancel = clock.after(REPORT_EVERY_MS, keepInTouch, true)
      report('running')
      const seen = await link.read(orderKey(keyspace, version.contract))
      if (seen !== undefined && decodeOrder(seen)?.id !== order.id) withdrawn.abort()
    }

    let cancel = clock.after(0, keepInTouch, true)
    const onProgress = (latest: BackfillCounts): void => {
      counts = latest
    }
    try {
      counts = await new Backfill(this.parts, { signal: withdrawn.signal, onProgress })
        .run()
        .finally(() => cancel())
      await report('done')
    } catch (cause) {
      if (withdrawn.signal.aborted || runtime.isClosed) return
      const error =
        cause instanceof StillwarmError ? cause : new CallbackError(...because('A backfill failed.', cause))
      runtime.events.emit('error', error)
      await report('failed', error.message.split('\n')[0])
    }
  }
}
