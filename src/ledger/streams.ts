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

async function saveMemory(sql: Sql, advances: Advance[]): Promise<void> {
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

export async function streamPositions(database: Database, streams: string[]): Promise<Map<string, number>> {
  const rows = await database.query<{ name: string; next: number }>(
    "select name, next from ledger.streams where name = any($1::text[]) and next is not null",
    [streams],
  );
  return new Map(rows.map(({ name, next }) => [name, next]));
}
