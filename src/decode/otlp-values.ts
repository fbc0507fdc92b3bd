import { asArray, asObject, type Json, type JsonObject } from "../acs/json.js";
import { usableTime } from "../model/time.js";

export type AttributeValues = ReadonlyMap<Json | undefined, Json | undefined>;

/** A span's or an event's attributes. Nothing is checked here: the values are as untrusted as a payload. */
export const attributesOf = (owner: JsonObject): AttributeValues =>
  new Map(asArray(owner.attributes).map((pair) => [asObject(pair).key, plainValue(asObject(pair).value)]));

/** Every value given for a key. OTLP forbids a second one, and backends differ on which they keep. */
export const allValuesOf = (owner: JsonObject, key: string): (Json | undefined)[] =>
  asArray(owner.attributes)
    .map(asObject)
    .filter((pair) => pair.key === key)
    .map((pair) => plainValue(pair.value));

function plainValue(value: Json | undefined): Json | undefined {
  const { arrayValue } = asObject(value);
  if (arrayValue === undefined) return scalar(value);
  return asArray(asObject(arrayValue).values).map((item) => scalar(item) ?? null);
}

function scalar(value: Json | undefined): Json | undefined {
  const { stringValue, boolValue, intValue, doubleValue } = asObject(value);
  if (typeof stringValue === "string") return stringValue;
  if (typeof boolValue === "boolean") return boolValue;
  return numberOf(intValue ?? doubleValue);
}

/** OTLP/JSON writes 64-bit numbers as strings, and its readers must take numbers too. */
function numberOf(value: Json | undefined): number | undefined {
  const number = typeof value === "string" && value !== "" ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) ? number : undefined;
}

/** Epoch milliseconds of a `…UnixNano` member. */
export function timeOf(nanoseconds: Json | undefined): number | undefined {
  // Cut as text, because a double cannot hold the nanoseconds and may round into the millisecond before.
  const milliseconds = typeof nanoseconds === "string" || typeof nanoseconds === "number" ? `${nanoseconds}` : "";
  return usableTime(Math.trunc(Number(milliseconds.slice(0, -6))));
}
