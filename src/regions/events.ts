import type { StillwarmError } from '../base/errors.js'
import { checkFunction, toChoice } from '../base/options.js'

/** What a regional store's `on` can listen for. No event carries a key or a value. */
export interface RegionEvents {
  /** This region has not heard from another for `maxLag`, or has heard from it again. */
  lag: {
    /** The other region. */
    readonly region: string
    /** While it is true, no entry older than `maxLag` is served. */
    readonly isBehind: boolean
    /** Milliseconds since it was heard from. */
    readonly lag: number
  }
  /** Some of another region's invalidations were lost, so this one drops its entries. One instance tells of it. */
  drop: { readonly region: string }
  /** Another region could not be reached, or its options contradict this one's. */
  error: StillwarmError
}

type Listener<Name extends keyof RegionEvents> = (event: RegionEvents[Name]) => unknown

/** No listener's failure reaches the store. What needs an operator is a process warning if nobody listens. */
export class RegionEmitter {
  readonly #listeners: { [Name in keyof RegionEvents]: Set<Listener<Name>> } = {
    lag: new Set(),
    drop: new Set(),
    error: new Set(),
  }

  on<Name extends keyof RegionEvents>(name: Name, listener: Listener<Name>): () => void {
    toChoice("An event's name", name, Object.keys(this.#listeners))
    checkFunction('A listener', listener ?? null)
    this.#listeners[name].add(listener)
    return () => void this.#listeners[name].delete(listener)
  }

  emit<Name extends keyof RegionEvents>(name: Name, event: RegionEvents[Name], warning?: string): void {
    const listeners = this.#listeners[name]
    if (listeners.size === 0 && warning)
      warn(`${warning} Listen with on('${name}', …) on the regional store.`)
    for (const listener of listeners) {
      const call = async (): Promise<unknown> => listener(event)
      call().catch(() => warn(`A regional store's listener for '${name}' threw.`))
    }
  }

  error(error: StillwarmError): void {
    this.emit('error', error, error.message)
  }
}

function warn(text: string): void {
  process.emitWarning(text, { type: 'StillwarmWarning', code: 'REGIONS' })
}
