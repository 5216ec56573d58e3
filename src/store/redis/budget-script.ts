import {
  BURST_SHARE,
  LAG_TRIPS,
  LONGEST_ABSENCE_MS,
  QUEUE_PLACES,
  REFILL_SHARE,
  SHORTEST_TURN_MS,
} from '../memory/budget.js'
import { type Claim, type Grant, LIMIT_MEMORY_MS, WANT_MEMORY_MS } from '../store.js'
import { CONTROL } from './control-scripts.js'
import { script } from './script.js'

/**
 * Reads the other instances' positions: `active`, those that hold or want slots, and `fleet`, the count and lowest
 * limits of all.
 *
 * Each position has a field, but reading them all would make a claim cost as much as the fleet is large. So the
 * budget's own field goes on, after its first three numbers, with `fleet` and a copy of the active positions. All are
 * read only when that may be out of date: a position may have lapsed, or this instance states other limits than
 * before. Release 0.1.0 writes the three numbers alone, so its claim removes the copy that it would have outdated.
 */
const POSITIONS = `
local state = stateOf('budget')
local tickets, spent, spentAt, lastTurn = 0, 0, 0, 0
local active, forgotten, last = {}, {}, nil
local fleet = { instances = 0, concurrency = math.huge, perSecond = math.huge, validUntil = math.huge }

local function toPosition(name, packed)
  local at, sequence, concurrency, perSecond, held, heldUntil, urgent, urgentTicket, background, backgroundTicket =
    struct.unpack('>dddddddddd', packed)
  if now >= heldUntil then held = 0 end
  if now >= at + ${WANT_MEMORY_MS} then urgent, background = 0, 0 end
  -- A kind of want is 1 or 2. Its slots are at that index, and its ticket two further on.
  return { urgent, background, urgentTicket, backgroundTicket, name = name, packed = packed,
    at = at, sequence = sequence, concurrency = concurrency, perSecond = perSecond, held = held }
end
local function isActive(p) return p.held + p[1] + p[2] > 0 end
local function readAll()
  each(function(name, packed)
    local p = toPosition(name, packed)
    if name == field then return end
    if isActive(p) then active[#active + 1] = p end
    if now < p.at + ${LIMIT_MEMORY_MS} then
      fleet.instances, fleet.validUntil = fleet.instances + 1, math.min(fleet.validUntil, p.at + ${LIMIT_MEMORY_MS})
      fleet.concurrency, fleet.perSecond = math.min(fleet.concurrency, p.concurrency), math.min(fleet.perSecond, p.perSecond)
    elseif p.held == 0 then forgotten[#forgotten + 1] = name
    else fleet.validUntil = 0 end
  end)
end
local function readCopy()
  if #state == 24 then return false end
  local instances, concurrency, perSecond, validUntil, at
  lastTurn, instances, concurrency, perSecond, validUntil, at = struct.unpack('>ddddd', state, 25)
  if now >= validUntil or last and (last.concurrency ~= stated.concurrency or last.perSecond ~= stated.perSecond) then
    return false
  end
  fleet = { instances = instances - (last and 1 or 0), concurrency = concurrency, perSecond = perSecond, validUntil = validUntil }
  while at <= #state do
    local name, packed
    name, packed, at = struct.unpack('>I4c0Bc0', state, at)
    local p = name ~= field and toPosition(name, packed)
    if p and isActive(p) then active[#active + 1] = p end
  end
  return true
end

if state then
  tickets, spent, spentAt = struct.unpack('>ddd', state)
  local packed = redis.call('HGET', key, field)
  last = packed and toPosition(field, packed)
  if last and now >= last.at + ${LIMIT_MEMORY_MS} and last.held == 0 then last = nil end
  if not readCopy() then readAll() end
else
  clear()
end`

/**
 * KEYS[1]  the budget
 * ARGV     instance, sequence, held, ttl, urgent, background, concurrency, perSecond, the throttle's two, roundTrip
 *          and ahead ('' for what is not set)
 * Result   now, granted, concurrency, perSecond or nil, inUse, instances; then, if roundTrip is set and the claim
 *          counts, waiting, askAgainIn, reuses, keep
 *
 * It follows ../memory/budget.ts, and the reasons are given there. A patient instance's position has one more byte.
 */
