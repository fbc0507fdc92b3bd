import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { ml_dsa44, ml_dsa65, ml_dsa87 } from "@noble/post-quantum/ml-dsa.js";
import { slh_dsa_sha2_128s, slh_dsa_shake_128s } from "@noble/post-quantum/slh-dsa.js";
import canonicalize from "canonicalize";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { mlDsa65FromSeed, verifyPostQuantum } from "../../src/acs/post-quantum.js";
import { checkGuardianSignature, parseGuardianKeys } from "../../src/audit/check/guardian-keys.js";
import { UserError } from "../../src/model/errors.js";
import { hasPublicData, publicData } from "../support/public-data.js";

const [START, NOW, END] = ["2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z", "2027-03-01T00:00:00Z"];
const now = Date.parse(NOW);
const text = '{"decision":"deny","reasoning":"é"}';
const base64 = (bytes: Uint8Array) => Buffer.from(bytes).toString("base64");

const entryOf = (publicKey: Uint8Array, algorithm = "ML-DSA-65", id = "k1") => ({
  key_id: id,
  algorithm,
  public_key: base64(publicKey),
  fingerprint: `sha256:${hash("sha256", publicKey)}`,
  not_before: START,
  not_after: END,
});
const documentOf = (keys: unknown, revoked: unknown = []) =>
  JSON.stringify({ format: "acs-lab-keys/1", guardian_id: "g1", keys, revoked });
const revocation = (time: string) => ({ key_id: "k1", revoked_at: time });

const pair = ml_dsa65.keygen(Buffer.alloc(32, 1));
const entry = entryOf(pair.publicKey);
const otherEntry = entryOf(ml_dsa65.keygen(Buffer.alloc(32, 2)).publicKey, "ML-DSA-65", "k2");
const document = documentOf([entry, otherEntry]);
const keys = parseGuardianKeys([document], []);
const signature = {
  algorithm: "ML-DSA-65",
  key_id: "k1",
  value: base64(ml_dsa65.sign(Buffer.from(text), pair.secretKey)),
};
const check = (change: object = {}, against = keys, time = now) =>
  checkGuardianSignature(against, { ...signature, ...change }, text, time);

describe("signatures", () => {
  it.each([
    ["ML-DSA-44", ml_dsa44],
    ["ML-DSA-65", ml_dsa65],
    ["ML-DSA-87", ml_dsa87],
    ["SLH-DSA-128s", slh_dsa_sha2_128s],
    ["SLH-DSA-128s", slh_dsa_shake_128s],
  ] as const)("verifies %s over the signed text only (%#)", (algorithm, scheme) => {
    const { publicKey, secretKey } = scheme.keygen(Buffer.alloc(scheme.lengths.seed!, 7));
    const listed = parseGuardianKeys([documentOf([entryOf(publicKey, algorithm)])], []);
    const signed = { algorithm, key_id: "k1", value: base64(scheme.sign(Buffer.from(text), secretKey)) };
    expect(checkGuardianSignature(listed, signed, text, now)).toEqual({ status: "valid" });
    expect(checkGuardianSignature(listed, signed, text.replace("deny", "allow"), now)?.status).toBe("invalid");

    const length = scheme.lengths.signature!;
    for (const junk of [Buffer.alloc(0), Buffer.alloc(length + 1), Buffer.alloc(length), Buffer.alloc(length, 255)]) {
      expect(verifyPostQuantum(algorithm, publicKey, Buffer.from(text), junk)).toBe(false);
    }
    expect(verifyPostQuantum(algorithm, publicKey.subarray(1), Buffer.from(text), Buffer.alloc(length))).toBe(false);
  });

  it("refuses another spelling, context or key", () => {
    const { value } = signature;
    const withContext = base64(ml_dsa65.sign(Buffer.from(text), pair.secretKey, { context: Buffer.from("acs") }));
    for (const wrong of ["", `${value}\n`, `${value}=`, value.replaceAll("/", "_"), value.slice(4), withContext]) {
      expect(check({ value: wrong })?.status).toBe("invalid");
    }
    expect(check({ key_id: "k2" })?.status).toBe("invalid");
    expect(check({ key_id: "K1" })).toBeUndefined();
  });

  it("lets the key decide the algorithm", () => {
    expect(check({ algorithm: "HMAC-SHA256" })).toEqual({
      status: "invalid",
      detail: 'Key "k1" is for "ML-DSA-65", not "HMAC-SHA256".',
    });
    expect(check({ algorithm: "\n\0\u202e".repeat(999) })?.detail).toMatch(/^[^\n\0\u202e]{1,600}$/);
  });

  it.each(["ECDSA-P256", "constructor"])("leaves %s unchecked, by name", (algorithm) => {
    const listed = parseGuardianKeys([documentOf([entryOf(Buffer.alloc(65), algorithm)])], []);
    expect(check({ algorithm }, listed)).toEqual({ status: "unchecked", detail: expect.stringContaining(algorithm) });
    expect(check({ algorithm }, listed, Date.parse(END))?.status).toBe("invalid");
  });

  it("needs the key to be live at the request's time", () => {
    const times = [Date.parse(START) - 1, Date.parse(START), Date.parse(END) - 1, Date.parse(END), Number.NaN];
    expect(times.map((time) => check({}, keys, time)?.status).join()).toBe("invalid,valid,valid,invalid,invalid");
    expect(checkGuardianSignature(keys, signature, text, undefined)?.status).toBe("invalid");
  });

  it("takes the earliest revocation in any document, and warns of a later one", () => {
    const texts = [documentOf([entry], [revocation(END)]), documentOf([], [revocation(NOW), revocation(END)])];
    for (const revoked of [texts, texts.toReversed()].map((documents) => parseGuardianKeys(documents, []))) {
      expect(check({}, revoked)).toEqual({ status: "invalid", detail: expect.stringContaining("revoked") });
      expect(check({}, revoked, now - 1)).toEqual({ status: "valid", detail: expect.stringContaining("backdated") });
      expect(check({ value: "AAAA" }, revoked, now - 1)?.status).toBe("invalid");
    }
  });

  it("knows a revoked key that is no longer listed", () => {
    const revoked = parseGuardianKeys([documentOf([], [revocation(NOW)])], []);
    expect([check({}, revoked, now - 1)?.status, check({}, revoked)?.status]).toEqual(["unchecked", "invalid"]);
  });

  it("counts only pinned keys when there are pins", () => {
    for (const pin of [entry.fingerprint, entry.fingerprint.slice(7).toUpperCase()]) {
      expect(check({}, parseGuardianKeys([document], [pin]))).toEqual({ status: "valid" });
    }
    expect(check({}, parseGuardianKeys([document], [otherEntry.fingerprint]))).toEqual({
      status: "invalid",
      detail: expect.stringContaining("not pinned"),
    });
    for (const pin of ["", entry.fingerprint.slice(0, -1)]) {
      expect(() => parseGuardianKeys([document], [entry.fingerprint, pin])).toThrow(/matches no Guardian key/);
    }
    expect(() => parseGuardianKeys([], [entry.fingerprint])).toThrow(UserError);
  });

  it.skipIf(!hasPublicData)("verifies upstream's decision, which Go signed", () => {
    const sample = JSON.parse(readFileSync(publicData("acs/samples/ml_dsa_65_decision.json"), "utf8"));
    const { signature: signed, ...result } = sample.envelope.result;
    const { publicKey } = mlDsa65FromSeed(Buffer.from(sample.seed, "base64"));
    expect(base64(publicKey)).toBe(sample.public_key);
    const pin = "sha256:d666806e11cee19a7c989f7445f90dd419cf4d2d51db8c0fdb4c0f0a542238c9";
    const listed = parseGuardianKeys([documentOf([entryOf(publicKey, "ML-DSA-65", signed.key_id)])], [pin]);
    const statusOf = (result: object) =>
      checkGuardianSignature(listed, signed, canonicalize({ ...sample.envelope, result })!, now)?.status;
    expect([statusOf(result), statusOf({ ...result, decision: "allow" })]).toEqual(["valid", "invalid"]);
  });
});

