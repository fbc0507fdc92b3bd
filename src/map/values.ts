import { asNumber } from "../acs/json.js";
import type { Detail } from "../model/step.js";
import { asLabel, label, MAX_LIST_LENGTH } from "../model/text.js";
import { mask } from "./mask.js";
import type { ValueType } from "./tables.js";

// Untrusted values as they may be stored and exported. A value of the wrong type reads as absent.

/** Characters in one list. A span holds at most five such lists, so it stays under 600 KB of UTF-8. */
const MAX_LIST_TEXT = 32_768;
const TOKEN = /^[\w.:/+-]{1,64}$/;

/** ACS 0.1.2 sends "" for a member that it does not have. */
export const asName = (value: unknown): string | undefined => (value === "" ? undefined : asLabel(value));

/** An enum may gain values, so unknown ones pass. A sentence in its place could be content, and does not. */
export const asToken = (value: unknown): string | undefined =>
  typeof value === "string" && TOKEN.test(value) ? value : undefined;

/** Masked first: a credential that the cut goes through would no longer be recognised. */
export const asProse = (value: unknown, limit: number, unquote = (text: string) => text): string | undefined =>
  typeof value === "string" && value !== "" ? label(unquote(label(mask(value), limit)), limit) : undefined;

export function asInteger(value: unknown): number | undefined {
  // Adding zero turns -0, which JSON cannot store, into 0.
  const rounded = typeof value === "number" ? Math.round(value) + 0 : undefined;
  return Number.isSafeInteger(rounded) ? rounded : undefined;
}

/** The readable items of a list, up to the bounds on their number and on their text. */
export function asList<Item>(
  value: unknown,
  read: (item: unknown) => Item | undefined,
  lengthOf: (item: Item) => number,
): Item[] | undefined {
  if (!Array.isArray(value)) return undefined;
  const items: Item[] = [];
  let room = MAX_LIST_TEXT;
  for (const candidate of value) {
    const item = read(candidate);
    if (item === undefined) continue;
    items.push(item);
    room -= lengthOf(item);
    if (room <= 0 || items.length === MAX_LIST_LENGTH) break;
  }
  return items;
}

export const textLength = (text: string | undefined): number => text?.length ?? 0;
export const asLabels = (value: unknown): string[] | undefined => asList(value, asLabel, textLength);
export const nonEmpty = <Item>(items: Item[] | undefined): Item[] | undefined => (items?.length ? items : undefined);

export const READ_AS: Record<ValueType, (value: unknown) => Detail | undefined> = {
  string: asLabel,
  token: asToken,
  int: asInteger,
  double: asNumber,
  boolean: (value) => (typeof value === "boolean" ? value : undefined),
  count: (value) => (Array.isArray(value) ? value.length : undefined),
  "string[]": asLabels,
  "token[]": (value) => asList(value, asToken, textLength),
};
