import { createHash } from 'node:crypto'
import { optionError } from '../../base/options.js'
import type { Row, RowChange } from '../from/backend.js'
import type { ScanPage } from '../store.js'
import type { PostgresError } from './database.js'
import { channelName, payloadsOf } from './notifications.js'
import { SERIALIZATION_FAILURE, type Table } from './table.js'

export const SERVER_TIME = '(extract(epoch FROM statement_timestamp()) * 1000)::bigint'
export const SERVER_START = 'extract(epoch FROM pg_postmaster_start_time())'

/** An index takes about 2,700 bytes at most. A longer key than this is indexed by its start and its hash. */
const INDEXED_BYTES = 512
/** Sorts after whatever can follow the start of an id, be it UTF-8 or the 32 bytes of a hash. */
const AFTER_ANY_REST = Buffer.alloc(33, 0xff)

/** Keys are stored as bytes, which can hold a NUL, have no wildcards, and sort alike under every collation. */
export function idOf(key: string): Buffer {
  const bytes = Buffer.from(key)
  if (bytes.length <= INDEXED_BYTES) return bytes
  return Buffer.concat([bytes.subarray(0, INDEXED_BYTES), createHash('sha256').update(bytes).digest()])
}

/** The key itself, if its id does not hold all of it. */
export function longKeyOf(key: string): Buffer | null {
  return Buffer.byteLength(key) > INDEXED_BYTES ? Buffer.from(key) : null
}

export async function readRows(table: Table, keys: readonly string[]): Promise<(Row | null)[]> {
  const ids = keys.map(idOf)
  const found = await table.repeatable<{
    id: string
    bytes: string
    expires: string | null
    version: string
  }>({
    text: `SELECT encode(id, 'hex') AS id, encode(bytes, 'base64') AS bytes, expires::text, version
      FROM ${table.name} WHERE id = ANY($1)`,
    values: [ids],
  })
  const rows = new Map<string, Row>()
  for (const { id, bytes, expires, version } of found) {
    rows.set(id, {
      bytes: Buffer.from(bytes, 'base64'),
      expires: expires === null ? null : Number(expires),
      version,
    })
  }
  return ids.map((id) => rows.get(id.toString('hex')) ?? null)
}

export async function changeRows(table: Table, changes: readonly RowChange[]): Promise<boolean[]> {
  // The values go as one parameter, which pg sends as it is. In an array they would go as hex.
  const lengths = changes.map(({ next }) => next?.bytes.length ?? 0)
  let end = 1
  const starts = lengths.map((length) => {
    end += length
    return end - length
  })
  const notices = changes.flatMap(({ key, notify }, at) =>
    notify.flatMap((channel) =>
      payloadsOf(key, at).map((payload) => ({ sender: at + 1, channel: channelName(channel), payload })),
    ),
  )
  const values = [
    changes.map(({ key }) => idOf(key)),
    changes.map(({ key }) => longKeyOf(key)),
    changes.map(({ expected }) => expected),
    changes.map(({ next }) => next?.version ?? null),
    changes.map(({ next }) => next?.expires ?? null),
    Buffer.concat(changes.flatMap(({ next }) => next?.bytes ?? [])),
    starts,
    lengths,
    notices.map(({ sender }) => sender),
    notices.map(({ channel }) => channel),
    notices.map(({ payload }) => payload),
    changes.every(({ mayBeLost }) => mayBeLost),
  ]
  const text = `SELECT ${table.compareAndSet}(${values.map((_, at) => `$${at + 1}`).join(', ')}) AS applied`
  try {
    const [row] = await table.write<{ applied: string }>({ text, values })
    return changes.map((_, at) => row?.applied[at] === '1')
  } catch (error) {
    if ((error as PostgresError).sqlState === SERIALIZATION_FAILURE) return changes.map(() => false)
    throw error
  }
}

/** Walks the index from the prefix on. The cursor is the last id that was visited. */
export async function scanRows(
  table: Table,
  prefix: string,
  cursor: string | undefined,
  count: number,
): Promise<ScanPage> {
  if (cursor !== undefined && !/^([0-9a-f]{2})*$/.test(cursor)) {
    throw optionError('cursor', 'one that a scan of this store gave', cursor)
  }
  const start = Buffer.from(prefix).subarray(0, INDEXED_BYTES)
  const end = Buffer.concat([start, AFTER_ANY_REST])
  const rows = await table.repeatable<{ cursor: string; key: string; live: boolean }>({
    text: `SELECT encode(id, 'hex') AS cursor, encode(coalesce(long_key, id), 'base64') AS key,
        expires IS NULL OR expires > ${SERVER_TIME} AS live
      FROM ${table.name} WHERE id ${cursor === undefined ? '>=' : '>'} $1 AND id < $2 ORDER BY id LIMIT $3`,
    values: [cursor === undefined ? start : Buffer.from(cursor, 'hex'), end, count],
  })
  const keys = rows.flatMap(({ key, live }) => (live ? Buffer.from(key, 'base64').toString() : []))
  return {
    keys: keys.filter((key) => key.startsWith(prefix)),
    cursor: rows.length < count ? undefined : rows.at(-1)?.cursor,
  }
}
