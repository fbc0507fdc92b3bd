import { pipeline } from "node:stream/promises";
import pg from "pg";
import copyStreams from "pg-copy-streams";
import { reasonOf, UserError } from "../model/errors.js";
import { type Database, type Sql, sqlState } from "./database.js";

/**
 * A frozen worker must not keep its locks for ever, and a commit must be on disk before a source is acknowledged
 * or a checkpoint signed, whatever the server's defaults.
 */
const BEGIN = `begin isolation level read committed;
  set local idle_in_transaction_session_timeout = '20s';
  set local lock_timeout = '25s';
  select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off'`;
/** The planner overrates the view of records, and would take longer to compile a query than to run it. */
const BEGIN_SNAPSHOT = "begin isolation level repeatable read read only; set local jit = off";

const LOCK_NOT_AVAILABLE = "55P03";

/** No timeout ends a COPY, or a large result, whose client has frozen, so a worker that waits for its locks does. */
const END_FROZEN_COPIES = `select pg_terminate_backend(pid) from pg_stat_activity
  where datname = current_database() and usename = current_user and application_name = 'acs-trail'
    and state = 'active' and query_start < now() - interval '20 s'
    and (wait_event = 'ClientRead' or wait_event = 'ClientWrite' and backend_xid is not null)`;

export async function connectPostgres(url: string): Promise<Database> {
  if (!/^postgres(ql)?:\/\//.test(url)) {
    throw new UserError("The database URL must look like postgres://user:password@host:5432/database.");
  }
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    application_name: "acs-trail",
    connectionTimeoutMillis: 8000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    types,
  });
  // A connection that breaks between statements fails the next one; unheard, the event would end the process.
  pool.on("error", () => {});
  pool.on("connect", (client) => client.on("error", () => {}));

  try {
    const { rows } = await pool.query("show server_encoding");
    if (rows[0].server_encoding !== "UTF8") throw new Error("the database must be created with ENCODING 'UTF8'");
  } catch (error) {
    await pool.end();
    throw new UserError(`Cannot use Postgres${addressOf(url)}: ${reasonOf(error)}.`);
  }

  async function within<Result>(begin: string, work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const client = await pool.connect();
    try {
      await client.query(begin);
      const result = await work(sqlOn(client));
      await client.query("commit");
      client.release();
      return result;
    } catch (error) {
      // Closing the connection rolls back, whatever state it is in.
      client.release(true);
      if (sqlState(error) === LOCK_NOT_AVAILABLE) await pool.query(END_FROZEN_COPIES).catch(() => {});
      throw error;
    }
  }

  return {
    embedded: false,
    query: async (text, values) => (await pool.query(text, values)).rows,
    transaction: (work) => within(BEGIN, work),
    snapshot: (work) => within(BEGIN_SNAPSHOT, work),
    close: () => pool.end(),
  };
}

const sqlOn = (client: pg.PoolClient): Sql => ({
  query: async (text, values) => (await client.query(text, values)).rows,
  script: async (text) => void (await client.query(text)),
  copy: (target, data) => pipeline([data], client.query(copyStreams.from(`copy ${target} from stdin (format binary)`))),
});

/** Never the password. */
function addressOf(url: string): string {
  const host = URL.canParse(url) ? new URL(url).host : "";
  return host === "" ? "" : ` at ${host}`;
}
