import { readdir, readFile } from "node:fs/promises";
import { reasonOf, UserError } from "../model/errors.js";
import { type Database, type Sql, sqlState } from "./database.js";

const FOLDER = new URL("../../migrations/", import.meta.url);
const NO_PRIVILEGE = "42501";

export const migrationFiles = async () => (await readdir(FOLDER)).filter((name) => name.endsWith(".sql")).sort();

/** Brings the schema up to date. Safe when several workers start at once; needs no rights if there is nothing to do. */
export async function migrate(database: Database, upTo?: number): Promise<void> {
  const files = (await migrationFiles()).slice(0, upTo);
  try {
    if ((await versionOf(database, files.length)) === files.length) return;
    await database.transaction(async (sql) => {
      await sql.query("select pg_advisory_xact_lock(hashtext('acs-trail migrations'))");
      const applied = await versionOf(sql, files.length);
      if (applied === 0) {
        await sql.script(`create schema if not exists ledger;
          create table ledger.migrations (version integer primary key, name text not null)`);
      }
      for (const [index, name] of files.entries()) {
        if (index < applied) continue;
        await sql.script(await readFile(new URL(name, FOLDER), "utf8"));
        await sql.query("insert into ledger.migrations values ($1, $2)", [index + 1, name]);
      }
    });
  } catch (error) {
    if (sqlState(error) !== NO_PRIVILEGE) throw error;
    throw new UserError(`Cannot set up the ledger: ${reasonOf(error)}. Run acs-trail migrate as the database's owner.`);
  }
}

/** 0 for a database that holds no ledger. */
export async function versionOf(sql: Pick<Sql, "query">, known = Number.POSITIVE_INFINITY): Promise<number> {
  const found = await sql.query("select from pg_tables where schemaname = 'ledger' and tablename = 'migrations'");
  if (found.length === 0) return 0;
  const [row] = await sql.query<{ version: number }>("select max(version) as version from ledger.migrations");
  return refuseNewer(row?.version ?? 0, known);
}

/** For a role that has the schema `acs` alone. */
export async function refuseNewerSchema(sql: Pick<Sql, "query">): Promise<void> {
  const [row] = await sql.query<{ version: number }>("select version from acs.schema_version");
  refuseNewer(row?.version ?? 0, (await migrationFiles()).length);
}

function refuseNewer(version: number, known: number): number {
  if (version > known) {
    throw new UserError(`The ledger has schema version ${version}; this acs-trail knows up to ${known}. Upgrade it.`);
  }
  return version;
}
