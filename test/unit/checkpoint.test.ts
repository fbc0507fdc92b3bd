import fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  findCheckpoints,
  generationOf,
  parseCheckpoint,
  type Signer,
  signCheckpoint,
  signerFromSeeds,
  verifyCheckpoint,
} from "../../src/evidence/checkpoint.js";
import { leafHash } from "../../src/evidence/merkle.js";
import { type NoteSigner, signNote } from "../../src/evidence/note.js";

const origin = "example.com/log";
const signerOf = (fill: number, countersigns = true, name = origin) =>
  signerFromSeeds(name, {
    ed25519: Buffer.alloc(32, fill),
    mlDsa65: countersigns ? Buffer.alloc(32, fill + 100) : undefined,
  });
const trusting = (...signers: Signer[]) => ({
  keys: signers.map((keys) => generationOf(keys, "2027-01-02T10:00:00Z")),
});

const [signer, next, plain, elsewhere] = [signerOf(1), signerOf(2), signerOf(3, false), signerOf(4, true, "other/log")];
const trust = trusting(plain, signer, next, elsewhere);
const checkpoint = { origin, size: 42, root: leafHash("root") };
const root = checkpoint.root.toString("base64");
const text = `${origin}\n42\n${root}\n`;
const note = signCheckpoint(checkpoint, signer);

function outcome(written: string, keys = trust) {
  const result = verifyCheckpoint(written, keys);
  return "problem" in result ? result.problem : "verified";
}
const signedBy = (...signers: (NoteSigner | undefined)[]) => signNote(text, signers as NoteSigner[]);

describe("verifyCheckpoint", () => {
  it("accepts each trusted generation, and names it", () => {
    expect(note.startsWith(`${text}\n— ${origin} `)).toBe(true);
    expect(parseCheckpoint(note)).toEqual(checkpoint);
    for (const [place, keys] of [plain, signer, next].entries()) {
      expect(verifyCheckpoint(signCheckpoint(checkpoint, keys), trust)).toEqual({ checkpoint, key: trust.keys[place] });
    }
  });

  it.each([0, Number.MAX_SAFE_INTEGER])("keeps the size %d", (size) => {
    expect(parseCheckpoint(signCheckpoint({ ...checkpoint, size }, plain))?.size).toBe(size);
  });

  it("ignores unknown keys, and trusts none of them", () => {
    expect(outcome(signedBy(signerOf(9).ed25519, signer.mlDsa65, signer.ed25519))).toBe("verified");
    expect(outcome(signCheckpoint(checkpoint, signerOf(9)))).toBe("untrusted");
    expect(outcome(note, { keys: [] })).toBe("untrusted");
  });

  it("needs both signatures, from one generation", () => {
    expect(outcome(signedBy(signer.ed25519))).toBe("countersignature_missing");
    expect(outcome(signedBy(signer.ed25519, next.mlDsa65))).toBe("countersignature_missing");
    expect(outcome(signedBy(signer.ed25519, signerOf(9).mlDsa65))).toBe("countersignature_missing");
    expect(outcome(signedBy(signer.ed25519, plain.ed25519))).toBe("countersignature_missing");
    expect(outcome(signedBy(signer.ed25519), trusting(signerOf(1, false), signer))).toBe("countersignature_missing");
    expect(outcome(signedBy(signer.mlDsa65))).toBe("untrusted");
  });

  it("takes a key only for its own origin", () => {
    expect(outcome(signedBy(elsewhere.ed25519, elsewhere.mlDsa65))).toBe("untrusted");
    expect(outcome(signCheckpoint(checkpoint, signerOf(4)))).toBe("untrusted");
    expect(() => signCheckpoint(checkpoint, elsewhere)).toThrow(RangeError);
  });

  it("fails on a wrong signature of a known key, whatever else is right", () => {
    expect(outcome(note.replace("\n42\n", "\n41\n"))).toBe("bad_signature");
    for (const line of signCheckpoint({ ...checkpoint, size: 41 }, next)
      .trim()
      .split("\n")
      .slice(4)) {
      expect(outcome(`${note}${line}\n`)).toBe("bad_signature");
    }
  });

  it("fails with any one character changed", () => {
    for (let at = 0; at < note.length; at += at < 220 || at > note.length - 140 ? 1 : 127) {
      expect(outcome(note.slice(0, at) + (note[at] === "A" ? "B" : "A") + note.slice(at + 1))).not.toBe("verified");
    }
  });

  it.each([
    ...["042", "+42", "-1", "-0", "4.2", "4e1", " 42", "", "9007199254740992"].map((size) => text.replace("42", size)),
    ...[root.slice(0, -1), root.slice(4), checkpoint.root.toString("hex")].map((wrong) => text.replace(root, wrong)),
    text.replace(origin, ""),
    `${origin}\n42\n`,
    `${text}\nextension\n`,
  ])("refuses the well signed text %j", (wrong) => {
    expect(outcome(signNote(wrong, [plain.ed25519]))).toBe("malformed");
    expect(parseCheckpoint(signNote(wrong, [plain.ed25519]))).toBeUndefined();
  });

  it("allows extension lines only under the signature", () => {
    expect(outcome(signNote(`${text}extension\n`, [plain.ed25519]))).toBe("verified");
    expect(outcome(note.replace(text, `${text}extension\n`))).toBe("bad_signature");
  });

  it("signs no impossible checkpoint", () => {
    for (const wrong of [{ size: -1 }, { size: 1.5 }, { size: 2 ** 53 }, { root: Buffer.alloc(31) }]) {
      expect(() => signCheckpoint({ ...checkpoint, ...wrong }, plain)).toThrow(RangeError);
    }
  });
});

