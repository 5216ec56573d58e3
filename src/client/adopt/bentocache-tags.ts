import type { Write } from '../../store/store.js'
import type { Storage } from '../entries/stored.js'

// bentocache invalidates a tag by storing the time under `[<prefix>:][<namespace>:]___bc:t:<tag>`. An entry
// with that tag is dead if it was created no later.

export const TAG_MARK = '___bc:t:'
/** As long as bentocache keeps one: ten days, and ten of grace. */
const TAG_FRESH_MS = 10 * 86_400_000

/** A name does not show where its prefix ends, or if it has one, so all are tried. That can only cost a load. */
function tagKeys(name: string, tags: readonly unknown[]): string[] {
  const scopes = ['', ...[...name.matchAll(/:/g)].map(({ index }) => name.slice(0, index + 1))]
  return scopes.flatMap((scope) => tags.map((tag) => scope + TAG_MARK + tag))
}

function parsed(bytes: Buffer): Record<string, unknown> {
  try {
    return JSON.parse(bytes.toString()) ?? {}
  } catch {
    return {}
  }
}

/** Whether none of an entry's tags has been invalidated; `undefined` if the store does not say. */
export async function areTagsCurrent(
  { link }: Pick<Storage, 'link'>,
  name: string,
  bytes: Buffer,
): Promise<boolean | undefined> {
  if (!bytes.includes('"tags":["')) return true
  const { tags, createdAt } = parsed(bytes)
  if (!Array.isArray(tags)) return true
  const times = await Promise.all(tagKeys(name, tags).map((key) => link.read(key)))
  if (times.includes(undefined)) return undefined
  return !times.some((time) => time && Number(createdAt) <= Number(parsed(time).value))
}

/** What `deleteByTag` would write for the entries whose names start with `prefix`. */
export function tagInvalidations(prefix: string, tags: readonly string[], now: number): Write[] {
  const entry = { value: now, logicalExpiration: now + TAG_FRESH_MS, tags: [], createdAt: now }
  const bytes = Buffer.from(JSON.stringify(entry))
  return tagKeys(prefix, tags).map((key) => ({
    key,
    when: 'always',
    action: 'put',
    bytes,
    ttl: 2 * TAG_FRESH_MS,
  }))
}
