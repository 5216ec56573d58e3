import { randomFillSync } from 'node:crypto'
import { isGuarded } from '../receipts.js'
import { NO_ROOM, type Write, type WriteResult } from '../store.js'
import { script } from './script.js'

const ACTION = { put: 0, remove: 1, mint: 2, pin: 3, inspect: 4 } as const
const WHEN = { always: 0, absent: 1, startsWith: 2 } as const
/** Added to a write's `WHEN` if it follows the receipt that guards it. */
const GUARDED = 8
const TTL = { keep: -1, forever: -2 } as const
const ANY_LENGTH = -1
const UNHEARD = 4
const HEAD_BYTES = 13
const FIXED_BYTES = 26
/** Lua's `unpack` fails past a few thousand values. */
const MOST_READ_TOGETHER = 1000
const EMPTY = Buffer.alloc(0)

/**
 * KEYS     the key of each write
 * ARGV[1]  the rest, packed by `packWrites`: one argument costs a client far less than five for each write
 * Result   now, then two values for each write: 1 (applied), 0 (refused) or 2 (no room), and its `current`;
 *          or 3 (inspected) and the key's PTTL. In place of 1, 4 says that its channel could not be notified.
 *
 * A token is the caller's random salt plus the server's time, so a repeat of the command mints another.
 *
 * Redis checks its memory only until a script's first write, so a delete would let the puts behind it past
 * `maxmemory`. An empty SETRANGE, which changes nothing, finds out beforehand whether Redis is full.
 */
export const WRITE = script(
  `
local plan, reply = ARGV[1], { now }
local high, low, prefixLength, together, at = struct.unpack('>I4I4I4B', plan)
high, low = (high + time[1]) % 2^32, low + time[2]
-- Unlike GET, MGET takes a key of another type for a missing one.
local found, written = together == 1 and redis.call('MGET', unpack(KEYS)), {}
local lastTtl, ttlText

for i, key in ipairs(KEYS) do
  local action, when, ttl, length, start, bytes, channel
  action, when, ttl, length, start, bytes, channel, at = struct.unpack('>BBdi4I4c0I4c0I4c0', plan, at)
  local keep, pin = ttl == ${TTL.keep}, action == ${ACTION.pin}
  local held
  if found then held = written[key] or found[i]
  else held = (when ~= ${WHEN.always} or keep or pin) and redis.call('MGET', key)[1] end

  local holds = held or not keep
  if when >= ${GUARDED} then when, holds = when - ${GUARDED}, holds and reply[2 * i - 2] ~= 0 end
  if when == ${WHEN.absent} then
    holds = holds and not held
  elseif when == ${WHEN.startsWith} then
    holds = holds and held and (held == start or string.sub(held, 1, #start) == start)
      and (length == ${ANY_LENGTH} or length == #held)
  end

  local applied, current = 1, false
  if not holds then
    applied, current = 0, held
  elseif action == ${ACTION.remove} then
    redis.call('DEL', key)
  elseif action == ${ACTION.inspect} then
    applied, current = 3, redis.call('PTTL', key)
  elseif pin and held then
    current = held
    local left = redis.call('PTTL', key)
    if left >= 0 and left < ttl then redis.call('PEXPIRE', key, whole(ttl)) end
  elseif full then
    applied = 2
  else
    if action ~= ${ACTION.put} then
      bytes = bytes .. struct.pack('>I4I4', high, (low + i * 1e6) % 2^32)
      current = bytes
    end
    if keep then redis.call('SET', key, bytes, 'KEEPTTL')
    elseif ttl == ${TTL.forever} then redis.call('SET', key, bytes)
    else
      if ttl ~= lastTtl then lastTtl, ttlText = ttl, whole(ttl) end
      redis.call('SET', key, bytes, 'PX', ttlText)
    end
    written[key] = bytes
  end

  if applied == 1 and channel ~= '' then
    if type(redis.pcall('PUBLISH', channel, string.sub(key, prefixLength + 1))) == 'table' then applied = ${UNHEARD} end
  end
  reply[2 * i], reply[2 * i + 1] = applied, current
end
return reply`,
  `
local probe = redis.pcall('SETRANGE', KEYS[1], '0', '')
local full = type(probe) == 'table' and string.find(probe.err, 'OOM', 1, true)`,
)

const salts = Buffer.alloc(1024)
let saltAt = salts.length

export function packWrites(writes: readonly Write[], prefix: string): Buffer {
  let size = HEAD_BYTES
  for (const write of writes) {
    size += FIXED_BYTES + startOf(write).length + bytesOf(write).length
    if (write.notify !== undefined) size += Buffer.byteLength(prefix + write.notify)
  }

  const plan = Buffer.allocUnsafe(size)
  if (saltAt === salts.length) {
    randomFillSync(salts)
    saltAt = 0
  }
  saltAt += salts.copy(plan, 0, saltAt, saltAt + 8)
  let at = plan.writeUInt32BE(Buffer.byteLength(prefix), 8)
  plan[at++] = Number(writes.length <= MOST_READ_TOGETHER && writes.every(isSwap))
  for (let index = 0; index < writes.length; index++) {
    const write = writes[index] as Write
    const { when } = write
    // Like `keep`, an `inspect` needs a key that exists.
    const ttl = write.action === 'remove' ? 'forever' : write.action === 'inspect' ? 'keep' : write.ttl
    plan[at++] = ACTION[write.action]
    plan[at++] =
      (typeof when === 'string' ? WHEN[when] : WHEN.startsWith) + (isGuarded(writes, index) ? GUARDED : 0)
    at = plan.writeDoubleBE(typeof ttl === 'string' ? TTL[ttl] : wholeTtl(ttl), at)
    at = plan.writeInt32BE(typeof when === 'string' ? ANY_LENGTH : (when.length ?? ANY_LENGTH), at)
    at = append(plan, at, startOf(write))
    at = append(plan, at, bytesOf(write))
    at = append(plan, at, write.notify === undefined ? EMPTY : Buffer.from(prefix + write.notify))
  }
  return plan
}

export function unpackResults(reply: readonly unknown[]): WriteResult[] {
  const results: WriteResult[] = []
  for (let index = 1; index < reply.length; index += 2) {
    const outcome = Number(reply[index])
    const detail = reply[index + 1]
    if (outcome === 2) results.push(NO_ROOM)
    else if (outcome === UNHEARD)
      results.push({ applied: true, current: detail as Buffer | null, heardIn: 0 })
    else if (outcome !== 3) results.push({ applied: outcome === 1, current: detail as Buffer | null })
    else results.push({ applied: true, current: null, life: Number(detail) < 0 ? Infinity : Number(detail) })
  }
  return results
}

/** Redis refuses a fraction or a zero, and an error in a script would leave its batch half done. */
export function wholeTtl(ttl: number): number {
  return Math.max(1, Math.ceil(ttl))
}

/**
 * The keys of a batch of these, such as the leases and commits of misses, are read by one command. Any other write
 * may have no need of what its key holds, and a batch of deletes would hold all its values in Lua's memory at once.
 */
function isSwap({ action, when }: Write): boolean {
  return (action === 'put' || action === 'mint') && when !== 'always'
}

function startOf({ when }: Write): Buffer {
  return typeof when === 'string' ? EMPTY : when.startsWith
}

function bytesOf(write: Write): Buffer {
  return 'bytes' in write ? write.bytes : EMPTY
}

function append(plan: Buffer, at: number, bytes: Buffer): number {
  const start = plan.writeUInt32BE(bytes.length, at)
  if (bytes.length > 0) plan.set(bytes, start)
  return start + bytes.length
}
