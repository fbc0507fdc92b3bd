import type { Database } from "../../ledger/database.js";
import { openEmbedded } from "../../ledger/embedded.js";
import { migrate } from "../../ledger/migrate.js";
import { loadChecking } from "../checking.js";
import type { Config } from "../config/schema.js";
import type { OnBytes } from "../file-records.js";
import { type Imported, importFiles } from "../import-files.js";
import { workerSettings } from "../open.js";
import type { WorkerOptions } from "../worker.js";

type Watchers = Pick<WorkerOptions, "log" | "onQuarantined"> & { onBytes?: OnBytes };

/** A ledger in memory that holds these files alone. Of the configuration it takes only what judges records. */
export async function withFiles<Result>(
  paths: string[],
  config: Config,
  { onBytes, ...watchers }: Watchers,
  use: (database: Database, imported: Imported) => Promise<Result>,
): Promise<Result> {
  const checking = await loadChecking(config);
  const { patience } = workerSettings(config);
  const database = await openEmbedded(undefined);
  try {
    await migrate(database);
    const options = { database, checking, patience, sinks: [], anchoring: undefined, ...watchers };
    return await use(database, await importFiles(paths, options, onBytes));
  } finally {
    await database.close();
  }
}
