import type { Origin, Raw } from "../model/raw.js";
import type { Database, Sql } from "./database.js";
import { pages } from "./pages.js";

export interface Quarantined {
  /** `<batch>.<n>`. */
  id: string;
  received_at: Date;
  origin: Origin & Pick<Raw, "encoding">;
  code: string;
  reason: string;
  size: number;
  sha256: string;
}

export type QuarantineId = [batch: number, n: number];
export const FIRST: QuarantineId = [0, 0];

export function parseQuarantineId(text: string): QuarantineId | undefined {
  const [, batch, n] = /^(\d{1,15})\.(\d{1,9})$/.exec(text) ?? [];
  return batch === undefined ? undefined : [Number(batch), Number(n)];
}

const STILL_HELD = `ledger.quarantine q where ($1::text is null or code = $1)
  and not exists (select from ledger.released r where r.batch = q.batch and r.n = q.n)`;

/** Records after `after` that no retry has read, oldest first. */
export async function listQuarantine(database: Database, code: string | undefined, after: QuarantineId, limit: number) {
  const rows = await database.query<Omit<Quarantined, "origin"> & { origin: string }>(
    `select batch || '.' || n as id, received_at, origin, code, reason, size, encode(sha256, 'hex') as sha256
     from ${STILL_HELD} and (batch, n) > ($2, $3) order by batch, n limit $4`,
    [code ?? null, ...after, limit],
  );
  return rows.map((row): Quarantined => ({ ...row, origin: JSON.parse(row.origin) }));
}

export async function countQuarantine(database: Database, code: string | undefined): Promise<number> {
  return (await database.query<{ count: number }>(`select count(*) from ${STILL_HELD}`, [code ?? null]))[0]?.count ?? 0;
}

export const quarantineWithBytes = (sql: Sql) =>
  pages<{ batch: number; n: number; origin: string; code: string; bytes: Buffer }>(
    sql,
    "select batch, n, origin, code, bytes from ledger.quarantine where bytes is not null",
    [],
    16,
  );

/** Null for a record that is oversized or of an erased session, of which only the digest is kept. */
export async function quarantinedBytes(database: Database, id: QuarantineId): Promise<Buffer | null | undefined> {
  const rows = await database.query<{ bytes: Buffer | null }>(
    "select bytes from ledger.quarantine where batch = $1 and n = $2",
    id,
  );
  return rows[0]?.bytes;
}
