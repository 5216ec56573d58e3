import type { Store, Subscriber } from '../store/store.js'
import type { Trust } from './trust.js'

/**
 * Subscribes a client's local tiers. Removals from other regions reach them as any removal does. Their hits never
 * come to the store, so they are also told for how long the region can vouch for them, and emptied under a new floor.
 */
export function subscribeTiers(
  store: Store,
  channel: string,
  trust: Trust,
  subscriber: Subscriber,
): () => void {
  let isUp = false
  let subscribedUntil = Number.POSITIVE_INFINITY
  const confirm = (): void =>
    subscriber.confirmed?.(
      Math.min(subscribedUntil, /* @fence regions-tiers-lag */ trust.tiersUntil) - store.now(),
    )

  const watcher = (mustEmpty: boolean): void => {
    if (mustEmpty && isUp) {
      subscriber.down()
      subscriber.up()
    }
    confirm()
  }
  trust.watchers.add(watcher)
  const unsubscribe = store.subscribe(channel, {
    message: (key) => subscriber.message(key),
    up() {
      isUp = true
      confirm()
      subscriber.up()
    },
    down() {
      isUp = false
      subscriber.down()
    },
    refused: (reason) => subscriber.refused?.(reason),
    confirmed(ms) {
      subscribedUntil = store.now() + ms
      confirm()
    },
  })
  return () => {
    trust.watchers.delete(watcher)
    unsubscribe()
  }
}