export const CLAIM = script(`${CONTROL}
local field, sequence, held, ttl = ':' .. ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local asked = { tonumber(ARGV[5]), tonumber(ARGV[6]) }
local stated = { concurrency = tonumber(ARGV[7]), perSecond = tonumber(ARGV[8]) or math.huge, held = held }
local roundTrip = tonumber(ARGV[11])
local function clamp(value, most) return math.max(0, math.min(value, most)) end
${POSITIONS}

local stale = sequence <= (last and last.sequence or 0)
local mine = stale and last or stated
local inUse, instances = mine.held, fleet.instances + 1
for _, p in ipairs(active) do inUse = inUse + p.held end
fleet.concurrency, fleet.perSecond = math.min(fleet.concurrency, mine.concurrency), math.min(fleet.perSecond, mine.perSecond)
local concurrency, perSecond = tonumber(ARGV[9]) or fleet.concurrency, tonumber(ARGV[10]) or fleet.perSecond
local rate = perSecond < math.huge and string.format('%.17g', perSecond)
if stale then return { now, 0, concurrency, rate, inUse, instances } end

local cost, tokens = 1 + ${LAG_TRIPS} * (roundTrip or 0) / 1000, math.huge
if rate then
  local capacity = 1 + ${BURST_SHARE} * perSecond
  spent = clamp(spent - math.max(0, now - spentAt) * ${REFILL_SHARE} * perSecond / 1000, capacity)
  spentAt = now
  tokens = capacity - spent < 1 and 0 or math.max(1, math.floor((capacity - spent) / cost))
end
local room, owedInAll = math.min(concurrency - inUse, tokens), 0

for kind = 1, 2 do
  local rivals, wanted, owed, owedFirst = {}, 0, 0, 0
  for _, p in ipairs(active) do
    if p[kind] > 0 then rivals[#rivals + 1] = p end
  end
  local share = concurrency / (#rivals + 1)
  local ticket = last and last[kind] > 0 and last[kind + 2]
  if not ticket then tickets = tickets + 1; ticket = tickets end
  local due = math.max(1, math.floor(share))
  for _, p in ipairs(rivals) do
    local lack = clamp(due - p.held, p[kind])
    wanted, owed = wanted + p[kind], owed + lack
    if p[kind + 2] < ticket then owedFirst = owedFirst + lack end
  end
  local withinDue = math.min(room - owedFirst, due - mine.held)
  local beyondDue = math.min(room - owed, math.ceil(share) - mine.held)
  local taken = clamp(math.max(withinDue, beyondDue), asked[kind])
  if taken > 0 then tickets = tickets + 1; ticket = tickets end
  mine.held, mine[kind], mine[kind + 2] = mine.held + taken, asked[kind] - taken, ticket
  room, owedInAll = room - wanted - asked[kind], owedInAll + (kind == 1 and wanted or owed)
end

local granted, queued, waiting, askAgainIn = mine.held - held, 0, 0, 0
for _, p in ipairs(active) do
  if p[2] > 0 and #p.packed > 80 then queued = queued + 1 end
  local isBefore = p[1] + p[2] > 0
  if mine[1] > 0 then isBefore = p[1] > 0 and p[3] < mine[3] end
  if isBefore then waiting = waiting + 1 end
end
local hasPlace = granted == 0 and last and last[2] > 0
if roundTrip and not hasPlace and mine[2] > 0 and queued >= ${QUEUE_PLACES} - math.min(granted, 1) then
  local turn = math.max(${SHORTEST_TURN_MS}, math.ceil(2 * roundTrip))
  askAgainIn = math.min(math.max(0, lastTurn - now) + turn, ${LONGEST_ABSENCE_MS})
  mine[2], lastTurn = 0, now + askAgainIn
end
local keep = askAgainIn > 0 and 0 or math.max(0, concurrency - (inUse - held) - owedInAll)
local reuses = keep > 0 and clamp(tokens - granted - owedInAll, tonumber(ARGV[12]) or 0) or 0
local life = math.max(${LIMIT_MEMORY_MS}, mine.held > 0 and ttl or 0)
if rate then
  spent = spent + (granted + reuses) * cost
  life = math.max(life, 1000 * spent / (${REFILL_SHARE} * perSecond))
end

mine.name, mine.packed = field, struct.pack('>dddddddddd', now, sequence, mine.concurrency, mine.perSecond,
  mine.held, now + ttl, mine[1], mine[3], mine[2], mine[4]) .. (roundTrip and 'p' or '')
if isActive(mine) then active[#active + 1] = mine end
local parts = { struct.pack('>dddddddd', tickets, spent, spentAt, lastTurn,
  instances, fleet.concurrency, fleet.perSecond, math.min(fleet.validUntil, now + ${LIMIT_MEMORY_MS})) }
for i, p in ipairs(active) do parts[i + 1] = struct.pack('>I4c0Bc0', #p.name, p.name, #p.packed, p.packed) end
redis.call('HSET', key, 'budget', table.concat(parts), field, mine.packed)
lastAtLeast(life)
for _, name in ipairs(forgotten) do redis.call('HDEL', key, name) end
if not roundTrip then return { now, granted, concurrency, rate, inUse + granted, instances } end
return { now, granted, concurrency, rate, inUse + granted, instances, waiting, askAgainIn, reuses, keep }`)

/** The ARGV of `CLAIM`. */
export function claimArguments(claim: Claim): string[] {
  const { instance, sequence, held, ttl, urgent, background, concurrency, perSecond, throttle } = claim
  const limits = [concurrency, perSecond, throttle?.concurrency, throttle?.perSecond]
  const values = [instance, sequence, held, ttl, urgent, background, ...limits, claim.roundTrip, claim.ahead]
  return values.map((it) => `${it ?? ''}`)
}

/** Reads the result of `CLAIM`. */
export function toGrant([, granted, concurrency, perSecond, inUse, instances, ...advice]: unknown[]): Grant {
  const grant = {
    granted: Number(granted),
    concurrency: Number(concurrency),
    perSecond: perSecond === null ? undefined : Number(perSecond),
    inUse: Number(inUse),
    instances: Number(instances),
  }
  const [waiting, askAgainIn = 0, reuses = 0, keep = 0] = advice.map(Number)
  return waiting === undefined ? grant : { ...grant, waiting, askAgainIn, reuses, keep }
}
