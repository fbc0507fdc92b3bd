import { PulseSweep } from "../audit/pulse.js";
import type { Sql } from "./database.js";
import { pages } from "./pages.js";
import type { StoredSession } from "./sessions.js";
import { rowFrom, STORED_STEPS, type StoredStep } from "./step-rows.js";

const PAGE_ROWS = 4000;

/** Works out these sessions' pulses from their stored rows, a page at a time. */
export async function settlePulses(sql: Sql, sessions: StoredSession[]): Promise<void> {
  if (sessions.length === 0) return;
  const sweeps = new Map(sessions.map(({ key }) => [key, new PulseSweep()]));
  // The rows that `pulseRowsOf` gives, and pings that had no answer.
  const inOrder = `select * from (
      select *, row_number() over (partition by session_key, pair, failure is null order by at, attempt) as place
      from (${STORED_STEPS} where s.session_key = any($1::bigint[]) and (s.failure is not null or k.type = 'ping')) s
    ) s where failure is null or place = 1 order by at`;
  for await (const rows of pages<StoredStep>(sql, inOrder, [[...sweeps.keys()]], PAGE_ROWS))
    for (const row of rows) sweeps.get(row.session_key)?.take(rowFrom(row));
  for (const { key, session } of sessions) sweeps.get(key)?.settle(session);
}
