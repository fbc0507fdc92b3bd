import type { Origin, Raw } from "../model/raw.js";
import type { Database, Sql } from "./database.js";
import { completed, PAGE_RECORDS, pagesWithBytes, SMALL_BYTES_ONLY, type WithBytes } from "./quarantine-bytes.js";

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
const NEXT_HELD = `${STILL_HELD} and (batch, n) > ($2, $3) order by batch, n limit $4`;

/** Records after `after` that no retry has read, oldest first. */
export async function listQuarantine(database: Database, code: string | undefined, after: QuarantineId, limit: number) {
  const rows = await database.query<Omit<Quarantined, "origin"> & { origin: string }>(
    `select batch || '.' || n as id, received_at, origin, code, reason, size, encode(sha256, 'hex') as sha256
     from ${NEXT_HELD}`,
    [code ?? null, ...after, limit],
  );
  return rows.map((row): Quarantined => ({ ...row, origin: JSON.parse(row.origin) }));
}

export async function countQuarantine(database: Database, code: string | undefined): Promise<number> {
  return (await database.query<{ count: number }>(`select count(*) from ${STILL_HELD}`, [code ?? null]))[0]?.count ?? 0;
}

export const quarantineWithBytes = (sql: Sql) =>
  pagesWithBytes<WithBytes & { bytes: Buffer; origin: string; code: string }>(
    sql,
    `select ${SMALL_BYTES_ONLY}, origin, code from ledger.quarantine where bytes is not null`,
  );

/** All that no retry has read, oldest first. It holds no transaction open, so the caller can write meanwhile. */
export async function* stillHeld(database: Database, code: string | undefined) {
  for (let after: QuarantineId | undefined = FIRST; after; ) {
    const rows: (WithBytes & { origin: string })[] = await database.query(
      `select ${SMALL_BYTES_ONLY}, origin from ${NEXT_HELD}`,
      [code ?? null, ...after, PAGE_RECORDS],
    );
    yield* completed(database, rows);
    const last = rows[PAGE_RECORDS - 1];
    after = last && [last.batch, last.n];
  }
}
