import { describe, expect, it } from "vitest";
import { generationOf, signCheckpoint, signerFromSeeds } from "../../src/evidence/checkpoint.js";
import { consistencyProof, Frontier, inclusionProof } from "../../src/evidence/log-tree.js";
import { leafHash, rootOf } from "../../src/evidence/merkle.js";
import { formatTrust } from "../../src/evidence/trust.js";
import {
  checkCountersignatureWithOpenSsl,
  checkMerkleWithGo,
  type MerkleClaim,
  openNoteWithGo,
} from "../support/interop.js";

const origin = "example.com/acs-trail";
const [signer, stranger] = [1, 3].map((fill) =>
  signerFromSeeds(origin, { ed25519: Buffer.alloc(32, fill), mlDsa65: Buffer.alloc(32, fill + 1) }),
);
const exported = formatTrust({ keys: [signer!, stranger!].map((keys) => generationOf(keys, "2027-01-02T10:00:00Z")) });
const [ours, theirs] = JSON.parse(exported).keys;
const root = leafHash("root");
const note = signCheckpoint({ origin, size: 42, root }, signer!);
const changed = note.replace("\n42\n", "\n41\n");

describe("golang.org/x/mod/sumdb/note", () => {
  it("opens a countersigned checkpoint", async () => {
    const text = `${origin}\n42\n${root.toString("base64")}\n`;
    expect(await openNoteWithGo(note, [ours.ed25519, theirs.ed25519])).toEqual({ accepted: true, text });
  });

  it("rejects a changed one, and other keys", async () => {
    expect((await openNoteWithGo(changed, [ours.ed25519])).reason).toMatch(/invalid signature/);
    expect((await openNoteWithGo(note, [theirs.ed25519])).reason).toMatch(/no verifiable signatures/);
  });
});

describe("OpenSSL's ML-DSA-65", () => {
  it("accepts the countersignature", async () => {
    expect(await checkCountersignatureWithOpenSsl(note, ours.ml_dsa_65)).toEqual({ accepted: true });
  });

  it("rejects it on a changed checkpoint, and under other keys", async () => {
    expect((await checkCountersignatureWithOpenSsl(changed, ours.ml_dsa_65)).reason).toBe("wrong signature");
    expect((await checkCountersignatureWithOpenSsl(note, theirs.ml_dsa_65)).reason).toBe("no countersignature");
  });
});

describe("github.com/transparency-dev/merkle", () => {
  const leaves = Array.from({ length: 1025 }, (_, index) => Buffer.from(`leaf ${index}`));
  const frontier = new Frontier();
  const nodes = new Map<string, Buffer>();
  const roots = [frontier.root()];
  for (const leaf of leaves) {
    for (const { level, index, hash } of frontier.append(leafHash(leaf))) nodes.set(`${level}/${index}`, hash);
    roots.push(frontier.root());
  }
  const lookup = (level: number, index: number) => nodes.get(`${level}/${index}`);

  const claims = [...Array(20).keys(), 1000, 1023, 1024, 1025].flatMap((size): MerkleClaim[] => {
    const root = roots[size]!;
    const indexes = [...Array(size).keys()].filter((index) => index < 20 || index % 97 === 0 || index > size - 4);
    return [
      { kind: "root", leaves: leaves.slice(0, size), root },
      { kind: "root", leaves: leaves.slice(0, size), root: rootOf(leaves.slice(0, size).map(leafHash)) },
      ...indexes.flatMap((index): MerkleClaim[] => [
        {
          kind: "inclusion",
          leafHash: leafHash(leaves[index]!),
          index,
          size,
          root,
          path: inclusionProof(index, size, lookup)!,
        },
        {
          kind: "consistency",
          oldSize: index + 1,
          oldRoot: roots[index + 1]!,
          size,
          root,
          path: consistencyProof(index + 1, size, lookup)!,
        },
      ]),
    ];
  });

  it("gives the same roots, and accepts our proofs", async () => {
    expect(await checkMerkleWithGo(claims)).toEqual(claims.map(() => ({ accepted: true })));
  });

  it("rejects each with a changed root or path", async () => {
    const wrong = claims.flatMap((claim) => [
      { ...claim, root },
      ...("path" in claim && claim.path.length > 0 ? [{ ...claim, path: claim.path.with(0, root) }] : []),
    ]);
    expect((await checkMerkleWithGo(wrong)).map(({ accepted }) => accepted)).toEqual(wrong.map(() => false));
  });
});
