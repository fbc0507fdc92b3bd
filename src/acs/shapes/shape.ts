import { isObject, type Json, type JsonObject } from "../json.js";

export const MAX_NOTES = 8;

/** Each note is a path below the value and a complaint, such as ".tool.name: required". None quotes the value. */
export type Notes = readonly string[] | undefined;

/**
 * Checks a value. These run on every record, so unlike a general validator they copy nothing, allocate nothing for a
 * value that fits, and stop at `MAX_NOTES`.
 */
export type Shape = (value: Json) => Notes;

/** A condition across the members of one object. */
export type Rule = (value: JsonObject) => Notes;

/** `notes`, followed by `found` placed under `path`. */
export const addNotes = (notes: Notes, path: string, found: Notes): Notes =>
  found === undefined ? notes : [...(notes ?? []), ...found.map((note) => path + note)].slice(0, MAX_NOTES);

const isFull = (notes: Notes) => notes?.length === MAX_NOTES;
const expected = (what: string): Notes => [`: expected ${what}`];

export const anything: Shape = () => undefined;
export const string: Shape = (value) => (typeof value === "string" ? undefined : expected("a string"));
export const number: Shape = (value) => (typeof value === "number" ? undefined : expected("a number"));
export const boolean: Shape = (value) => (typeof value === "boolean" ? undefined : expected("a boolean"));
export const anyObject: Shape = (value) => (isObject(value) ? undefined : expected("an object"));

export const satisfying =
  (what: string, fits: (value: Json) => boolean): Shape =>
  (value) =>
    fits(value) ? undefined : expected(what);

export const stringThat =
  (what: string, fits: (text: string) => boolean): Shape =>
  (value) =>
    typeof value === "string" && fits(value) ? undefined : expected(what);

export const matching =
  (what: string, pattern: RegExp): Shape =>
  (value) =>
    typeof value === "string" && pattern.test(value) ? undefined : expected(what);

export const oneOf =
  (...choices: string[]): Shape =>
  (value) =>
    typeof value === "string" && choices.includes(value) ? undefined : [": not a value that ACS defines"];

export const integerFrom =
  (least: number): Shape =>
  (value) =>
    Number.isInteger(value) && (value as number) >= least ? undefined : expected(`an integer of at least ${least}`);

export function arrayOf(item: Shape, { nonEmpty = false, distinct = false } = {}): Shape {
  return (value) => {
    if (!Array.isArray(value)) return expected("an array");
    if (nonEmpty && value.length === 0) return expected("at least one item");
    let notes: Notes;
    for (let index = 0; index < value.length && !isFull(notes); index++) {
      const found = item(value[index] ?? null);
      if (found !== undefined) notes = addNotes(notes, `[${index}]`, found);
    }
    if (notes !== undefined || !distinct || value.length < 2) return notes;
    return new Set(value).size === value.length ? undefined : expected("no repeated items");
  };
}

/** An object whose keys the sender chooses, so that notes show them as `*`. */
export function mapOf(member: Shape, key: Shape = anything): Shape {
  return (value) => {
    if (!isObject(value)) return expected("an object");
    let notes: Notes;
    for (const name in value) {
      const item = value[name];
      if (item !== undefined) notes = addNotes(notes, ".*", key(name) ?? member(item));
      if (isFull(notes)) break;
    }
    return notes;
  };
}

export interface ObjectDescription {
  required?: Record<string, Shape>;
  optional?: Record<string, Shape>;
  /** ACS ignores unknown members everywhere but at the top of an envelope. */
  closed?: boolean;
  rule?: Rule;
}

export function object({ required = {}, optional = {}, closed = false, rule }: ObjectDescription): Shape {
  const requiredNames = Object.keys(required);
  const members = new Map(
    Object.entries({ ...required, ...optional }).map(([name, shape]) => [
      name,
      { shape, isRequired: requiredNames.includes(name) },
    ]),
  );
  return (value) => {
    if (!isObject(value)) return expected("an object");
    let notes: Notes;
    let requiredSeen = 0;
    let hasUnknown = false;
    for (const name in value) {
      const item = value[name];
      if (item === undefined) continue;
      const member = members.get(name);
      if (member === undefined) {
        hasUnknown = true;
        continue;
      }
      if (member.isRequired) requiredSeen++;
      const found = member.shape(item);
      if (found !== undefined) notes = addNotes(notes, `.${name}`, found);
    }
    if (requiredSeen < requiredNames.length) notes = addNotes(notes, "", missing(value, requiredNames));
    if (closed && hasUnknown) notes = addNotes(notes, ".*", [": unknown member"]);
    return rule === undefined ? notes : addNotes(notes, "", rule(value));
  };
}

export function missing(value: JsonObject, names: readonly string[]): Notes {
  const notes = names.filter((name) => value[name] === undefined).map((name) => `.${name}: required`);
  return notes.length === 0 ? undefined : notes;
}

/** The value of member `tag` decides which further members are required. */
export function requiredBy(tag: string, cases: Record<string, string[]>): Rule {
  const namesByTag = new Map<unknown, string[]>(Object.entries(cases));
  return (value) => {
    const names = namesByTag.get(value[tag]);
    return names === undefined ? undefined : missing(value, names);
  };
}

export const exactlyOneOf =
  (first: string, second: string): Rule =>
  (value) =>
    (value[first] === undefined) === (value[second] === undefined)
      ? expected(`exactly one of ${first} and ${second}`)
      : undefined;
