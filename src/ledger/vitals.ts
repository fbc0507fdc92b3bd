import type { Database } from "./database.js";
import { type LedgerPulse, readPulse } from "./status.js";

/** In seconds, by the database's clock. */
interface Ages {
  checkpoint: number | null;
  /** Of the oldest batch that no checkpoint covers. */
  unanchored: number | null;
}

export interface Vitals extends LedgerPulse {
  ages: Ages | undefined;
  /** The latest notice of each name within the last day. */
  notices: { name: string; age: number }[];
}

/** Reads single rows and one day's notices, so it costs the same whatever the ledger holds. */
export const readVitals = (database: Database, limitMs: number): Promise<Vitals> =>
  database.snapshot(async (sql) => {
    await sql.query("select set_config('statement_timeout', $1, true)", [String(limitMs)]);
    const pulse = await readPulse(sql);
    const [ages] = await sql.query<Ages>(
      `select extract(epoch from now() - signed_at)::float8 as checkpoint,
         (select extract(epoch from now() - received_at)::float8 from ledger.batches where seq = $1) as unanchored
       from ledger.log_head`,
      [pulse.checkpoint?.size ?? 0],
    );
    const notices = await sql.query<Vitals["notices"][number]>(
      `select name, extract(epoch from now() - max(at))::float8 as age from ledger.notices
       where at > now() - interval '1 day' group by name`,
    );
    return { ...pulse, ages, notices };
  });
