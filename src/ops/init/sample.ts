import type { Affixes } from '../../client/inspect.js'
import { TAG_MARK } from '../../client/inspect.js'
import { MAGIC } from '../../entry/format.js'
import { InputError } from '../../gate/finding.js'
import type { Place } from '../../registry/registry.js'
import { pagesOf } from '../../store/pages.js'
import { readKey } from '../entries.js'

/** A pattern has one `*`, which stands for an item's key. */
export function toAffixes(match: string): Affixes {
  const [prefix = '', suffix, more] = match.split('*')
  if (suffix !== undefined && more === undefined) return { prefix, suffix }
  throw new InputError("--match must have one *, where an item's key goes, as in 'user:*'.")
}

/** Up to `most` of the string keys that match. Redis scans in hash order, so the first are as good as any. */
export async function sampleKeys(place: Place, { prefix, suffix }: Affixes, most: number): Promise<Buffer[]> {
  const samples = new Map<string, Buffer>()
  const matches = (name: string): boolean =>
    name.length >= prefix.length + suffix.length &&
    name.endsWith(suffix) &&
    !name.startsWith(place.keyspace.control('')) &&
    !name.includes(TAG_MARK)
  for await (const page of pagesOf(place, prefix)) {
    const names = page.filter(matches)
    while (names.length > 0 && samples.size < most) {
      const batch = names.splice(0, most - samples.size)
      for (const [at, bytes] of (await Promise.all(batch.map((name) => readKey(place, name)))).entries()) {
        if (bytes && !isOurs(bytes)) samples.set(batch[at] as string, bytes)
      }
    }
    if (samples.size >= most) break
  }
  return [...samples.values()]
}

function isOurs(bytes: Buffer): boolean {
  return bytes.length >= 2 && bytes.readUInt16BE(0) === MAGIC
}
