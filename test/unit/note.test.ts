import { createHash } from "node:crypto";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  checkSignatures,
  formatVerifierKey,
  MAX_NOTE_BYTES,
  MAX_SIGNATURES,
  type Note,
  noteSigner,
  parseNote,
  parseVerifierKey,
  signNote,
} from "../../src/evidence/note.js";

const name = "example.com/log";
const signer = noteSigner(name, "Ed25519", Buffer.alloc(32, 1));
const countersigner = noteSigner(name, "ML-DSA-65", Buffer.alloc(32, 2));
const text = "first\n\nthird\n";
const note = signNote(text, [signer]);
const line = note.slice(text.length + 1);
const parsed = (written: string) => parseNote(written) as Note;

describe("verifier keys", () => {
  it.each([
    [signer.key, "01"],
    [countersigner.key, `ff${Buffer.from("acs-trail/ml-dsa-65/v1").toString("hex")}`],
  ])("are the name, the id and the typed key (%#)", (key, type) => {
    const typed = Buffer.concat([Buffer.from(type, "hex"), key.publicKey]);
    const id = createHash("sha256").update(`${name}\n`).update(typed).digest("hex").slice(0, 8);
    expect(formatVerifierKey(key)).toBe(`${name}+${id}+${typed.toString("base64")}`);
    expect(parseVerifierKey(formatVerifierKey(key), key.algorithm)).toEqual(key);
  });

  it("are refused with any character changed, added or lost, or as another algorithm", () => {
    const written = formatVerifierKey(signer.key);
    for (const [at, character] of [...written].entries()) {
      for (const replacement of [character === "a" ? "b" : "a", `${character} `, ""]) {
        expect(parseVerifierKey(written.slice(0, at) + replacement + written.slice(at + 1), "Ed25519")).toBeUndefined();
      }
    }
    expect(parseVerifierKey(written, "ML-DSA-65")).toBeUndefined();
    expect(parseVerifierKey(formatVerifierKey(countersigner.key), "Ed25519")).toBeUndefined();
  });

  it.each(["", "a b", "a+b", "a\nb", "a\u00a0b", "a\0", "\ud800"])("cannot be named %j", (bad) => {
    expect(() => noteSigner(bad, "Ed25519", Buffer.alloc(32))).toThrow(RangeError);
  });
});

describe("parseNote", () => {
  it("splits at the last blank line, and takes many signatures", () => {
    expect(parsed(note)).toMatchObject({ text, signatures: [{ name, keyId: signer.key.id }] });
    expect(parsed(note + line.repeat(MAX_SIGNATURES - 1)).signatures).toHaveLength(MAX_SIGNATURES);
    expect(parsed(signNote(text, Array(16).fill(countersigner))).signatures).toHaveLength(16);
  });

  it.each([
    ["nothing", ""],
    ["no signature", "text\n\n"],
    ["no blank line", `text\n${line}`],
    ["no final newline", note.trimEnd()],
    ["a further newline", `${note}\n`],
    ["text after the signatures", `${note}more\n`],
    ["carriage returns", note.replaceAll("\n", "\r\n")],
    ["a tab", `\t${note}`],
    ["a lone surrogate", `\ud800${note}`],
    ["a hyphen for the dash", note.replace("—", "-")],
    ["no key name", note.replace(name, "")],
    ["a plus in the key name", note.replace(name, "a+b")],
    ["a third field", note.replace("=\n", "= x\n")],
    ["unpadded base64", note.replace("=\n", "\n")],
    ["base64 with stray bits", "text\n\n— a AAAAAAB=\n"],
    ["only a key id", "text\n\n— a AAAAAA==\n"],
    ["too many signatures", note + line.repeat(MAX_SIGNATURES)],
    ["too many bytes", "é".repeat(MAX_NOTE_BYTES / 2) + note],
  ])("refuses %s", (_, written) => {
    expect(parseNote(written)).toEqual({ reason: expect.any(String) });
  });

  it("never throws, and accepts only the one spelling of a note", () => {
    const piece = fc.oneof(fc.constantFrom("\n", "\n\n", "— ", " ", "=", line, note), fc.string({ unit: "binary" }));
    const property = fc.property(fc.array(piece, { maxLength: 5 }), (pieces) => {
      const result = parseNote(pieces.join(""));
      if ("reason" in result) return;
      const lines = result.signatures.map(
        ({ name, keyId, bytes }) =>
          `— ${name} ${Buffer.concat([Buffer.from(keyId, "hex"), bytes]).toString("base64")}\n`,
      );
      expect(`${result.text}\n${lines.join("")}`).toBe(pieces.join(""));
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});

describe("signatures", () => {
  it("are not written over text that could not be read back", () => {
    for (const bad of ["no newline", "a\rb\n"]) expect(() => signNote(bad, [signer])).toThrow(RangeError);
    expect(() => signNote(text, [])).toThrow(RangeError);
  });

  it.each([signer, countersigner])("are bad when cut, lengthened or of another text (%#)", ({ key, sign }) => {
    const good = sign(Buffer.from(text));
    for (const bytes of [good.subarray(1), Buffer.concat([good, Buffer.of(0)]), sign(Buffer.from("other\n"))]) {
      const signatures = [good, bytes].map((bytes) => ({ name, keyId: key.id, bytes }));
      expect(checkSignatures({ text, signatures }, [key])).toEqual({ bad: key });
    }
  });

  it("count only for the key that made them when two share an id", () => {
    const twin = { ...noteSigner(name, "Ed25519", Buffer.alloc(32, 9)).key, id: signer.key.id };
    expect(checkSignatures(parsed(note), [twin, signer.key])).toEqual({ signedBy: new Set([signer.key]) });
  });
});
