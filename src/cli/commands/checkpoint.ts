import { startNewLog } from "../../app/anchoring/new-log.js";
import { readCheckpoints } from "../../app/checkpoint-file.js";
import { anchorSettings, withLedger } from "../../app/open.js";
import { loadTrust } from "../../app/trust.js";
import { parseCheckpoint, verifyCheckpoint } from "../../evidence/checkpoint.js";
import { readLogHead } from "../../ledger/log.js";
import { UserError } from "../../model/errors.js";
import { terminalLog as log, printLines } from "../output.js";
import type { Call } from "../program.js";

export async function checkpoint({
  options,
  config: load,
}: Call<{ newLog?: boolean; after?: string }>): Promise<undefined> {
  const config = await load();
  const after = options.after === undefined ? undefined : largest(await readCheckpoints(options.after));
  const note = await withLedger(config, "existing", async (database) =>
    options.newLog ? startNewLog(database, anchorSettings(config), after) : (await readLogHead(database)).note,
  );
  if (!note || !parseCheckpoint(note))
    throw new UserError("The ledger has no checkpoint. A worker signs one once it has records.");

  // People keep this output as their outside copy, so a forged one must not pass for it.
  const trust = await loadTrust(config.data_dir);
  const checked = trust && verifyCheckpoint(note, trust);
  if (checked && "reason" in checked)
    throw new UserError(`The ledger's checkpoint is not by the keys in ${config.data_dir}. ${checked.reason}`);
  await printLines(note.trimEnd().split("\n"));
  if (options.newLog)
    log.info('Started a new log with new keys. Give keys.json to every worker, and "keys export" to every verifier.');
}

function largest(notes: string[]): string | undefined {
  const size = (note: string) => parseCheckpoint(note)?.size ?? Number.NaN;
  if (notes.some((note) => Number.isNaN(size(note)))) throw new UserError("The checkpoint to cite is damaged.");
  return notes.toSorted((a, b) => size(a) - size(b)).at(-1);
}
