import type { Cancel, Clock } from '../base/clock.js'

const FIRST_PROBE_MS = 100
const SLOWEST_PROBE_MS = 1000

/**
 * Opens at a timeout, and closes at the next answer that comes in time. A store that is dead, or steadily too
 * slow, then costs one wait in all and not one for each read. While it is open, it probes the store.
 */
export class CircuitBreaker {
  isOpen = false
  /** How many answers have come in time. */
  timelyAnswers = 0
  #probes = 0
  /** When a late answer last prompted a probe. */
  #promptProbeAt: number | undefined
  #cancelProbe: Cancel | undefined
  #isStopped = false

  constructor(
    private readonly clock: Clock,
    private readonly timeout: number,
    private readonly probe: (count: number) => Promise<unknown>,
    private readonly onChange: (isOpen: boolean) => void,
  ) {}

  answeredInTime(): void {
    this.timelyAnswers++
    if (!this.isOpen || this.#isStopped) return
    this.isOpen = false
    this.#cancelProbe?.()
    this.#promptProbeAt = undefined
    this.onChange(false)
  }

  /**
   * A late answer comes from a store that has just woken, or from one that is too slow. A probe tells which.
   * Many late answers may come together, so only one such probe is out at a time.
   */
  answeredLate(): void {
    if (!this.isOpen || this.#isStopped) return
    const now = this.clock.now()
    if (this.#promptProbeAt !== undefined && now - this.#promptProbeAt < this.timeout) return
    this.#promptProbeAt = now
    this.#sendProbe()
  }

  open(): void {
    if (this.isOpen || this.#isStopped) return
    this.isOpen = true
    this.#probeAfter(FIRST_PROBE_MS)
    this.onChange(true)
  }

  /** Ends the probing, and every change of state, for good. */
  stop(): void {
    this.#isStopped = true
    this.#cancelProbe?.()
  }

  #probeAfter(ms: number): void {
    const probe = (): void => {
      this.#probeAfter(Math.min(ms * 2, SLOWEST_PROBE_MS))
      this.#sendProbe()
    }
    this.#cancelProbe = this.clock.after(ms, probe, true)
  }

  #sendProbe(): void {
    const sentAt = this.clock.now()
    this.probe(this.#probes++).then(
      // A command that takes exactly the timeout may lose to its timer, so a probe must take less.
      () => (this.clock.now() - sentAt < this.timeout ? this.answeredInTime() : this.answeredLate()),
      () => {},
    )
  }
}
