import { CUSTODY_NOTICES, Custody, type StoredNotice } from "../evidence/custody.js";
import { reasonOf, UserError } from "../model/errors.js";
import { type Database, type Sql, sqlState } from "./database.js";

type Reader = Pick<Sql, "query">;

/** Who asks for an erasure or a hold, and why. The database adds the role. */
export interface Warrant {
  reason: string;
  by: string;
}

/** In the order of the log. Only `verify` proves them. */
export const custodyNotices = (sql: Reader, names = CUSTODY_NOTICES) =>
  sql.query<StoredNotice>("select * from ledger.notices where name = any($1::text[]) order by seq", [names]);

export const readCustody = async (sql: Reader): Promise<Custody> => new Custody(await custodyNotices(sql));

export const readExpiries = async (sql: Reader): Promise<Custody> =>
  new Custody(await custodyNotices(sql, ["content_expired"]));

/**
 * A dropped partition is gone from every snapshot, even from one that is too old to show its tombstone. So a snapshot
 * that judges missing content starts with this, which makes expiry wait for it.
 */
export const deferExpiry = (sql: Reader) =>
  sql.query("lock table only ledger.blocks, only ledger.events, only ledger.quarantine in access share mode");

export const isLockTimeout = (error: unknown): boolean => sqlState(error) === "55P03";

const REFUSED = "P0001";
const NO_PRIVILEGE = "42501";

/** Turns the database's refusals into messages. `option` is the one of `migrate` that gives the right. */
export async function explained<Result>(option: string, work: Promise<Result>): Promise<Result> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof Error && sqlState(error) === REFUSED) throw new UserError(error.message);
    if (isLockTimeout(error))
      throw new UserError("A worker's batch has been under way for too long. Run the command again.");
    if (sqlState(error) !== NO_PRIVILEGE) throw error;
    throw new UserError(`This database role may not do that (${reasonOf(error)}). Use one from migrate ${option}.`);
  }
}

export interface Hold extends Warrant {
  session_id: string;
  at: Date;
}

export const listHolds = (sql: Reader) => sql.query<Hold>("select * from ledger.holds order by at, session_id");

export const setHolds = (database: Database, ids: string[], held: boolean, { reason, by }: Warrant) =>
  database.transaction(async (sql) => {
    for (const id of ids) await sql.query("select ledger.set_hold($1, $2, $3, $4)", [id, held, reason, by]);
  });

/** The place in the log of the newest tombstone or hold; -1 if there is none. */
export async function latestCustodySeq(sql: Reader): Promise<number> {
  const [row] = await sql.query<{ seq: number | null }>(
    "select max((select max(seq) from ledger.notices where name = kind)) as seq from unnest($1::text[]) kind",
    [CUSTODY_NOTICES],
  );
  return row?.seq ?? -1;
}

export async function maySign(sql: Reader): Promise<boolean> {
  return (await sql.query("select where has_table_privilege('ledger.log_head', 'update')")).length > 0;
}
