import { createHash } from 'node:crypto'
import { sleep, systemClock } from '../../base/clock.js'
import { StoreError } from '../../base/errors.js'
import { optionError } from '../../base/options.js'
import { type Database, PostgresError, type Statement } from './database.js'

/** Postgres cuts a name at 63 bytes, and the function's and the index's names are longer than the table's. */
const TABLE_NAME = /^([a-z_][a-z0-9_]{0,62}\.)?[a-z_][a-z0-9_]{0,49}$/
const NO_SUCH_TABLE_OR_FUNCTION = ['42P01', '42883']
/** A server whose default isolation is above read committed undoes a statement that meets another's change. */
export const SERIALIZATION_FAILURE = '40001'
/** The server is shutting down or has ended the session. */
const CONNECTION_ENDED = /^(08|57P)/
const PAUSE_MS = 4

/** The table and its one function, which are made when they are first needed. */
export class Table {
  /** Quoted for SQL, as is `compareAndSet`. */
  readonly name: string
  readonly compareAndSet: string
  readonly #index: string
  #ready: Promise<void> | undefined

  constructor(
    private readonly database: Database,
    name: string,
  ) {
    if (typeof name !== 'string' || !TABLE_NAME.test(name)) {
      throw optionError('table', "up to 50 of a-z, 0-9 and _, like 'cache' or 'my_schema.cache'", name)
    }
    const quoted = (text: string): string => `"${text.replace('.', '"."')}"`
    this.name = quoted(name)
    // Releases share a database in a rolling deploy, so a function that does anything else needs a new number.
    this.compareAndSet = quoted(`${name}_set_1`)
    this.#index = quoted(`${name.split('.').at(-1)}_expires`)
  }

  /** Runs a statement that changes something. It is sent again only if it certainly did not run. */
  async write<Columns>(statement: Statement): Promise<Columns[]> {
    const ready = this.#prepared()
    await ready
    try {
      return await this.database.query(statement)
    } catch (error) {
      if (!NO_SUCH_TABLE_OR_FUNCTION.includes((error as PostgresError).sqlState ?? '')) throw error
      // Someone has dropped the table, as a tool does that resets a database.
      if (this.#ready === ready) this.#ready = undefined
      await this.#prepared()
      return this.database.query(statement)
    }
  }

  /** Runs a statement that does no harm if it runs twice, and so can go again, as when the pool's idle connection was dead. */
  async repeatable<Columns>(statement: Statement): Promise<Columns[]> {
    await this.#prepared()
    for (let attempts = 1; ; attempts++) {
      try {
        return await this.write(statement)
      } catch (error) {
        if (!(error instanceof PostgresError) || attempts >= attemptsAfter(error)) throw error
        // Random pauses part the instances that keep beating each other.
        if (attempts > 1) await sleep(systemClock, Math.random() * attempts * PAUSE_MS)
      }
    }
  }

  #prepared(): Promise<void> {
    this.#ready ??= this.#prepare().catch((error) => {
      this.#ready = undefined
      throw error
    })
    return this.#ready
  }

  async #prepare(): Promise<void> {
    // Looking first lets a role that may create nothing use what another role has made.
    if (await this.#exists()) return
    try {
      await this.database.query({ text: this.#definition() })
    } catch (error) {
      if (await this.#exists()) return
      throw new StoreError(
        `The table ${this.name} could not be made. ${(error as Error).message}. Connect once as a role that may create a table and a function there, or name another with the table option.`,
      )
    }
  }

  async #exists(): Promise<boolean> {
    const [row] = await this.database.query<{ found: boolean }>({
      text: 'SELECT to_regclass($1) IS NOT NULL AND to_regproc($2) IS NOT NULL AS found',
      values: [this.name, this.compareAndSet],
    })
    return row?.found === true
  }

  /** Statements that are sent together are one transaction. The lock is there because IF NOT EXISTS can race. */
  #definition(): string {
    const { name } = this
    const lock = createHash('sha256').update(`stillwarm ${name}`).digest().readInt32BE()
    return `
      SELECT pg_advisory_xact_lock(${lock});

      -- Not UNLOGGED, which a crash would empty of its registry, and a failover too.
      CREATE TABLE IF NOT EXISTS ${name} (
        id bytea PRIMARY KEY,
        long_key bytea,
        bytes bytea NOT NULL,
        expires bigint,
        version text NOT NULL
      );
      -- Fails if the name belongs to some other table, which must not be swept.
      SELECT id, long_key, bytes, expires, version FROM ${name} LIMIT 0;
      CREATE INDEX IF NOT EXISTS ${this.#index} ON ${name} (expires);

      -- Takes a batch of changes, then the notifications with the position of the change that each belongs to.
      -- Gives a 1 for each change that applied, and a 0 for each that did not.
      CREATE OR REPLACE FUNCTION ${this.compareAndSet}(
        ids bytea[], long_keys bytea[], expected text[], versions text[], expiries bigint[],
        all_bytes bytea, starts int[], lengths int[], senders int[], channels text[], payloads text[],
        may_be_lost boolean
      ) RETURNS text LANGUAGE plpgsql
      -- A connection keeps the function's plans, and one made while the table was small would scan all of it.
      SET enable_seqscan = off AS $$
      DECLARE
        applied int[] := array_fill(0, ARRAY[cardinality(ids)]);
        i int;
      BEGIN
        IF may_be_lost THEN
          PERFORM set_config('synchronous_commit', 'off', true);
        ELSIF current_setting('synchronous_commit') = 'off' THEN
          -- Otherwise a crash could undo a delete that was acknowledged.
          PERFORM set_config('synchronous_commit', 'on', true);
        END IF;
        -- Every batch locks its rows in the same order, so no two can deadlock.
        FOR i IN SELECT n FROM unnest(ids) WITH ORDINALITY AS given(id, n) ORDER BY given.id LOOP
          IF expected[i] IS NULL AND versions[i] IS NULL THEN
            PERFORM WHERE NOT EXISTS (SELECT FROM ${name} WHERE id = ids[i]);
          ELSIF expected[i] IS NULL THEN
            INSERT INTO ${name} (id, long_key, bytes, expires, version)
            VALUES (ids[i], long_keys[i], substr(all_bytes, starts[i], lengths[i]), expiries[i], versions[i])
            ON CONFLICT DO NOTHING;
          ELSIF versions[i] IS NULL THEN
            DELETE FROM ${name} WHERE id = ids[i] AND version = expected[i];
          ELSE
            UPDATE ${name}
            SET bytes = substr(all_bytes, starts[i], lengths[i]), expires = expiries[i], version = versions[i]
            WHERE id = ids[i] AND version = expected[i];
          END IF;
          applied[i] := FOUND::int;
        END LOOP;
        FOR i IN 1..cardinality(senders) LOOP
          IF applied[senders[i]] = 1 THEN PERFORM pg_notify(channels[i], payloads[i]); END IF;
        END LOOP;
        RETURN array_to_string(applied, '');
      END $$`
  }
}

function attemptsAfter({ sqlState }: PostgresError): number {
  if (sqlState === SERIALIZATION_FAILURE) return 30
  return sqlState === undefined || CONNECTION_ENDED.test(sqlState) ? 2 : 1
}
