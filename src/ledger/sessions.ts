import { LRUCache } from "lru-cache";
import { summarise } from "../audit/summary.js";
import { newSession } from "../audit/workbench.js";
import { sessionTag } from "../evidence/anchor.js";
import { EMPTY_TRAIL } from "../evidence/frame.js";
import type { Session, Summary } from "../model/session.js";
import type { Database, Sql } from "./database.js";
import { packSession, unpackSession } from "./session-state.js";

/** Of serialised state; the objects take about three times as much. */
const CACHE_BYTES = 12 * 1024 * 1024;

export interface StoredSession {
  key: number;
  /** How often the row has been written; 0 for a session that this transaction made. */
  revision: number;
  tag: string;
  records: number;
  trail: string;
  dueAt?: number;
  lastStream?: string;
  session: Session;
  stateBytes: number;
}

interface Row {
  id: string;
  key: number;
  revision: number;
  records: number;
  trail: string | null;
  due_at: Date | null;
  last_stream: string | null;
  state: Buffer | null;
}

/** Session rows, behind a cache that the database always overrules. */
export class SessionStore {
  readonly #cache = new LRUCache<string, StoredSession>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ stateBytes }) => stateBytes + 1,
  });

  /**
   * Locks these sessions, making those that are new. They leave the cache until `keep` says that their transaction
   * has committed, so a conflict or an uncertain commit cannot leave changed state behind.
   */
  async lock(sql: Sql, ids: string[]): Promise<Map<string, StoredSession>> {
    const cached = new Map(ids.map((id) => [id, this.#cache.peek(id)]));
    for (const id of ids) this.#cache.delete(id);
    const unknown = ids.filter((id) => !cached.get(id));
    if (unknown.length > 0) await create(sql, unknown);
    let rows = await lockRows(sql, ids, cached);
    if (rows.length < ids.length) {
      // Only a restore takes a cached session away.
      await create(sql, ids);
      rows = await lockRows(sql, ids, new Map());
    }
    return new Map(
      rows.map((row) => [row.id, (row.state === null && row.revision > 0 && cached.get(row.id)) || fromRow(row)]),
    );
  }

  async save(sql: Sql, sessions: StoredSession[]): Promise<Map<StoredSession, Summary>> {
    const summaries = new Map(sessions.map((stored) => [stored, summarise(stored.session)]));
    if (sessions.length === 0) return summaries;
    const states = sessions.map(({ session }) => packSession(session));
    let end = 0;
    const rows = sessions.map((stored, index) => {
      stored.revision++;
      const size = states[index]?.packed.length ?? 0;
      stored.stateBytes = states[index]?.length ?? 0;
      end += size;
      const { key, revision, records, trail, dueAt, lastStream } = stored;
      return {
        key,
        revision,
        records,
        trail,
        dueAt,
        lastStream,
        size,
        start: end - size + 1,
        ...summaries.get(stored),
      };
    });
    // The states travel as one binary value: escaping them into an array or JSON costs more than all the rest.
    await sql.query(
      `update ledger.sessions s set revision = u.revision, records = u.records, trail = decode(u.trail, 'hex'),
         due_at = to_timestamp(u."dueAt" / 1000), last_stream = u."lastStream", agent_id = u."agentId",
         first_at = to_timestamp(u."firstAt" / 1000), last_at = to_timestamp(u."lastAt" / 1000), steps = u.steps,
         reported_failures = u."reportedFailures", sealed = u.sealed,
         verdict = u.verdict, outcomes = u.outcomes, chain_head = decode(u.head, 'hex'),
         written_on = default, state = substring($2::bytea from u.start for u.size)
       from json_to_recordset($1::text::json) as u(key bigint, revision bigint, records integer, trail text,
         "dueAt" float8, "lastStream" text, "agentId" text, "firstAt" float8, "lastAt" float8, steps integer,
         "reportedFailures" integer, sealed boolean, verdict text, outcomes text, head text, start integer, size integer)
       where s.key = u.key`,
      [JSON.stringify(rows), Buffer.concat(states.map(({ packed }) => packed))],
    );
    return summaries;
  }

  keep(sessions: Iterable<StoredSession>): void {
    // A session with nothing left to wait for is unlikely to be named again.
    for (const stored of sessions) if (stored.dueAt !== undefined) this.#cache.set(stored.session.id, stored);
  }
}

// Rows are made and locked in one order, so that workers rarely deadlock.

const create = (sql: Sql, ids: string[]) =>
  sql.query(
    `insert into ledger.sessions (id) select id from unnest($1::text[]) as wanted(id)
     where not exists (select from ledger.sessions s where s.id = wanted.id)
     order by id collate "C" on conflict (id) do nothing`,
    [ids],
  );

const lockRows = (sql: Sql, ids: string[], cached: Map<string, StoredSession | undefined>) =>
  sql.query<Row>(
    `select s.id, s.key, s.revision, s.records,
       case when stale then encode(s.trail, 'hex') end as trail, case when stale then s.due_at end as due_at,
       case when stale then s.last_stream end as last_stream, case when stale then s.state end as state
     from unnest($1::text[], $2::text[]) as wanted(id, trail_at)
     join ledger.sessions s on s.id = wanted.id,
     lateral (select wanted.trail_at is distinct from s.revision || ':' || encode(substring(s.trail for 4), 'hex') as stale) c
     order by s.id for no key update of s`,
    // The trail tells a cached revision from the same number reached again after a restore.
    [ids, ids.map((id) => versionOf(cached.get(id)))],
  );

const versionOf = (stored: StoredSession | undefined) =>
  stored ? `${stored.revision}:${stored.trail.slice(0, 8)}` : "";

function fromRow(row: Row): StoredSession {
  const { session, length } = row.state ? unpackSession(row.state) : { session: newSession(row.id), length: 0 };
  return {
    key: row.key,
    revision: row.revision,
    tag: sessionTag(row.id),
    records: row.records,
    trail: row.trail ?? EMPTY_TRAIL,
    dueAt: row.due_at?.getTime(),
    lastStream: row.last_stream ?? undefined,
    session,
    stateBytes: length,
  };
}

/** Each can let go of 64 waiting steps, and all of them are in memory together. */
const TICKS_AT_ONCE = 500;

export async function sessionsDue(database: Database, now: number): Promise<string[]> {
  const rows = await database.query<{ id: string }>(
    "select id from ledger.sessions where due_at <= $1 order by due_at limit $2",
    [new Date(now), TICKS_AT_ONCE],
  );
  return rows.map(({ id }) => id);
}

/** Sessions that are still waiting for something, and whose last record came from one of these streams. */
export async function sessionsWaitingOn(database: Database, streams: string[]): Promise<string[]> {
  const rows = await database.query<{ id: string }>(
    "select id from ledger.sessions where due_at is not null and last_stream = any($1::text[]) order by key limit $2",
    [streams, TICKS_AT_ONCE],
  );
  return rows.map(({ id }) => id);
}
