import { createHash, hash } from "node:crypto";
import { isObject, type Json } from "../acs/json.js";

/** A 96-bit digest by which a message is recognised when it comes again. It is not evidence. */
export const markOf = (data: string | Uint8Array): string => hash("sha256", data, "base64url").slice(0, 16);

/** The same whatever the order of members. It builds no text of the whole, which would take ten times its size. */
export function markOfValue(whole: Json): string {
  const digest = createHash("sha256");
  const add = (value: Json | undefined): void => {
    if (Array.isArray(value)) {
      digest.update(`[${value.length},`);
      for (const item of value) add(item);
    } else if (isObject(value)) {
      const names = Object.keys(value).sort();
      digest.update(`{${JSON.stringify(names)}`);
      for (const name of names) add(value[name]);
    } else digest.update(`${JSON.stringify(value)},`);
  };
  add(whole);
  return markOf(digest.digest());
}

const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** In the one spelling that Postgres gives back. */
export const isUuid = (id: string): boolean => UUID.test(id);

/** A step's key within its session: its request id where that is a plain UUID, else a UUID made from the text. */
export function pairKey(id: string): string {
  if (UUID.test(id)) return id;
  return hash("sha256", id, "hex").replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

export const SHORT_MARK_LENGTH = 5;

/** 30 bits, which tell the ids of one step from those of a few thousand others. */
export const shortMark = (id: string): string => markOf(id).slice(0, SHORT_MARK_LENGTH);
