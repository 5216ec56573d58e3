// `storeFrom` would keep a roster by reading its row and then replacing it, which is two statements, and more whenever
// instances compete. Heartbeats are all that an idle instance sends, so here each change is one statement.
//
// The row holds `{ "since": time, "members": { name: [expiry, value] } }`. Names and values are in base64, since jsonb
// cannot hold a NUL, and the database's encoding need not be UTF-8.

import { randomUUID } from 'node:crypto'
import type { Roster, RosterChange } from '../store.js'
import type { Statement } from './database.js'
import { idOf, longKeyOf, SERVER_START, SERVER_TIME } from './rows.js'
import { sweepOf } from './sweeper.js'
import type { Table } from './table.js'

/** Begins the row's version. To `storeFrom` it is an unknown kind, and so no item. */
const KIND = 'members:'
/** Expired rows that go with each heartbeat, so that a fleet which writes nothing needs no statement to sweep. */
const ROWS_SWEPT = 100

/** These speak of the roster's row as `held`. One that has expired, or is of another kind, counts as none. */
const IS_LIVE = `held.version LIKE '${KIND}%' AND held.expires > ${SERVER_TIME}`
const STATE = "convert_from(held.bytes, 'UTF8')::jsonb"
const SERVER = `${SERVER_TIME}::text AS time, ${SERVER_START}::text AS start`
/** As for every other write, a crash must not undo what was acknowledged. */
const DURABLY = `CASE WHEN current_setting('synchronous_commit') = 'off'
  THEN set_config('synchronous_commit', 'on', true) END`

interface Columns {
  readonly state: string | null
  readonly time: string
  readonly start: string
  readonly more?: boolean
}

export interface RosterReply {
  readonly roster: Roster
  /** The server's time, and when it started. */
  readonly time: number
  readonly start: string
  readonly hasMoreToSweep: boolean
}

/** `Store.roster`. It lists every member, whatever the change asks for. */
export async function changeRoster(table: Table, key: string, change?: RosterChange): Promise<RosterReply> {
  const statement = !change
    ? listing(table, key)
    : change.value === null
      ? removal(table, key, change.member)
      : renewal(table, key, change.member, change.value, change.ttl)
  const [{ state, time, start, more = false }] = (await table.repeatable<Columns>(statement)) as [Columns]
  return { roster: toRoster(state, Number(time)), time: Number(time), start, hasMoreToSweep: more }
}

function listing({ name }: Table, key: string): Statement {
  return {
    text: `SELECT (SELECT ${STATE}::text FROM ${name} AS held WHERE id = $1 AND ${IS_LIVE}) AS state, ${SERVER}`,
    values: [idOf(key)],
  }
}

function removal({ name }: Table, key: string, member: string): Statement {
  return {
    text: `WITH saved AS (
        UPDATE ${name} AS held SET bytes = ${bytesOf(`${STATE} #- ARRAY['members', $2::text]`)}, version = $3
        WHERE id = $1 AND ${IS_LIVE} RETURNING ${STATE}::text AS state, ${DURABLY}
      ) SELECT (SELECT state FROM saved), ${SERVER}`,
    values: [idOf(key), toBase64(member), KIND + randomUUID()],
  }
}

function renewal(table: Table, key: string, member: string, value: string, ttl: number): Statement {
  const expires = `${SERVER_TIME} + $6::bigint`
  const renewed = `jsonb_build_object($4::text, jsonb_build_array(${expires}, $5::text))`
  const others = `(SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(${STATE} -> 'members')
    WHERE (value ->> 0)::bigint > ${SERVER_TIME})`
  const anew = bytesOf(`jsonb_build_object('since', ${SERVER_TIME}, 'members', ${renewed})`)
  const updated = bytesOf(`jsonb_set(${STATE}, '{members}', ${others} || ${renewed})`)
  // The sweep starts once the roster's row is locked. To hold other rows while waiting for that one could deadlock.
  const sweep = sweepOf(table, ROWS_SWEPT, 'id <> $1 AND EXISTS (SELECT FROM saved)')
  return {
    text: `WITH saved AS (
        INSERT INTO ${table.name} AS held (id, long_key, version, bytes, expires) VALUES ($1, $2, $3, ${anew}, ${expires})
        ON CONFLICT (id) DO UPDATE SET
          version = excluded.version,
          bytes = CASE WHEN ${IS_LIVE} THEN ${updated} ELSE excluded.bytes END,
          expires = CASE WHEN ${IS_LIVE} THEN greatest(held.expires, excluded.expires) ELSE excluded.expires END
        RETURNING convert_from(held.bytes, 'UTF8') AS state, ${DURABLY}
      ), gone AS (${sweep})
      SELECT state, ${SERVER}, (SELECT count(*) = ${ROWS_SWEPT} FROM gone) AS more FROM saved`,
    values: [
      idOf(key),
      longKeyOf(key),
      KIND + randomUUID(),
      toBase64(member),
      toBase64(value),
      Math.max(1, Math.ceil(ttl)),
    ],
  }
}

function bytesOf(state: string): string {
  return `convert_to((${state})::text, 'UTF8')`
}

function toRoster(state: string | null, now: number): Roster {
  const members = new Map<string, string>()
  if (state === null) return { members, since: undefined }
  const held: { since: number; members: Record<string, [expires: number, value: string]> } = JSON.parse(state)
  for (const [member, [expires, value]] of Object.entries(held.members))
    if (expires > now) members.set(fromBase64(member), fromBase64(value))
  return { members, since: held.since }
}

function toBase64(text: string): string {
  return Buffer.from(text).toString('base64')
}

function fromBase64(text: string): string {
  return Buffer.from(text, 'base64').toString()
}
