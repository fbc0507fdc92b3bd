import { noticeDigest } from "../evidence/custody.js";
import type { NoticeEvent } from "../model/event.js";
import { Batch } from "./batch.js";
import type { Database, Sql } from "./database.js";

export type Notice = Omit<NoticeEvent, "kind" | "time">;

/** Anchors a notice and sends it to the sinks. False if one with its id was recorded before. */
export const recordNotice = (database: Database, notice: Notice): Promise<boolean> =>
  database.transaction((sql) => writeNotice(sql, notice));

/** Like any batch, it should come last in its transaction. */
export async function writeNotice(sql: Sql, notice: Notice): Promise<boolean> {
  const { id, name, severity, sessionId, message, details } = notice;
  await sql.query("select pg_advisory_xact_lock(hashtext('acs-trail notice'), hashtext($1))", [id]);
  if ((await sql.query("select from ledger.notices where id = $1", [id])).length > 0) return false;
  const at = new Date();
  const row = { id, at, name, severity, session_id: sessionId ?? null, message, details: JSON.stringify(details) };
  const batch = new Batch(at.getTime(), { notice: [name, noticeDigest(row)] });
  batch.events.push({ kind: "notice", time: batch.time, ...notice });
  await sql.query(
    "insert into ledger.notices (seq, id, at, name, severity, session_id, message, details) values ($1, $2, $3, $4, $5, $6, $7, $8)",
    [await batch.write(sql), ...Object.values(row)],
  );
  return true;
}
