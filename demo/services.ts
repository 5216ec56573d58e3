import { setTimeout as sleep } from 'node:timers/promises'
import type { Truth, User } from './truth.js'
import type { ProfileV1, ProfileV3 } from './user-profile.contract.js'

export const CALL_MS = 20
export const SERVICES = ['accounts', 'permissions', 'payments'] as const

export type Service = (typeof SERVICES)[number]
type Cause = 'writes' | 'shapeChange'

/** Counts origin calls, and the most that were in flight at once. */
export class Meter {
  calls = 0
  peak = 0
  readonly byService: Record<Service, number> = { accounts: 0, permissions: 0, payments: 0 }
  #inFlight = 0

  begin(service: Service): void {
    this.calls++
    this.byService[service]++
    this.peak = Math.max(this.peak, ++this.#inFlight)
  }

  end(): void {
    this.#inFlight--
  }
}

/**
 * The three services behind a profile. They decide the cause of each call themselves, so no strategy can
 * flatter its own figures: a delete excuses one load of that user, and so does an old instance's load or set once
 * new code is live, since that may have lost a role. All else is the shape change's doing.
 */
export class Services {
  readonly meters = { all: new Meter(), writes: new Meter(), shapeChange: new Meter() }
  /** The users that the old release has loaded. */
  readonly loadedByOld = new Set<string>()
  readonly #excused = new Map<string, number>()

  constructor(private readonly truth: Truth) {}

  noteDelete(id: string): void {
    this.#excused.set(id, (this.#excused.get(id) ?? 0) + 1)
  }

  noteOldWrite(id: string): void {
    if (this.truth.isNewCodeLive) this.noteDelete(id)
  }

  async loadV1(userId: string, signal?: AbortSignal): Promise<ProfileV1> {
    this.loadedByOld.add(userId)
    const cause = this.#causeOfLoad(userId)
    const [{ name }, { roles }] = await Promise.all([
      this.#call('accounts', userId, cause, signal),
      this.#call('permissions', userId, cause, signal),
    ])
    this.noteOldWrite(userId)
    return { userId, name, role: roles[0] }
  }

  async loadV3(userId: string, signal?: AbortSignal): Promise<ProfileV3> {
    const cause = this.#causeOfLoad(userId)
    const [{ name }, { roles }, { paymentTier }] = await Promise.all([
      this.#call('accounts', userId, cause, signal),
      this.#call('permissions', userId, cause, signal),
      this.#call('payments', userId, cause, signal),
    ])
    return { userId, name, roles: [...roles], paymentTier }
  }

  async paymentTier(userId: string, signal?: AbortSignal): Promise<User['paymentTier']> {
    return (await this.#call('payments', userId, 'shapeChange', signal)).paymentTier
  }

  /** One call, for many users. */
  async paymentTiers(
    userIds: readonly string[],
    signal?: AbortSignal,
  ): Promise<Map<string, User['paymentTier']>> {
    const tiers = new Map(userIds.map((id) => [id, this.truth.current(id).paymentTier]))
    await this.#call('payments', userIds[0] as string, 'shapeChange', signal)
    return tiers
  }

  #causeOfLoad(id: string): Cause {
    const excused = this.#excused.get(id)
    if (!excused) return 'shapeChange'
    this.#excused.set(id, excused - 1)
    return 'writes'
  }

  async #call(service: Service, id: string, cause: Cause, signal: AbortSignal | undefined): Promise<User> {
    const meters = [this.meters.all, this.meters[cause]]
    for (const meter of meters) meter.begin(service)
    try {
      // Read first and answer later, which gives a write the most time to overtake the call.
      return await sleep(CALL_MS, this.truth.current(id), { signal })
    } finally {
      for (const meter of meters) meter.end()
    }
  }
}
