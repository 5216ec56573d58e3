import { removeUnlessBlocked } from '../client/entries/blocks.js'
import { pagesOf } from '../store/pages.js'
import { removeIfOlder } from './age.js'
import type { Context } from './context.js'
import type { Floor } from './progress.js'
import { readKeys } from './records.js'

/**
 * Removes what lies under a floor, after which the floor can go. A load in flight has its lease in the item's key,
 * so a clear voids that too. Rejects if the store fails, or once the link is closed.
 */
export async function sweep(
  context: Pick<Context, 'link'>,
  { start, before, isClear }: Floor,
): Promise<void> {
  const { link } = context
  for await (const keys of pagesOf(context, start)) {
    if (isClear) await Promise.all(keys.map((key) => removeUnlessBlocked(link, key)))
    else {
      const found = await readKeys(link, keys)
      await Promise.all(keys.map((key, at) => removeIfOlder(link, key, found[at] ?? null, before)))
    }
  }
}
