import { parseGuardianKeys } from "../audit/check/guardian-keys.js";
import { Keyring } from "../audit/check/keyring.js";
import type { RuleSettings } from "../audit/rules/rule.js";
import { UserError } from "../model/errors.js";
import type { Policy } from "../model/session.js";
import { quoted } from "../model/text.js";
import type { Config } from "./config/schema.js";
import { MAX_KEY_FILE_BYTES } from "./keys/key-store.js";
import { readSmallFile } from "./keys/read-small-file.js";
import { Readers } from "./threads/readers.js";

/** What verdicts and findings depend on, besides the records. */
export interface Checking {
  keyring: Keyring;
  policy: Policy;
  rules?: RuleSettings;
  /** Absent, every record is read in its turn. */
  readers?: Readers;
}

/** ACS §10. */
const MIN_SECRET_BYTES = 32;
const MAX_SECRET_BYTES = 64 * 1024;

export async function loadChecking(config: Config): Promise<Checking> {
  const paths = config.guardian_keys;
  const documents = await Promise.all(
    paths.map((path) => readSmallFile(path, "the Guardian key document", MAX_KEY_FILE_BYTES)),
  );
  const checking = checkingOf(config, await loadSecrets(config.hmac_key), documents.map(String), paths);
  return { ...checking, readers: new Readers(checking.keyring, config.threads) };
}

type Settings = Pick<Config, "guardian_fingerprint" | "hmac_guardians" | "recipe" | "require_signatures"> &
  Partial<Pick<Config, "rules">>;

/** `names` are what errors call the Guardians' key `documents`. */
export function checkingOf(
  settings: Settings,
  secrets: Map<string, Buffer[]>,
  documents: string[],
  names?: string[],
): Checking {
  const guardian = parseGuardianKeys(documents, settings.guardian_fingerprint, names);
  const hasPublicKeys = documents.length > 0;
  return {
    keyring: new Keyring({
      secrets,
      guardian: hasPublicKeys ? guardian : undefined,
      hmacGuardians: settings.hmac_guardians,
    }),
    policy: {
      pinRecipe: settings.recipe === "python" || undefined,
      // Otherwise stripping every signature would hide a downgrade.
      requireSignatures: (settings.require_signatures ?? hasPublicKeys) || undefined,
    },
    rules: settings.rules,
  };
}

/** Each of `keys` is `KEY_ID=FILE`, or `KEY_ID=base64:FILE`, or `KEY_ID=hex:FILE`. The likelier reading comes first. */
export async function loadSecrets(keys: string[]): Promise<Map<string, Buffer[]>> {
  const secrets = new Map<string, Buffer[]>();
  for (const key of keys) {
    const [, id = "", encoding, path = ""] = /^([^=]+)=(?:(base64|hex):)?(.*)$/s.exec(key) ?? [];
    if (secrets.has(id)) throw new UserError(`The HMAC key ${quoted(id)} is given twice.`);
    const bytes = await readSmallFile(path, "the HMAC key file", MAX_SECRET_BYTES);
    const readings =
      encoding === undefined ? asStored(bytes) : [decode(bytes, encoding === "hex" ? "hex" : "base64", path)];
    secrets.set(id, longEnough(readings, `The HMAC key file ${path}`));
  }
  return secrets;
}

export function longEnough(readings: Buffer[], holder: string): Buffer[] {
  const usable = readings.filter(({ length }) => length >= MIN_SECRET_BYTES);
  if (usable.length > 0) return usable;
  throw new UserError(`${holder} holds a secret of ${readings[0]?.length} bytes; ACS requires ${MIN_SECRET_BYTES}.`);
}

/** Upstream's Python Guardian drops trailing whitespace from the file, and others need not. */
export function asStored(bytes: Buffer): Buffer[] {
  const trimmed = bytes.subarray(
    0,
    bytes.findLastIndex((byte) => !" \t\n\v\f\r".includes(String.fromCharCode(byte))) + 1,
  );
  return trimmed.length < bytes.length ? [trimmed, bytes] : [bytes];
}

function decode(bytes: Buffer, encoding: "hex" | "base64", path: string): Buffer {
  const text = String(bytes).replace(/\s/g, "");
  if (!(encoding === "hex" ? /^([0-9a-f]{2})*$/i : /^[\w+/-]*={0,2}$/).test(text)) {
    throw new UserError(`The HMAC key file ${path} is not ${encoding}.`);
  }
  return Buffer.from(text, encoding);
}
