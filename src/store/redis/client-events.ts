import type { Cancel } from '../../base/clock.js'

/** The part of an `EventEmitter` that every Redis client has. */
export interface Emitter {
  on(event: string | symbol, listener: (detail: never) => void): unknown
  off(event: string | symbol, listener: (detail: never) => void): unknown
}

export function listen<T>(emitter: Emitter, event: string | symbol, listener: (detail: T) => void): Cancel {
  emitter.on(event, listener)
  return () => void emitter.off(event, listener)
}

/** Calls back whenever a client is ready again. Its first connection does not count, since no write came before it. */
export function onReconnect(client: Emitter, isReady: boolean, callback: () => void): Cancel {
  let wasReady = isReady
  return listen(client, 'ready', () => {
    if (wasReady) callback()
    wasReady = true
  })
}
