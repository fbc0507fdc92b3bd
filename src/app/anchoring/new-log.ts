import { parseCheckpoint, verifyCheckpoint } from "../../evidence/checkpoint.js";
import { Batch } from "../../ledger/batch.js";
import type { Database, Sql } from "../../ledger/database.js";
import { lockLogHead, readLogHead } from "../../ledger/log.js";
import { UserError } from "../../model/errors.js";
import type { AnchorSettings } from "../anchor.js";
import { keepCheckpoint, readKeptCheckpoint } from "../checkpoint-file.js";
import { initKeys, loadKeys, newOrigin, rotateKeys } from "../keys/key-store.js";
import { pause } from "../waking.js";
import { extendLog, signedFrontier } from "./extend-log.js";

/** After a restore, or the loss of the keys: signs the surviving leaves under a new origin, citing the last checkpoint. */
export async function startNewLog(
  database: Database,
  { dataDir, file }: AnchorSettings,
  lastCheckpoint: string | undefined,
): Promise<string> {
  const follows = lastCheckpoint ?? (await readKeptCheckpoint(file)) ?? (await readLogHead(database)).note;
  if (!follows) throw new UserError("There is no earlier checkpoint to cite, so no new log is needed.");
  for (;;) {
    const note = await database.transaction((sql) => signAnew(sql, dataDir, follows));
    if (note) {
      await keepCheckpoint(file, note);
      return note;
    }
    await pause(50);
  }
}

/** All under the signer's lock, so that no worker signs the citation into the old log. Undefined if the lock is taken. */
async function signAnew(sql: Sql, dataDir: string, follows: string): Promise<string | undefined> {
  const keys = await loadKeys(dataDir);
  const head = await lockLogHead(sql);
  if (!head) return undefined;
  // A restore brings back a checkpoint of ours. Signing over any other would vouch for a forged history.
  const checked = head.note !== null && keys && verifyCheckpoint(head.note, keys.trust);
  if (checked && "reason" in checked) {
    throw new UserError(
      `No new log was started: the ledger's checkpoint is not by the keys in ${dataDir}, which no restore explains. ${checked.reason}`,
    );
  }
  const frontier = await signedFrontier(sql, head.note === null ? undefined : parseCheckpoint(head.note));
  const { signer } = await (keys ? rotateKeys : initKeys)(dataDir, { origin: newOrigin() });
  await new Batch(Date.now(), { follows }).write(sql);
  let newest: string | undefined;
  for (let note = await extendLog(sql, frontier, signer); note; note = await extendLog(sql, frontier, signer)) {
    newest = note;
  }
  if (!newest) throw new UserError('The ledger counts its batches wrongly. Run "acs-trail verify --all".');
  return newest;
}