describe("key documents", () => {
  const withKey = (change: object) => documentOf([{ ...entry, ...change }]);

  it.each([
    ["cut short", document.slice(0, 99)],
    ["format is not", "[]"],
    ["acs-trail's own keys", document.replace("acs-lab-keys", "acs-trail-keys")],
    ["duplicate key", document.replace('"revoked"', '"revoked":[],"revoked"')],
    ['"keys" is not a list', documentOf({})],
    ['"revoked" is not a list', documentOf([], revocation(NOW))],
    ["no key_id", documentOf([], ["k1"])],
    ["listed twice", documentOf([entry, entry])],
    ["no algorithm", withKey({ algorithm: 65, key_id: "a\nb" })],
    ["base64", withKey({ public_key: entry.public_key.slice(0, -1) })],
    ["1952 bytes, but a key for ML-DSA-44 has 1312", withKey({ algorithm: "ML-DSA-44" })],
    ["fingerprint", withKey({ fingerprint: otherEntry.fingerprint })],
    ["no not_before", withKey({ not_before: "2027-01-01T00:00:00+01:00" })],
    ["no not_after", withKey({ not_after: "2027-02-30T00:00:00Z" })],
    ["no not_after", withKey({ not_after: "2027-13-01T00:00:00Z" })],
    ["not later", withKey({ not_after: START })],
    ["no revoked_at", documentOf([entry], [revocation("soon")])],
  ])("are refused with the words: %s (%#)", (words, wrong) => {
    const parse = () => parseGuardianKeys([wrong], [], ["g.json"]);
    expect(parse).toThrow(UserError);
    expect(parse).toThrow(new RegExp(`^Cannot use the Guardian key document g.json: .*${words}.*$`));
  });

  it("may repeat each other, but not disagree", () => {
    expect(parseGuardianKeys([document, documentOf([entry])], []).keys.size).toBe(2);
    for (const change of [{ ...otherEntry, key_id: "k1" }, { not_after: NOW }]) {
      expect(() => parseGuardianKeys([document, withKey(change)], [])).toThrow(/document 2: key "k1" differs/);
    }
  });

  it("may hold a key that does not expire", () => {
    const lasting = withKey({ not_before: "1970-01-01T00:00:00.000000Z", not_after: "9999-12-31T23:59:59Z" });
    expect(check({}, parseGuardianKeys([lasting], []))).toEqual({ status: "valid" });
  });

  it("are refused as the user's error whatever a member holds", () => {
    const member = fc.constantFrom("public_key", "fingerprint", "not_before", "not_after");
    const property = fc.property(member, fc.jsonValue(), (name, value) => {
      expect(() => parseGuardianKeys([withKey({ [name]: value })], [])).toThrow(UserError);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
