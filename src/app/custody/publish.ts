import { parseCheckpoint } from "../../evidence/checkpoint.js";
import { latestCustodySeq, maySign } from "../../ledger/custody.js";
import type { Database } from "../../ledger/database.js";
import { readLogHead } from "../../ledger/log.js";
import { reasonOf } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import { loadChecking } from "../checking.js";
import type { Config } from "../config/schema.js";
import { openSinks } from "../delivery/open-sinks.js";
import { withWorker } from "../import-files.js";
import { loadKeys } from "../keys/key-store.js";
import { workerSettings } from "../open.js";
import { pause } from "../waking.js";

/** A running worker signs twice a second. */
const WORKER_PATIENCE_MS = 3000;

/**
 * Gets the newest tombstone or hold under a checkpoint, and says whether it is. With the keys and the rights, as on
 * the embedded store, this signs and delivers it; otherwise it waits a little for a worker.
 */
export async function publishCustody(database: Database, config: Config, log: Log): Promise<boolean> {
  const seq = await latestCustodySeq(database);
  const isSigned = async () => (parseCheckpoint((await readLogHead(database)).note ?? "")?.size ?? 0) > seq;
  try {
    if ((await maySign(database)) && (await loadKeys(config.data_dir))) {
      const [checking, sinks] = [await loadChecking(config), await openSinks(config, log)];
      await withWorker(
        { ...workerSettings(config), database, checking, sinks, log, onQuarantined() {} },
        async () => {},
      );
    }
  } catch (error) {
    log.warn(reasonOf(error));
  }
  const deadline = Date.now() + (database.embedded ? 0 : WORKER_PATIENCE_MS);
  while (!(await isSigned())) {
    if (Date.now() >= deadline) return false;
    await pause(100);
  }
  return true;
}
