import { randomUUID } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Database, Sql } from "./database.js";

export const QUERY_CANCELED = "57014";
const CANCEL = "select pg_cancel_backend(pid) from pg_stat_activity where application_name = $1";

interface Limits {
  signal: AbortSignal;
  /** The server ends a statement after this long, should this process not. */
  limitMs: number;
}

/** The same database, whose reads end once `signal` is aborted. */
export const stoppable = (database: Database, limits: Limits): Database => ({
  ...database,
  snapshot: (work) => stoppableSnapshot(database, limits, work),
  query: (text, values) => stoppableSnapshot(database, limits, (sql) => sql.query(text, values)),
});

function stoppableSnapshot<Result>(
  database: Database,
  { signal, limitMs }: Limits,
  work: (sql: Sql) => Promise<Result>,
): Promise<Result> {
  return database.snapshot(async (sql) => {
    const query: Sql["query"] = async (text, values) => {
      // The embedded store answers without leaving this thread, which would otherwise see no timer and no socket.
      if (database.embedded) await nextTurn();
      signal.throwIfAborted();
      return sql.query(text, values);
    };
    if (database.embedded) return work({ ...sql, query });

    // Known by a name and not by its process id, as a select would take the snapshot before `work` has its locks.
    const name = `acs-trail read ${randomUUID()}`;
    await sql.script(
      `set local application_name = '${name}';
       set local statement_timeout = ${Math.ceil(limitMs)};
       set local idle_in_transaction_session_timeout = ${Math.ceil(limitMs)}`,
    );
    let cancelling: Promise<unknown> | undefined;
    const cancel = () => {
      cancelling = database.query(CANCEL, [name]).catch(() => {});
    };
    signal.addEventListener("abort", cancel);
    try {
      return await work({ ...sql, query });
    } finally {
      signal.removeEventListener("abort", cancel);
      // Once the connection is given back, a late cancellation would hit another's statement.
      await cancelling;
    }
  });
}
