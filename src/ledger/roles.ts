import { UserError } from "../model/errors.js";
import type { Database } from "./database.js";

const EVIDENCE = [
  "batches",
  "blocks",
  "trails",
  "events",
  "quarantine",
  "findings",
  "notices",
  "log_nodes",
  "checkpoints",
];

const CHANGES =
  "has_table_privilege(r.oid, t.oid, 'delete, truncate') or has_any_column_privilege(r.oid, t.oid, 'update')";
const ADDS = "has_any_column_privilege(r.oid, t.oid, 'insert')";
const READS = "has_any_column_privilege(r.oid, t.oid, 'select')";
const ERASES = "has_function_privilege(r.oid, 'ledger.begin_erasure'::regproc, 'execute')";
const HOLDS = "has_function_privilege(r.oid, 'ledger.set_hold'::regproc, 'execute')";

const queries = (name: string) => `
  grant usage on schema acs to ${name};
  grant select on all tables in schema acs to ${name};
  grant execute on all functions in schema acs to ${name}`;

/** These commands start by reading the schema's version. */
const opening = (name: string) =>
  `grant usage on schema ledger to ${name}; grant select on ledger.migrations to ${name}`;

interface Duty {
  /** What the role must not be able to do, in words and as conditions on a role `r` and an evidence table `t`. */
  barred: [what: string, conditions: string[]];
  grants(name: string): string;
}

const DUTIES = {
  worker: {
    barred: ["change evidence", [CHANGES, ERASES, HOLDS]],
    grants: (name) => `${queries(name)};
      grant usage on schema ledger to ${name};
      grant usage on sequence ledger.batch_ids to ${name};
      grant execute on function ledger.add_partitions, ledger.name_ids to ${name};
      grant select on all tables in schema ledger to ${name};
      grant insert on ledger.batches, ledger.blocks, ledger.trails, ledger.events, ledger.quarantine, ledger.findings,
        ledger.notices, ledger.log_nodes, ledger.checkpoints, ledger.released, ledger.stream_marks, ledger.set_aside,
        ledger.shared_records, ledger.lone_events to ${name};
      grant update on ledger.head, ledger.log_head to ${name};
      grant insert, update on ledger.sessions, ledger.streams, ledger.sinks, ledger.memos, ledger.standing to ${name};
      grant insert, update, delete on ledger.steps, ledger.stream_memory to ${name}`,
  },
  reader: {
    barred: ["read content or change evidence", [READS, ADDS, CHANGES, ERASES, HOLDS]],
    grants: queries,
  },
  eraser: {
    barred: ["change evidence without a tombstone, or release a hold,", [ADDS, CHANGES, HOLDS]],
    grants: (name) => `${opening(name)};
      grant select on all tables in schema ledger to ${name};
      revoke select on ledger.tokens from ${name};
      grant execute on function ledger.begin_erasure, ledger.rewrite_block, ledger.rewrite_events,
        ledger.rewrite_memory, ledger.erase_quarantine, ledger.expire_day to ${name}`,
  },
  hold: {
    barred: ["change evidence", [ADDS, CHANGES, ERASES]],
    grants: (name) => `${opening(name)};
      grant select on ledger.holds, ledger.notices, ledger.head, ledger.log_head to ${name};
      grant execute on function ledger.set_hold to ${name}`,
  },
} satisfies Record<string, Duty>;

export type DutyName = keyof typeof DUTIES;

/** Gives a role the rights of one duty, and takes away any others that it had on the ledger. */
export async function grantDuty(database: Database, role: string, duty: DutyName): Promise<void> {
  const [found] = await database.query<{ name: string }>(
    "select quote_ident(rolname) as name from pg_roles where rolname = $1",
    [role],
  );
  if (!found) throw new UserError(`The role ${role} does not exist. Make it first: CREATE ROLE … LOGIN PASSWORD '…'.`);
  const { name } = found;
  const { barred, grants } = DUTIES[duty];
  const [what, conditions] = barred;
  await database.transaction(async (sql) => {
    await sql.script(`
      revoke all on all tables in schema ledger, acs from ${name};
      revoke all on all functions in schema ledger from ${name};
      revoke all on all sequences in schema ledger from ${name};
      revoke update, delete, truncate on all tables in schema ledger from public`);
    if (await canActWith(sql, role, conditions)) {
      throw new UserError(
        `The role ${role} could ${what} whatever it is granted: it owns the ledger or its database, is a superuser, or has such rights through another role. Use a plain role.`,
      );
    }
    await sql.script(`revoke all on schema ledger, acs from ${name}; ${grants(name)}`);
  });
}

// An owner can drop what it owns, and before Postgres 16 a role that creates roles can join any of them.
const UNBOUNDED = "r.rolsuper or r.rolcreaterole or r.oid in (t.relowner, s.nspowner, d.datdba)";

/** Whether the role can act as one that is unbounded or meets one of the conditions. */
async function canActWith(sql: Pick<Database, "query">, role: string | null, conditions: string[]): Promise<boolean> {
  const rows = await sql.query(
    `select from pg_roles r, pg_class t join pg_namespace s on s.oid = t.relnamespace, pg_database d
     where s.nspname = 'ledger' and t.relname = any($2::text[]) and d.datname = current_database()
       and pg_has_role(coalesce($1::name, current_user), r.oid, 'member') and (${[UNBOUNDED, ...conditions].join(" or ")}) limit 1`,
    [role, EVIDENCE],
  );
  return rows.length > 0;
}

export const canAlterEvidence = (database: Database): Promise<boolean> => canActWith(database, null, [CHANGES, ERASES]);
