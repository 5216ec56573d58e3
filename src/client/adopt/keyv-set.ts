import type { StoreLink } from '../../store/link.js'

/**
 * keyv 4's `clear()` deletes the members of a set, `namespace:NAME`, so a key of ours that is not in it would
 * outlive that. With no `namespace` given, the name's first part is tried, and only if that set exists: keyv 5
 * has none, and nothing would ever empty one that we made. Rejects if the store fails.
 */
export async function addToKeyvSet(
  link: StoreLink,
  name: string,
  namespace: string | undefined,
): Promise<void> {
  const found = namespace ?? /^([^:]+):(?!:)/.exec(name)?.[1]
  if (found === undefined) return
  const key = `namespace:${found}`
  await link.call(async (store) => store.addToSet?.(key, name, namespace !== undefined), key)
}
