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
  const batch = new Batch(Date.now());
  batch.events.push({ kind: "notice", time: batch.time, ...notice });
  const seq = await batch.write(sql);
  await sql.query("insert into ledger.notices values ($1, $2, $3, $4, $5, $6, $7, $8)", [
    id,
    seq,
    new Date(batch.time),
    name,
    severity,
    sessionId,
    message,
    JSON.stringify(details),
  ]);
  return true;
}
