import { readFileSync } from "node:fs";
import { UserError } from "../model/errors.js";

// No message here repeats a path or a variable's name: a common mistake is to put the secret itself in their place.

/** Reads a secret anew at each call, so that a replaced file takes effect without a restart. */
export type Secret = () => string;

export function readNamedFile(key: string, path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw new UserError(`Cannot read the file that ${key} names: ${(error as NodeJS.ErrnoException).code}.`);
  }
}

type SecretKeys<Name extends string> = Partial<Record<`${Name}_file` | `${Name}_env`, string>>;

/** The secret that `<name>_file` or `<name>_env` points to, if either is set. It is read once here, as a check. */
export function optionalSecret<Name extends string>(settings: SecretKeys<Name>, name: Name): Secret | undefined {
  const [fileKey, variableKey] = [`${name}_file`, `${name}_env`] as const;
  const [path, variable] = [settings[fileKey], settings[variableKey]];
  if (path === undefined && variable === undefined) return undefined;
  if (path !== undefined && variable !== undefined) throw new UserError(`Set ${fileKey} or ${variableKey}, not both.`);
  const read = () => {
    const stored = path === undefined ? process.env[variable ?? ""] : readNamedFile(fileKey, path);
    const secret = stored?.replace(/[\r\n]+$/, "");
    if (secret) return secret;
    const fault =
      path === undefined ? `variable that ${variableKey} names is unset or` : `file that ${fileKey} names is`;
    throw new UserError(`The ${fault} empty.`);
  };
  read();
  return read;
}

export function requiredSecret<Name extends string>(settings: SecretKeys<Name>, name: Name): Secret {
  const secret = optionalSecret(settings, name);
  if (secret === undefined) throw new UserError(`Set ${name}_file or ${name}_env.`);
  return secret;
}
