import { GROUP_SIZE, HASH_BYTES, type QuarantineEntry } from "../evidence/anchor.js";
import type { BatchPlace, StoredNotice } from "../evidence/custody.js";
import { framesOf } from "./blocks.js";
import { type Sql, sqlState } from "./database.js";
import { pages } from "./pages.js";
import { pagesWithBytes, SMALL_BYTES_ONLY, type WithBytes } from "./quarantine-bytes.js";
import { unpackSession } from "./session-state.js";
import { STORED_STEPS, type StoredStep } from "./steps.js";

// Reads for `verify` and `bundle`. Nothing that they return is trusted.

/** A read failed on a value that no worker writes, or on a table or column that is gone or of another type. */
export const isMisshapen = (error: unknown): boolean => /^(22|42(P01|703|804|883))/.test(sqlState(error));

export interface BatchRow {
  id: number;
  seq: number;
  received_at: Date;
  leaf: string;
  session_tags: Buffer;
}

const BATCH = "id, seq, received_at, leaf, session_tags";

export const batchPages = (sql: Sql) =>
  pages<BatchRow>(sql, `select ${BATCH} from ledger.batches order by seq`, [], 500);

export const batchesById = (sql: Sql, ids: number[]) =>
  sql.query<BatchRow & { anchor_groups: Buffer }>(
    `select ${BATCH}, anchor_groups from ledger.batches where id = any($1::bigint[])`,
    [ids],
  );

export async function batchPlaces(sql: Sql, ids: number[]): Promise<Map<number, BatchPlace>> {
  const rows = await sql.query<BatchRow>(
    "select id, seq, received_at from ledger.batches where id = any($1::bigint[])",
    [ids],
  );
  return new Map(rows.map(({ id, seq, received_at: at }) => [id, { seq, time: Number(at) }]));
}

export const noticesOf = (sql: Sql, seqs: number[]) =>
  sql.query<StoredNotice>("select * from ledger.notices where seq = any($1::bigint[])", [seqs]);

export const countNotices = async (sql: Sql): Promise<number> =>
  (await sql.query<{ count: number }>("select count(*) from ledger.notices"))[0]?.count ?? 0;

/** The anchor hashes of each of these groups, in the order asked. */
export async function anchorGroups(sql: Sql, wanted: { batch: number; group: number }[]): Promise<Buffer[]> {
  const rows = await sql.query<{ hashes: Buffer | null }>(
    `select (select substring(anchor_hashes from place * $3 + 1 for $3) from ledger.batches where id = batch) as hashes
     from unnest($1::bigint[], $2::integer[]) with ordinality as wanted(batch, place, n) order by n`,
    [wanted.map(({ batch }) => batch), wanted.map(({ group }) => group), GROUP_SIZE * HASH_BYTES],
  );
  return rows.map(({ hashes }) => hashes ?? Buffer.alloc(0));
}

/** When the first and the last of these batches were written. Given these, a query plans and locks few partitions. */
export async function spanOf(sql: Pick<Sql, "query">, batches: number[]): Promise<(string | null)[]> {
  const [span] = await sql.query<{ since: string | null; until: string | null }>(
    "select min(received_at)::text as since, max(received_at)::text as until from ledger.batches where id = any($1::bigint[])",
    [batches],
  );
  return [span?.since ?? null, span?.until ?? null];
}

export async function* eventBodies(sql: Sql, batches: number[]) {
  yield* pages<{ batch: number; body: Buffer }>(
    sql,
    "select batch, body from ledger.events where batch = any($1::bigint[]) and batch_at between $2 and $3",
    [batches, ...(await spanOf(sql, batches))],
    25,
  );
}

export interface QuarantineRow extends Omit<QuarantineEntry, "receivedAt">, WithBytes {
  received_at: Date;
}

export async function* quarantineRows(sql: Sql, batches: number[]) {
  yield* pagesWithBytes<QuarantineRow>(
    sql,
    `select ${SMALL_BYTES_ONLY}, received_at, origin, code, reason, size, encode(sha256, 'hex') as sha256
     from ledger.quarantine where batch = any($1::bigint[]) and batch_at between $2 and $3 order by batch, n`,
    [batches, ...(await spanOf(sql, batches))],
  );
}

/** Null leaves that end of the range open. */
export const sentCheckpoints = (sql: Sql, from: number | null, below: number | null) =>
  sql.query<{ size: number; origin: string; note: string }>(
    "select * from ledger.checkpoints where ($1::bigint is null or size >= $1) and ($2::bigint is null or size < $2)",
    [from, below],
  );

export const readTotals = async (sql: Sql) =>
  (await sql.query<Record<"batches" | "records" | "quarantined" | "events", number>>("select * from ledger.head"))[0];

/** The tables that hold rows of no session, batch, agent or host. */
export async function tablesWithOrphans(sql: Sql): Promise<string[]> {
  const orphans = (table: string, parent: string, link: string) =>
    `select '${table}' as name where exists (select from ledger.${table} t
       where not exists (select from ledger.${parent} p where ${link}))`;
  const rows = await sql.query<{ name: string }>(
    [
      ...["trails", "steps", "findings"].map((table) => orphans(table, "sessions", "p.key = t.session_key")),
      `select 'steps' where exists (select from ledger.steps, unnest(array[agent_key, host_key]) as actor
         where actor is not null and not exists (select from ledger.step_actors where id = actor))`,
      orphans("blocks", "batches", "p.id = t.batch"),
      ...["events", "quarantine"].map((table) =>
        orphans(table, "batches", "p.id = t.batch and p.received_at = t.batch_at"),
      ),
    ].join(" union all "),
  );
  return rows.map(({ name }) => name);
}

