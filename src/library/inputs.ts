import { asStored, type Checking, checkingOf, longEnough } from "../app/checking.js";
import { rawFrom } from "../app/file-records.js";
import { UserError } from "../model/errors.js";
import type { Raw } from "../model/raw.js";
import { quoted } from "../model/text.js";
import type { BundleOptions, KeyOptions, OcsfOptions, OtlpOptions, RecordInput, Records } from "./types.js";

const OPTIONS: Record<keyof (BundleOptions & OcsfOptions & OtlpOptions), unknown> = {
  hmacKeys: true,
  guardianKeys: true,
  guardianFingerprints: true,
  hmacGuardians: true,
  requireSignatures: true,
  recipe: true,
  require: true,
  trust: true,
  onUnreadable: true,
  allowClass: true,
  resource: true,
};

export function checkingFrom(options: KeyOptions): Checking {
  // A misspelt option would turn off the check that it asks for.
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(OPTIONS, name));
  if (unknown !== undefined) throw new UserError(`There is no option ${quoted(unknown)}.`);
  const { hmacKeys = {}, guardianKeys = [], guardianFingerprints = [], hmacGuardians = [], recipe = "auto" } = options;
  const secrets = Object.entries(hmacKeys).map(([id, secret]): [string, Buffer[]] => {
    const holder = `hmacKeys[${quoted(id)}]`;
    // Most often an environment variable that is not set.
    if (!isText(secret)) throw new UserError(`${holder} must be text or bytes.`);
    return [id, longEnough(asStored(Buffer.from(secret)), holder)];
  });
  if (recipe !== "auto" && recipe !== "python") throw new UserError('recipe must be "auto" or "python".');
  const settings = {
    guardian_fingerprint: [...guardianFingerprints],
    hmac_guardians: [...hmacGuardians],
    recipe,
    require_signatures: options.requireSignatures,
  };
  return checkingOf(settings, new Map(secrets), [...guardianKeys]);
}

const isText = (value: unknown) => typeof value === "string" || value instanceof Uint8Array;

/** A copy, since a caller may use its buffer again. */
const bytesOf = (record: RecordInput) => Buffer.from(isText(record) ? record : (JSON.stringify(record) ?? "null"));

export const rawOf = (record: RecordInput, line: number, position: number): Raw => {
  const raw = rawFrom({ bytes: bytesOf(record), line }, "", "memory", position);
  return { ...raw, origin: { ...raw.origin, file: undefined } };
};

export async function* rawsOf(records: Records): AsyncGenerator<Raw[]> {
  if (isText(records)) throw new UserError("Give a list of records, not one text: split it into its lines first.");
  let [line, position] = [0, 0];
  for await (const record of records) {
    line++;
    if (typeof record !== "string" || record.trim() !== "") yield [rawOf(record, line, position++)];
  }
}
