import { createHash } from 'node:crypto'
import { StoreError } from '../../base/errors.js'
import { optionError } from '../../base/options.js'
import type { ScanPage } from '../store.js'
import { type Primary, randomNode } from './driver.js'

/** `CLUSTER SLOTS`: the first and last hash slot of each range, then its primary's host, port and id. */
type HashSlotRange = [first: number, last: number, primary: [unknown, unknown, Buffer]]

/** One `SCAN` of one server. Keys are whole, with the client's prefix. */
export async function scanServer(
  server: Primary,
  prefix: string,
  cursor: string | undefined,
  count: number,
): Promise<ScanPage> {
  if (cursor !== undefined && !/^\d+$/.test(cursor)) throw cursorError(cursor)
  const pattern = `${prefix.replace(/[\\*?[\]]/g, '\\$&')}*`
  const reply = await server.send('scan', [cursor ?? '0', 'MATCH', pattern, 'COUNT', `${count}`])
  const [next, keys] = reply as [Buffer, Buffer[]]
  return { keys: keys.map(String), cursor: `${next}` === '0' ? undefined : `${next}` }
}

/**
 * Walks the primaries in the order of their addresses. The cursor is `layout/position/address`. If the layout
 * has changed by the end, keys may have moved to a primary that was already done, so the walk starts over.
 */
export async function scanCluster(
  primaries: Primary[],
  prefix: string,
  cursor: string | undefined,
  count: number,
): Promise<ScanPage> {
  primaries.sort((a, b) => (a.address < b.address ? -1 : 1))
  const start = async (): Promise<string> => `${await layoutOf(primaries)}/0/${primaries[0]?.address}`
  const [, layout, position, address] = /^(\w+)\/(\d+)\/(.+)$/.exec(cursor ?? (await start())) ?? []
  if (layout === undefined) throw cursorError(cursor)

  const index = primaries.findIndex((primary) => primary.address === address)
  const primary = primaries[index]
  if (!primary) return { keys: [], cursor: await start() }

  const { keys, cursor: next } = await scanServer(primary, prefix, position, count)
  if (next !== undefined) return { keys, cursor: `${layout}/${next}/${address}` }
  const following = primaries[index + 1]
  if (following) return { keys, cursor: `${layout}/0/${following.address}` }
  const again = await start()
  return { keys, cursor: again.startsWith(`${layout}/`) ? undefined : again }
}

/** A digest of which primary holds which hash slots. */
async function layoutOf(primaries: readonly Primary[]): Promise<string> {
  const ranges = (await randomNode(primaries).send('cluster', ['SLOTS'])) as HashSlotRange[]
  if (new Set(ranges.map(([, , [, , id]]) => `${id}`)).size > primaries.length) {
    throw new StoreError('The Redis client does not know every primary of its cluster yet. Scan again later.')
  }
  const lines = ranges.map(([first, last, [, , id]]) => `${first}-${last}:${id}`).sort()
  return createHash('sha256').update(lines.join()).digest('hex').slice(0, 12)
}

function cursorError(cursor: unknown): Error {
  return optionError('cursor', 'one that a scan of this store gave', cursor)
}
