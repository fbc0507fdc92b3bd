import { usesServer, withLedger } from "../../app/open.js";
import { createToken, revokeToken } from "../../app/tokens.js";
import { listTokens } from "../../ledger/tokens.js";
import { UserError } from "../../model/errors.js";
import { NEEDS_SERVER } from "../../sources/http/refusal.js";
import { printJson, printLines, terminalLog } from "../output.js";
import type { Call } from "../program.js";

export async function create({ args: [name = ""], options, config: load }: Call): Promise<undefined> {
  const config = await load();
  if (!usesServer(config)) throw new UserError(NEEDS_SERVER);
  const token = await withLedger(config, "create", (database) => createToken(database, name, ["ingest"]));
  await (options.json ? printJson({ name, token }) : printLines([token]));
  terminalLog.info(`Keep the token: it cannot be shown again. Its records will have the sender http:${name}.`);
}

export async function list({ options, config }: Call): Promise<undefined> {
  const tokens = await withLedger(await config(), "existing", listTokens);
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
  await withLedger(await config(), "existing", (database) => revokeToken(database, name));
  await printLines([`The token ${name} is revoked.`]);
}
