import { StillwarmError, TimeoutError } from '../base/errors.js'
import type { QueueRecord } from './record.js'

/**
 * A queued write has been set aside, so `flush` cannot say that it is saved, or a read cannot be answered. The write
 * is still in the queue: see `setAside`, `retry` and `discard`.
 */
export class SetAsideError extends StillwarmError {
  readonly code = 'WRITE_SET_ASIDE'

  override get name(): string {
    return 'SetAsideError'
  }
}

/** For a caller who waited in vain for other code to save a write. */
export function unreadable(contract: string, { reason }: QueueRecord): StillwarmError {
  const problem = `${contract}: the item's latest write is of a version that this code cannot use`
  return reason
    ? new SetAsideError(`${problem}, and has been set aside.`)
    : new TimeoutError(`${problem}, and was not saved in time.`)
}
