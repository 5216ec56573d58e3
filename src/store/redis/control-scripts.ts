import { script } from './script.js'

/**
 * A budget, a roster or a tally is one hash. Its own state is in a field named for its kind, so a key
 * without that field, whatever its type, counts as absent. Other fields start with a colon.
 */
export const CONTROL = `
local key = KEYS[1]
local function stateOf(kind)
  local state = redis.pcall('HGET', key, kind)
  -- Any other error is raised by making the call again, so that it points at the command.
  if type(state) == 'table' and not string.find(state.err, 'WRONGTYPE', 1, true) then redis.call('HGET', key, kind) end
  return type(state) == 'string' and state
end
local function clear()
  if redis.call('EXISTS', key) == 0 then return end
  redis.call('DEL', key)
end
local function each(visit)
  local fields = redis.call('HGETALL', key)
  for i = 1, #fields, 2 do
    if string.sub(fields[i], 1, 1) == ':' then visit(fields[i], fields[i + 1]) end
  end
end
local function lastAtLeast(ms)
  if redis.call('PTTL', key) >= ms then return end
  redis.call('PEXPIRE', key, whole(math.ceil(ms)))
end`

/**
 * KEYS[1]  the tally
 * ARGV     ttl, a random salt for a new epoch, how many names to bump, those names, the names to ask about
 * Result   now, epoch, count, latest
 *
 * A bump is an invalidation, so it must work when Redis is out of memory. PEXPIRE is allowed then, and
 * after a script's first write so is everything else.
 */
export const TALLY = script(`${CONTROL}
local ttl, lastBump = tonumber(ARGV[1]), 3 + ARGV[3]
local epoch = stateOf('tally')
local left = redis.call('PTTL', key)
redis.call('PEXPIRE', key, whole(math.max(ttl, left)))
if not epoch then
  clear()
  epoch = ARGV[2] .. time[1] .. '.' .. time[2]
  redis.call('HSET', key, 'tally', epoch, 'count', '0')
  lastAtLeast(ttl)
end

local count = lastBump > 3 and redis.call('HINCRBY', key, 'count', '1')
count = count or redis.call('HGET', key, 'count')
for i = 4, lastBump do redis.call('HSET', key, ':' .. ARGV[i], whole(count)) end
local latest = 0
for i = lastBump + 1, #ARGV do
  latest = math.max(latest, tonumber(redis.call('HGET', key, ':' .. ARGV[i]) or 0))
end
return { now, epoch, count, latest }`)

/**
 * KEYS[1]  a set
 * ARGV     a member, then 'create' if the set need not exist
 * Result   now
 */
export const ADD_TO_SET = script(`
if ARGV[2] == 'create' or redis.call('TYPE', KEYS[1]).ok == 'set' then redis.call('SADD', KEYS[1], ARGV[1]) end
return { now }`)
