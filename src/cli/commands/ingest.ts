import { loadChecking } from "../../app/checking.js";
import { openSinks } from "../../app/delivery/open-sinks.js";
import { importFiles } from "../../app/import-files.js";
import { withLedger, workerSettings } from "../../app/open.js";
import { EXIT } from "../../model/errors.js";
import { inputFiles } from "../inputs.js";
import {
  badRecordReporter,
  clearProgress,
  counted,
  grouped,
  terminalLog as log,
  printJson,
  printLines,
} from "../output.js";
import type { Call } from "../program.js";

export async function ingest({ args, options, config: load }: Call): Promise<number> {
  const config = await load();
  const checking = await loadChecking(config);
  const { paths, skipped, onBytes } = await inputFiles(args, "Ingesting");
  const sinks = await openSinks(config, log);
  const onQuarantined = badRecordReporter(log, "is quarantined");
  const imported = await withLedger(config, "create", (database) =>
    importFiles(paths, { ...workerSettings(config), database, checking, sinks, log, onQuarantined }, onBytes),
  );

  clearProgress();
  const { records, known, quarantined } = imported;
  const had = known > 0 ? `; the ledger already had ${grouped(known)}` : "";
  const bad = quarantined > 0 ? `; quarantined ${grouped(quarantined)}` : "";
  await (options.json
    ? printJson({ ...imported, skipped })
    : printLines([`Stored ${counted(records, "record")}${had}${bad}.`]));
  return quarantined + skipped.length > 0 && records + known === 0 ? EXIT.unproven : EXIT.passed;
}
