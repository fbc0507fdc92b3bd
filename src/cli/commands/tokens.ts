import type { Config } from "../../app/config/schema.js";
import { usesServer, withLedger } from "../../app/open.js";
import { tokenFile } from "../../app/token-file.js";
import { createToken, revokeToken } from "../../app/tokens.js";
import { type TokenStore, tokenTable } from "../../ledger/tokens.js";
import { RIGHTS } from "../../model/answers/access.js";
import { UserError } from "../../model/errors.js";
import { NEEDS_SERVER } from "../../sources/http/refusal.js";
import { printJson, printLines, terminalLog } from "../output.js";
import type { Call } from "../program.js";

const withTokens = <Result>(
  config: Config,
  mode: "create" | "existing",
  use: (store: TokenStore) => Promise<Result>,
): Promise<Result> =>
  usesServer(config)
    ? withLedger(config, mode, (database) => use(tokenTable(database)))
    : use(tokenFile(config.data_dir));

export async function create(call: Call<{ rights?: string[] }>): Promise<undefined> {
  const [name = ""] = call.args;
  const { rights: asked = ["ingest"], json } = call.options;
  const rights = RIGHTS.filter((right) => asked.includes(right));
  if (rights.length < new Set(asked).size) throw new UserError(`The rights are ${RIGHTS.join(", ")}.`);
  const config = await call.config();
  if (rights.includes("ingest") && !usesServer(config)) {
    throw new UserError(`${NEEDS_SERVER} For the API and the console, give --rights read or --rights read,content.`);
  }
  const token = await withTokens(config, "create", (store) => createToken(store, name, rights));
  await (json ? printJson({ name, rights, token }) : printLines([token]));
  terminalLog.info("Keep the token: it cannot be shown again.");
  if (rights.includes("ingest")) terminalLog.info(`Its records will have the sender http:${name}.`);
  if (!usesServer(config)) terminalLog.info(`It is for the embedded store in ${config.data_dir}.`);
}

export async function list({ options, config }: Call): Promise<undefined> {
  const stored = await withTokens(await config(), "existing", (store) => store.all());
  const tokens = stored.map(({ sha256: _, ...token }) => token);
  if (options.json) return void (await printJson(tokens));
  if (tokens.length === 0) terminalLog.info('There are no tokens. "acs-trail tokens create NAME" makes one.');
  const width = Math.max(...tokens.map(({ name }) => name.length));
  await printLines(
    tokens.map(({ name, rights, created_at, revoked_at }) => {
      const revoked = revoked_at ? `, revoked ${revoked_at.toISOString()}` : "";
      return `${name.padEnd(width)}  ${rights.join(",")}  made ${created_at.toISOString()}${revoked}`;
    }),
  );
}

export async function revoke({ args: [name = ""], config }: Call): Promise<undefined> {
  await withTokens(await config(), "existing", (store) => revokeToken(store, name));
  await printLines([`The token ${name} is revoked.`]);
}
