import type { Right } from "../model/answers/access.js";
import { UserError } from "../model/errors.js";
import { type Database, sqlState } from "./database.js";

export interface TokenRow {
  sha256: string;
  name: string;
  rights: Right[];
  created_at: Date;
  revoked_at: Date | null;
}

export type LiveToken = Pick<TokenRow, "sha256" | "name" | "rights">;

export interface TokenStore {
  /** False if a live token already has the name. */
  add(token: LiveToken): Promise<boolean>;
  /** False if no live token has the name. */
  revoke(name: string): Promise<boolean>;
  /** By name, then by age. */
  all(): Promise<TokenRow[]>;
  live(): Promise<LiveToken[]>;
}

const NO_PRIVILEGE = "42501";

export function tokenTable(database: Database): TokenStore {
  async function changes(statement: string, values: unknown[]): Promise<boolean> {
    try {
      return (await database.transaction((sql) => sql.query(`${statement} returning name`, values))).length > 0;
    } catch (error) {
      if (sqlState(error) !== NO_PRIVILEGE) throw error;
      throw new UserError("This database role cannot change tokens. Run the command as the database's owner.");
    }
  }
  return {
    add: ({ sha256, name, rights }) =>
      changes(
        `insert into ledger.tokens (sha256, name, rights) values ($1, $2, $3::text[])
         on conflict (name) where revoked_at is null do nothing`,
        [sha256, name, rights],
      ),
    revoke: (name) =>
      changes("update ledger.tokens set revoked_at = now() where name = $1 and revoked_at is null", [name]),
    all: () => database.query("select * from ledger.tokens order by name, created_at"),
    live: () => database.query("select sha256, name, rights from ledger.tokens where revoked_at is null"),
  };
}
