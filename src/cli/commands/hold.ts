import { publishCustody } from "../../app/custody/publish.js";
import { withLedger } from "../../app/open.js";
import { explained, listHolds, setHolds } from "../../ledger/custody.js";
import { signedLine, warrantOf } from "../custody.js";
import { counted, terminalLog as log, printJson, printLines } from "../output.js";
import type { Call } from "../program.js";

const change =
  (held: boolean) =>
  async ({ args, options, config: load }: Call<{ reason: string; by?: string }>): Promise<undefined> => {
    const [ids, warrant, config] = [[...new Set(args)], warrantOf(options), await load()];
    const signed = await withLedger(config, "existing", async (database) => {
      await explained("--hold-role", setHolds(database, ids, held, warrant));
      return publishCustody(database, config, log);
    });
    const sessions = counted(ids.length, "session");
    const done = held ? `Put ${sessions} on hold.` : `Released ${sessions}.`;
    await (options.json ? printJson({ sessions: ids, held, signed }) : printLines([done, signedLine("That", signed)]));
  };

export const add = change(true);
export const release = change(false);

export async function list({ options, config }: Call): Promise<undefined> {
  const holds = await withLedger(await config(), "existing", (database) =>
    explained("--hold-role", listHolds(database)),
  );
  const lines = holds.map(({ session_id: id, at, by, reason }) => `${id}  ${at.toISOString()}  by ${by}: ${reason}`);
  await (options.json ? printJson(holds) : printLines(lines.length > 0 ? lines : ["No session is on hold."]));
}
