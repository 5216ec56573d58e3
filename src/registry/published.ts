import { unchanged } from '../store/condition.js'
import type { Keyspace } from '../store/keyspace.js'
import type { Write } from '../store/store.js'
import { FORMAT, type Histories, historiesOf, historiesToJson, Malformed, unite } from './history.js'

/** The registry's one record. */
export interface Published {
  /** On the store's clock. Unlike a counter, it still orders two records after a flush. */
  readonly publishedAt: number
  readonly contracts: Histories
}

export function registryKey(keyspace: Keyspace): string {
  return keyspace.control('registry')
}

export function encodePublished({ publishedAt, contracts }: Published): Buffer {
  return Buffer.from(JSON.stringify({ format: FORMAT, publishedAt, contracts: historiesToJson(contracts) }))
}

export function decodePublished(bytes: Buffer): Published | Malformed {
  try {
    const document = JSON.parse(bytes.toString())
    const contracts = historiesOf(document)
    const { publishedAt } = document
    return Number.isFinite(publishedAt)
      ? { publishedAt, contracts }
      : new Malformed('it has no "publishedAt"')
  } catch (error) {
    return error instanceof Malformed ? error : new Malformed('it is not JSON')
  }
}

/** Replaces the record only if it is, byte for byte, the one that was `seen`. */
export function replacing(keyspace: Keyspace, seen: Buffer | null, bytes: Buffer): Write {
  return { key: registryKey(keyspace), when: unchanged(seen), action: 'put', bytes, ttl: 'forever' }
}

/**
 * What the store should hold, given a copy from before. The later record wins, and the other only fills
 * its gaps, so instances that restore different copies, and a publish between them, end at one record.
 * Gives `stored` itself if the copy adds nothing.
 */
export function reconcile(stored: Published, copy: Published): Published {
  if (copy.publishedAt > stored.publishedAt) {
    return { ...copy, contracts: unite(copy.contracts, stored.contracts) }
  }
  const contracts = unite(stored.contracts, copy.contracts)
  return countVersions(contracts) > countVersions(stored.contracts) ? { ...stored, contracts } : stored
}

function countVersions(histories: Histories): number {
  return [...histories.values()].reduce((sum, { versions }) => sum + versions.length, 0)
}
