import { StoreError } from '../base/errors.js'
import type { StoreLink } from '../store/link.js'

/** What each key holds. Unlike the link's own reads, it rejects if the store fails. */
export async function readKeys(link: StoreLink, keys: readonly string[]): Promise<(Buffer | null)[]> {
  const found = await link.readAll(keys)
  if (found.includes(undefined)) throw new StoreError('The store did not answer a read.')
  return found as (Buffer | null)[]
}

export function encodeRecord(record: object): Buffer {
  return Buffer.from(JSON.stringify(record))
}

/** Gives `undefined` for nothing and for stray bytes alike, so a damaged record counts as one that was lost. */
export function decodeRecord<T>(
  bytes: Buffer | null | undefined,
  isWhole: (record: T) => boolean,
): T | undefined {
  try {
    const record = bytes && JSON.parse(bytes.toString())
    return record && isWhole(record) ? record : undefined
  } catch {
    return undefined
  }
}
