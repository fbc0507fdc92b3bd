import { stringify } from "safe-stable-stringify";
import type { Json, JsonObject } from "./json.js";

/**
 * RFC 8785 text of a parsed value. Gives the same bytes as `canonicalize` in under half the time, and never throws:
 * values with no canonical form are caught earlier, by `parseStrict`.
 */
export const canonical = (value: Json): string => stringify(value) ?? "null";

/**
 * Serialises all of `object` but its member `name`, once. The function returned gives the canonical text of the whole
 * with any text for that member, or with none.
 */
export function canonicalAround(object: JsonObject, name: string): (text?: string) => string {
  const sides: [string[], string[]] = [[], []];
  for (const key of Object.keys(object).sort()) {
    const value = object[key];
    if (key === name || value === undefined) continue;
    sides[key < name ? 0 : 1].push(`${canonical(key)}:${canonical(value)}`);
  }
  // Joining copies the many pieces once. Added together, they would be walked again for each text that is hashed.
  const [before, after] = [sides[0].join(), sides[1].join()];
  return (text) => `{${join(join(before, text === undefined ? "" : `"${name}":${text}`), after)}}`;
}

const join = (left: string, right: string) => (left === "" ? right : right === "" ? left : `${left},${right}`);
