import { checkOptionNames, type Duration, toChoice, toCount, toMilliseconds } from '../../base/options.js'

/** The local tier: values kept in this process, in front of the store. */
export interface LocalOptions {
  /** The most that the tier holds, by an estimate of the values' size on the heap. */
  readonly maxBytes: number
  /** How long a copy is kept at most. It never outlives its entry. */
  readonly ttl: Duration
  /** Serve one shared, frozen value in place of a copy for each caller. Default: false. */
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
