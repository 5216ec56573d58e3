import { StillwarmError } from '../base/errors.js'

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
