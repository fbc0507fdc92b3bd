import { LRUCache } from "lru-cache";
import { deriveSessionKey, HMAC_ALGORITHM, hmacValue } from "../../acs/hmac.js";
import { asObject, type Json } from "../../acs/json.js";
import { isPostQuantum } from "../../acs/post-quantum.js";
import type { SignatureCheck } from "../../model/fact.js";
import { quoted } from "../../model/text.js";
import { checkGuardianSignature, type GuardianKeys } from "./guardian-keys.js";

const VALID: SignatureCheck = { status: "valid" };
const MISSING: SignatureCheck = { status: "missing" };
const invalid = (detail?: string): SignatureCheck => ({ status: "invalid", detail });
const unchecked = (detail: string): SignatureCheck => ({ status: "unchecked", detail });

export interface Keys {
  /** For each HMAC key id, the readings of its secret, of which one must match. */
  secrets?: ReadonlyMap<string, Uint8Array[]>;
  guardian?: GuardianKeys;
  /** HMAC key ids of the Guardians that answer with HMAC although others have public keys. */
  hmacGuardians?: string[];
}

export interface SignedMessage {
  sessionId: string;
  /** The request's timestamp. */
  time: number | undefined;
  fromGuardian?: boolean;
}

/** The keys that signatures are checked against. The key decides the algorithm; the message never does. */
export class Keyring {
  readonly #sessionKeys = new LRUCache<string, Buffer[]>({ max: 20_000 });
  /** An answer is checked right after its request. */
  #latest = { keyId: "", sessionId: "", keys: [] as Buffer[] };

  constructor(readonly keys: Keys = {}) {}

  check(signature: Json | undefined, signedText: string, message: SignedMessage): SignatureCheck {
    if (signature === undefined) return MISSING;
    const { algorithm, value, key_id: keyId } = asObject(signature);
    if (typeof algorithm !== "string" || typeof value !== "string" || typeof keyId !== "string") {
      return invalid("The signature lacks its algorithm, value or key_id.");
    }
    const { guardian, hmacGuardians, secrets } = this.keys;
    const isHmac = algorithm === HMAC_ALGORITHM;
    // Key ids are opaque labels, so an agent's HMAC key and a Guardian's public key can share one.
    if (guardian && (message.fromGuardian || !isHmac)) {
      const checked = checkGuardianSignature(guardian, { algorithm, value, key_id: keyId }, signedText, message.time);
      if (checked) return checked;
      if (isHmac && !hmacGuardians?.includes(keyId)) {
        return invalid(
          "The answer is downgraded to HMAC, which any holder of the secret can make, the agent included.",
        );
      }
    }
    if (secrets?.has(keyId)) {
      if (!isHmac) return invalid(`Key ${quoted(keyId)} is for HMAC, not ${quoted(algorithm)}.`);
      // Nobody can time this comparison: the sender gets no answer that depends on it.
      const matches = this.#sessionKeysFor(keyId, message.sessionId).some(
        (key) => hmacValue(key, signedText) === value,
      );
      return matches ? VALID : invalid();
    }
    if (isHmac) return unchecked(`Give the secret of key ${quoted(keyId)} with --hmac-key KEY_ID=FILE.`);
    return isPostQuantum(algorithm)
      ? unchecked(`Give a document that lists the ${algorithm} key ${quoted(keyId)} with --guardian-keys FILE.`)
      : unchecked(`The algorithm ${quoted(algorithm)} is not supported.`);
  }

  #sessionKeysFor(keyId: string, sessionId: string): Buffer[] {
    if (this.#latest.sessionId === sessionId && this.#latest.keyId === keyId) return this.#latest.keys;
    const name = `${sessionId}\0${keyId}`;
    let keys = this.#sessionKeys.get(name);
    if (!keys) {
      keys = this.keys.secrets?.get(keyId)?.map((secret) => deriveSessionKey(secret, sessionId)) ?? [];
      this.#sessionKeys.set(name, keys);
    }
    this.#latest = { keyId, sessionId, keys };
    return keys;
  }
}
