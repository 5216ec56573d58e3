import type { Soon } from '../../base/soon.js'
import { holdsUp } from '../../contract/migrate.js'
import type { HydratedField, Version } from '../../contract/version.js'
import type { Entry } from '../../entry/format.js'
import { resolve } from '../../entry/resolve.js'
import type { Seen } from '../../store/link.js'
import type { Entries, Found } from '../entries/entries.js'
import type { Expiry } from '../entries/expiry.js'
import type { Events } from '../events.js'
import type { Migrator } from '../migrate/migrator.js'
import type { Incomplete } from './incomplete.js'
import type { Misses } from './miss.js'
import { type Answer, Hit, type Next, type Request, Retry } from './request.js'
import type { Stale } from './stale.js'

export type Get = (request: Request) => Promise<Answer>

export interface GetParts {
  readonly version: Version
  readonly entries: Pick<Entries, 'fetch' | 'open' | 'covers'>
  readonly expiry: Expiry
  readonly events: Events
  readonly migrator: Pick<Migrator, 'offer'>
  readonly misses: Misses
  readonly stale: Stale
  readonly incomplete: Incomplete
}

/** A key that keeps changing under a read does not hold it for ever. */
const MAX_LOOKS = 24

/** The read path: look at the key, and act on what it holds until there is an answer. */
export function getter({
  version,
  entries,
  expiry,
  events,
  migrator,
  misses,
  stale,
  incomplete,
}: GetParts): Get {
  async function get(request: Request): Promise<Answer> {
    let seen = await entries.fetch(request.item)
    for (let looks = 1; ; looks++) {
      // Each of these is awaited only if it is a promise, which for a plain hit neither is.
      let found = entries.open(request.item, looks <= MAX_LOOKS ? seen : undefined)
      if (found instanceof Promise) found = await found
      let next = actOn(found, request, seen)
      if (next instanceof Promise) next = await next
      if (!(next instanceof Retry)) return next
      seen = next.seen
    }
  }

  function actOn(found: Found, request: Request, seen: Seen): Soon<Next> {
    if (found.type === 'entry') return serve(found, request)
    if (found.type === 'missing') return misses.load(request, found.bytes)
    if (found.type === 'lease') return misses.awaitLease(request, found.bytes)
    return misses.bypass(request, seen, found.type === 'blocked')
  }

  function serve(entry: Entry, request: Request): Soon<Next> {
    const { item } = request
    // This picks the layer for our version, and migrates it if it is older.
    const found = resolve(entry, version)
    if (found.kind === 'damaged') return misses.load(request, entry.bytes)
    if (found.kind === 'reload' && found.error) events.emit('error', found.error)
    const served = found.kind === 'value' && entries.covers(item, entry, found) ? found : undefined
    const awaited = served && fieldsToAwait(request, served.pending)

    const staleFor = expiry.staleness(entry, served && expiry.servedUntil(entry, served, item))
    if (staleFor !== undefined) {
      return stale.read(request, entry, served && !awaited ? new Hit(entry, served) : undefined, staleFor)
    }

    if (found.kind === 'blocked') return incomplete.awaitFields(request, entry, found.base, found.on)
    if (!served)
      return /* @fence reload-appends */ incomplete.awaitReload(
        request,
        entry,
        found.kind === 'reload' && found.isMiss,
      )
    if (awaited) return incomplete.awaitFields(request, entry, served.base, awaited)

    if (request.mode === 'get') {
      if (served.pending.length > 0) migrator.offer(request, entry, served.base, served.pending)
      if (expiry.isDueEarly(entry)) stale.refreshInBackground(request, entry)
    }
    return new Hit(entry, served)
  }

  return get
}

/** The pending fields that a read cannot be served without, if there are any. */
function fieldsToAwait({ need }: Request, pending: readonly HydratedField[]): HydratedField[] | undefined {
  if (pending.length === 0) return undefined
  const awaited = pending.filter(
    (field) => field.policy === 'wait' || need.some((path) => holdsUp(field, path)),
  )
  return awaited.length > 0 ? awaited : undefined
}
