import type { Clock } from '../base/clock.js'
import { OptionError } from '../base/errors.js'
import type { StoreLink } from '../store/link.js'
import type { Settings } from './settings.js'

/** A policy can be changed while the server runs. */
const ASK_EVERY_MS = 60_000

/**
 * Gives the check that a write must pass before it is queued. It throws at once for a store that need not be asked.
 * A store that will not say counts as one that evicts, unless the user vouches for it.
 */
export function evictionCheck(settings: Settings, link: StoreLink, clock: Clock): () => Promise<void> {
  const { contract, queue, queueNeverEvicts } = settings
  const { evicts } = queue

  function judge(answer: boolean | undefined): void {
    if (answer === false || (answer === undefined && queueNeverEvicts)) return
    const problem = answer
      ? 'may evict keys, and would lose writes with them. Use postgresStore, or a Redis whose maxmemory-policy is noeviction or volatile-*'
      : 'does not say whether it evicts keys. If you know that it keeps those with no expiry, set queueNeverEvicts: true'
    throw new OptionError(`${contract}: the queue ${problem}.`)
  }

  if (typeof evicts !== 'function') {
    // Only `fakeClock()` has `advance`.
    const isTest = 'advance' in clock || process.env.NODE_ENV === 'test'
    if (!isTest || queue.isRemote) judge(evicts)
    return async () => {}
  }
  let passed: Promise<void> | undefined
  let askedAt = 0
  return () => {
    if (passed && Math.abs(clock.now() - askedAt) < ASK_EVERY_MS) return passed
    askedAt = clock.now()
    passed = link.call(() => evicts()).then(judge)
    passed.catch(() => (passed = undefined))
    return passed
  }
}
