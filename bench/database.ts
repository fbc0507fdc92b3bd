// A database for one run, and what it cost.
import pg from "pg";
import { query } from "../test/support/pipeline.js";
import { freshName, services } from "../test/support/services.js";
import { cpuSeconds, parentOf } from "./usage.js";

export interface Database {
  name: string;
  url: string;
  /** Stays open: a connection for each look would cost the server more than the look. */
  client: pg.Client;
  /** Of all the server's processes, once it has written out what it holds. */
  cpuSeconds(): Promise<number>;
}

const onServer = (statement: string) => query(services.databaseUrl, statement);

/** The database is empty, or a copy of `original`. It is dropped after use. */
export async function withDatabase<Result>(use: (database: Database) => Promise<Result>, original = "template1") {
  const [name, url] = [freshName(), new URL(services.databaseUrl)];
  await onServer(`create database ${name} template ${original} strategy file_copy`);
  url.pathname = name;
  const client = new pg.Client(url.href);
  try {
    await client.connect();
    const server = parentOf((await client.query("select pg_backend_pid() as pid")).rows[0].pid);
    const cpu = () => client.query("checkpoint").then(() => cpuSeconds(server));
    return await use({ name, url: url.href, client, cpuSeconds: cpu });
  } finally {
    await client.end();
    await onServer(`drop database ${name} with (force)`);
  }
}

/** With indexes and TOAST. Partitions count for their parent. */
export async function bytesByTable({ client }: Database): Promise<Record<string, number>> {
  const { rows } = await client.query(
    `select coalesce(pg_partition_root(oid), oid)::regclass::text as name, sum(pg_total_relation_size(oid))::float8 as bytes
     from pg_class
     where relkind in ('r', 'm') and relnamespace::regnamespace::text not in ('pg_catalog', 'information_schema')
     group by 1 order by 2 desc`,
  );
  return Object.fromEntries(rows.map(({ name, bytes }) => [name, bytes]));
}

/** 0 until a worker has made the tables. */
export const countIn = ({ client }: Database, select: string): Promise<number> =>
  client.query({ text: select, rowMode: "array" }).then(
    ({ rows }) => Number(rows[0]?.[0] ?? 0),
    (error) => (error.code === "42P01" ? 0 : Promise.reject(error)),
  );
