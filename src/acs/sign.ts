import canonicalize from "canonicalize";
import { HMAC_ALGORITHM, hmacValue } from "./hmac.js";
import { isObject, type JsonObject } from "./json.js";

const SIGNATURE_HOLDERS = ["params", "result", "error"];

/**
 * §10: a copy of the envelope with an HMAC over everything but the signature member, which is replaced if present.
 * Throws on a value that has no canonical form.
 */
export function signEnvelope(envelope: JsonObject, sessionKey: Uint8Array, keyId: string): JsonObject {
  for (const name of SIGNATURE_HOLDERS) {
    const holder = envelope[name];
    if (!isObject(holder)) continue;
    const { signature: _replaced, ...unsigned } = holder;
    const value = hmacValue(sessionKey, canonicalize({ ...envelope, [name]: unsigned }) as string);
    return { ...envelope, [name]: { ...unsigned, signature: { algorithm: HMAC_ALGORITHM, value, key_id: keyId } } };
  }
  throw new TypeError("An envelope needs params, result or error to hold its signature.");
}
