import { withReader } from "../../app/query/open.js";
import type { Database } from "../../ledger/database.js";
import { EXIT } from "../../model/errors.js";
import type { Call } from "../declare/shared.js";
import { badRecordReporter, clearProgress, counted, terminalLog as log } from "../output.js";

/** Runs `use` on the files of --from, or else on the ledger. Resolves to the exit status. */
export async function withStore(
  { options, config: load }: Call<{ from?: string[] }>,
  use: (database: Database) => Promise<unknown>,
): Promise<number> {
  const config = await load();
  if (!options.from) {
    await withReader(config, use);
    return EXIT.passed;
  }
  const { paths, skipped, onBytes } = await (await import("../inputs.js")).inputFiles(options.from, "Reading");
  const { withFiles } = await import("../../app/query/from-files.js");
  const watchers = { log, onBytes, onQuarantined: badRecordReporter(log, "cannot be read") };
  return withFiles(paths, config, watchers, async (database, { records, quarantined }) => {
    clearProgress();
    if (quarantined > 0) log.warn(`The answer leaves out ${counted(quarantined, "line")} that could not be read.`);
    await use(database);
    return records === 0 && quarantined + skipped.length > 0 ? EXIT.unproven : EXIT.passed;
  });
}
