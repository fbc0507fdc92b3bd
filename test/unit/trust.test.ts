import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { generationOf, signerFromSeeds } from "../../src/evidence/checkpoint.js";
import { formatTrust, parseTrust } from "../../src/evidence/trust.js";
import { UserError } from "../../src/model/errors.js";

const seed = (fill: number) => Buffer.alloc(32, fill);
const trust = {
  keys: [
    generationOf(signerFromSeeds("old/log", { ed25519: seed(1) }), "2027-01-02T10:00:00.000Z"),
    generationOf(signerFromSeeds("new/log", { ed25519: seed(2), mlDsa65: seed(3) }), "2027-02-02T10:00:00.000Z"),
  ],
};
const text = formatTrust(trust);
const document = JSON.parse(text);
const [old, current] = document.keys;
const withKey = (change: object) => JSON.stringify({ ...document, keys: [old, { ...current, ...change }] });

describe("the public key document", () => {
  it("reads back as written, also after a Windows editor", () => {
    expect(document.format).toBe("acs-trail-keys/1");
    expect(Object.keys(current)).toEqual(["origin", "created_at", "ed25519", "ml_dsa_65"]);
    expect(parseTrust(text)).toEqual(trust);
    expect(parseTrust(`\ufeff${text.replaceAll("\n", "\r\n")}`)).toEqual(trust);
  });

  it.each([
    ["it is empty", ""],
    ["cut short", text.slice(0, 200)],
    ["format is not", "null"],
    ["is newer than", text.replace("keys/1", "keys/2")],
    ["private key file", text.replace("acs-trail-keys", "acs-trail-private-keys")],
    ["Guardian's keys", text.replace("acs-trail-keys", "acs-lab-keys")],
    ["duplicate key", text.replace('"keys"', '"keys": [], "keys"')],
    ["lists no keys", JSON.stringify({ ...document, keys: [] })],
    ["key 1 is not an object", JSON.stringify({ ...document, keys: [null] })],
    ["key 2 has a member other than", text.replace("ml_dsa_65", "ml_dsa65")],
    ["key 2 has no origin", withKey({ origin: undefined })],
    ["created_at", withKey({ created_at: "Monday" })],
    ["damaged ed25519", withKey({ ed25519: undefined })],
    ["damaged ed25519", withKey({ ed25519: current.ml_dsa_65 })],
    ["damaged ml_dsa_65", withKey({ ml_dsa_65: null })],
    ["damaged ml_dsa_65", withKey({ ml_dsa_65: "" })],
    ["damaged ml_dsa_65", withKey({ ml_dsa_65: current.ml_dsa_65.slice(0, -4) })],
    ["another origin", withKey({ ed25519: old.ed25519 })],
  ])("is refused with the words: %s (%#)", (words, wrong) => {
    expect(() => parseTrust(wrong)).toThrow(UserError);
    expect(() => parseTrust(wrong)).toThrow(new RegExp(`^Cannot use the trusted keys: .*${words}.*$`));
  });

  it("is refused as the user's error whatever a member holds", () => {
    const property = fc.property(fc.constantFrom("origin", "ed25519", "ml_dsa_65"), fc.jsonValue(), (member, value) => {
      expect(() => parseTrust(withKey({ [member]: value }))).toThrow(UserError);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
