import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { findCheckpoints, parseCheckpoint, verifyCheckpoint } from "../evidence/checkpoint.js";
import type { Trust } from "../evidence/trust.js";
import { UserError } from "../model/errors.js";
import { readSmallFile } from "./keys/read-small-file.js";
import { replacePrivateFile } from "./keys/write-private-file.js";

/** Room for a SIEM's export of some thousands. */
const MAX_BYTES = 64 * 1024 * 1024;

/** The checkpoints in a file that was kept outside the database. */
export async function readCheckpoints(path: string): Promise<string[]> {
  const notes = findCheckpoints(String(await readSmallFile(path, "the checkpoint file", MAX_BYTES)));
  if (notes.length > 0) return notes;
  throw new UserError(
    `${path} holds no checkpoint: give a signed note, its base64, or the OCSF event that carried it.`,
  );
}

/** The checkpoint that a worker last wrote to its own file, if it has written one. */
export const readKeptCheckpoint = async (path: string): Promise<string | undefined> =>
  existsSync(path) ? (await readCheckpoints(path)).at(-1) : undefined;

export async function keepCheckpoint(path: string, note: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await replacePrivateFile(path, note);
}

export interface OutsideCheckpoint {
  note: string;
  source: string;
  /** From the worker's own file, which a restore of the whole machine would take back too. */
  local?: boolean;
}

/** Those in `files`, and this machine's own if it is of a log that is trusted. */
export async function outsideCheckpoints(files: string[], keptFile: string, trust: Trust | undefined) {
  const outside: OutsideCheckpoint[] = [];
  for (const source of files) for (const note of await readCheckpoints(source)) outside.push({ note, source });
  const kept = await readKeptCheckpoint(keptFile);
  const origin = kept && parseCheckpoint(kept)?.origin;
  if (kept && trust?.keys.some((key) => key.origin === origin))
    outside.push({ note: kept, source: keptFile, local: true });
  for (const { note, source } of outside) {
    // A copy that was damaged on its way says nothing against the ledger. One by other keys does.
    const checked = verifyCheckpoint(note, trust ?? { keys: [] });
    if ("problem" in checked && checked.problem !== "untrusted") {
      throw new UserError(`A checkpoint in ${source} is damaged or cut short. ${checked.reason}`);
    }
  }
  return outside;
}