export interface SessionRow {
  key: number;
  id: string;
  records: number;
  steps: number;
  reported_failures: number | null;
  sealed: boolean;
  agent_id: string | null;
  first_at: Date | null;
  last_at: Date | null;
  verdict: string | null;
  outcomes: string | null;
  head: string | null;
  trail: string | null;
}

/** All sessions, or those with these ids. */
export const sessionPages = (sql: Sql, ids: string[] | undefined) =>
  pages<SessionRow>(
    sql,
    `select key, id, records, steps, reported_failures, sealed, agent_id, first_at, last_at, verdict, outcomes,
       encode(chain_head, 'hex') as head, encode(trail, 'hex') as trail
     from ledger.sessions ${ids ? "where id = any($1::text[])" : ""} order by key`,
    ids ? [ids] : [],
    2000,
  );

/** The sessions' parents, as a lead to follow and no more: the worker's state is not evidence. */
export async function spawnersOf(sql: Sql, ids: string[]): Promise<string[]> {
  const rows = await sql.query<{ state: Buffer | null }>(
    "select state from ledger.sessions where id = any($1::text[])",
    [ids],
  );
  return rows.flatMap(({ state }) => {
    try {
      const id: unknown = state && unpackSession(state).session.spawner?.sessionId;
      return typeof id === "string" ? [id] : [];
    } catch {
      return [];
    }
  });
}

export interface RecordRow {
  session_key: number;
  batch: number;
  n: number;
  block: number;
  slot: number;
  digest: string;
  sealed: boolean | null;
  head: string | null;
}

/** In the order of the blocks, which within each session is also the order of its trail. */
export const recordPages = (sql: Sql, sessionKeys: number[]) =>
  pages<RecordRow>(
    sql,
    `select session_key, batch, n, block, slot, encode(digest, 'hex') as digest, sealed, encode(chain_head, 'hex') as head
     from ledger.records where session_key = any($1::bigint[]) order by batch, session_key, first, n`,
    [sessionKeys],
    4000,
  );

export const stepPages = (sql: Sql, sessionKeys: number[]) =>
  pages<StoredStep>(
    sql,
    `${STORED_STEPS} where s.session_key = any($1::bigint[]) order by s.session_key, s.record`,
    [sessionKeys],
    4000,
  );

export interface FindingRow {
  session_key: number;
  record: number;
  at: Date;
  count: number;
  rule: string;
  episode: string;
  change: string;
  severity: string;
  request_id: string | null;
  description: string;
}

export const findingRows = (sql: Sql, sessionKeys: number[]) =>
  sql.query<FindingRow>("select * from ledger.findings where session_key = any($1::bigint[]) order by record", [
    sessionKeys,
  ]);

const BLOCKS_AT_ONCE = 256;
const BLOCK_BYTES_AT_ONCE = 4 * 1024 * 1024;
const placeOf = ({ batch, block }: Pick<RecordRow, "batch" | "block">) => `${batch}:${block}`;

/** Each row with its frame, or with undefined if that is gone. Reads a bounded number of bytes at a time. */
export async function* withFrames(sql: Sql, rows: RecordRow[]): AsyncGenerator<[RecordRow, Buffer | undefined]> {
  let bodies = new Map<string, Buffer | null>();
  let open = { place: "", frames: [] as Buffer[] };
  for (const [index, row] of rows.entries()) {
    const place = placeOf(row);
    if (place !== open.place) {
      if (!bodies.has(place)) bodies = await readBlocks(sql, rows, index);
      const body = bodies.get(place);
      open = { place, frames: body ? framesOf(body) : [] };
    }
    const frame = open.frames[row.slot];
    yield [row, frame?.length ? frame : undefined];
  }
}

async function readBlocks(sql: Sql, rows: RecordRow[], from: number): Promise<Map<string, Buffer | null>> {
  const wanted = new Map<string, RecordRow>();
  for (let row = rows[from], next = from; row && wanted.size < BLOCKS_AT_ONCE; row = rows[++next])
    wanted.set(placeOf(row), row);
  const places = [...wanted.values()];
  const batches = places.map(({ batch }) => batch);
  const found = await sql.query<{ batch: number; block: number; body: Buffer | null }>(
    `select batch, block, body from (
       select w.batch, w.block, k.body, sum(length(k.body)) over (order by n rows between unbounded preceding and 1 preceding) as before
       from unnest($1::bigint[], $2::integer[]) with ordinality as w(batch, block, n)
       left join lateral (select body from ledger.blocks where batch = w.batch and block = w.block
         and received_at between $4 and $5
         and received_at = (select received_at from ledger.batches where id = w.batch) limit 1) k on true) sized
     where coalesce(before, 0) < $3`,
    [batches, places.map(({ block }) => block), BLOCK_BYTES_AT_ONCE, ...(await spanOf(sql, batches))],
  );
  return new Map(found.map((row) => [placeOf(row), row.body]));
}

/** The number of the session's last record in the log's first `size` batches; 0 if there is none. */
export async function lastAnchoredRecord(sql: Sql, sessionKey: number, size: number): Promise<number> {
  const [row] = await sql.query<{ n: number | null }>(
    `select max(n) as n from ledger.records where session_key = $1 and first = (select first from ledger.trails t
       where session_key = $1 and (select seq from ledger.batches where id = t.batch) < $2 order by first desc limit 1)`,
    [sessionKey, size],
  );
  return row?.n ?? 0;
}
