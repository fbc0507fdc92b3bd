import { hash } from "node:crypto";
import { canonical } from "./canonical.js";
import type { JsonObject } from "./json.js";

/** Stands for "no previous entry": the first entry hashes no bytes after its content. */
export const GENESIS = "";

export const sha256Hex = (data: string | Uint8Array): string => hash("sha256", data, "hex");

const IS_HEX = Uint8Array.from({ length: 128 }, (_, code) => Number(/[0-9a-f]/.test(String.fromCharCode(code))));

/** A pattern takes twice as long, as it branches on each random digit. */
export function isHash(value: unknown): value is string {
  if (typeof value !== "string" || value.length !== 64) return false;
  let all = 1;
  for (let at = 0; at < 64; at++) all &= IS_HEX[value.charCodeAt(at)] ?? 0;
  return all === 1;
}

/** What §8.2 hashes of a ContextEntry: every member, known or not, but the two hashes. */
export function entryContent(entry: JsonObject): string {
  const { entry_hash: _own, previous_hash: _previous, ...content } = entry;
  return canonical(content);
}

/** §8.2: SHA-256 of the content followed by the previous hash's raw bytes. */
export function entryHash(content: string, previousHash: string): string {
  const contentBytes = Buffer.byteLength(content);
  const input = Buffer.allocUnsafe(contentBytes + previousHash.length / 2);
  input.write(content);
  input.write(previousHash, contentBytes, "hex");
  return sha256Hex(input);
}

/** The entry that the Python example Guardian writes: the only known one that follows from the request alone. */
export function recipeEntry(method: string, params: JsonObject, requestHash: string): JsonObject {
  return {
    entry_id: params.request_id,
    request_hash: requestHash,
    step_id: params.request_id,
    step_type: method,
    timestamp: params.timestamp,
  };
}
