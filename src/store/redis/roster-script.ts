import type { Roster, RosterChange } from '../store.js'
import { CONTROL } from './control-scripts.js'
import { type Script, script } from './script.js'
import { wholeTtl } from './write-script.js'

/** How long a short listing is served before the members are read again. */
const SUMMARY_MS = 1000

/**
 * KEYS[1]  the roster
 * ARGV     nothing to list it; or a member, a ttl ('' to remove the member), its value, the kind of listing ('' for
 *          all, 'none', 'values' or 'from'), the text to list from, and, if the value is only its start, the whole
 *          value's length
 * Result   now, since or nil, size or nil, then each listed member and its value; now alone if the start of a value
 *          was given and the rest is not there
 *
 * Reading every member for each short listing would cost the square of the fleet's size. So the field `summary` holds
 * the last one, and stands until a member is added, removed or given another value. It stands for a second at most,
 * since renewals and expiries leave it there, as does every change by release 0.1.0.
 */
const ROSTER = script(`${CONTROL}
local member, ttl, value, kind, from, length = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4] or '', ARGV[5], tonumber(ARGV[6])
local since = stateOf('roster')
local old = since and member and redis.call('HGET', key, ':' .. member)
local isLive = old and struct.unpack('>d', old) > now
local isRenewal = ttl and isLive and (length or string.sub(old, 9) == value)
if length then
  if not isLive or #old ~= 8 + length then return { now } end
  value = value .. string.sub(old, 9 + #value)
end
if ttl then
  if not since then clear(); since = now end
  redis.call('HSET', key, 'roster', whole(tonumber(since)), ':' .. member, struct.pack('>d', now + ttl) .. value)
  lastAtLeast(ttl)
elseif old then
  redis.call('HDEL', key, ':' .. member)
end

local reply = { now, since, false }
if not since then return reply end
local function list(name, text)
  reply[#reply + 1] = string.sub(name, 2)
  reply[#reply + 1] = text
end
local function eachLive(visit)
  each(function(name, packed)
    if struct.unpack('>d', packed) > now then visit(name, packed)
    elseif member then redis.call('HDEL', key, name) end
  end)
end
if kind == '' then
  if member and not isRenewal then redis.call('HDEL', key, 'summary') end
  eachLive(function(name, packed) list(name, string.sub(packed, 9)) end)
  return reply
end

-- A summary is when it was made, the roster's size, which listing it serves, then members and their values.
local serves = kind .. #from
local summary = redis.call('HGET', key, 'summary')
local madeAt, size, served, at
if summary then madeAt, size, served, at = struct.unpack('>dds', summary) end
local isRecent = summary and now >= madeAt and now < madeAt + ${SUMMARY_MS}
if isRecent and kind == 'none' then
  if not isRenewal then redis.call('HSET', key, 'summary', struct.pack('>dds', madeAt, 0, serves)) end
elseif not (isRecent and isRenewal and served == serves) then
  local parts, seen = {}, {}
  size = 0
  eachLive(function(name, packed)
    -- One byte past the cut shows that the value was longer.
    local text = string.sub(packed, 9, kind == 'from' and 9 + #from or -1)
    if kind == 'from' or kind == 'values' and not seen[text] then
      parts[#parts + 1] = struct.pack('>I4c0I4c0', #name, name, #text, text)
      seen[text] = true
    end
    size = size + 1
  end)
  summary = struct.pack('>dds', now, size, serves)
  summary, at = summary .. table.concat(parts), #summary + 1
  redis.call('HSET', key, 'summary', summary)
end
if kind == 'none' then return reply end

reply[3] = size
while at <= #summary do
  local name, text
  name, text, at = struct.unpack('>I4c0I4c0', summary, at)
  if kind == 'values' or #text <= #from then list(name, text)
  elseif string.sub(text, 1, #from) >= from then list(name, string.sub(text, 1, #from)) end
end
return reply`)

type Run = (script: Script, keys: readonly string[], args: readonly string[]) => Promise<unknown[]>

/** `Store.roster`. Under a `{ from }` listing it sends only the start of a value that Redis has already. */
export async function runRoster(run: Run, key: string, change: RosterChange | undefined): Promise<Roster> {
  if (!change) return toRoster(await run(ROSTER, [key], []))
  const { member, value, listing = '' } = change
  const ttl = value === null ? '' : `${wholeTtl(change.ttl)}`
  const [kind, from] = typeof listing === 'string' ? [listing, ''] : ['from', listing.from]
  if (from && value && value.length > from.length) {
    const args = [member, ttl, value.slice(0, from.length), kind, from, `${Buffer.byteLength(value)}`]
    const reply = await run(ROSTER, [key], args)
    if (reply.length > 1) return toRoster(reply)
  }
  return toRoster(await run(ROSTER, [key], [member, ttl, value ?? '', kind, from]))
}

function toRoster([, since, size, ...pairs]: unknown[]): Roster {
  const members = new Map<string, string>()
  for (let at = 0; at < pairs.length; at += 2) members.set(`${pairs[at]}`, `${pairs[at + 1]}`)
  const roster = { members, since: since === null ? undefined : Number(since) }
  return size === null ? roster : { ...roster, size: Number(size) }
}
