// A Guardian's public keys, from its acs-lab-keys/1 documents, and the signatures made with them.
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { decodeBase64 } from "../../acs/base64.js";
import { asObject, type Json } from "../../acs/json.js";
import { isPostQuantum, publicKeyLength, verifyPostQuantumValue } from "../../acs/post-quantum.js";
import {
  GUARDIAN_KEYS_FORMAT,
  PRIVATE_KEYS_FORMAT,
  parseKeyDocument,
  type Refuse,
  refusing,
  TRUST_FORMAT,
} from "../../evidence/trust.js";
import { UserError } from "../../model/errors.js";
import { quoted } from "../../model/text.js";

export interface GuardianKey {
  algorithm: string;
  publicKey: Buffer;
  fingerprint: string;
  notBefore: number;
  notAfter: number;
}

export interface GuardianKeys {
  keys: ReadonlyMap<string, GuardianKey>;
  /** The earliest revocation of each key id, in any document. The key itself may no longer be listed. */
  revokedAt: ReadonlyMap<string, number>;
  /** When there are any, only keys with these fingerprints count. */
  pins: ReadonlySet<string>;
}

export interface GuardianSignatureCheck {
  status: "valid" | "invalid" | "unchecked";
  detail?: string;
}

const timeInWords = (time: number) => new Date(time).toISOString();

/** `names` are what errors call the documents, such as their paths. */
export function parseGuardianKeys(texts: string[], pinnedFingerprints: string[], names: string[] = []): GuardianKeys {
  const keys = new Map<string, GuardianKey>();
  const revokedAt = new Map<string, number>();
  for (const [index, text] of texts.entries()) {
    const refuse: Refuse = refusing(`the Guardian key document ${names[index] ?? index + 1}`);
    const document = parseDocument(text, refuse);
    const listed = new Set<string>();
    for (const entry of document.keys) {
      const id = keyIdOf(entry, refuse);
      const key = parseKey(entry, (cause) => refuse(`key ${quoted(id)} ${cause}`));
      if (listed.has(id)) refuse(`key ${quoted(id)} is listed twice`);
      // Copies of one Guardian's document from different days repeat its keys.
      if (!isDeepStrictEqual(keys.get(id) ?? key, key)) refuse(`key ${quoted(id)} differs in an earlier document`);
      listed.add(id);
      keys.set(id, key);
    }
    for (const entry of document.revoked) {
      const id = keyIdOf(entry, refuse);
      const time = timeIn(entry, "revoked_at", (cause) => refuse(`the revocation of key ${quoted(id)} ${cause}`));
      revokedAt.set(id, Math.min(time, revokedAt.get(id) ?? time));
    }
  }

  const fingerprints = new Set([...keys.values()].map((key) => key.fingerprint));
  const pins = pinnedFingerprints.map((given) => {
    const pin = `sha256:${given.toLowerCase().replace(/^sha256:/, "")}`;
    if (!fingerprints.has(pin)) throw new UserError(`The pinned fingerprint ${quoted(given)} matches no Guardian key.`);
    return pin;
  });
  return { keys, revokedAt, pins: new Set(pins) };
}

function parseDocument(text: string, refuse: Refuse): { keys: Json[]; revoked: Json[] } {
  const { format, keys, revoked = [] } = parseKeyDocument(text, refuse);
  if (format === TRUST_FORMAT || format === PRIVATE_KEYS_FORMAT) {
    refuse("these are acs-trail's own keys for checkpoints, not a Guardian's");
  }
  if (format !== GUARDIAN_KEYS_FORMAT) refuse(`the format is not ${GUARDIAN_KEYS_FORMAT}`);
  if (!Array.isArray(keys)) refuse('"keys" is not a list');
  if (!Array.isArray(revoked)) refuse('"revoked" is not a list');
  return { keys, revoked };
}

function keyIdOf(entry: Json, refuse: Refuse): string {
  const id = asObject(entry).key_id;
  return typeof id === "string" && id !== "" ? id : refuse("an entry has no key_id");
}

