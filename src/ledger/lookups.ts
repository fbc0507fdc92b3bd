import { pairKey } from "../model/mark.js";
import type { Pair } from "../model/pair.js";
import type { Sql } from "./database.js";
import { Books } from "./steps.js";

export interface SessionPlace {
  key: number;
  id: string;
  records: number;
}

export const findSession = async (sql: Pick<Sql, "query">, id: string): Promise<SessionPlace | undefined> =>
  (await sql.query<SessionPlace>("select key, id, records from ledger.sessions where id = $1", [id]))[0];

export async function findPair(sql: Sql, session: SessionPlace, requestId: string): Promise<Pair | undefined> {
  const key = pairKey(requestId);
  const needs = { facts: 0, pairs: new Set([key]), memos: new Set<string>() };
  return (await Books.load(sql, new Map([[session.key, needs]]))).of(session.key).pairs.get(key);
}

/** The checkpoints that were sent to the sinks, newest first. */
export const checkpointsBefore = (sql: Sql, size: number, origin: string, limit: number) =>
  sql.query<{ size: number; origin: string; note: string }>(
    `select size, origin, note from ledger.checkpoints where (size, origin) < ($1, $2)
     order by size desc, origin desc limit $3`,
    [size, origin, limit],
  );
