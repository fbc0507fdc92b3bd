// Signed notes, as specified at c2sp.org/signed-note.
import { createPrivateKey, createPublicKey, hash, sign, verify } from "node:crypto";
import { decodeBase64 } from "../acs/base64.js";
import { mlDsa65FromSeed, publicKeyLength, verifyPostQuantum } from "../acs/post-quantum.js";

export const SIGNATURE_MARK = "— ";
export const MAX_NOTE_BYTES = 256 * 1024;
export const MAX_SIGNATURES = 100;
export const SEED_LENGTH = 32;
const KEY_ID_LENGTH = 4;

export type NoteAlgorithm = "Ed25519" | "ML-DSA-65";

export interface VerifierKey {
  name: string;
  /** Eight hex digits. It picks a key out, and proves nothing. */
  id: string;
  algorithm: NoteAlgorithm;
  publicKey: Buffer;
}

export interface NoteSigner {
  key: VerifierKey;
  sign(text: Buffer): Buffer;
}

export interface NoteSignature {
  name: string;
  keyId: string;
  bytes: Buffer;
}

export interface Note {
  /** What is signed, with its final newline. */
  text: string;
  signatures: NoteSignature[];
}

const KEY_TYPES: Record<NoteAlgorithm, { type: Buffer; keyLength: number }> = {
  Ed25519: { type: Buffer.of(0x01), keyLength: 32 },
  // ML-DSA-65 has no assigned type, and 0xff is reserved for those that bring an identifier of their own.
  "ML-DSA-65": { type: Buffer.from("\xffacs-trail/ml-dsa-65/v1", "latin1"), keyLength: publicKeyLength("ML-DSA-65") },
};

// The DER of RFC 8410 up to the raw key, which node:crypto does not take bare.
const ED25519_PKCS8 = Buffer.from("302e020100300506032b657004220420", "hex");
const ED25519_SPKI = Buffer.from("302a300506032b6570032100", "hex");

export const isKeyName = (name: string): boolean =>
  name !== "" && name.isWellFormed() && !/[\p{White_Space}\p{Cc}+]/u.test(name);

const hasOnlyNoteCharacters = (text: string): boolean => text.isWellFormed() && !/[^\P{Cc}\n]/u.test(text);

const typedKey = (algorithm: NoteAlgorithm, publicKey: Buffer) => Buffer.concat([KEY_TYPES[algorithm].type, publicKey]);

function verifierKey(name: string, algorithm: NoteAlgorithm, publicKey: Buffer): VerifierKey {
  const digest = hash("sha256", Buffer.concat([Buffer.from(`${name}\n`), typedKey(algorithm, publicKey)]));
  return { name, id: digest.slice(0, 2 * KEY_ID_LENGTH), algorithm, publicKey };
}

export const formatVerifierKey = ({ name, id, algorithm, publicKey }: VerifierKey): string =>
  `${name}+${id}+${typedKey(algorithm, publicKey).toString("base64")}`;

/** Undefined unless the text is a key of this algorithm, with the id that its name and bytes give. */
export function parseVerifierKey(text: string, algorithm: NoteAlgorithm): VerifierKey | undefined {
  const [name = "", id = ""] = text.split("+", 2);
  const publicKey = decodeBase64(text.slice(`${name}+${id}+`.length))?.subarray(KEY_TYPES[algorithm].type.length);
  if (!isKeyName(name) || publicKey?.length !== KEY_TYPES[algorithm].keyLength) return undefined;
  const key = verifierKey(name, algorithm, publicKey);
  return formatVerifierKey(key) === text ? key : undefined;
}

function ed25519FromSeed(seed: Buffer): { publicKey: Buffer; sign(text: Buffer): Buffer } {
  const privateKey = createPrivateKey({ key: Buffer.concat([ED25519_PKCS8, seed]), format: "der", type: "pkcs8" });
  const publicKey = createPublicKey(privateKey).export({ format: "der", type: "spki" }).subarray(ED25519_SPKI.length);
  return { publicKey, sign: (text) => sign(null, text, privateKey) };
}

