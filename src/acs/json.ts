export type Json = null | boolean | number | string | Json[] | JsonObject;
export interface JsonObject {
  [member: string]: Json | undefined;
}

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const NOTHING: JsonObject = Object.freeze({});

/** Messages that break the schema are still evidence, so a member of the wrong type reads as absent. */
export const asObject = (value: unknown): JsonObject => (isObject(value) ? value : NOTHING);
export const asArray = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
export const asString = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
export const asNumber = (value: unknown): number | undefined =>
  typeof value === "number" && Number.isFinite(value) ? value : undefined;

/**
 * `{ ...base, ...more }`, for what runs on each record. There Node 20 makes a new hidden class for every copy that gains
 * a member, which is several times slower and fills the old heap.
 */
export const extended = <Base extends object, More extends object>(base: Base, more: More) =>
  Object.assign({}, base, more) as unknown as Base extends unknown ? Omit<Base, keyof More> & More : never;
