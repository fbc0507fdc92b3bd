// A log's signed head, as specified at c2sp.org/tlog-checkpoint.
import { decodeBase64 } from "../acs/base64.js";
import { label, printable } from "../model/text.js";
import { HASH_LENGTH, isTreeSize } from "./merkle.js";
import { checkSignatures, type NoteSigner, noteSigner, parseNote, signNote } from "./note.js";
import type { KeyGeneration, Trust } from "./trust.js";

export { findCheckpoints } from "./find-checkpoints.js";

export interface Checkpoint {
  origin: string;
  size: number;
  root: Buffer;
}

export interface Seeds {
  ed25519: Buffer;
  mlDsa65?: Buffer;
}

export interface Signer {
  origin: string;
  ed25519: NoteSigner;
  mlDsa65?: NoteSigner;
}

export interface CheckpointProblem {
  problem: "malformed" | "untrusted" | "bad_signature" | "countersignature_missing";
  /** A whole sentence. */
  reason: string;
}

export const signerFromSeeds = (origin: string, { ed25519, mlDsa65 }: Seeds): Signer => ({
  origin,
  ed25519: noteSigner(origin, "Ed25519", ed25519),
  mlDsa65: mlDsa65 && noteSigner(origin, "ML-DSA-65", mlDsa65),
});

/** The public half of a signer. */
export const generationOf = ({ origin, ed25519, mlDsa65 }: Signer, createdAt: string): KeyGeneration => ({
  origin,
  createdAt,
  ed25519: ed25519.key,
  ...(mlDsa65 && { mlDsa65: mlDsa65.key }),
});

/** The countersignature is randomised, so two notes for one checkpoint differ. */
export function signCheckpoint({ origin, size, root }: Checkpoint, signer: Signer): string {
  if (origin !== signer.origin) throw new RangeError(`the keys of ${signer.origin} cannot sign for another origin`);
  if (!isTreeSize(size) || root.length !== HASH_LENGTH) throw new RangeError("a checkpoint needs a tree size and root");
  const signers = signer.mlDsa65 ? [signer.ed25519, signer.mlDsa65] : [signer.ed25519];
  return signNote(`${origin}\n${size}\n${root.toString("base64")}\n`, signers);
}

function parseText(text: string): Checkpoint | { reason: string } {
  const [origin, digits = "", encodedRoot, ...extensions] = text.slice(0, -1).split("\n");
  const size = Number(digits);
  const root = decodeBase64(encodedRoot);
  if (!origin) return { reason: "its first line names no origin" };
  if (!isTreeSize(size) || String(size) !== digits) return { reason: "its second line is not a tree size" };
  if (root?.length !== HASH_LENGTH) return { reason: "its third line is not a root hash" };
  if (extensions.includes("")) return { reason: "its text holds a blank line" };
  return { origin, size, root };
}

/** What a note claims, with no signature checked. Undefined if it is malformed. */
export function parseCheckpoint(note: string): Checkpoint | undefined {
  const parsed = parseNote(note);
  const checkpoint = "reason" in parsed ? parsed : parseText(parsed.text);
  return "reason" in checkpoint ? undefined : checkpoint;
}

const malformed = (cause: string): CheckpointProblem => ({
  problem: "malformed",
  reason: `The checkpoint cannot be read: ${cause}.`,
});

/** `key` is the trusted generation that signed it. */
export function verifyCheckpoint(
  note: string,
  trust: Trust,
): { checkpoint: Checkpoint; key: KeyGeneration } | CheckpointProblem {
  const parsed = parseNote(note);
  if ("reason" in parsed) return malformed(parsed.reason);
  const checkpoint = parseText(parsed.text);
  if ("reason" in checkpoint) return malformed(checkpoint.reason);

  const known = trust.keys.flatMap(({ ed25519, mlDsa65 }) => (mlDsa65 ? [ed25519, mlDsa65] : [ed25519]));
  const checked = checkSignatures(parsed, known);
  if ("bad" in checked) {
    const { algorithm, id } = checked.bad;
    return { problem: "bad_signature", reason: `The checkpoint's ${algorithm} signature by key ${id} is wrong.` };
  }

  const ofOrigin = trust.keys.filter(({ origin }) => origin === checkpoint.origin);
  const signers = ofOrigin.filter(({ ed25519 }) => checked.signedBy.has(ed25519));
  const [key] = signers;
  if (!key) {
    const log = `"${printable(label(checkpoint.origin))}"`;
    const reason =
      ofOrigin.length === 0
        ? `The checkpoint is of the log ${log}, for which no key is trusted.`
        : `The checkpoint has no Ed25519 signature by a trusted key of the log ${log}.`;
    return { problem: "untrusted", reason };
  }
  for (const { mlDsa65 } of signers) {
    if (!mlDsa65 || checked.signedBy.has(mlDsa65)) continue;
    const reason = `The checkpoint lacks the ML-DSA-65 countersignature by key ${mlDsa65.id}, which its keys require.`;
    return { problem: "countersignature_missing", reason };
  }
  return { checkpoint, key };
}
