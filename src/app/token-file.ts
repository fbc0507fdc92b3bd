import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { lockFolder } from "../ledger/folder-lock.js";
import type { TokenRow, TokenStore } from "../ledger/tokens.js";
import { RIGHTS } from "../model/answers/access.js";
import { UserError } from "../model/errors.js";
import { readSmallFile } from "./keys/read-small-file.js";
import { replacePrivateFile } from "./keys/write-private-file.js";

const MAX_BYTES = 16 * 1024 * 1024;

const rowsSchema = z.array(
  z.object({
    sha256: z.string(),
    name: z.string(),
    rights: z.array(z.enum(RIGHTS)),
    created_at: z.coerce.date(),
    revoked_at: z.coerce.date().nullable(),
  }),
);

const isLive = ({ revoked_at }: TokenRow) => revoked_at === null;

/** The embedded store admits one process, so its tokens lie beside it, where they can be changed while it is served. */
export function tokenFile(dataDir: string): TokenStore {
  const path = join(dataDir, "tokens.json");

  async function all(): Promise<TokenRow[]> {
    if (!existsSync(path)) return [];
    const text = String(await readSmallFile(path, "the token file", MAX_BYTES));
    try {
      return rowsSchema.parse(JSON.parse(text));
    } catch {
      throw new UserError(`${path} is damaged. Delete it, and make the tokens again.`);
    }
  }

  /** `edit` says whether it changed the rows. */
  async function change(name: string, edit: (rows: TokenRow[], live: TokenRow | undefined) => boolean) {
    const unlock = await lockFolder(join(dataDir, "tokens.lock"), "Another command is changing the tokens.");
    try {
      const rows = await all();
      const live = rows.filter(isLive).find((row) => row.name === name);
      if (!edit(rows, live)) return false;
      rows.sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
      await replacePrivateFile(path, `${JSON.stringify(rows, null, 2)}\n`);
      return true;
    } finally {
      await unlock();
    }
  }

  return {
    add: (token) =>
      change(token.name, (rows, live) => {
        if (!live) rows.push({ ...token, created_at: new Date(), revoked_at: null });
        return !live;
      }),
    revoke: (name) =>
      change(name, (_, live) => {
        if (live) live.revoked_at = new Date();
        return live !== undefined;
      }),
    all,
    live: async () => (await all()).filter(isLive),
  };
}
