import { withLedger } from "../../app/open.js";
import { grantWorker, versionOf } from "../../ledger/migrate.js";
import { printLines } from "../output.js";
import type { Call } from "../program.js";

export async function migrate({ options: { workerRole }, config }: Call<{ workerRole?: string }>): Promise<undefined> {
  await withLedger(await config(), "create", async (database) => {
    await printLines([`The ledger is at schema version ${await versionOf(database)}.`]);
    if (workerRole === undefined) return;
    await grantWorker(database, workerRole);
    await printLines([`The role ${workerRole} can now run workers, and cannot change or remove evidence.`]);
  });
}
