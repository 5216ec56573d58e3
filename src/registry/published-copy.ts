import type { Keyspace } from '../store/keyspace.js'
import type { Store } from '../store/store.js'
import { Malformed } from './history.js'
import {
  decodePublished,
  encodePublished,
  type Published,
  reconcile,
  registryKey,
  replacing,
} from './published.js'

/** Runs an operation on the store that holds `key`. Gives `undefined` if it fails. */
type TryCall = <T>(key: string, operation: (store: Store) => Promise<T>) => Promise<T | undefined>

/** Enough of the published record to hold its format and `publishedAt`. */
const RECORD_START_BYTES = 40

/** An instance's copy of the published record, from which it restores what the store has lost. */
export class PublishedCopy {
  #copy: { readonly bytes: Buffer; readonly published: Published } | undefined
  readonly #key: string

  constructor(
    private readonly keyspace: Keyspace,
    private readonly tryCall: TryCall,
  ) {
    this.#key = registryKey(keyspace)
  }

  get published(): Published | undefined {
    return this.#copy?.published
  }

  /** Brings this copy and the store's record level. A record that is likely unchanged is checked before it is fetched. */
  async sync(isLikelyUnchanged: boolean): Promise<void> {
    if (isLikelyUnchanged && (await this.#isUnchanged())) return
    const key = this.#key
    const [stored] = (await this.tryCall(key, (store) => store.read([key]))) ?? []
    if (stored === undefined || (stored && this.#copy?.bytes.equals(stored))) return
    if (stored) {
      const found = decodePublished(stored)
      // A newer release may have written the record, so it is left alone. This instance's copy is then out of
      // date, and must never be restored.
      if (found instanceof Malformed) {
        this.#copy = undefined
        return
      }
      const published = this.#copy ? reconcile(found, this.#copy.published) : found
      // The store's buffer may be a slice of a much larger one.
      this.#copy = {
        published,
        bytes: published === found ? Buffer.from(stored) : encodePublished(published),
      }
      if (published === found) return
    }
    const bytes = this.#copy?.bytes
    if (bytes) await this.tryCall(key, (store) => store.write([replacing(this.keyspace, stored, bytes)]))
  }

  /** A record begins with the time of its publishing, and one that has had history restored to it is longer. */
  async #isUnchanged(): Promise<boolean> {
    const [key, bytes] = [this.#key, this.#copy?.bytes]
    if (!bytes) return false
    const when = { startsWith: bytes.subarray(0, RECORD_START_BYTES), length: bytes.length }
    const results = await this.tryCall(key, (store) => store.write([{ key, when, action: 'inspect' }]))
    return results?.[0]?.applied === true
  }
}
