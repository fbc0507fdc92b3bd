import type { NoticeItem } from "../../model/answers/notices.js";
import type { Period } from "../../model/period.js";
import type { Sql } from "../database.js";
import { select, Where } from "./where.js";

export async function latestNotices(
  sql: Sql,
  { name, session, ...period }: Period & { name?: string; session?: string },
  after: [at: number, id: string] | undefined,
  limit: number,
): Promise<NoticeItem[]> {
  const where = new Where().during(period).equal({ name, session_id: session });
  if (after) where.and(`(at, id) < (${where.time(after[0])}, ${where.value(after[1], "text")})`);
  return select(
    sql,
    `select id, at, name, severity, session_id, message, details::json from ledger.notices
     where ${where} order by at desc, id desc limit ${limit}`,
    where,
  );
}
