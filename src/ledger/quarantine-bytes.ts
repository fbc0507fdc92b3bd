import type { Sql } from "./database.js";
import { pages } from "./pages.js";

// A quarantined record can have 16 MB, and nearly all are small. The small ones come with their rows, many at once.

const SMALL_BYTES = 16 * 1024;
export const PAGE_RECORDS = 256;

/** The columns of `WithBytes`, for `completed`. */
export const SMALL_BYTES_ONLY = `batch, n, case when length(bytes) <= ${SMALL_BYTES} then bytes end as bytes,
  length(bytes) > ${SMALL_BYTES} as is_large`;

export interface WithBytes {
  batch: number;
  n: number;
  /** Null for a record that is oversized or of an erased session, of which only the digest is kept. */
  bytes: Buffer | null;
}

type Reader = Pick<Sql, "query">;

export const quarantinedBytes = async (sql: Reader, id: [batch: number, n: number]) =>
  (await sql.query<WithBytes>("select bytes from ledger.quarantine where batch = $1 and n = $2", id))[0]?.bytes;

/** The same rows in the same order, in lists that each end with at most one large record. */
export async function* completed<Row extends WithBytes>(
  sql: Reader,
  rows: (Row & { is_large?: boolean | null })[],
): AsyncGenerator<Row[]> {
  let list: Row[] = [];
  for (const row of rows) {
    if (!row.is_large) list.push(row);
    else {
      // A copy, so that the page does not hold on to it.
      yield [...list, { ...row, bytes: (await quarantinedBytes(sql, [row.batch, row.n])) ?? null }];
      list = [];
    }
  }
  if (list.length > 0) yield list;
}

/** `select` must name `SMALL_BYTES_ONLY`. Needs a transaction. */
export async function* pagesWithBytes<Row extends WithBytes>(sql: Sql, select: string, values: unknown[] = []) {
  for await (const rows of pages<Row>(sql, select, values, PAGE_RECORDS)) yield* completed(sql, rows);
}
