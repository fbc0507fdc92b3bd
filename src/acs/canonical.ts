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
  let before = "";
  let after = "";
  for (const key of Object.keys(object).sort()) {
    const value = object[key];
    if (key === name || value === undefined) continue;
    const member = `${canonical(key)}:${canonical(value)}`;
    if (key < name) before = join(before, member);
    else after = join(after, member);
  }
  return (text) => `{${join(join(before, text === undefined ? "" : `"${name}":${text}`), after)}}`;
}

const join = (left: string, right: string) => (left === "" ? right : right === "" ? left : `${left},${right}`);
