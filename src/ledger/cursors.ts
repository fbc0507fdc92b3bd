import type { Database } from "./database.js";

export const LEASE_MS = 8000;

export interface Position {
  seq: number;
  event: number;
}

export interface Cursor extends Position {
  bookmark: string | null;
  delivered: number;
}

/** Gives a sink that the ledger has not met its cursor. What `startsNow` passes over counts as filtered. */
export async function registerSink(database: Database, sink: string, startsNow: boolean): Promise<void> {
  await database.query(
    `insert into ledger.sinks (name, seq, filtered) select $1, batches * $2, events * $2 from ledger.head
     on conflict do nothing`,
    [sink, Number(startsNow)],
  );
}

export interface Leased extends Cursor {
  /** How many sinks the least busy worker that wants this one has. */
  bidder_sinks: number | null;
}

/**
 * Takes or renews the right to deliver to a sink, unless another worker has it.
 * The lease only saves duplicate work: the cursor itself moves by compare-and-set.
 */
export async function leaseSink(database: Database, sink: string, holder: string): Promise<Leased | undefined> {
  const [cursor] = await database.query<Leased>(
    `update ledger.sinks set holder = $2, lease_until = now() + $3 * interval '1 ms'
     where name = $1 and ($4 or holder is null or holder = $2 or lease_until < now())
     returning seq, event, bookmark, delivered,
       case when bid_until > now() and bidder <> $2 then bidder_sinks end as bidder_sinks`,
    [sink, holder, LEASE_MS, database.embedded],
  );
  return cursor;
}

/** Offers to take a sink over, unless a worker with fewer sinks has. */
export async function bidForSink(database: Database, sink: string, bidder: string, sinks: number): Promise<void> {
  await database.query(
    `update ledger.sinks set bidder = $2, bidder_sinks = $3, bid_until = now() + $4 * interval '1 ms'
     where name = $1 and (bidder = $2 or bid_until is null or bid_until < now() or bidder_sinks > $3)`,
    [sink, bidder, sinks, LEASE_MS / 2],
  );
}

/** Ends a lease, in favour of the bidder if there is one. */
export async function releaseSink(database: Database, sink: string, holder: string): Promise<void> {
  await database.query(
    `update ledger.sinks set holder = case when bid_until > now() and bidder <> $2 then bidder end,
       lease_until = bid_until, bid_until = null
     where name = $1 and holder = $2`,
    [sink, holder],
  );
}

export interface Standing extends Position {
  held: boolean;
  last_error: string | null;
  /** How long the sink has been failing, and how long ago it last did, by the database's clock. */
  failing_ms: number | null;
  error_age_ms: number | null;
}

export async function standingOf(database: Database, sink: string): Promise<Standing | undefined> {
  const [standing] = await database.query<Standing>(
    `select seq, event, held, last_error, (extract(epoch from now() - failing_since) * 1000)::bigint as failing_ms,
       (extract(epoch from now() - last_error_at) * 1000)::bigint as error_age_ms
     from ledger.sinks where name = $1`,
    [sink],
  );
  return standing;
}

/** `count` of the events from here to the last were refused. More than one only if the backend did not say which. */
export interface SetAside extends Position {
  last_seq: number;
  last_event: number;
  count: number;
  reason: string;
}

export interface Progress {
  delivered: number;
  filtered: number;
  items: number;
  setAside: SetAside[];
}

export const countOf = (setAside: SetAside[]): number => setAside.reduce((sum, { count }) => sum + count, 0);

/**
 * False if another worker moved the cursor first, or if the batches that were read are no longer the ledger's: after a
 * restore, others have their numbers. `times` are those of the batches from `from.seq` on.
 */
export async function advanceCursor(
  database: Database,
  sink: string,
  from: Position,
  to: Cursor,
  times: number[],
  progress: Progress,
) {
  const { delivered, filtered, items, setAside } = progress;
  const moved = await database.query(
    `with moved as (
       update ledger.sinks set seq = $4, event = $5, bookmark = $6, delivered = delivered + $7, filtered = filtered + $8,
         items = items + $9, set_aside = set_aside + $10, held = false, failing_since = null,
         last_error = coalesce($12, last_error), last_error_at = case when $12 is null then last_error_at else now() end
       where name = $1 and seq = $2 and event = $3 and $13::bigint[] = array(
         select (extract(epoch from received_at) * 1000)::bigint from ledger.batches
         where seq >= $2 and seq < $2 + cardinality($13::bigint[]) order by seq)
       returning name),
     noted as (
       insert into ledger.set_aside (sink, seq, event, last_seq, last_event, count, reason) select name, a.* from moved,
         json_to_recordset($11::text::json)
           as a(seq bigint, event integer, last_seq bigint, last_event integer, count integer, reason text))
     select from moved`,
    [
      ...[sink, from.seq, from.event, to.seq, to.event, to.bookmark, delivered, filtered, items],
      countOf(setAside),
      JSON.stringify(setAside),
      setAside.at(-1)?.reason ?? null,
      times,
    ],
  );
  return moved.length > 0;
}

