/** A rule of the protocol, and the edit to the library's source that takes it out. */
export interface Fence {
  /** The name in the rule's one `@fence` marker, in src/. markers.ts says which code a marker marks. */
  readonly name: string
  readonly rule: string
  /**
   * The TypeScript that replaces the marked code, in which `$&` stands for that code. Its types are not
   * checked. Left empty, it removes a statement, a property or a method.
   */
  readonly put: string
  /** What a seed needs for the rule to matter. Skipping the others shortens the search. */
  readonly having: readonly string[]
}

function fence(name: string, rule: string, put: string, having?: string): Fence {
  return { name, rule, put, having: having?.split(' ') ?? [] }
}

const ENTRIES = [
  fence('append-same-write', 'an append needs the same write id', 'entry.bytes.subarray(0, 4)', 'delete'),
  fence('append-same-layers', 'an append needs the same layers', 'undefined'),
  fence('append-keeps-expiry', 'an append keeps the expiry', 'entry.freshFor'),
  fence('edited-view', 'an edited view is never passed to up', 'false', 'update'),
  fence('reload-appends', 'a reload appends, and evicts nothing', 'misses.load(request, entry.bytes)'),
  fence(
    'conditional-lease',
    'damaged bytes are replaced conditionally',
    "kind === 'load' ? 'always' : $&",
    'damage',
  ),
  fence('first-append-wins', 'the first append of a layer wins', 'return false', 'evictLocks'),
  fence('layer-shape-id', 'a layer counts only with its shape id', 'true'),
  fence(
    'no-up-from-view',
    'a view is never passed to up',
    '$& ?? entry.layers.find((it) => isView(it) && isOf(it, version))',
  ),
  fence('view-is-conformed', 'a view loses undeclared fields', ''),
  fence(
    'not-found-own-version',
    '"not found" serves only its own version',
    'if (layer.kind === LayerKind.notFound) return layer; $&',
  ),
  fence('pending-is-absent', 'a field with no layer is pending, whatever the old bytes hold', 'undefined'),
  fence('up-sees-no-background', 'up never sees a background field', ''),
  fence('up-waits-for-fields', 'up waits for the fields that it needs', ''),
  fence('migrated-is-conformed', 'a migrated value is checked', 'if (!version.step.up) $&'),
  fence('reload-ignores-older', 'a reload step uses no older value', 'false'),
  fence('no-view-without-down', 'up with no down writes no view', 'false'),
  fence('no-view-of-rehydrated', 'hydrating an existing field writes no view', 'false'),
  fence('checksum', 'damaged bytes are not served', 'true', 'damage'),
  fence('newer-format-kept', 'a newer format is left alone', "'damaged'", 'newerFormat'),
]

const OLD_WRITES = [
  fence('old-writes', 'what older code writes once newer code is live is not migrated', '', 'oldWrites'),
  fence(
    'auto-old-writes',
    'what a narrower shape writes once a wider one is live is not used',
    '',
    'oldWrites auto',
  ),
  fence('auto-same-number', 'a shape is read only under its own number', 'true', 'auto'),
  fence(
    'auto-lacks-field',
    'a field that the writer lacked is not taken for absent',
    'if (!field || !lacking) continue',
    'auto',
  ),
  fence('earliest-go-live', 'a go-live record that is restored keeps its time', 'now'),
]

const BLOCKS = [
  fence('delete-keeps-block', 'a delete leaves a block in place', 'false', 'invalidating delete'),
  fence('set-keeps-block', 'a set leaves a block in place', 'false', 'invalidating set'),
  fence('block-holders', 'a block lasts until its last holder lifts it', '[]', 'invalidating'),
]

const LEASES = [
  fence('minted-token', 'the store mints a new token each time', '1'),
  fence('load-needs-lease', 'a load commits only over its lease', "cause === 'load' ? 'always' : $&"),
  fence(
    'serve-unstored-load',
    'a loader serves its callers even if its commit is refused',
    'ended.isStored ? $& : nothing(undefined)',
    'delete',
  ),
  fence('renewal', 'a lease is renewed', 'false'),
  fence('conditional-renewal', 'a renewal does not bring a lease back', "'always'"),
  fence('lease-grace', "a lease's key outlives its term", 'this.term'),
  fence('overdue-takeover', 'a lease that is overdue is taken over', 'false'),
  fence('release-lease', 'a load that fails releases its lease', "lease.kind !== 'load' && $&"),
  fence(
    'no-lease-no-store',
    'a load with no lease is not stored',
    "await holder.take(item.storeKey, 'load').then(async (late) => late.type === 'lease' ? loader.store(item, loaded, await this.parts.entries.begin(item), late, 'load') : $&)",
    'delete outage',
  ),
  fence('read-awaits-commit', "a read waits for its own process's commit of the key", 'undefined'),
  fence('commit-is-background', 'close waits for a commit whose readers were answered', '', 'tags'),
  fence('join-same-lease', 'a read joins only the load whose lease it saw', 'true'),
  fence('join-same-write', 'a read joins only the job for the write that it saw', "''"),
  fence('join-unleased-load', 'a read joins no unleased load that began before it', 'true', 'outage'),
  fence(
    'expire-new-write-id',
    'expire takes a new write id',
    '((at) => () => entry.bytes.readUInt32BE((at += 4)) / 2 ** 32)(0)',
    'expire',
  ),
  fence(
    'stale-looks-again',
    'a stale value is looked at again before it is served',
    'return true',
    'stale delete',
  ),
]

