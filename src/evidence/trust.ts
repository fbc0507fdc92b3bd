// The public keys that checkpoints are verified against, and the document that carries them.
import { asObject, asString, isObject, type Json, type JsonObject } from "../acs/json.js";
import { parseStrict } from "../acs/strict-json.js";
import { UserError } from "../model/errors.js";
import { printable } from "../model/text.js";
import { parseTime } from "../model/time.js";
import { newerFormat } from "./formats.js";
import { formatVerifierKey, type NoteAlgorithm, parseVerifierKey, type VerifierKey } from "./note.js";

export const TRUST_FORMAT = "acs-trail-keys/1";
export const PRIVATE_KEYS_FORMAT = "acs-trail-private-keys/1";
export const GUARDIAN_KEYS_FORMAT = "acs-lab-keys/1";

/** The keys made by one `keys init` or `keys rotate`. */
export interface KeyGeneration {
  origin: string;
  createdAt: string;
  ed25519: VerifierKey;
  mlDsa65?: VerifierKey;
}

export interface Trust {
  /** Oldest first. */
  keys: KeyGeneration[];
}

const GENERATION_MEMBERS = ["origin", "created_at", "ed25519", "ml_dsa_65"];

/** Throws a UserError that names the document. The cause is a clause, and never quotes what may be a secret. */
export type Refuse = (cause: string) => never;

export const refusing =
  (document: string): Refuse =>
  (cause) => {
    throw new UserError(printable(`Cannot use ${document}: ${cause}.`));
  };

export const generationsToJson = ({ keys }: Trust): JsonObject[] =>
  keys.map(({ origin, createdAt, ed25519, mlDsa65 }) => ({
    origin,
    created_at: createdAt,
    ed25519: formatVerifierKey(ed25519),
    ml_dsa_65: mlDsa65 && formatVerifierKey(mlDsa65),
  }));

export const formatTrust = (trust: Trust): string =>
  `${JSON.stringify({ format: TRUST_FORMAT, keys: generationsToJson(trust) }, null, 2)}\n`;

/** `name` is what an error calls the document. */
export function parseTrust(text: string, name = "the trusted keys"): Trust {
  const refuse: Refuse = refusing(name);
  const { format, keys } = parseKeyDocument(text, refuse);
  if (format === PRIVATE_KEYS_FORMAT) {
    refuse('this is the private key file, which must not be shared; give the output of "acs-trail keys export"');
  }
  if (format === GUARDIAN_KEYS_FORMAT) {
    refuse('these are a Guardian\'s keys, for --guardian-keys; give the output of "acs-trail keys export"');
  }
  if (format !== TRUST_FORMAT) refuse(`the format is not ${TRUST_FORMAT}, which "acs-trail keys export" prints`);
  return generationsFromJson(keys, refuse);
}

/** The members of a key document of any kind. One that two readers could take differently is refused. */
export function parseKeyDocument(text: string, refuse: Refuse): JsonObject {
  if (text.trim() === "") refuse("it is empty");
  const parsed = parseStrict(Buffer.from(text));
  if ("problem" in parsed) refuse(`it is ${parsed.reason}, so it is damaged, cut short or another kind of file`);
  if (parsed.flaw) refuse(`its JSON is ambiguous (${parsed.flaw.replaceAll("_", " ")})`);
  const document = asObject(parsed.value);
  const newer = newerFormat(document.format, TRUST_FORMAT) ?? newerFormat(document.format, PRIVATE_KEYS_FORMAT);
  if (newer) refuse(newer);
  return document;
}

export function generationsFromJson(keys: Json | undefined, refuse: Refuse): Trust {
  if (!Array.isArray(keys) || keys.length === 0) refuse("it lists no keys");
  return {
    keys: keys.map((entry, index) => generationFromJson(entry, (cause) => refuse(`key ${index + 1} ${cause}`))),
  };
}

function generationFromJson(entry: Json, refuse: Refuse): KeyGeneration {
  if (!isObject(entry)) refuse("is not an object");
  // Were it ignored, a misspelt ml_dsa_65 would switch the countersignature off.
  if (Object.keys(entry).some((member) => !GENERATION_MEMBERS.includes(member))) {
    refuse(`has a member other than ${GENERATION_MEMBERS.join(", ")}`);
  }
  const { origin, created_at: createdAt } = entry;
  if (typeof origin !== "string") refuse("has no origin");
  if (typeof createdAt !== "string" || parseTime(createdAt) === undefined) refuse("has no valid created_at");

  const keyIn = (member: string, algorithm: NoteAlgorithm): VerifierKey => {
    const key = parseVerifierKey(asString(entry[member]) ?? "", algorithm);
    if (!key) refuse(`has a missing or damaged ${member}`);
    if (key.name !== origin) refuse(`has an ${member} of another origin`);
    return key;
  };
  const generation = { origin, createdAt, ed25519: keyIn("ed25519", "Ed25519") };
  return entry.ml_dsa_65 === undefined ? generation : { ...generation, mlDsa65: keyIn("ml_dsa_65", "ML-DSA-65") };
}
