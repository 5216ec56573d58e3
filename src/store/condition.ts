import type { Condition } from './store.js'

/** Whether a key that holds `bytes`, or nothing, meets a write's condition. */
export function meets(condition: Condition, bytes: Buffer | null | undefined): boolean {
  if (condition === 'always') return true
  if (condition === 'absent') return !bytes
  if (!bytes) return false
  const { startsWith, length = bytes.length } = condition
  return (
    bytes.length === length &&
    length >= startsWith.length &&
    startsWith.compare(bytes, 0, startsWith.length) === 0
  )
}

/** True while the key holds what was seen in it, which need not be an entry. */
export function unchanged(seen: Buffer | null): Condition {
  return seen ? { startsWith: seen, length: seen.length } : 'absent'
}
