import type { Redis } from 'ioredis'
import { type Cancel, type Clock, systemClock } from '../../base/clock.js'

/** A connection that owes a reply and says nothing for this long is given up. TCP alone takes minutes. */
const SILENCE_MS = 10_000
const CHECK_MS = 1000

/**
 * Ends a client's connection once it has fallen silent. ioredis's own `socketTimeout` sets a timer and a listener for
 * each round trip, which costs a lone read about a tenth of its CPU time. This looks once a second instead.
 */
export function endWhenSilent(client: Redis, clock: Clock = systemClock): Redis {
  let cancel: Cancel | undefined
  let silentFor = 0
  const heard = (): void => {
    silentFor = 0
  }

  function check(): void {
    const { stream, commandQueue } = client
    if (silentFor >= SILENCE_MS) {
      stream.destroy(new Error(`The server owed a reply, and said nothing for ${SILENCE_MS} ms.`))
      return
    }
    if (commandQueue.length > 0) {
      if (silentFor === 0) stream.once('data', heard)
      // Checks are counted, and not time, so that a process that was frozen does not blame the server.
      silentFor += CHECK_MS
    }
    checkLater()
  }

  function checkLater(): void {
    cancel = clock.after(CHECK_MS, check, true)
  }

  return client.on('connect', checkLater).on('close', () => cancel?.())
}
