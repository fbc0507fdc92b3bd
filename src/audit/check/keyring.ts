import { LRUCache } from "lru-cache";
import { deriveSessionKey, HMAC_ALGORITHM, hmacValue } from "../../acs/hmac.js";
import { asObject, type Json } from "../../acs/json.js";
import type { SignatureCheck } from "../../model/fact.js";
import { label } from "../../model/text.js";

const VALID: SignatureCheck = { status: "valid" };
const MISSING: SignatureCheck = { status: "missing" };
const invalid = (detail?: string): SignatureCheck => ({ status: "invalid", detail });
const unchecked = (detail: string): SignatureCheck => ({ status: "unchecked", detail });
const quoted = (text: string) => JSON.stringify(label(text, 80));

/** The keys that signatures are checked against. The key decides the algorithm; the message never does. */
export class Keyring {
  readonly #secrets: ReadonlyMap<string, Uint8Array[]>;
  readonly #sessionKeys = new LRUCache<string, Buffer[]>({ max: 50_000 });

  /** For each key id, the readings of its secret, of which one must match. */
  constructor(secrets: ReadonlyMap<string, Uint8Array[]> = new Map()) {
    this.#secrets = secrets;
  }

  check(signature: Json | undefined, signedText: string, sessionId: string): SignatureCheck {
    if (signature === undefined) return MISSING;
    const { algorithm, value, key_id: keyId } = asObject(signature);
    if (typeof algorithm !== "string" || typeof value !== "string" || typeof keyId !== "string") {
      return invalid("The signature lacks its algorithm, value or key_id.");
    }
    const keys = this.#sessionKeysFor(keyId, sessionId);
    if (keys) {
      if (algorithm !== HMAC_ALGORITHM) return invalid(`Key ${quoted(keyId)} is for HMAC, not ${quoted(algorithm)}.`);
      // Nobody can time this comparison: the sender gets no answer that depends on it.
      return keys.some((key) => hmacValue(key, signedText) === value) ? VALID : invalid();
    }
    return algorithm === HMAC_ALGORITHM
      ? unchecked(`Give the secret of key ${quoted(keyId)} with --hmac-key KEY_ID=FILE.`)
      : unchecked(`The algorithm ${quoted(algorithm)} is not supported.`);
  }

  #sessionKeysFor(keyId: string, sessionId: string): Buffer[] | undefined {
    const secrets = this.#secrets.get(keyId);
    if (!secrets) return undefined;
    const name = `${sessionId}\0${keyId}`;
    let keys = this.#sessionKeys.get(name);
    if (!keys) {
      keys = secrets.map((secret) => deriveSessionKey(secret, sessionId));
      this.#sessionKeys.set(name, keys);
    }
    return keys;
  }
}
