// Other people's verifiers, installed on first use. They need Go and micromamba.
import { execFileSync } from "node:child_process";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { cacheDir, cached } from "../../scripts/services/cache.js";
import { run } from "../../scripts/services/process.js";

const SOURCES = join(import.meta.dirname, "../interop");

/** A checker that cannot run throws, so that it never passes for one that refused. */
export interface Opinion {
  accepted: boolean;
  reason?: string;
  /** The signed text of an accepted note. */
  text?: string;
}

export type MerkleClaim =
  | { kind: "root"; leaves: Buffer[]; root: Buffer }
  | { kind: "inclusion"; leafHash: Buffer; index: number; size: number; path: Buffer[]; root: Buffer }
  | { kind: "consistency"; oldSize: number; oldRoot: Buffer; size: number; root: Buffer; path: Buffer[] };

let goChecker: Promise<string> | undefined;

/** Go's own cache makes a rebuild quick, and notices any change to the sources. */
async function buildGoChecker(): Promise<string> {
  const binary = join(cacheDir, "interop");
  await mkdir(cacheDir, { recursive: true });
  await run("go", ["build", "-o", binary, "."], { cwd: SOURCES });
  return binary;
}

export async function installNode24(): Promise<string> {
  const recipe = join(SOURCES, "node24.txt");
  const install = (dir: string) =>
    run("micromamba", ["create", "-y", "-q", "-c", "conda-forge", "-f", recipe, "-p", join(dir, "env")]);
  return join(await cached("node24", recipe, install), "env/bin/node");
}

function withBase64(this: any, member: string, value: unknown) {
  return Buffer.isBuffer(this[member]) ? this[member].toString("base64") : value;
}

const ask = (command: string, args: string[], question: unknown) =>
  JSON.parse(execFileSync(command, args, { input: JSON.stringify(question, withBase64), encoding: "utf8" }));

async function askGo(questions: object[]): Promise<Opinion[]> {
  goChecker ??= buildGoChecker();
  return ask(await goChecker, [], questions);
}

/** golang.org/x/mod/sumdb/note. The keys are `ed25519` members of the public key document. */
export async function openNoteWithGo(note: string, verifierKeys: string[]): Promise<Opinion> {
  return (await askGo([{ kind: "note", note, verifierKeys }]))[0]!;
}

/** github.com/transparency-dev/merkle, with one opinion for each claim. `leaves` are data, not hashes. */
export const checkMerkleWithGo = (claims: MerkleClaim[]): Promise<Opinion[]> => askGo(claims);

/** OpenSSL's ML-DSA-65. The key is an `ml_dsa_65` member of the public key document. */
export async function checkCountersignatureWithOpenSsl(note: string, verifierKey: string): Promise<Opinion> {
  return ask(await installNode24(), [join(SOURCES, "ml-dsa.mjs")], { note, verifierKey });
}
