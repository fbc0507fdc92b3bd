import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { canonical, canonicalAround } from "../../src/acs/canonical.js";
import { entryContent, entryHash, GENESIS, recipeEntry, sha256Hex } from "../../src/acs/chain.js";
import { deriveSessionKey, hmacValue } from "../../src/acs/hmac.js";
import { isStep } from "../../src/acs/protocol.js";
import { requestDeviations, responseDeviations } from "../../src/acs/shapes/deviations.js";
import { signEnvelope } from "../../src/acs/sign.js";
import { hasPublicData, publicData } from "../support/public-data.js";

const sample = (name: string) => readFileSync(publicData("acs", "samples", name), "utf8");

function signedText(envelope: any): string {
  const holder = "params" in envelope ? "params" : "result";
  return canonicalAround(envelope, holder)(canonicalAround(envelope[holder], "signature")());
}

describe.skipIf(!hasPublicData)("upstream's vectors", () => {
  it("give the request hash and each entry hash", () => {
    const { request_hash: request, chain } = JSON.parse(sample("go-chain-vectors.json"));
    expect(canonical(request.params)).toBe(request.canonical);
    expect(sha256Hex(request.canonical)).toBe(request.hash);
    expect(chain).toHaveLength(3);
    for (const { entry, previous_hash, entry_hash, canonical_content } of chain) {
      const content = entryContent({ ...entry, previous_hash, entry_hash });
      expect(content).toBe(canonical_content);
      expect(entryHash(content, previous_hash ?? GENESIS)).toBe(entry_hash);
    }
  });

  it("give the session key and both signatures", () => {
    const vectors = JSON.parse(sample("go-hmac-vectors.json"));
    const key = deriveSessionKey(Buffer.from(vectors.ikm_hex, "hex"), vectors.session_id);
    expect(key.toString("hex")).toBe(vectors.session_key_hex);
    for (const { signed, signing_input } of [vectors.request, vectors.response]) {
      expect(signedText(signed)).toBe(signing_input);
      expect(hmacValue(key, signing_input)).toBe((signed.params ?? signed.result).signature.value);
      expect(signEnvelope(signed, key, vectors.key_id)).toEqual(signed);
    }
  });

  it.each([
    ["gateway-session_end.jsonl", 6, /^3a9eea81.*5073b5$/],
    ["gateway-in_flight.jsonl", 5, /^f6e1d532.*c0ee26$/],
  ])("give every signature and head in %s", (name, signatures, finalHead) => {
    const lines = sample(name).trim().split("\n");
    const envelopes = lines.map((line) => JSON.parse(line).envelope);
    const secret = Buffer.from("lab-test-secret-0123456789abcdef0123456789abcdef");
    const key = deriveSessionKey(secret, envelopes[0].params.metadata.session_id);
    expect(envelopes).toHaveLength(signatures);

    let head = GENESIS;
    for (const [index, envelope] of envelopes.entries()) {
      expect(hmacValue(key, signedText(envelope))).toBe((envelope.params ?? envelope.result).signature.value);
      if (envelope.params !== undefined) {
        expect(requestDeviations(envelope)).toEqual([]);
        continue;
      }
      const { method, params } = envelopes[index - 1];
      expect(responseDeviations(envelope, method)).toEqual([]);
      if (!isStep(method)) continue;
      head = entryHash(entryContent(recipeEntry(method, params, sha256Hex(canonical(params)))), head);
      expect(envelope.result.chain_hash).toBe(head);
    }
    expect(head).toMatch(finalHead);
  });
});

describe("signEnvelope", () => {
  const key = Buffer.alloc(32, 7);

  it("signs an error inside the error, and leaves its input alone", () => {
    const envelope = { jsonrpc: "2.0", id: 1, error: { code: -32005, message: "replay" } };
    const value = hmacValue(key, '{"error":{"code":-32005,"message":"replay"},"id":1,"jsonrpc":"2.0"}');
    expect(signEnvelope(envelope, key, "k1").error).toEqual({
      ...envelope.error,
      signature: { algorithm: "HMAC-SHA256", value, key_id: "k1" },
    });
    expect(envelope.error).not.toHaveProperty("signature");
  });

  it.each(["\ud800", Number.POSITIVE_INFINITY, Number.NaN])("refuses %o, which has no canonical form", (value) => {
    expect(() => signEnvelope({ params: { value } }, key, "k1")).toThrow(/not allowed/);
  });

  it("refuses an envelope with no place for a signature", () => {
    expect(() => signEnvelope({ jsonrpc: "2.0" }, key, "k1")).toThrow(/params, result or error/);
  });
});
