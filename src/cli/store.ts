import { systemClock } from '../base/clock.js'
import { OptionError, StoreError } from '../base/errors.js'
import { optionError } from '../base/options.js'
import { regionOf } from '../ops/regions.js'
import type { Place } from '../registry/registry.js'
import { branchStore } from '../store/branch/index.js'
import { Keyspace } from '../store/keyspace.js'
import { StoreLink } from '../store/link.js'
import type { Store } from '../store/store.js'
import type { Terminal } from './terminal.js'
import { type TlsFlags, tlsFrom, tlsHint } from './tls.js'

export interface StoreOptions extends TlsFlags {
  readonly url?: string | undefined
  readonly prefix: string
  readonly branch?: string | undefined
}

export const DEFAULT_PREFIX = 'sw'

/** A person is waiting, not a request, and the connection has yet to be made. */
const TIMEOUT_MS = 10_000
const POSTGRES = /^\s*postgres(ql)?:/i

/**
 * Runs `work` with a connection to the store, which the user must have named. If that is one region's, and the command
 * does not itself take account of the others, the user is told so.
 */
export async function withStore<T>(
  options: StoreOptions & { readonly err?: Terminal },
  work: (place: Place) => Promise<T>,
  reach: 'one region' | 'every region' = 'one region',
): Promise<T> {
  const { url, prefix, branch } = options
  if (!url) throw new OptionError('This command needs a store. Give --url, or set REDIS_URL.')
  if (!/^[^!]+$/.test(prefix)) throw optionError('--prefix', 'a string with no "!"', prefix)
  const base = await storeAt(url, options)
  const view = { prefix, clock: systemClock, random: Math.random, timeout: TIMEOUT_MS }
  try {
    return await withPlace(
      branch === undefined ? base : branchStore(base, { ...view, name: branch }),
      prefix,
      async (place) => {
        const result = await work(place)
        if (reach === 'one region') await noteRegion(place, options.err)
        return result
      },
    )
  } catch (cause) {
    if (!(cause instanceof StoreError)) throw cause
    // A URL need not have a scheme, and `redact` knows one by its scheme.
    const shown = url.includes('://') ? redact(url) : redact(`://${url}`).slice(3)
    throw new StoreError(`${shown}: ${cause.message}${tlsHint(cause, POSTGRES.test(url))}`, { cause })
  }
}

/** Tells the user if a command has covered only one of several regions. */
export async function noteRegion(place: Place, terminal: Terminal | undefined): Promise<void> {
  // The work is done, and is not reported as failed for want of a note.
  const region = place.link.isAvailable ? await regionOf(place).catch(() => undefined) : undefined
  if (!region) return
  terminal?.line([
    'yellow',
    `That covered only the region ${region.here}. Run it with the URL of each other one: ${region.peers.join(', ')}.`,
  ])
}

/** A store's client is loaded late, since that takes longer than a small check takes to run. */
async function storeAt(url: string, flags: TlsFlags): Promise<Store> {
  if (POSTGRES.test(url)) return postgresAt(url, flags)
  const { redisStore } = await import('../store/redis/index.js')
  return redisStore(url, { tls: tlsFrom(flags) })
}

async function postgresAt(url: string, flags: TlsFlags): Promise<Store> {
  if (tlsFrom(flags)) {
    throw new OptionError(
      'Postgres takes TLS settings in its URL, as in ?sslmode=verify-full&sslrootcert=ca.pem.',
    )
  }
  const { postgresStore } = await import('../store/postgres/index.js').catch((cause) => {
    if (cause?.code !== 'ERR_MODULE_NOT_FOUND') throw cause
    throw new OptionError('A postgres:// URL needs the pg package. Run `npm install pg`.', { cause })
  })
  return postgresStore(url)
}

export async function withPlace<T>(
  store: Store,
  prefix: string,
  work: (place: Place) => Promise<T>,
): Promise<T> {
  const release = store.retain()
  const keyspace = new Keyspace(prefix)
  const probeKey = keyspace.control('probe:')
  const link = new StoreLink(store, {
    clock: systemClock,
    timeout: TIMEOUT_MS,
    probeKey,
    onError() {},
    onCircuit() {},
  })
  try {
    return await work({ link, keyspace })
  } finally {
    await link.close()
    await release()
  }
}

/** Like `withStore`, for a command that can do without one. */
export function withOptionalStore<T>(options: StoreOptions, work: (place?: Place) => Promise<T>): Promise<T> {
  return options.url ? withStore(options, work) : work()
}

/** Takes the credentials out of anything that looks like a URL, however malformed. */
export function redact(text: string): string {
  // Parameters go first, or an @ in one would be taken for the end of the credentials, and the rest would show.
  return text
    .replace(/([?&]\w*password=)[^&\s]*/gi, '$1***')
    .replace(/(:\/\/)(?!\[user:password@\]).*@/g, '$1***@')
    .replace(/(password=)[^&\s]*/gi, '$1***')
}