const WRITES = [
  fence(
    'set-needs-claim',
    'a set commits only over what it claimed',
    "const when = cause === 'set' ? 'always' : conditionOn(held)",
    'set',
  ),
  fence(
    'lineage-inherited',
    'a refresh or an update keeps the lineage of what it replaces',
    'undefined',
    'stale',
  ),
  fence('set-lineage', 'a set gives way to another lineage', 'true'),
  fence('set-keeps-entry', 'a set leaves the entry in service', 'false'),
  fence('set-ticket-order', 'a set commits again over a lower ticket', 'true'),
  fence(
    'set-removes-unordered',
    'a set removes an entry that it cannot order',
    "const when = 'absent'; return false",
    'set expire',
  ),
  fence('refresh-keeps-ticket', 'a refresh keeps the ticket of what it replaces', "'load'", 'stale'),
  fence(
    'set-claims-in-order',
    'a set claims its key after the deletes that were called before it',
    'claim()',
  ),
  fence('set-ticket-rises', "one client's sets of a key take rising tickets", 'pending.ticket'),
  fence(
    'update-needs-entry',
    'an update commits only over the write that it read',
    "{ type: 'other', bytes: (await link.read(item.storeKey)) ?? entry.bytes }",
    'update',
  ),
  fence('update-once', 'an update that was resent does not run again', 'false', 'update repeats'),
  fence(
    'failure-rejects',
    'a write that is not acknowledged rejects',
    'if (!(error instanceof StoreError)) throw error',
    'delete outage',
  ),
  fence('failure-remembered', 'a write that failed is remembered', 'false', 'delete outage'),
]

const LOADS = [
  fence('fleet-slots', 'slots are counted across the fleet', ''),
  fence('budget-rate', 'the rate is kept', '', 'rate'),
  fence('slot-outlasts-timeout', 'a slot is held past the timeout', '1', 'hangs'),
  fence(
    'no-grant-no-background',
    'background work stops when the store grants nothing',
    'spender.spend(1)',
    'errors',
  ),
  fence('nested-progress', "a call that waits for its own read leaves room for that read's load", '0'),
  fence('bulk-deadlock', 'a nested read does not wait for the bulk call that it is part of', 'false'),
]

const TAGS = [
  fence('tag-tokens', "an entry counts only while its tags' tokens hold", 'true', 'tags'),
  fence('early-tokens-read-again', 'tokens that were read ahead condemn no entry', 'false', 'tags set'),
  fence('tally-bump', 'a load that an invalidation overtook is not stored', 'true', 'tags'),
  fence('lost-tally', 'a lost tally voids loads in flight', 'true', 'tags flush invalidateTags'),
  fence('join-tagged-load', 'a read joins no tagged load that began before it', 'true', 'tags'),
  fence('tags-cover', "a value must carry the reader's tags", 'true', 'tags'),
  fence('tags-as-old-as-value', "a later reload's tags do not vouch for a value", 'true', 'tags'),
  fence(
    'keeps-tags',
    'an update keeps the tags that the value had',
    "cause === 'update' ? NONE : $&",
    'tags update',
  ),
  fence('set-takes-tokens', "other tags' invalidations lose no set", 'undefined', 'tags'),
]

const LOCAL_TIER = [
  fence('tier-overtaken', 'a read that a change overtook is not kept', 'false', 'local'),
  fence('change-published', 'a change is published', 'function publish() {}', 'local'),
  fence('own-change-heard', 'a process hears of its own change at once', '', 'local'),
  fence('lost-set-notifies', 'a set that an eviction overtook is published', 'undefined', 'local'),
  fence('tier-dropped', 'the tier is dropped with its subscription', '', 'local outage'),
  fence('tag-leaves-tier', 'an invalidated tag leaves the tier', '', 'local tags'),
  fence('tier-expiry', 'a copy never outlives its entry', 'Infinity', 'local'),
]

const ADOPTION = [
  fence('old-key-digest', 'an entry counts only while its old key is unchanged', 'true', 'adopt'),
  fence('adopt-once', 'only a new write of old code is adopted', 'return true', 'adopt'),
  fence('delete-old-key', 'a delete removes the old key', '', 'adopt delete'),
  fence('empty-old-key', 'an entry that rests on an empty old key does not count', 'false', 'adopt'),
  fence('load-over-empty-key', 'a load over an empty old key does not count', 'false', 'adopt'),
  fence('adopt-tag-history', 'a tag that was invalidated is not adopted', 'now.count', 'adopt tags'),
]

export const FENCES: readonly Fence[] = [
  ...ENTRIES,
  ...OLD_WRITES,
  ...BLOCKS,
  ...LEASES,
  ...WRITES,
  ...LOADS,
  ...TAGS,
  ...LOCAL_TIER,
  ...ADOPTION,
]
