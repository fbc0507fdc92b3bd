import type { Database } from "./database.js";

export interface TokenRow {
  name: string;
  rights: string[];
  created_at: Date;
  revoked_at: Date | null;
}

/** False if a live token already has the name. */
export async function insertToken(database: Database, name: string, sha256: string, rights: string[]) {
  const rows = await database.transaction((sql) =>
    sql.query(
      `insert into ledger.tokens (sha256, name, rights) values ($1, $2, $3::text[])
       on conflict (name) where revoked_at is null do nothing returning name`,
      [sha256, name, rights],
    ),
  );
  return rows.length > 0;
}

/** False if no live token has the name. */
export async function markRevoked(database: Database, name: string): Promise<boolean> {
  const rows = await database.transaction((sql) =>
    sql.query("update ledger.tokens set revoked_at = now() where name = $1 and revoked_at is null returning name", [
      name,
    ]),
  );
  return rows.length > 0;
}

export const listTokens = (database: Database): Promise<TokenRow[]> =>
  database.query("select name, rights, created_at, revoked_at from ledger.tokens order by name, created_at");

export const liveTokens = (database: Database): Promise<{ sha256: string; name: string; rights: string[] }[]> =>
  database.query("select sha256, name, rights from ledger.tokens where revoked_at is null");
