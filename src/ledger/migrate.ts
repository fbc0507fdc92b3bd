import { readdir, readFile } from "node:fs/promises";
import { reasonOf, UserError } from "../model/errors.js";
import { type Database, type Sql, sqlState } from "./database.js";

const FOLDER = new URL("../../migrations/", import.meta.url);
const NO_PRIVILEGE = "42501";

/** Brings the schema up to date. Safe when several workers start at once; needs no rights if there is nothing to do. */
export async function migrate(database: Database): Promise<void> {
  const files = (await readdir(FOLDER)).filter((name) => name.endsWith(".sql")).sort();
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
  const version = row?.version ?? 0;
  if (version > known) {
    throw new UserError(`The ledger has schema version ${version}; this acs-trail knows up to ${known}. Upgrade it.`);
  }
  return version;
}

/** Gives a role what a worker needs: it can add evidence, and never change or remove it. */
export async function grantWorker(database: Database, role: string): Promise<void> {
  const [found] = await database.query<{ name: string }>(
    "select quote_ident(rolname) as name from pg_roles where rolname = $1",
    [role],
  );
  if (!found) throw new UserError(`The role ${role} does not exist. Make it first: CREATE ROLE … LOGIN PASSWORD '…'.`);
  if (await hasStandingPower(database, role)) {
    throw new UserError(
      `The role ${role} could change evidence whatever it is granted: it owns the ledger or its database, is a superuser, or has such rights through another role. Use a plain role.`,
    );
  }
  const { name } = found;
  await database.transaction((sql) =>
    sql.script(`
      revoke all on all tables in schema ledger from ${name};
      revoke update, delete, truncate on all tables in schema ledger from public;
      grant usage on schema ledger to ${name};
      grant usage on sequence ledger.batch_ids to ${name};
      grant execute on function ledger.add_block_partition to ${name};
      grant select on all tables in schema ledger to ${name};
      grant insert on ledger.batches, ledger.blocks, ledger.records, ledger.events, ledger.quarantine, ledger.findings,
        ledger.notices, ledger.log_nodes, ledger.checkpoints, ledger.released, ledger.stream_marks, ledger.set_aside to ${name};
      grant update on ledger.head, ledger.log_head to ${name};
      grant insert, update on ledger.sessions, ledger.streams, ledger.sinks, ledger.memos, ledger.standing to ${name};
      grant insert, update, delete on ledger.steps, ledger.stream_memory to ${name}`),
  );
}

const EVIDENCE = [
  "batches",
  "blocks",
  "records",
  "events",
  "quarantine",
  "findings",
  "notices",
  "log_nodes",
  "checkpoints",
];

/** Whether the role can act as one that holds `power`, a condition on that role `r` and an evidence table `t`. */
async function canActWith(database: Database, role: string | null, power: string): Promise<boolean> {
  const rows = await database.query(
    `select from pg_roles r, pg_class t join pg_namespace s on s.oid = t.relnamespace, pg_database d
     where s.nspname = 'ledger' and t.relname = any($2::text[]) and d.datname = current_database()
       and pg_has_role(coalesce($1::name, current_user), r.oid, 'member') and (${power}) limit 1`,
    [role, EVIDENCE],
  );
  return rows.length > 0;
}

// An owner can drop what it owns, and before Postgres 16 a role that creates roles can join any of them.
const UNBOUNDED = "r.rolsuper or r.rolcreaterole or r.oid in (t.relowner, s.nspowner, d.datdba)";
const GRANTED = "has_table_privilege(r.oid, t.oid, 'update, delete, truncate')";

/** Power that revoking the role's own grants would leave. */
const hasStandingPower = (database: Database, role: string) =>
  canActWith(database, role, `${UNBOUNDED} or (r.rolname <> $1 and ${GRANTED})`);

export const canAlterEvidence = (database: Database): Promise<boolean> =>
  canActWith(database, null, `${UNBOUNDED} or ${GRANTED}`);
