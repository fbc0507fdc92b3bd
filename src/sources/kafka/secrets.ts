import { readFileSync } from "node:fs";
import { reasonOf, UserError } from "../../model/errors.js";

/** Reads the file that the setting `kafka.<key>` names. */
export function readSettingFile(key: string, path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw new UserError(`Cannot read kafka.${key}: ${reasonOf(error)}`);
  }
}

/** The secret given as `kafka.<key>` or, less its last line break, in the file `kafka.<key>_file`. */
export function readSecret(key: string, value: string | undefined, path: string | undefined): string | undefined {
  if (path === undefined) return value;
  if (value !== undefined) throw new UserError(`Set kafka.${key} or kafka.${key}_file, not both.`);
  const secret = readSettingFile(`${key}_file`, path).replace(/\r?\n$/, "");
  if (secret === "") throw new UserError(`kafka.${key}_file is empty: ${path}`);
  return secret;
}
