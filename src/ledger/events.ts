import { parseLeaf } from "../evidence/anchor.js";
import type { StoredEvent } from "../evidence/events.js";
import type { Event } from "../model/event.js";
import { expand } from "./compression.js";
import { readExpiries } from "./custody.js";
import type { Database } from "./database.js";

/** Compressed; about ten times as much once expanded. */
const READ_BYTES = 256 * 1024;
const EXPIRED_AT_ONCE = 50_000;

export const eventsOf = (body: Buffer): StoredEvent[] => JSON.parse(expand(body).toString());

export interface BatchEvents {
  time: number;
  /** Undefined keeps the place of an event that was erased or has expired. */
  events: (Event | undefined)[];
}

/** The events of up to `most` batches from `seq` on, as many as make one good read. Empty if there are none yet. */
export async function readEvents(database: Database, seq: number, most = 500): Promise<BatchEvents[]> {
  // Sinks poll this, so it must not plan and lock every day's partition.
  const [span] = await database.query<{ since: Date; until: Date; count: number }>(
    `select min(received_at) as since, max(received_at) as until, count(*)
     from (select received_at from ledger.batches where seq >= $1 order by seq limit $2) next`,
    [seq, most],
  );
  if (!span?.count) return [];
  const rows = await database.query<{ seq: number; received_at: Date; body: Buffer | null; leaf: string | null }>(
    `select seq, received_at, body, case when body is null then leaf end as leaf from (
       select *, sum(length(body)) over (order by seq rows between unbounded preceding and 1 preceding) as before
       from (select seq, received_at, leaf, (select body from ledger.events
           where batch = b.id and batch_at = b.received_at and batch_at between $4 and $5)
         from ledger.batches b where seq >= $1 order by seq limit $3) next) sized
     where coalesce(before, 0) < $2 order by seq`,
    [seq, READ_BYTES, span.count, span.since, span.until],
  );
  const custody = rows.some(({ body }) => !body) ? await readExpiries(database) : undefined;
  const batches: BatchEvents[] = [];
  let expired = 0;
  for (const row of rows) {
    if (row.seq !== seq + batches.length || expired > EXPIRED_AT_ONCE) break;
    const time = row.received_at.getTime();
    if (row.body) {
      batches.push({ time, events: eventsOf(row.body).map((event) => (event.kind === "erased" ? undefined : event)) });
      continue;
    }
    const leaf = parseLeaf(row.leaf ?? "");
    if (!leaf || !custody?.expiryOf({ seq: row.seq, time })) break;
    expired += leaf.counts[2];
    batches.push({ time, events: Array.from({ length: leaf.counts[2] }) });
  }
  if (batches.length === 0 && rows.length > 0)
    throw new Error(`the events of batch ${seq} are missing from the ledger`);
  return batches;
}
