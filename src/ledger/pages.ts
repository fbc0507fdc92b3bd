import type { Sql } from "./database.js";

let cursors = 0;

/** Pages of a query's rows. Needs a transaction. */
export async function* pages<Row>(sql: Sql, text: string, values: unknown[], size: number): AsyncGenerator<Row[]> {
  const cursor = `pages_${++cursors}`;
  await sql.query(`declare ${cursor} no scroll cursor for ${text}`, values);
  for (let rows = await sql.query<Row>(`fetch ${size} from ${cursor}`); rows.length > 0; ) {
    yield rows;
    rows = rows.length < size ? [] : await sql.query<Row>(`fetch ${size} from ${cursor}`);
  }
  await sql.query(`close ${cursor}`);
}
