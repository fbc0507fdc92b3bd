import { parseCheckpoint } from "../evidence/checkpoint.js";
import { SUPERSEDED } from "../model/intake.js";
import type { Database, Sql } from "./database.js";
import { readLogHead } from "./log.js";

/** What a few single rows tell, however much the ledger holds. */
export interface LedgerPulse {
  records: number;
  /** Records that a producer sent again, and that were stored only once. */
  resent: number;
  quarantined: number;
  events: number;
  batches: number;
  checkpoint: { origin: string; size: number; signed_at: Date | null } | null;
  sinks: SinkStatus[];
}

export interface LedgerStatus extends LedgerPulse {
  steps: number;
  sessions: number;
  verdicts: Record<string, number>;
  outcomes: Record<string, number>;
  findings: Record<string, number>;
  quarantine: Record<string, number>;
  /** `next` is null for a stream that will have no more records. */
  streams: { name: string; next: number | null; updated_at: Date }[];
  files: number;
}

/** In events: delivered + set_aside + filtered + waiting = offered. `items` counts the lines or spans sent. */
export interface SinkStatus {
  name: string;
  offered: number;
  delivered: number;
  set_aside: number;
  filtered: number;
  waiting: number;
  items: number;
  lag_seconds: number;
  /** A worker is delivering to it, or trying to. */
  active: boolean;
  held: boolean;
  failing_since: Date | null;
  last_error: string | null;
  last_error_at: Date | null;
}

export const readStatus = (database: Database): Promise<LedgerStatus> =>
  database.snapshot(async (sql) => {
    const counts = async (text: string) =>
      Object.fromEntries(
        (await sql.query<{ name: string; count: number }>(text)).map(({ name, count }) => [name, count]),
      );
    const { steps = 0, files = 0 } = await counts(
      `select 'steps' as name, coalesce(sum(steps), 0)::bigint as count from ledger.sessions
       union all select 'files', count(*) from ledger.streams where name like 'file:%' and next is not null`,
    );
    const verdicts = await counts(
      "select verdict as name, count(*) from ledger.sessions where verdict is not null group by 1 order by 1",
    );
    return {
      ...(await readPulse(sql)),
      steps,
      files,
      sessions: Object.values(verdicts).reduce((sum, count) => sum + count, 0),
      verdicts,
      outcomes: await counts(
        `select o.key as name, sum(o.value::bigint)::bigint as count
         from ledger.sessions, json_each_text(outcomes::json) o group by 1 order by 1`,
      ),
      findings: await counts("select rule as name, count(*) from acs.findings group by 1 order by 1"),
      quarantine: await counts("select code as name, count(*) from ledger.quarantine group by 1 order by 1"),
      streams: await sql.query(
        `select name, nullif(next, $1) as next, updated_at from ledger.streams
         where name not like 'file:%' and next is not null order by 1`,
        [SUPERSEDED],
      ),
    };
  });

export async function readPulse(sql: Sql): Promise<LedgerPulse> {
  const [totals] = await sql.query<LedgerPulse>(
    "select records, resent, quarantined, events, batches from ledger.head",
  );
  if (!totals) throw new Error("the table ledger.head has lost its row");
  const { note, signed_at } = await readLogHead(sql);
  const signed = note && parseCheckpoint(note);
  const checkpoint = signed ? { origin: signed.origin, size: signed.size, signed_at } : null;
  return { ...totals, checkpoint, sinks: await readSinks(sql) };
}

const readSinks = (sql: Sql): Promise<SinkStatus[]> =>
  sql.query(
    `select name, h.events as offered, delivered, set_aside, filtered,
       h.events - delivered - set_aside - filtered as waiting, items,
       coalesce(ceil(extract(epoch from now() - b.received_at)), 0)::bigint as lag_seconds,
       holder is not null and lease_until > now() as active, held, failing_since, last_error, last_error_at
     from ledger.sinks s cross join ledger.head h left join ledger.batches b on b.seq = s.seq order by 1`,
  );
