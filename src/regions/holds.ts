// A hold keeps a key empty for a while, on another region's account. It is one more holder of the block that
// `invalidating` uses (client/entries/blocks.ts), so every reader and writer already respects it.

import { StoreError } from '../base/errors.js'
import { BLOCK_HEAD, FORMAT_HEAD, isBlock, TIME_BYTES } from '../entry/format.js'
import { unchanged } from '../store/condition.js'
import type { StoreLink } from '../store/link.js'
import type { Condition, Write } from '../store/store.js'

/** For how many more milliseconds each holder, by its id in hex, keeps a key empty. 0 says that it has let go. */
export type Holds = Readonly<Record<string, number>>

const ID_BYTES = 6
const HOLDER_BYTES = ID_BYTES + TIME_BYTES
const MAX_RACES = 32

/** The holder that waits for the local replica. */
export const REPLICA: string = '0'.repeat(2 * ID_BYTES)

/** The deadline of each of a block's holders that has not lapsed. Other bytes have none. */
function holdersIn(bytes: Buffer | null, now: number): Map<string, number> {
  const holders = new Map<string, number>()
  if (!bytes || !isBlock(bytes)) return holders
  for (let at = BLOCK_HEAD.length; at + HOLDER_BYTES <= bytes.length; at += HOLDER_BYTES) {
    const deadline = bytes.readUIntBE(at + ID_BYTES, TIME_BYTES)
    if (deadline > now) holders.set(bytes.toString('hex', at, at + ID_BYTES), deadline)
  }
  return holders
}

/** How long until the last holder of a block lapses. */
export function lifeOfBlock(bytes: Buffer, now: number): number {
  return Math.max(now + 1, ...holdersIn(bytes, now).values()) - now
}

/** What a client's write does to a block. Holders that it leaves as they were may be another region's, and are left out. */
export function holdsChangedBy(write: Write, now: number): Holds | undefined {
  const before = holdersIn(typeof write.when === 'string' ? null : write.when.startsWith, now)
  const after = holdersIn(write.action === 'put' ? write.bytes : null, now)
  if (before.size + after.size === 0) return undefined
  const holds: Record<string, number> = {}
  for (const id of before.keys()) if (!after.has(id)) holds[id] = 0
  for (const [id, deadline] of after) if (deadline !== before.get(id)) holds[id] = Math.ceil(deadline - now)
  return holds
}

/** Empties a key, and leaves it blocked by whichever holders it has after these changes. Rejects if the store fails. */
export async function applyHolds(link: StoreLink, key: string, holds: Holds, notify: string): Promise<void> {
  for (let seen: Buffer | null = null, races = 0; races < MAX_RACES; races++) {
    const now = Math.floor(link.store.now())
    const holders = holdersIn(seen, now)
    for (const [id, ms] of Object.entries(holds)) {
      if (ms > 0) holders.set(id, Math.max(now + ms, holders.get(id) ?? 0))
      else holders.delete(id)
    }
    const bytes = Buffer.concat([BLOCK_HEAD, ...[...holders].map(encodeHolder)])
    // Any entry or lease will do, or a key that is busy with loads would never be caught unchanged.
    const isInOurFormat: boolean | undefined = seen?.subarray(0, FORMAT_HEAD.length).equals(FORMAT_HEAD)
    const when: Condition = isInOurFormat ? { startsWith: FORMAT_HEAD } : unchanged(seen)
    const { applied, current } = await link.write(
      holders.size > 0
        ? { key, when, action: 'put', bytes, ttl: lifeOfBlock(bytes, now), notify }
        : { key, when, action: 'remove', notify },
    )
    if (applied) return
    seen = current
  }
  throw new StoreError('A key kept changing while it was being emptied.')
}

function encodeHolder([id, deadline]: [string, number]): Buffer {
  const holder = Buffer.alloc(HOLDER_BYTES)
  holder.write(id, 0, ID_BYTES, 'hex')
  holder.writeUIntBE(deadline, ID_BYTES, TIME_BYTES)
  return holder
}