export async function noteSinkError(database: Database, sink: string, holder: string, reason: string, held: boolean) {
  await database.query(
    `update ledger.sinks set last_error = $3, last_error_at = now(), held = $4,
       failing_since = coalesce(failing_since, now())
     where name = $1 and holder = $2`,
    [sink, holder, reason, held],
  );
}

/** For a sink with nothing waiting, whose trouble no delivery will end. */
export async function noteSinkWell(database: Database, sink: string): Promise<void> {
  await database.query("update ledger.sinks set held = false, failing_since = null where name = $1", [sink]);
}

/** The next rows after `afterId`, up to `lastId`, whose events are still set aside. */
export const openSetAside = (database: Database, sink: string, afterId: number, lastId: number) =>
  database.query<SetAside & { id: number }>(
    `select id, seq, event, coalesce(last_seq, seq) as last_seq, coalesce(last_event, event) as last_event, count, reason
     from ledger.set_aside a where sink = $1 and id > $2 and id <= $3 and count > 0
       and not exists (select from ledger.set_aside where settles = a.id) order by id limit 500`,
    [sink, afterId, lastId],
  );

export const lastSetAsideId = async (database: Database): Promise<number> =>
  (await database.query<{ id: number | null }>("select max(id) as id from ledger.set_aside"))[0]?.id ?? 0;

/** What became of a row's events when they were sent again. The three counts add up to the row's. */
export interface Settlement {
  id: number;
  delivered: number;
  filtered: number;
  refused: number;
  items: number;
  reason: string;
}

/** Corrects the sink's counts. A row that another process settled first is not counted twice. */
export async function settleSetAside(database: Database, sink: string, settlements: Settlement[]): Promise<void> {
  await database.query(
    `with given as (
       select * from json_to_recordset($2::text::json)
         as g(id bigint, delivered integer, filtered integer, refused integer, items integer, reason text)),
     settled as (
       insert into ledger.set_aside (sink, seq, event, last_seq, last_event, count, reason, settles)
       select sink, seq, event, last_seq, last_event, g.refused, g.reason, id from given g join ledger.set_aside using (id)
       order by id on conflict (settles) do nothing returning settles as id),
     total as (
       select coalesce(sum(delivered), 0) as delivered, coalesce(sum(filtered), 0) as filtered,
         coalesce(sum(items), 0) as items from given join settled using (id))
     update ledger.sinks s set delivered = s.delivered + t.delivered, filtered = s.filtered + t.filtered,
       items = s.items + t.items, set_aside = s.set_aside - t.delivered - t.filtered from total t where name = $1`,
    [sink, JSON.stringify(settlements)],
  );
}

export async function batchCount(database: Pick<Database, "query">): Promise<number> {
  return (await database.query<{ batches: number }>("select batches from ledger.head"))[0]?.batches ?? 0;
}

/** The batches that can hold events of a session; undefined if the ledger has no such session. */
export async function batchesOf(database: Database, sessionId: string): Promise<number[] | undefined> {
  const [session] = await database.query<{ key: number }>("select key from ledger.sessions where id = $1", [sessionId]);
  if (!session) return undefined;
  const rows = await database.query<{ seq: number }>(
    `select seq from ledger.batches where id = any(array(select batch from ledger.trails where session_key = $1
       union select batch from ledger.lone_events where session_id = $2))
     union select seq from ledger.notices where session_id = $2`,
    [session.key, sessionId],
  );
  return rows.map(({ seq }) => seq);
}

export async function firstBatchSince(database: Database, time: number): Promise<number | undefined> {
  const [row] = await database.query<{ seq: number | null }>(
    "select min(seq) as seq from ledger.batches where received_at >= $1",
    [new Date(time)],
  );
  return row?.seq ?? undefined;
}
