import { stringify } from "safe-stable-stringify";
import type { Json, JsonObject } from "./json.js";

/**
 * RFC 8785 text of a parsed value. Gives the same bytes as `canonicalize` in under half the time, and never throws:
 * values with no canonical form are caught earlier, by `parseStrict`.
 */
export const canonical = (value: Json): string => stringify(value) ?? "null";

/** The canonical text of `object`, taking the text of member `name` as given, or leaving it out if undefined. */
export function canonicalWith(object: JsonObject, name: string, text: string | undefined): string {
  const { before, after } = around(object, name);
  return splice(before, text === undefined ? undefined : `"${name}":${text}`, after);
}

/** The canonical text of `object` with and without one member, serialising the other members once. */
export function canonicalBothWays(object: JsonObject, name: string): { whole: string; without: string } {
  const { before, after } = around(object, name);
  const without = splice(before, undefined, after);
  const value = object[name];
  return { without, whole: value === undefined ? without : splice(before, `"${name}":${canonical(value)}`, after) };
}

function around(object: JsonObject, name: string): { before: string; after: string } {
  let before = "";
  let after = "";
  for (const key of Object.keys(object).sort()) {
    const value = object[key];
    if (key === name || value === undefined) continue;
    const member = `${JSON.stringify(key)}:${canonical(value)}`;
    if (key < name) before = join(before, member);
    else after = join(after, member);
  }
  return { before, after };
}

const join = (left: string, right: string) => (left === "" ? right : right === "" ? left : `${left},${right}`);
const splice = (before: string, member: string | undefined, after: string) =>
  `{${join(join(before, member ?? ""), after)}}`;