describe("findCheckpoints", () => {
  const later = signCheckpoint({ ...checkpoint, size: 430 }, plain);
  const base64 = (written: string) => Buffer.from(written).toString("base64");
  const event = (written: string) => ({
    class_uid: 6003,
    message: 'a "b"',
    unmapped: { acs: { checkpoint: base64(written) } },
  });
  const json = JSON.stringify;

  it.each<[string, (written: string) => string]>([
    ["as written", (written) => written],
    ["with CRLF and a BOM", (written) => `\ufeff${written.replaceAll("\n", "\r\n")}`],
    ["with no final newline", (written) => written.trimEnd()],
    ["with a doubled final newline", (written) => `${written}\n`],
    ["indented, amid prose", (written) => `Kept on Monday:\n${written.replaceAll(/^/gm, "    ")}\nRegards\n`],
    ["in base64", (written) => `${base64(written)}\n`],
    ["in wrapped base64", (written) => `\ufeff${base64(written).replace(/.{1,76}/g, "$&\r\n")}`],
    ["as a JSON string", (written) => `${json(base64(written))}\n`],
    ["in JSON Lines", (written) => `${json(event(written))}\n`],
    ["in printed JSON", (written) => json(event(written), null, 2)],
    ["in search hits", (written) => json({ hits: { hits: [{ _source: event(written) }] } })],
    ["in flattened fields", (written) => json({ fields: { "unmapped.acs.checkpoint": [base64(written)] } })],
    ["in _raw", (written) => json({ result: { _raw: json({ event: event(written) }), checkpoint: base64(written) } })],
    [
      "as a JSON member",
      (written) => json({ lastCheckpoint: written }).replaceAll("—", "\\u2014").replaceAll("/", "\\/"),
    ],
  ])("finds one note or several %s", (_, copy) => {
    expect(findCheckpoints(copy(note))).toEqual([note]);
    expect(findCheckpoints(copy(note) + copy(later) + copy(note))).toEqual([note, later]);
  });

  it("finds forms that are mixed in one file", () => {
    expect(findCheckpoints(`${json(event(later))}\n${note}`)).toEqual([note, later]);
  });

  it.each(["", "hello\n", "{}", "AAAA", json({ checkpoint: "model-7", size: 7 }), json({ other: base64(note) })])(
    "finds nothing where there is none (%#)",
    (none) => expect(findCheckpoints(none)).toEqual([]),
  );

  it("returns a damaged note, so that it fails and is not passed over", () => {
    const cuts = [20, 40, 66, 100, 500, note.length - 9].map((length) => note.slice(0, length));
    const copies = [
      ...[...cuts, note.replace("\n42\n", "\n4x\n"), note.replaceAll("—", "?")].flatMap((damaged) => [
        later + damaged,
        `${base64(later)}\n${base64(damaged)}\n`,
        json([event(later), event(damaged)]),
      ]),
      `${json(event(later))}\n${json(event(note)).slice(0, 900)}`,
      json([event(later), { checkpoint: `${base64(note).slice(0, 1024)}...` }]),
      note.slice(30) + later,
    ];
    for (const copy of copies) {
      expect(
        findCheckpoints(copy).some((found) => outcome(found) !== "verified"),
        copy.slice(0, 400),
      ).toBe(true);
    }
  });

  it("never throws, and yields nothing that verifies but what was signed", () => {
    const piece = fc.oneof(
      fc.constantFrom("\n", '"', "\\", ":", '"checkpoint":', "— ", "42\n", "=", later, base64(later), json(later)),
      fc.string({ unit: "binary" }),
    );
    const property = fc.property(fc.array(piece), (pieces) => {
      for (const found of findCheckpoints(pieces.join(""))) {
        if (outcome(found) === "verified") expect(parseCheckpoint(found)).toEqual({ ...checkpoint, size: 430 });
      }
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  it.each(["[", '"', '\\"', "\\", " ", "\n", "A", "=", "— a "])("gets through a long run of %j", (unit) => {
    expect(findCheckpoints(`"${unit.repeat(300_000)}\n${later}`)).toContain(later);
  });
});
