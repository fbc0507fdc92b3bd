import { generationOf, SUPERSEDED } from "../model/intake.js";
import { StreamMemory } from "../model/stream-memory.js";
import type { Database, Sql } from "./database.js";

export interface Claim {
  epoch: number;
  next: number | undefined;
  memory: StreamMemory;
}

/** Takes a stream over. The new epoch keeps every earlier writer from committing. */
export function claimStream(database: Database, stream: string): Promise<Claim> {
  return database.transaction(async (sql) => {
    const [row] = await sql.query<{ epoch: number; next: number | null }>(
      `insert into ledger.streams as s (name) values ($1)
       on conflict (name) do update set epoch = s.epoch + 1 returning epoch, next`,
      [stream],
    );
    const stored = await sql.query<{ key: string; value: string }>(
      "select key, value from ledger.stream_memory where stream = $1",
      [stream],
    );
    const memory = new StreamMemory(stored.map(({ key, value }) => [key, value]));
    return { epoch: row?.epoch ?? 0, next: row?.next ?? undefined, memory };
  });
}

export interface Advance {
  stream: string;
  epoch: number;
  from: number | undefined;
  next: number;
  /** What changed in the stream's memory. */
  memory: Map<string, string | undefined>;
  /** One for each position from `from` on, or none. */
  marks: string[];
  /** Shipped lines that came again, and are left out. */
  resent: number;
}

/** Moves each stream by compare-and-set. Returns those that moved: the others belong to another writer now. */
export async function advanceStreams(sql: Sql, advances: Advance[]): Promise<Set<string>> {
  if (advances.length === 0) return new Set();
  const rows = await sql.query<{ name: string }>(
    `update ledger.streams s set next = a.next, updated_at = now()
     from unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[]) as a(name, epoch, expected, next)
     where s.name = a.name and s.epoch = a.epoch and s.next is not distinct from a.expected returning s.name`,
    [
      advances.map(({ stream }) => stream),
      advances.map(({ epoch }) => epoch),
      advances.map(({ from }) => from ?? null),
      advances.map(({ next }) => next),
    ],
  );
  const moved = new Set(rows.map(({ name }) => name));
  const kept = advances.filter(({ stream }) => moved.has(stream));
  await saveMemory(sql, kept);
  const marked = kept.filter(({ marks }) => marks.length > 0);
  if (marked.length > 0) {
    await sql.query("insert into ledger.stream_marks select * from unnest($1::text[], $2::bigint[], $3::text[])", [
      marked.map(({ stream }) => stream),
      marked.map(({ from }) => from ?? 0),
      marked.map(({ marks }) => marks.join("")),
    ]);
  }
  return moved;
}

async function saveMemory(sql: Pick<Sql, "query">, advances: Pick<Advance, "stream" | "memory">[]): Promise<void> {
  const changes = advances.flatMap(({ stream, memory }) =>
    Array.from(memory, ([key, value]) => ({ stream, key, value })),
  );
  if (changes.length === 0) return;
  await sql.query(
    `with change as (select * from json_to_recordset($1::text::json) as c(stream text, key text, value text)),
       removed as (delete from ledger.stream_memory o using change c
         where c.value is null and o.stream = c.stream and o.key = c.key)
     insert into ledger.stream_memory select * from change where value is not null
     on conflict (stream, key) do update set value = excluded.value`,
    [JSON.stringify(changes)],
  );
}

/** The marks of a stream's stored records, in order. */
export async function* storedMarks(database: Database, stream: string): AsyncGenerator<string[]> {
  for (let position = 0; ; ) {
    const [row] = await database.query<{ marks: string }>(
      "select marks from ledger.stream_marks where stream = $1 and position = $2",
      [stream, position],
    );
    const marks = row?.marks.match(/.{16}/g);
    if (!marks) return;
    yield marks;
    position += marks.length;
  }
}

export interface StreamState {
  epoch: number;
  next: number | null;
}

export async function streamStates(database: Database, streams: string[]): Promise<Map<string, StreamState>> {
  const rows = await database.query<StreamState & { name: string }>(
    "select name, epoch, next from ledger.streams where name = any($1::text[])",
    [streams],
  );
  return new Map(rows.map((row) => [row.name, row]));
}

/** Of each stream that has one, the position of its newest generation. */
export async function streamPositions(database: Database, streams: string[]): Promise<Map<string, number>> {
  const positions = new Map<string, number>();
  for (let generation = 1, left = streams; left.length > 0; generation++) {
    const states = await streamStates(
      database,
      left.map((stream) => generationOf(stream, generation)),
    );
    left = left.filter((stream) => {
      const next = states.get(generationOf(stream, generation))?.next ?? undefined;
      if (next !== undefined && next !== SUPERSEDED) positions.set(stream, next);
      return next === SUPERSEDED;
    });
  }
  return positions;
}

export interface SourceActivity {
  /** `kafka:<topic>`, `http:<token's name>` or `follow:<id>`. */
  source: string;
  /** Both by the database's clock. */
  last_at: Date;
  now: Date;
}

/** When each live source last moved one of its streams. Imported files are not live. */
export const sourceActivity = (database: Database): Promise<SourceActivity[]> =>
  database.query(
    `select substring(name from '^(?:ship:)?([^:]+:[^:]+)') as source, max(updated_at) as last_at, now()
     from ledger.streams where name ~ '^(kafka|http|ship:http|follow):' and name not like '%:caught-up'
       and updated_at is not null group by 1`,
  );

/** What is remembered of a source as a whole is kept under its name, which is no stream's. */
export async function sourceMemories<Value>(database: Database, sources: string[], key: string) {
  const rows = await database.query<{ stream: string; value: string }>(
    "select stream, value from ledger.stream_memory where stream = any($1::text[]) and key = $2",
    [sources.map((source) => `source:${source}`), key],
  );
  return new Map<string, Value>(rows.map(({ stream, value }) => [stream.slice("source:".length), JSON.parse(value)]));
}

export const rememberOfSource = (database: Database, source: string, key: string, value: unknown): Promise<void> =>
  saveMemory(database, [{ stream: `source:${source}`, memory: new Map([[key, JSON.stringify(value)]]) }]);
