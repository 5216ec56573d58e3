/** Assigns a field as data, even one named `__proto__`. */
export function setField(object: Record<string, unknown>, name: string, value: unknown): void {
  if (name !== '__proto__') object[name] = value
  else Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true })
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false
  const prototype = Object.getPrototypeOf(value)
  // Not compared with Object.prototype, which differs between realms (Jest's sandbox, for one).
  return prototype === null || Object.getPrototypeOf(prototype) === null
}

const NO_ITEMS: readonly never[] = []

/**
 * `[]`, for a path that every hit takes. Once V8 has seen many objects of one literal survive, as in a large
 * `getMany`, it puts all later ones straight in the old heap. There they keep what they hold alive until a full
 * collection, which slows every hit from then on. It does not do that to a copy, nor to what a constructor makes.
 */
export function emptyList<T>(): T[] {
  return NO_ITEMS.slice()
}
