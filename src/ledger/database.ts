/** One set of SQL runs on both engines. `bigint` reads as a number, `bytea` as a Buffer, `timestamptz` as a Date. */
export interface Sql {
  query<Row = unknown>(text: string, values?: unknown[]): Promise<Row[]>;
  /** Several statements, with no values. */
  script(text: string): Promise<void>;
  /** `target` is a table and its columns; `data` is in COPY's binary format. */
  copy(target: string, data: Buffer): Promise<void>;
}

export interface Database extends Pick<Sql, "query"> {
  readonly embedded: boolean;
  /** Durable when it resolves. If it rejects, it may still have committed. */
  transaction<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result>;
  /** Reads one consistent state, however long it takes. */
  snapshot<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

export const sqlState = (error: unknown): string =>
  error instanceof Error && "severity" in error && "code" in error ? String(error.code) : "";

/** A deadlock or a serialisation failure: the transaction lost a race and can simply run again. */
export const isConflict = (error: unknown): boolean => sqlState(error).startsWith("40");

/** The database will never take these values, however often they are offered. */
export const isBadData = (error: unknown): boolean => /^(22|54)/.test(sqlState(error));
