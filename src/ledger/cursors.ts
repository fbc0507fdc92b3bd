import type { Event } from "../model/event.js";
import { expand } from "./compression.js";
import type { Database } from "./database.js";

export const LEASE_MS = 8000;

export interface Position {
  seq: number;
  event: number;
}

export interface Cursor extends Position {
  bookmark: string | null;
}

/**
 * Takes or renews the right to deliver to a sink, unless another worker has it. A new sink starts at the first event.
 * The lease only saves duplicate work: the cursor itself moves by compare-and-set.
 */
export async function leaseSink(database: Database, sink: string, holder: string): Promise<Cursor | undefined> {
  const [cursor] = await database.query<Cursor>(
    `insert into ledger.sinks as s (name, holder, lease_until) values ($1, $2, now() + $3 * interval '1 ms')
     on conflict (name) do update set holder = excluded.holder, lease_until = excluded.lease_until
       where $4 or s.holder is null or s.holder = excluded.holder or s.lease_until < now()
     returning seq, event, bookmark`,
    [sink, holder, LEASE_MS, database.embedded],
  );
  return cursor;
}

export async function releaseSink(database: Database, sink: string, holder: string): Promise<void> {
  await database.query("update ledger.sinks set holder = null where name = $1 and holder = $2", [sink, holder]);
}

export async function cursorOf(database: Database, sink: string): Promise<Position | undefined> {
  return (await database.query<Position>("select seq, event from ledger.sinks where name = $1", [sink]))[0];
}

export interface Progress {
  delivered: number;
  filtered: number;
  items: number;
  setAside: (Position & { count: number; reason: string })[];
}

/** False if another worker moved the cursor first. */
export async function advanceCursor(database: Database, sink: string, from: Position, to: Cursor, progress: Progress) {
  const { delivered, filtered, items, setAside } = progress;
  const moved = await database.query(
    `with moved as (
       update ledger.sinks set seq = $4, event = $5, bookmark = $6, delivered = delivered + $7, filtered = filtered + $8,
         items = items + $9, set_aside = set_aside + $10, held = false
       where name = $1 and seq = $2 and event = $3 returning name),
     noted as (
       insert into ledger.set_aside (sink, seq, event, count, reason) select name, a.* from moved,
         json_to_recordset($11::text::json) as a(seq bigint, event integer, count integer, reason text))
     select from moved`,
    [
      ...[sink, from.seq, from.event, to.seq, to.event, to.bookmark, delivered, filtered, items],
      setAside.reduce((sum, { count }) => sum + count, 0),
      JSON.stringify(setAside),
    ],
  );
  return moved.length > 0;
}

export async function noteSinkError(database: Database, sink: string, reason: string, held: boolean): Promise<void> {
  await database.query("update ledger.sinks set last_error = $2, last_error_at = now(), held = $3 where name = $1", [
    sink,
    reason,
    held,
  ]);
}

export async function batchCount(database: Pick<Database, "query">): Promise<number> {
  return (await database.query<{ batches: number }>("select batches from ledger.head"))[0]?.batches ?? 0;
}

/** Compressed; about ten times as much once expanded. */
const READ_BYTES = 256 * 1024;

/** The events of the batches from `seq` on, as many as make one good read. Empty if there are none yet. */
export async function readEvents(database: Database, seq: number): Promise<Event[][]> {
  const rows = await database.query<{ seq: number; body: Buffer }>(
    `select seq, body from (
       select seq, body, sum(length(body)) over (order by seq) - length(body) as before
       from (select b.seq, e.body from ledger.batches b join ledger.events e on e.batch = b.id
         where b.seq >= $1 order by b.seq limit 500) next) sized
     where before < $2 order by seq`,
    [seq, READ_BYTES],
  );
  const unbroken = rows.filter((row, index) => row.seq === seq + index);
  if (unbroken.length === 0 && rows.length > 0)
    throw new Error(`the events of batch ${seq} are missing from the ledger`);
  return unbroken.map(({ body }) => JSON.parse(expand(body).toString()));
}
