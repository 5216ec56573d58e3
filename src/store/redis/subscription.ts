import { type Cancel, systemClock } from '../../base/clock.js'
import type { Subscriber } from '../store.js'
import { backOff, type Source, type SubscriberConnection } from './driver.js'

const PING_MS = 1000
const SUBSCRIBE_MS = 5000

/** Keeps `subscriber` subscribed, on one connection after another, until the result is called. */
export function keepSubscribed(source: Source, channel: string, subscriber: Subscriber): Cancel {
  let failures = 0
  let stop: Cancel

  function attempt(): void {
    let connection: SubscriberConnection | undefined
    let state: 'starting' | 'up' | 'over' = 'starting'
    let answered = false
    let cancelCheck = checkAfter(SUBSCRIBE_MS)

    // Deferred, because after a stall of the event loop timers run before the replies that came meanwhile.
    function checkAfter(ms: number): Cancel {
      return systemClock.after(ms, () => systemClock.defer(check), true)
    }

    function check(): void {
      if (state === 'over') return
      if (!connection || !answered) {
        lose()
        return
      }
      answered = false
      connection.ping().then(() => {
        answered = true
      }, lose)
      cancelCheck()
      cancelCheck = checkAfter(PING_MS)
    }

    function end(): void {
      state = 'over'
      cancelCheck()
      connection?.close()
    }

    function lose(): void {
      if (state === 'over') return
      const wasUp = state === 'up'
      end()
      stop = systemClock.after(backOff(failures++), attempt, true)
      if (wasUp) subscriber.down()
    }

    async function subscribe(): Promise<void> {
      connection = await source.use((driver) => driver.openSubscriber(lose))
      if (state === 'over') return connection.close()
      await connection.subscribe(channel, (key) => state !== 'over' && subscriber.message(key))
    }

    stop = end
    subscribe().then(() => {
      if (state === 'over') return
      state = 'up'
      failures = 0
      answered = true
      check()
      subscriber.up()
    }, lose)
  }

  attempt()
  return () => stop()
}
