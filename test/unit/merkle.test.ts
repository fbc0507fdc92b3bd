import { createHash } from "node:crypto";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  consistencyNodes,
  consistencyProof,
  Frontier,
  frontierNodes,
  inclusionNodes,
  inclusionProof,
  type NodeId,
  type NodeLookup,
} from "../../src/evidence/log-tree.js";
import {
  inclusionPath,
  leafHash,
  nodeHash,
  rootFromInclusion,
  rootOf,
  verifyConsistency,
} from "../../src/evidence/merkle.js";

const sha256 = (...parts: Buffer[]) => createHash("sha256").update(Buffer.concat(parts)).digest();

// The recursive definitions of RFC 9162, which share no code with ours.
const split = (size: number) => 2 ** Math.ceil(Math.log2(size) - 1);
function naiveRoot(hashes: Buffer[]): Buffer {
  if (hashes.length < 2) return hashes[0] ?? sha256();
  const k = split(hashes.length);
  return sha256(Buffer.of(1), naiveRoot(hashes.slice(0, k)), naiveRoot(hashes.slice(k)));
}
function naivePath(index: number, hashes: Buffer[]): Buffer[] {
  if (hashes.length === 1) return [];
  const k = split(hashes.length);
  return index < k
    ? [...naivePath(index, hashes.slice(0, k)), naiveRoot(hashes.slice(k))]
    : [...naivePath(index - k, hashes.slice(k)), naiveRoot(hashes.slice(0, k))];
}
function naiveConsistency(oldSize: number, hashes: Buffer[], whole = true): Buffer[] {
  if (oldSize === hashes.length) return whole ? [] : [naiveRoot(hashes)];
  const k = split(hashes.length);
  return oldSize <= k
    ? [...naiveConsistency(oldSize, hashes.slice(0, k), whole), naiveRoot(hashes.slice(k))]
    : [...naiveConsistency(oldSize - k, hashes.slice(k), false), naiveRoot(hashes.slice(0, k))];
}

const LARGEST = 34;
const leaves = Array.from({ length: LARGEST }, (_, index) => leafHash(`leaf ${index}`));
const roots = Array.from({ length: LARGEST + 1 }, (_, size) => naiveRoot(leaves.slice(0, size)));
const pairs = roots.flatMap((_, size) => Array.from({ length: size }, (_, index) => [index, size] as const));
const other = leafHash("other");
const hex = (hashes: Buffer[] | undefined) => hashes?.map((hash) => hash.toString("hex")).join();

const stored: NodeLookup = (level, index) => naiveRoot(leaves.slice(index * 2 ** level, (index + 1) * 2 ** level));
const only =
  (nodes: NodeId[]): NodeLookup =>
  (level, index) =>
    nodes.some((node) => node.level === level && node.index === index) ? stored(level, index) : undefined;

const damaged = (path: Buffer[]): Buffer[][] => [
  [...path, other],
  [other, ...path],
  ...path.flatMap((hash, step) => [path.with(step, other), path.with(step, hash.subarray(1)), path.toSpliced(step, 1)]),
  ...(path.length > 1 ? [path.toReversed()] : []),
];

describe("hashes", () => {
  it("keeps leaves and nodes apart, and takes strings as UTF-8", () => {
    expect(leafHash("é😀")).toEqual(sha256(Buffer.of(0), Buffer.from("é😀")));
    expect(leafHash(Uint8Array.of(255, 0))).toEqual(sha256(Buffer.of(0, 255, 0)));
    expect(nodeHash(other, leaves[0]!)).toEqual(sha256(Buffer.of(1), other, leaves[0]!));
    expect(() => nodeHash(other, other.subarray(1))).toThrow(RangeError);
  });

  it("gives the defined root at every size", () => {
    expect(hex(roots.map((_, size) => rootOf(leaves.slice(0, size))))).toBe(hex(roots));
  });
});

describe("inclusion", () => {
  it("builds the defined path, which leads to the root", () => {
    for (const [index, size] of pairs) {
      const path = naivePath(index, leaves.slice(0, size));
      expect(hex(inclusionPath(leaves.slice(0, size), index))).toBe(hex(path));
      expect(hex(inclusionProof(index, size, only(inclusionNodes(index, size))))).toBe(hex(path));
      expect(rootFromInclusion(leaves[index]!, index, size, path)?.equals(roots[size]!)).toBe(true);
    }
  });

  it("misses the root with another leaf, index or path", () => {
    for (const [index, size] of pairs) {
      const path = inclusionPath(leaves.slice(0, size), index);
      const wrongIndexes = [-1, 0.5, Number.NaN, index + 2 ** 32, ...roots.keys()].filter((wrong) => wrong !== index);
      const reached = [
        rootFromInclusion(other, index, size, path),
        ...wrongIndexes.map((wrong) => rootFromInclusion(leaves[index]!, wrong, size, path)),
        ...damaged(path).map((wrong) => rootFromInclusion(leaves[index]!, index, size, wrong)),
      ];
      expect(reached.some((root) => root?.equals(roots[size]!))).toBe(false);
    }
  });

  it("refuses an inner node offered as a leaf, and impossible sizes", () => {
    expect(rootFromInclusion(stored(1, 0)!, 0, 4, [stored(1, 1)!])).toBeUndefined();
    expect(rootFromInclusion(Buffer.alloc(0), 0, 1, [])).toBeUndefined();
    for (const size of [0, -1, 1.5, 2 ** 53, Number.POSITIVE_INFINITY, Number.NaN]) {
      expect(rootFromInclusion(other, 0, size, [])).toBeUndefined();
      expect(() => inclusionNodes(0, size)).toThrow(RangeError);
    }
    expect(() => inclusionPath(leaves, LARGEST)).toThrow(RangeError);
  });
});

