import { checkOptionNames, type Duration, toChoice, toCount, toMilliseconds } from '../../base/options.js'

/**
 * The local tier: values kept in this process, in front of the store.
 *
 * While its subscription is down, or has been silent for 2.5 seconds, it is emptied and bypassed. If any writer
 * cannot publish, all tiers stand down for five minutes, with an `error` event, and that writer's first such write
 * takes up to 2.5 seconds longer.
 */
export interface LocalOptions {
  /** The most that the tier holds, by an estimate of the values' size on the heap. */
  readonly maxBytes: number
  /** How long a copy is kept at most. It never outlives its entry. */
  readonly ttl: Duration
  /**
   * Serve one shared, frozen value in place of a copy for each caller. Default: false.
   *
   * A value that holds bytes or instances is still copied.
   */
  readonly frozen?: boolean
}

export interface LocalSettings {
  readonly maxBytes: number
  readonly ttl: number
  readonly frozen: boolean
}

export function toLocal(name: string, given: unknown): LocalSettings {
  checkOptionNames(`${name}: local`, given, ['maxBytes', 'ttl', 'frozen'])
  const { maxBytes, ttl, frozen = false } = given as LocalOptions
  return {
    maxBytes: toCount(`${name}: local.maxBytes`, maxBytes),
    ttl: toMilliseconds(`${name}: local.ttl`, ttl),
    frozen: toChoice(`${name}: local.frozen`, frozen, [true, false]),
  }
}
