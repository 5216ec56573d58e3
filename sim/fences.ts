/** A rule of the protocol, and the edit to the compiled library that takes it out. */
export interface Fence {
  readonly rule: string
  /** Must match exactly one place in the library, whichever file that is in. */
  readonly find: string | RegExp
  readonly put: string
  /** What a seed needs for the rule to matter. Skipping the others shortens the search. */
  readonly having: readonly string[]
}

function fence(rule: string, find: Fence['find'], put: string, having?: string): Fence {
  return { rule, find, put, having: having?.split(' ') ?? [] }
}

const ENTRIES = [
  fence(
    'an append needs the same write id',
    '{ startsWith: stampOf(entry.bytes), length:',
    '{ startsWith: entry.bytes.subarray(0, 4), length:',
    'delete',
  ),
  fence('an append needs the same layers', ', length: entry.bytes.length }', ' }'),
  fence(
    'an append keeps the expiry',
    "action: 'put', bytes, ttl: 'keep' })",
    "action: 'put', bytes, ttl: entry.freshFor })",
  ),
  fence('the first append to a slot wins', /function isSlotTaken\(.*\{/, '$& return false;', 'evictLocks'),
  fence('a layer counts only with its shape id', ' && layer.shape === version.shapeNumber', ''),
  fence(
    'a view is never passed to up',
    'const older = valueAt(entry, version)',
    '$& ?? entry.layers.find((it) => isView(it) && isOf(it, version))',
  ),
  fence('an edited view is never passed to up', /fromView: isView\(\w+\)/, 'fromView: false', 'update'),
  fence('a view loses undeclared fields', 'value = conform(version.lacking(pending).shape, value);', ''),
  fence(
    '"not found" serves only its own version',
    /function valueAt\(.*\{/,
    '$& const none = layers.find((it) => it.kind === LayerKind.notFound); if (none) return none;',
  ),
  fence('a field with no layer is pending, whatever the old bytes hold', 'delete object[name];', ';'),
  fence('up never sees a background field', 'delete value[field.path];', ''),
  fence('up waits for the fields that it needs', "return { kind: 'blocked', on: awaited };", ';'),
  fence('a migrated value is checked', 'value = conform(marked.shape, value);', 'if (!version.step.up) $&'),
  fence('a reload step uses no older value', ' || target.step.reload', ''),
  fence(
    'up with no down writes no view',
    'step.up || step.reload || version.rehydrates',
    'step.reload || version.rehydrates',
  ),
  fence('hydrating an existing field writes no view', ' || version.rehydrates', ''),
  fence(
    'a reload appends, and evicts nothing',
    /return completion\.awaitReload\(request, entry\)/,
    'return this.misses.load(request, entry.bytes)',
  ),
  fence('damaged bytes are not served', /crc32\(bytes\) === CHECKSUM_RESIDUE/, 'true', 'damage'),
  fence(
    'damaged bytes are replaced conditionally',
    'unchanged(unusable));',
    "unusable ? 'always' : 'absent');",
    'damage',
  ),
  fence(
    'a newer format is left alone',
    "type: 'newer-format', bytes",
    "type: 'damaged', bytes",
    'newerFormat',
  ),
]

const LEASES = [
  fence(
    'a loader serves its callers even if its commit is refused',
    'return this.answer(await flight.result, request);',
    'return (await flight.result).isStored ? this.answer(await flight.result, request) : nothing(undefined);',
    'delete',
  ),
  fence('a load commits only over its lease', /(const put = \{ key, when: )sameWrite\(held\)/, "$1'always'"),
  fence(
    'a set commits only over its lease',
    /(key: draft\.item\.storeKey,\s+when: )sameWrite\(held\)/,
    "$1held.length > 12 ? sameWrite(held) : 'always'",
    'set',
  ),
  fence(
    'an update commits only over the write that it read',
    /(key: draft\.item\.storeKey,\s+when: )sameWrite\(held\)/,
    "$1held.length > 12 ? 'always' : sameWrite(held)",
    'update',
  ),
  fence('the store mints a new token each time', 'writeDoubleBE(++minted,', 'writeDoubleBE(1,'),
  fence('a lease is renewed', /\n\s+keepAlive\(.*\{/, '$& return () => {};'),
  fence(
    'a renewal does not bring a lease back',
    'const when = { startsWith: stampOf(lease) };',
    "const when = 'always';",
  ),
  fence(
    'a load with no lease is not stored',
    '({ loaded, isStored: false })',
    "{ const bytes = this.composer.seal({ ...this.composer.draftLoaded(item, loaded), tags: [] }); if (Buffer.isBuffer(bytes)) this.binding.runtime.link.tryWrite({ key: item.storeKey, when: 'absent', action: 'put', bytes, ttl: 500 }); return $& }",
    'delete outage',
  ),
  fence(
    'a write that is not acknowledged rejects',
    /(doubts\.add\(key\);\s+)throw error;(\s+\}\s+finally \{\s+\/\/)/,
    '$1$2',
    'delete outage',
  ),
  fence(
    'a write that failed is remembered',
    /(if \(error instanceof StoreError\)\s+)doubts\.add\(key\);/,
    '$1;',
    'delete outage',
  ),
  fence('a read joins only the load whose lease it saw', ' && isSameWrite(lease, flight.lease)', ''),
  fence('a read joins only the job for the write that it saw', /\$\{writeId\}:(\$\{base\})/, '$1'),
  fence(
    'a read joins no unleased load that began before it',
    'request.began <= running.sequence',
    'true',
    'outage',
  ),
  fence(
    'expire takes a new write id',
    'const bytes = withHeader(entry, { ...entry, freshFor, keepFor, expired: true }, random);',
    'let at = 0; const bytes = withHeader(entry, { ...entry, freshFor, keepFor, expired: true }, () => entry.bytes.readUInt32BE(at += 4) / 2 ** 32);',
    'expire',
  ),
  fence(
    'a stale value is looked at again before it is served',
    /async #isStillThere\(.*\{/,
    '$& return true;',
    'stale delete',
  ),
]

const BUDGETS = [
  fence('slots are counted across the fleet', 'inUse += position.held;', ''),
  fence('the rate is kept', 'this.#spent += granted;', '', 'rate'),
  fence('a slot is held past the timeout', /SLOT_TIMEOUTS = \d+/, 'SLOT_TIMEOUTS = 1', 'hangs'),
  fence(
    'background work stops when the store grants nothing',
    "spender.dropBackground('store');",
    'spender.spend(1);',
    'errors',
  ),
]

const TAGS = [
  fence("an entry counts only while its tags' tokens hold", /async hold\(.*\{/, '$& return true;', 'tags'),
  fence('a load that an invalidation overtook is not stored', ' && latest <= fence.count', '', 'tags'),
  fence('a lost tally voids loads in flight', 'epoch === fence.epoch && ', '', 'tags flush invalidateTags'),
  fence(
    'a read joins no tagged load that began before it',
    /\n\s+mayAnswer\(.*\{/,
    '$& return true;',
    'tags',
  ),
  fence("a value must carry the reader's tags", /\n\s+cover\(.*\{/, '$& return true;', 'tags'),
  fence(
    "a later reload's tags do not vouch for a value",
    /function tagsOf\(entry, base\) \{/,
    '$& base = undefined;',
    'tags',
  ),
  fence('an update keeps the tags that the value had', ', ...namesOn(entry, base)]', ']', 'tags update'),
]

const LOCAL_TIER = [
  fence(
    'a read that a change overtook is not kept',
    /if \(this\.#tickets\.get\(storeKey\) === ticket\)(\s+this\.#keep)/,
    '$1',
    'local',
  ),
  fence('a change is published', /function publish\(channel, key\) \{/, '$& return;', 'local'),
  fence(
    'a process hears of its own change at once',
    /(on its way\.\s+)changes\.message\(key\);/,
    '$1',
    'local',
  ),
  fence(
    'the tier is dropped with its subscription',
    /subscriber\.down\(\);(\s+\}\s+close\(\))/,
    ';$1',
    'local outage',
  ),
  fence('an invalidated tag leaves the tier', 'this.#kept.delete(tagged);', ';', 'local tags'),
  fence('a copy never outlives its entry', /expiresAt: Math\.min\(until, /, 'expiresAt: Math.min(', 'local'),
]

const ADOPTION = [
  fence('an entry counts only while its tie holds', 'tie.digest === tieFor(old) && ', '', 'adopt'),
  fence('only a new write of old code is adopted', /async areNew\(.*\{/, '$& return true;', 'adopt'),
  fence('a delete removes the old key', /async #removeOld\(.*\{/, '$& return;', 'adopt delete'),
  fence('a tag that was invalidated is not adopted', '{ ...fence, count: 0 }', 'fence', 'adopt tags'),
]

export const FENCES: readonly Fence[] = [
  ...ENTRIES,
  ...LEASES,
  ...BUDGETS,
  ...TAGS,
  ...LOCAL_TIER,
  ...ADOPTION,
]