describe("consistency", () => {
  it("builds the defined proof, which verifies", () => {
    for (const [index, size] of pairs) {
      const oldSize = index + 1;
      const proof = naiveConsistency(oldSize, leaves.slice(0, size));
      expect(hex(consistencyProof(oldSize, size, only(consistencyNodes(oldSize, size))))).toBe(hex(proof));
      expect(verifyConsistency(oldSize, roots[oldSize]!, size, roots[size]!, proof)).toBe(true);
    }
  });

  it("fails with another root, old size or proof", () => {
    for (const [index, size] of pairs) {
      const oldSize = index + 1;
      const [oldRoot, root, proof] = [roots[oldSize]!, roots[size]!, consistencyProof(oldSize, size, stored)!];
      const wrongSizes = [-1, 0.5, Number.NaN, ...roots.keys()].filter((wrong) => wrong !== oldSize);
      expect([
        verifyConsistency(oldSize, other, size, root, proof),
        verifyConsistency(oldSize, oldRoot, size, other, proof),
        oldSize < size && verifyConsistency(oldSize, oldRoot, size, root, []),
        ...wrongSizes.map((wrong) => verifyConsistency(wrong, oldRoot, size, root, proof)),
        ...damaged(proof).map((wrong) => verifyConsistency(oldSize, oldRoot, size, root, wrong)),
      ]).not.toContain(true);
    }
  });

  it("takes only the empty root as the empty tree, which every tree extends", () => {
    expect(consistencyProof(0, 5, stored)).toEqual([]);
    expect(verifyConsistency(0, roots[0]!, 5, roots[5]!, [])).toBe(true);
    expect(verifyConsistency(0, roots[0]!, 0, roots[0]!, [])).toBe(true);
    expect(verifyConsistency(0, other, 5, roots[5]!, [])).toBe(false);
    expect(verifyConsistency(0, other, 0, other, [])).toBe(false);
    expect(verifyConsistency(0, roots[0]!, 5, roots[5]!, [other])).toBe(false);
    expect(() => consistencyNodes(6, 5)).toThrow(RangeError);
  });
});

describe("a stored tree", () => {
  const frontierAt = (size: number, lookup: NodeLookup) =>
    new Frontier(
      size,
      frontierNodes(size).map(({ level, index }) => lookup(level, index)!),
    );

  it("resumes from any size, and completes each node once", () => {
    for (const [size, root] of roots.entries()) expect(frontierAt(size, stored).root()).toEqual(root);
    const completed = leaves.flatMap((leaf, size) => frontierAt(size, stored).append(leaf));
    const frontier = new Frontier();
    expect(leaves.flatMap((leaf) => frontier.append(leaf))).toEqual(completed);
    expect([frontier.size, frontier.root()]).toEqual([LARGEST, roots[LARGEST]]);
    expect(completed).toHaveLength(34 + 17 + 8 + 4 + 2 + 1);
    for (const { level, index, hash } of completed) expect(hash).toEqual(stored(level, index));
    expect(() => new Frontier(3, [other])).toThrow(RangeError);
  });

  it("gives no proof when a node is missing", () => {
    for (const [gap] of inclusionNodes(2, 15).entries()) {
      expect(inclusionProof(2, 15, only(inclusionNodes(2, 15).toSpliced(gap, 1)))).toBeUndefined();
    }
    for (const [gap] of consistencyNodes(3, 15).entries()) {
      expect(consistencyProof(3, 15, only(consistencyNodes(3, 15).toSpliced(gap, 1)))).toBeUndefined();
    }
  });

  it("proves trees of up to 2^53 leaves", () => {
    // With equal leaves but one, a node's hash follows from its level and whether it holds that leaf.
    const plain = [leaves[0]!];
    for (let level = 0; level < 53; level++) plain.push(nodeHash(plain[level]!, plain[level]!));
    const nearPower = fc
      .tuple(fc.integer({ min: 30, max: 53 }), fc.integer({ min: -2, max: 2 }))
      .map(([power, offset]) => Math.min(2 ** power + offset, Number.MAX_SAFE_INTEGER));
    const size = fc.oneof(nearPower, fc.maxSafeNat());
    const property = fc.property(size, size, (one, another) => {
      fc.pre(one !== another);
      const [marked, newSize] = [Math.min(one, another), Math.max(one, another)];
      const lookup: NodeLookup = (level, index) => {
        if (Math.floor(marked / 2 ** level) !== index) return plain[level];
        return level === 0 ? other : nodeHash(lookup(level - 1, index * 2)!, lookup(level - 1, index * 2 + 1)!);
      };
      const root = frontierAt(newSize, lookup).root();
      expect(rootFromInclusion(other, marked, newSize, inclusionProof(marked, newSize, lookup)!)).toEqual(root);
      const old = frontierAt(marked, lookup);
      old.append(other);
      const proof = consistencyProof(old.size, newSize, lookup)!;
      expect(verifyConsistency(old.size, old.root(), newSize, root, proof)).toBe(true);
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });
});
