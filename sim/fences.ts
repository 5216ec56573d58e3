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
  fence('first-append-wins', 'the first append to a slot wins', 'return false', 'evictLocks'),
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

const LEASES = [fence('minted-token', 'the store mints a new token each time', '1')]

const BUDGETS = [
  fence('fleet-slots', 'slots are counted across the fleet', ''),
  fence('budget-rate', 'the rate is kept', '', 'rate'),
]

const TAGS = [fence('tags-as-old-as-value', "a later reload's tags do not vouch for a value", 'true', 'tags')]

const LOCAL_TIER = [fence('change-published', 'a change is published', 'function publish() {}', 'local')]

export const FENCES: readonly Fence[] = [...ENTRIES, ...LEASES, ...BUDGETS, ...TAGS, ...LOCAL_TIER]
