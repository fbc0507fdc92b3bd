import { parseCheckpoint } from "../evidence/checkpoint.js";
import type { Database } from "./database.js";
import { readLogHead } from "./log.js";
import { readSinks, type SinkStatus } from "./status.js";

/** How the ledger is doing. Ages are in seconds, by the database's clock. */
export interface Vitals {
  records: number;
  quarantined: number;
  batches: number;
  unanchoredBatches: number;
  /** Of the oldest batch that no checkpoint covers; 0 if there is none. */
  unanchoredAge: number;
  checkpointAge: number | null;
  sinks: SinkStatus[];
  /** The latest notice of each name within the last day. */
  notices: { name: string; age: number }[];
}

/** Reads single rows and one day's notices, so it costs the same whatever the ledger holds. */
export const readVitals = (database: Database, limitMs: number): Promise<Vitals> =>
  database.snapshot(async (sql) => {
    await sql.query("select set_config('statement_timeout', $1, true)", [String(limitMs)]);
    const { note, batches } = await readLogHead(sql);
    const signed = (note && parseCheckpoint(note)?.size) || 0;
    const [totals] = await sql.query<Vitals>(
      `select records, quarantined, batches,
         (select extract(epoch from now() - signed_at)::float8 from ledger.log_head) as "checkpointAge",
         coalesce((select extract(epoch from now() - received_at)::float8 from ledger.batches where seq = $1), 0)
           as "unanchoredAge"
       from ledger.head`,
      [signed],
    );
    if (!totals) throw new Error("the table ledger.head has lost its row");
    return {
      ...totals,
      unanchoredBatches: batches - signed,
      sinks: await readSinks(sql),
      notices: await sql.query(
        `select name, extract(epoch from now() - max(at))::float8 as age from ledger.notices
         where at > now() - interval '1 day' group by name`,
      ),
    };
  });