export function noteSigner(name: string, algorithm: NoteAlgorithm, seed: Buffer): NoteSigner {
  if (!isKeyName(name)) throw new RangeError("a key name has no spaces, control characters or plus signs");
  if (seed.length !== SEED_LENGTH) throw new RangeError(`a seed has ${SEED_LENGTH} bytes`);
  const pair = algorithm === "Ed25519" ? ed25519FromSeed(seed) : mlDsa65FromSeed(seed);
  return { key: verifierKey(name, algorithm, pair.publicKey), sign: pair.sign };
}

export function signNote(text: string, signers: NoteSigner[]): string {
  const lines = signers.map((signer) => {
    const value = Buffer.concat([Buffer.from(signer.key.id, "hex"), signer.sign(Buffer.from(text))]);
    return `${SIGNATURE_MARK}${signer.key.name} ${value.toString("base64")}\n`;
  });
  const note = `${text}\n${lines.join("")}`;
  const parsed = parseNote(note);
  if ("reason" in parsed) throw new RangeError(`cannot write the note: ${parsed.reason}`);
  return note;
}

/** Checks the form alone. `reason` is a clause that quotes nothing of the note. */
export function parseNote(note: string): Note | { reason: string } {
  if (Buffer.byteLength(note) > MAX_NOTE_BYTES) return { reason: `it is larger than ${MAX_NOTE_BYTES / 1024} KB` };
  if (!hasOnlyNoteCharacters(note)) return { reason: "it holds a control character or invalid Unicode" };
  if (!note.endsWith("\n")) return { reason: "it does not end in a newline" };
  const textEnd = note.lastIndexOf("\n\n") + 1;
  if (textEnd === 0 || textEnd === note.length - 1) return { reason: "it does not end in a blank line and signatures" };

  const lines = note.slice(textEnd + 1, -1).split("\n");
  if (lines.length > MAX_SIGNATURES) return { reason: `it has more than ${MAX_SIGNATURES} signatures` };
  const signatures = lines.map(parseSignatureLine);
  if (!signatures.every((signature) => signature !== undefined)) return { reason: "a signature line is damaged" };
  return { text: note.slice(0, textEnd), signatures };
}

function parseSignatureLine(line: string): NoteSignature | undefined {
  if (!line.startsWith(SIGNATURE_MARK)) return undefined;
  const [name = "", encoded, extra] = line.slice(SIGNATURE_MARK.length).split(" ", 3);
  const value = decodeBase64(encoded);
  if (!isKeyName(name) || extra !== undefined || !value || value.length <= KEY_ID_LENGTH) return undefined;
  return { name, keyId: value.toString("hex", 0, KEY_ID_LENGTH), bytes: value.subarray(KEY_ID_LENGTH) };
}

function verifies({ algorithm, publicKey }: VerifierKey, text: Buffer, signature: Buffer): boolean {
  if (algorithm !== "Ed25519") return verifyPostQuantum(algorithm, publicKey, text, signature);
  return verify(null, text, { key: Buffer.concat([ED25519_SPKI, publicKey]), format: "der", type: "spki" }, signature);
}

/** Which of `keys` signed the note, or the first under whose name and id a wrong signature stands. */
export function checkSignatures(
  note: Note,
  keys: VerifierKey[],
): { signedBy: Set<VerifierKey> } | { bad: VerifierKey } {
  const text = Buffer.from(note.text);
  const signedBy = new Set<VerifierKey>();
  for (const { name, keyId, bytes } of note.signatures) {
    // Ids are short enough for two keys to share one.
    const named = keys.filter((key) => key.id === keyId && key.name === name);
    const signers = named.filter((key) => verifies(key, text, bytes));
    if (named[0] && signers.length === 0) return { bad: named[0] };
    for (const key of signers) signedBy.add(key);
  }
  return { signedBy };
}
