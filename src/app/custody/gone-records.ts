import type { Custody } from "../../evidence/custody.js";
import type { Sql } from "../../ledger/database.js";
import { batchPlaces, type RecordRow, recordPages, type SessionRow } from "../../ledger/evidence.js";

/** Tells which of a session's records a tombstone accounts for, on the ledger's word. Only `verify` proves it. */
export async function accountedFor(sql: Sql, custody: Custody, sessionId: string, records: RecordRow[]) {
  const places = await batchPlaces(sql, [...new Set(records.map(({ batch }) => batch))]);
  return ({ n, batch }: RecordRow): boolean => {
    const place = places.get(batch);
    return Boolean(custody.erasedRecord(sessionId, n) ?? (place && custody.expiryOf(place, sessionId)));
  };
}

/** Whether tombstones account for every one of a session's records. */
export async function hasExpired(sql: Sql, custody: Custody, { key, id, records }: SessionRow): Promise<boolean> {
  for await (const page of recordPages(sql, [key])) {
    if (!page.every(await accountedFor(sql, custody, id, page))) return false;
  }
  return records > 0;
}
