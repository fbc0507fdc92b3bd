import type { Warrant } from "./custody.js";
import type { Database, Sql } from "./database.js";
import { spanOf } from "./evidence.js";
import type { QuarantineId } from "./quarantine.js";

type Reader = Pick<Sql, "query">;

export interface Erasure {
  id: string;
  seq: number;
  session_id: string;
  /** No message that was erased is dated later than this, nor is the erasure. */
  until: Date;
}

/** Also keeps any other erasure from beginning until the transaction ends. */
export const erasuresSince = (sql: Sql, seq: number) =>
  sql.query<Erasure>("select * from ledger.erasures_since($1)", [seq]);

/** Those of these SHA-256 digests, in hex, that are of an erased request id or quarantined record. */
export async function erasedMarks(sql: Reader, marks: string[]): Promise<Set<string>> {
  const rows = await sql.query<{ hex: string }>(
    "select hex from unnest($1::text[]) hex where exists (select from ledger.erased_marks where mark = decode(hex, 'hex'))",
    [marks],
  );
  return new Set(rows.map(({ hex }) => hex));
}

/** The marks that erasing these sessions would add for their request ids. */
export async function requestMarks(sql: Reader, ids: string[]): Promise<Set<string>> {
  const rows = await sql.query<{ hex: string }>(
    `select encode(sha256(convert_to(pair::text, 'utf8')), 'hex') as hex from ledger.steps
     where session_key = any(array(select key from ledger.sessions where id = any($1::text[])))`,
    [ids],
  );
  return new Set(rows.map(({ hex }) => hex));
}

/** By the parent's word, where the Guardian decided on it and its signature is not wrong. */
export async function subagentsOf(sql: Reader, ids: string[]): Promise<string[]> {
  const rows = await sql.query<{ id: string }>(
    `select distinct child.id from ledger.steps s join ledger.step_kinds k on k.id = s.kind
     join ledger.sessions child on child.id = s.subagent
     where s.session_key = any(array(select key from ledger.sessions where id = any($1::text[])))
       and k.decision is not null and k.signature is distinct from 'invalid' and not ledger.is_erased(child.id)`,
    [ids],
  );
  return rows.map(({ id }) => id);
}

export const sessionsSharingWith = (sql: Reader, ids: string[]) =>
  sql.query<{ session_id: string; records: number }>(
    "select session_id, count(*) as records from ledger.shared_with($1::text[]) group by 1 order by 1",
    [ids],
  );

/** The sinks that have not been sent all of these sessions' events. */
export async function sinksBehind(sql: Reader, ids: string[]): Promise<string[]> {
  const rows = await sql.query<{ name: string }>(
    `select name from ledger.sinks
     where seq <= (select max(last_seq) from ledger.session_spans where id = any($1::text[])) order by name`,
    [ids],
  );
  return rows.map(({ name }) => name);
}

export const beginErasure = (database: Database, ids: string[], damaged: string[], shared: boolean, warrant: Warrant) =>
  database.transaction((sql) =>
    sql.query("select ledger.begin_erasure($1::text[], $2::text[], $3, $4, $5)", [
      ids,
      damaged,
      shared,
      warrant.reason,
      warrant.by,
    ]),
  );

/** One at a time, or of two erasers that rewrite one row, the later would put the other's session back. */
export const rewriting = <Result>(database: Database, work: (sql: Sql) => Promise<Result>): Promise<Result> =>
  database.transaction(async (sql) => {
    await sql.query("select pg_advisory_xact_lock(hashtext('acs-trail rewriting'))");
    return work(sql);
  });

export interface SessionBlock {
  batch: number;
  block: number;
  /** One of the session's records there. */
  n: number;
  slots: number[];
}

export const blocksOf = (sql: Reader, id: string) =>
  sql.query<SessionBlock>(
    `select batch, block, min(n) as n, array_agg(slot) as slots from ledger.records
     where session_key = (select key from ledger.sessions where id = $1) group by 1, 2 order by 1, 2`,
    [id],
  );

export async function loneEventBatches(sql: Reader, id: string): Promise<number[]> {
  const rows = await sql.query<{ batch: number }>("select batch from ledger.lone_events where session_id = $1", [id]);
  return rows.map(({ batch }) => batch);
}

export async function blockBody(sql: Sql, { batch, block }: SessionBlock): Promise<Buffer | undefined> {
  const [row] = await sql.query<{ body: Buffer }>(
    "select body from ledger.blocks where batch = $1 and block = $2 and received_at between $3 and $4",
    [batch, block, ...(await spanOf(sql, [batch]))],
  );
  return row?.body;
}

export async function eventsBody(sql: Sql, batch: number): Promise<Buffer | undefined> {
  const [row] = await sql.query<{ body: Buffer }>(
    "select body from ledger.events where batch = $1 and batch_at between $2 and $3",
    [batch, ...(await spanOf(sql, [batch]))],
  );
  return row?.body;
}

export const rewriteBlock = (sql: Sql, id: string, { n }: SessionBlock, body: Buffer) =>
  sql.query("select ledger.rewrite_block($1, $2, $3)", [id, n, body]);

export const rewriteEvents = (sql: Sql, id: string, batch: number, n: number | null, body: Buffer) =>
  sql.query("select ledger.rewrite_events($1, $2, $3, $4)", [id, batch, n, body]);

export interface MemoryEntry {
  stream: string;
  key: string;
  value: string;
}

/** The entries that have the id as a JSON string, and the pieces of lines that are still on their way. */
export const memoryNear = (sql: Reader, id: string) =>
  sql.query<MemoryEntry>(
    "select * from ledger.stream_memory where key like 'part:%' or strpos(value, to_json($1::text)::text) > 0",
    [id],
  );

export async function rewriteMemory(sql: Reader, id: string, old: MemoryEntry, value: string): Promise<boolean> {
  const values = [id, old.stream, old.key, old.value, value];
  return (await sql.query("select where ledger.rewrite_memory($1, $2, $3, $4, $5)", values)).length > 0;
}

export const eraseQuarantine = (database: Database, id: string, places: QuarantineId[], { reason, by }: Warrant) =>
  database.transaction((sql) =>
    sql.query("select ledger.erase_quarantine($1, $2::bigint[], $3::integer[], $4, $5)", [
      id,
      places.map(([batch]) => batch),
      places.map(([, n]) => n),
      reason,
      by,
    ]),
  );

/** For the embedded store: rewrites every table and ends the WAL's file, so that no old row or sampled value stays. */
export async function purgeDeadRows(database: Database): Promise<void> {
  // ANALYZE keeps the old samples of a table that has become empty.
  await database.query(`delete from pg_statistic
    where starelid in (select oid from pg_class where relnamespace = 'ledger'::regnamespace)`);
  for (const statement of ["analyze", "vacuum full", "select pg_switch_wal()", "checkpoint"])
    await database.query(statement);
}
