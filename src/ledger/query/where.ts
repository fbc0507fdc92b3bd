import type { Period } from "../../model/period.js";
import type { Sql } from "../database.js";

/** The conditions of one statement, and the values of all its parameters. */
export class Where {
  readonly values: unknown[] = [];
  readonly #conditions: string[] = [];

  /** Returns the placeholder. */
  value(value: unknown, type: string): string {
    return `$${this.values.push(value)}::${type}`;
  }

  time(epochMs: number): string {
    return this.value(new Date(epochMs), "timestamptz");
  }

  /** The first two arguments of the schema's functions. */
  bounds({ since, until }: Period): string {
    const [from, to] = [since, until].map((time) => (time === undefined ? undefined : this.time(time)));
    return `${from ?? "'-infinity'"}, ${to ?? "'infinity'"}`;
  }

  and(condition: string): this {
    this.#conditions.push(condition);
    return this;
  }

  /** A value that is not given asks for nothing. */
  equal(columns: Record<string, string | number | undefined>): this {
    for (const [column, value] of Object.entries(columns)) {
      if (value !== undefined)
        this.and(`${column} = ${this.value(value, typeof value === "number" ? "bigint" : "text")}`);
    }
    return this;
  }

  during({ since, until }: Period): this {
    if (since !== undefined) this.and(`at >= ${this.time(since)}`);
    if (until !== undefined) this.and(`at < ${this.time(until)}`);
    return this;
  }

  toString(): string {
    return this.#conditions.join(" and ") || "true";
  }
}

/** Rows as queries give them: times are RFC 3339 text. */
export async function select<Row>(sql: Sql, text: string, { values }: Where = new Where()): Promise<Row[]> {
  const rows = await sql.query<Record<string, unknown>>(text, values);
  for (const row of rows) {
    for (const name in row) {
      const value = row[name];
      if (value instanceof Date) row[name] = value.toISOString();
    }
  }
  return rows as Row[];
}

/** For a statement that always gives one row. */
export async function selectOne<Row>(sql: Sql, text: string, where?: Where): Promise<Row> {
  const [row] = await select<Row>(sql, text, where);
  if (!row) throw new Error("a query gave no row");
  return row;
}

export const hasQuerySchema = async (sql: Pick<Sql, "query">): Promise<boolean> =>
  (await sql.query("select from pg_views where schemaname = 'acs' and viewname = 'steps'")).length > 0;
