import { randomBytes } from "node:crypto";
import { mkdir, realpath, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { generationOf, signerFromSeeds } from "../../evidence/checkpoint.js";
import { isKeyName, SEED_LENGTH } from "../../evidence/note.js";
import { type KeyGeneration, parseTrust, type Trust } from "../../evidence/trust.js";
import { reasonOf, UserError } from "../../model/errors.js";
import { label, MAX_LABEL_LENGTH, printable } from "../../model/text.js";
import { unreadable } from "../../sources/file/unreadable.js";
import { formatKeyFile, type Keys, parseKeyFile } from "./key-file.js";
import { readSmallFile } from "./read-small-file.js";
import { createPrivateFile, replacePrivateFile, syncFolder } from "./write-private-file.js";

export type { Keys };

export interface KeyOptions {
  origin?: string;
  countersign?: boolean;
}

export const MAX_KEY_FILE_BYTES = 4 * 2 ** 20;

/** The group may read, because that is how Kubernetes mounts a secret for a user other than root. */
const FORBIDDEN_MODE = 0o027;

export const newOrigin = (): string => `acs-trail/${randomBytes(8).toString("hex")}`;

export const keyFilePath = (dataDir: string): string => join(dataDir, "keys.json");

const refusal = (message: string) => new UserError(printable(message));
const unwritable = (path: string, error: unknown) => refusal(`Cannot write the key file ${path}: ${reasonOf(error)}`);
const forShell = (path: string) => (/^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`);

/** Undefined if there is no key file. */
export async function loadKeys(dataDir: string): Promise<Keys | undefined> {
  const path = keyFilePath(dataDir);
  const stats = await stat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw unreadable(`the key file ${path}`, error);
  });
  if (!stats) return undefined;
  if (stats.isFile() && stats.mode & FORBIDDEN_MODE) {
    throw refusal(`The key file ${path} is open to other users. Run: chmod 600 ${forShell(path)}`);
  }
  return parseKeyFile(String(await readSmallFile(path, "the key file", MAX_KEY_FILE_BYTES)), path);
}

/** Makes the keys unless they exist. Processes that call it at once all get the same keys. */
export async function initKeys(
  dataDir: string,
  { origin, countersign = true }: KeyOptions = {},
): Promise<Keys & { created: boolean }> {
  const path = keyFilePath(dataDir);
  let keys = await loadKeys(dataDir);
  let created = false;
  if (!keys) {
    const { text } = addGeneration([], origin ?? newOrigin(), countersign);
    created = await writing(path, async () => {
      const newFolder = await mkdir(dataDir, { recursive: true, mode: 0o700 });
      if (newFolder) await syncFolder(dirname(newFolder));
      return createPrivateFile(path, text);
    });
    keys = await loadKeys(dataDir);
  }
  if (!keys) throw refusal(`The key file ${path} is a link to a file that does not exist.`);
  if (origin !== undefined && origin !== keys.signer.origin) {
    throw refusal(`The key file ${path} already holds keys for another origin, ${label(keys.signer.origin)}.`);
  }
  return { ...keys, created };
}

/** Starts a new generation, like the last unless `options` differ. Of the last, only the public keys remain. */
export async function rotateKeys(dataDir: string, options: KeyOptions = {}): Promise<Keys> {
  const path = keyFilePath(dataDir);
  const existingKeys = async () => {
    const keys = await loadKeys(dataDir);
    if (!keys) throw refusal(`There is no key file ${path} to rotate. Make one with "acs-trail keys init".`);
    return keys;
  };
  await existingKeys();
  // Replacing a link would leave the old private keys at its target.
  const target = await writing(path, () => realpath(path));
  // Two rotations that read the same file would lose a generation, and every checkpoint that it signed.
  const lock = `${target}.lock`;
  await writeFile(lock, "", { flag: "wx" }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw unwritable(path, error);
    throw refusal(`The keys are being rotated by another process. If it has died, run: rm ${forShell(lock)}`);
  });
  try {
    const { signer, trust } = await existingKeys();
    const { origin = signer.origin, countersign = signer.mlDsa65 !== undefined } = options;
    const { keys, text } = addGeneration(trust.keys, origin, countersign);
    await writing(path, () => replacePrivateFile(target, text));
    return keys;
  } finally {
    await rm(lock);
  }
}

export async function readTrustFile(path: string): Promise<Trust> {
  const bytes = await readSmallFile(path, "the trusted keys", MAX_KEY_FILE_BYTES);
  return parseTrust(String(bytes), `the trusted keys ${path}`);
}

function addGeneration(earlier: KeyGeneration[], origin: string, countersign: boolean): { keys: Keys; text: string } {
  // Quotes and invisible marks would not survive being copied out of a SIEM or a terminal.
  if (!isKeyName(origin) || origin.length > MAX_LABEL_LENGTH || /["\p{Cf}—]/u.test(origin)) {
    throw refusal(
      `The origin "${label(origin, 80)}" cannot name a log. Use up to ${MAX_LABEL_LENGTH} characters with no ` +
        "spaces, quotes or plus signs, such as example.com/acs-trail.",
    );
  }
  const seeds = { ed25519: randomBytes(SEED_LENGTH), mlDsa65: countersign ? randomBytes(SEED_LENGTH) : undefined };
  const signer = signerFromSeeds(origin, seeds);
  const trust = { keys: [...earlier, generationOf(signer, new Date().toISOString())] };
  const text = formatKeyFile(seeds, trust);
  if (Buffer.byteLength(text) > MAX_KEY_FILE_BYTES) {
    throw refusal('The key file is full. Keep the output of "acs-trail keys export", then remove its oldest keys.');
  }
  return { keys: { signer, trust }, text };
}

const writing = <Result>(path: string, write: () => Promise<Result>): Promise<Result> =>
  write().catch((error) => {
    throw unwritable(path, error);
  });
