import { existsSync } from "node:fs";
import { findCheckpoints, parseCheckpoint } from "../evidence/checkpoint.js";
import type { Trust } from "../evidence/trust.js";
import { UserError } from "../model/errors.js";
import { readSmallFile } from "./keys/read-small-file.js";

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

export interface OutsideCheckpoint {
  note: string;
  source: string;
}

/** Those in `files`, and this machine's own if it is of a log that is trusted. */
export async function outsideCheckpoints(files: string[], keptFile: string, trust: Trust | undefined) {
  const outside: OutsideCheckpoint[] = [];
  for (const source of files) for (const note of await readCheckpoints(source)) outside.push({ note, source });
  const kept = await readKeptCheckpoint(keptFile);
  const origin = kept && parseCheckpoint(kept)?.origin;
  if (kept && trust?.keys.some((key) => key.origin === origin)) outside.push({ note: kept, source: keptFile });
  return outside;
}
