import { asObject, isObject, type Json, type JsonObject } from "../acs/json.js";
import { MASK } from "./mask.js";
import { textsIn, withoutQuotations } from "./quotations.js";

// ACS does not say what a redaction's JSON pointer is relative to, so it is applied wherever it could mean.

type Container = JsonObject | Json[];
interface Slot {
  parent: Container;
  key: string;
}

const POINTER = /^(\/([^/~]|~[01])*)+$/;
const SHORTEST_ECHO = 3;
// Every remaining text is compared with all that was removed. Past these bounds that would stall the worker.
const MAX_REMOVED_TEXTS = 1000;
const MAX_PAYLOAD_LENGTH = 1_000_000;
const MAX_COMPARED_CHARACTERS = 20_000_000;

const lengthOf = (texts: string[]) => texts.reduce((sum, { length }) => sum + length, 0);
const isContainer = (value: unknown): value is Container => typeof value === "object" && value !== null;
const at = ({ parent, key }: Slot) => (parent as JsonObject)[key];
const has = (parent: Container, key: string) =>
  Object.hasOwn(parent, key) && !(Array.isArray(parent) && key === "length");

/** ACS wraps a value as `{value, provenance}`, and a pointer may or may not spell that out. */
function resolve(root: unknown, [key, ...rest]: string[]): Slot[] {
  if (key === undefined || !isContainer(root)) return [];
  const holders = [root, asObject(root).value].filter(isContainer).filter((parent) => has(parent, key));
  return holders.flatMap((parent) => (rest.length === 0 ? [{ parent, key }] : resolve(at({ parent, key }), rest)));
}

/** The message within a request: its payload, or for MCP wrapped with none, its `params`. */
export function payloadOf(request: JsonObject): JsonObject {
  const params = asObject(request.params);
  return "payload" in params ? asObject(params.payload) : params;
}

function edits(request: JsonObject, { redactions = [], parameter_overrides: overrides = {} }: JsonObject) {
  if (!Array.isArray(redactions) || !isObject(overrides)) return undefined;
  if (redactions.length + Object.keys(overrides).length === 0) return undefined;
  const payload = payloadOf(request);
  const argumentLists = [payload.arguments, asObject(payload.params).arguments].filter(isObject);
  const roots = new Set([request, request.params, payload, ...Object.values(payload), ...argumentLists]);
  const found: (Slot & { replacement: Json })[] = [];
  for (const redaction of redactions) {
    const { path, replacement } = asObject(redaction);
    if (typeof path !== "string" || !POINTER.test(path)) return undefined;
    const keys = path
      .split("/")
      .slice(1)
      .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    const slots = [...roots].flatMap((root) => resolve(root, keys));
    if (slots.length === 0) return undefined;
    for (const slot of slots)
      found.push({ ...slot, replacement: typeof replacement === "string" ? replacement : MASK });
  }
  for (const [key, replacement = null] of Object.entries(overrides)) {
    if (argumentLists.length === 0) return undefined;
    // An override may add an argument, and then hides nothing.
    for (const parent of argumentLists) if (has(parent, key)) found.push({ parent, key, replacement });
  }
  return found;
}

/** What a slot held, without the provenance beside a wrapped value. */
function removedTexts(slot: Slot): string[] {
  const held = at(slot);
  const { provenance: _, ...rest } = asObject(held);
  return textsIn(isObject(held) && "value" in held ? rest : held);
}

/** The request's payload as the Guardian wanted it seen. Undefined if any of its modifications cannot be applied. */
export function redactedPayload(request: JsonObject, modifications: Json): JsonObject | undefined {
  if (!isObject(modifications)) return undefined;
  const { modified_content: substitute, ...changes } = modifications;
  const kinds = Object.keys(changes);
  if (substitute !== undefined) return kinds.length === 0 ? { modified_content: substitute } : undefined;
  if (kinds.some((kind) => kind !== "redactions" && kind !== "parameter_overrides")) return undefined;

  const found = edits(request, changes);
  const removed = [...new Set(found?.flatMap(removedTexts))].filter(({ length }) => length >= SHORTEST_ECHO);
  if (found === undefined || removed.length > MAX_REMOVED_TEXTS) return undefined;
  const payload = payloadOf(request);
  if (found.some((slot) => at(slot) === payload || at(slot) === request.params)) return undefined;

  const replacements = new Map<Container, Map<string, Json>>();
  const replace = (parent: Container, key: string, value: Json) =>
    replacements.set(parent, (replacements.get(parent) ?? new Map<string, Json>()).set(key, value));
  // A command line and its arguments say the same thing, under quoting that no search would see through.
  if (has(payload, "raw_command")) replace(payload, "raw_command", MASK);
  if (found.some(({ parent, key }) => parent === payload && key === "raw_command")) replace(payload, "arguments", MASK);
  for (const { parent, key, replacement } of found) replace(parent, key, replacement);

  const scrub = echoRemover(removed);
  const scrubName = (name: string) => (removed.some((secret) => name.includes(secret)) ? MASK : name);
  const rebuild = (value: Json): Json => {
    if (typeof value === "string") return scrub(value);
    if (typeof value === "number") return removed.includes(String(value)) ? MASK : value;
    if (!isContainer(value)) return value;
    const replaced = replacements.get(value);
    const members = Object.entries(value).map(([key, inner = null]): [string, Json] => [
      key,
      replaced?.has(key) ? (replaced.get(key) ?? null) : rebuild(inner),
    ]);
    return Array.isArray(value)
      ? members.map(([, inner]) => inner)
      : Object.fromEntries(members.map(([key, inner]) => [scrubName(key), inner]));
  };
  const texts = textsIn(payload);
  const isTooLarge = lengthOf(texts) > MAX_PAYLOAD_LENGTH || texts.length * lengthOf(removed) > MAX_COMPARED_CHARACTERS;
  return isTooLarge ? undefined : asObject(rebuild(payload));
}

/** Takes what was removed out of the other texts too: whole, in part, or quoted. */
function echoRemover(removed: string[]): (text: string) => string {
  const longestFirst = removed.toSorted((a, b) => b.length - a.length);
  return (text) => {
    if (text.length >= SHORTEST_ECHO && removed.some((secret) => secret.includes(text))) return MASK;
    const rest = longestFirst.reduce((remaining, secret) => remaining.replaceAll(secret, MASK), text);
    return withoutQuotations(rest, removed);
  };
}