function parseKey(entry: Json, refuse: Refuse): GuardianKey {
  const { algorithm, public_key: encoded, fingerprint: claimed } = asObject(entry);
  if (typeof algorithm !== "string" || algorithm === "") refuse("names no algorithm");
  const publicKey = decodeBase64(encoded);
  if (!publicKey?.length) refuse("has no public_key in standard, padded base64");
  if (isPostQuantum(algorithm) && publicKey.length !== publicKeyLength(algorithm)) {
    refuse(`has ${publicKey.length} bytes, but a key for ${algorithm} has ${publicKeyLength(algorithm)}`);
  }
  const fingerprint = `sha256:${hash("sha256", publicKey)}`;
  if (claimed !== fingerprint) refuse("has a fingerprint that does not match its public_key");
  const notBefore = timeIn(entry, "not_before", refuse);
  const notAfter = timeIn(entry, "not_after", refuse);
  if (notAfter <= notBefore) refuse("has a not_after that is not later than its not_before");
  return { algorithm, publicKey, fingerprint, notBefore, notAfter };
}

/** Stricter than the times in messages, and with no bound on the year: a key may be good until 9999. */
function timeIn(entry: Json, member: string, refuse: Refuse): number {
  const text = asObject(entry)[member];
  if (typeof text === "string" && /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z$/.test(text)) {
    const time = Date.parse(text);
    // Date.parse takes 30 February for a day in March.
    if (!Number.isNaN(time) && timeInWords(time).startsWith(text.slice(0, 19))) return time;
  }
  return refuse(`has no ${member} of the form 2027-01-30T00:00:00Z`);
}

const invalid = (detail: string): GuardianSignatureCheck => ({ status: "invalid", detail });
const unchecked = (detail: string): GuardianSignatureCheck => ({ status: "unchecked", detail });

/** Undefined if the documents do not know the key id. `requestTime` is in epoch milliseconds. */
export function checkGuardianSignature(
  { keys, revokedAt, pins }: GuardianKeys,
  signature: { algorithm: string; value: string; key_id: string },
  signedText: string,
  requestTime: number | undefined,
): GuardianSignatureCheck | undefined {
  const key = keys.get(signature.key_id);
  const revoked = revokedAt.get(signature.key_id);
  if (!key && revoked === undefined) return undefined;

  const named = `Key ${quoted(signature.key_id)}`;
  if (key && signature.algorithm !== key.algorithm) {
    return invalid(`${named} is for ${quoted(key.algorithm)}, not ${quoted(signature.algorithm)}.`);
  }
  if (key && pins.size > 0 && !pins.has(key.fingerprint)) {
    return invalid(`${named} has the fingerprint ${key.fingerprint}, which is not pinned.`);
  }
  if (requestTime === undefined || Number.isNaN(requestTime)) {
    return invalid(`${named} cannot be shown to have been live, because the request has no valid timestamp.`);
  }
  if (revoked !== undefined && requestTime >= revoked) {
    return invalid(`${named} was revoked at ${timeInWords(revoked)}, and the request is not dated before that.`);
  }
  if (!key) return unchecked(`${named} has been revoked and is no longer listed. Add a key document that lists it.`);
  if (requestTime < key.notBefore || requestTime >= key.notAfter) {
    const window = `from ${timeInWords(key.notBefore)} until ${timeInWords(key.notAfter)}`;
    return invalid(`${named} is live ${window}, and the request is dated outside that time.`);
  }

  if (!isPostQuantum(key.algorithm)) return unchecked(`The algorithm ${quoted(key.algorithm)} is not supported.`);
  if (!verifyPostQuantumValue(key.algorithm, key.publicKey, signedText, signature.value)) {
    return invalid(`${named} did not make this ${key.algorithm} signature over these bytes.`);
  }
  if (revoked === undefined) return { status: "valid" };
  return {
    status: "valid",
    detail:
      `${named} was revoked at ${timeInWords(revoked)}, after the date of this request. ` +
      "Someone who stole the key could have backdated the exchange.",
  };
}
