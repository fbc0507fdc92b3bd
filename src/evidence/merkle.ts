// Merkle trees and proofs of RFC 9162, section 2.1. Sizes reach 2^53, so halving is division, never a 32-bit shift.
import { hash as digest } from "node:crypto";

export const HASH_LENGTH = 32;

const LEAF_PREFIX = Buffer.of(0);
const nodeInput = Buffer.alloc(1 + 2 * HASH_LENGTH, 1);

const sha256 = (data: Uint8Array | string): Buffer => digest("sha256", data, "buffer");
const isHash = (hash: Buffer): boolean => hash.length === HASH_LENGTH;
const isOdd = (count: number): boolean => count % 2 === 1;
const half = (count: number): number => Math.floor(count / 2);

export const isTreeSize = (size: number): boolean => Number.isSafeInteger(size) && size >= 0;

/** A string is hashed as UTF-8. */
export const leafHash = (data: Uint8Array | string): Buffer =>
  sha256(typeof data === "string" ? `\0${data}` : Buffer.concat([LEAF_PREFIX, data]));

export function nodeHash(left: Buffer, right: Buffer): Buffer {
  // A short hash would leave bytes of the previous call in the shared input.
  if (!isHash(left) || !isHash(right)) throw new RangeError(`a Merkle hash has ${HASH_LENGTH} bytes`);
  nodeInput.set(left, 1);
  nodeInput.set(right, 1 + HASH_LENGTH);
  return sha256(nodeInput);
}

/** Carrying an odd last node up unchanged gives the same tree as splitting at the largest power of two. */
function levelAbove(level: Buffer[]): Buffer[] {
  const above: Buffer[] = [];
  for (let index = 0; index < level.length; index += 2) {
    const left = level[index] as Buffer;
    const right = level[index + 1];
    above.push(right ? nodeHash(left, right) : left);
  }
  return above;
}

/** The root over leaf hashes. */
export function rootOf(hashes: Buffer[]): Buffer {
  let level = hashes;
  while (level.length > 1) level = levelAbove(level);
  return level[0] ?? sha256("");
}

/** The siblings of a leaf, from the leaf upward. */
export function inclusionPath(hashes: Buffer[], index: number): Buffer[] {
  if (!isTreeSize(index) || index >= hashes.length) throw new RangeError(`no leaf ${index} among ${hashes.length}`);
  const path: Buffer[] = [];
  for (let level = hashes, place = index; level.length > 1; level = levelAbove(level), place = half(place)) {
    const sibling = level[isOdd(place) ? place - 1 : place + 1];
    if (sibling) path.push(sibling);
  }
  return path;
}

/** On which side each sibling lies, going up from node `place` of a level whose last node is `last`. */
function siblingSides(place: number, last: number): ("left" | "right")[] {
  const sides: ("left" | "right")[] = [];
  for (let node = place, end = last; end > 0; node = half(node), end = half(end)) {
    if (isOdd(node)) sides.push("left");
    else if (node < end) sides.push("right");
  }
  return sides;
}

/** The root that a path leads to, or undefined if it cannot be the path of that leaf in a tree of that size. */
export function rootFromInclusion(hash: Buffer, index: number, size: number, path: Buffer[]): Buffer | undefined {
  if (!isTreeSize(index) || !isTreeSize(size) || index >= size) return undefined;
  const sides = siblingSides(index, size - 1);
  if (path.length !== sides.length || !isHash(hash) || !path.every(isHash)) return undefined;
  return path.reduce(
    (node, sibling, step) => (sides[step] === "left" ? nodeHash(sibling, node) : nodeHash(node, sibling)),
    hash,
  );
}

/** Whether the old tree is a prefix of the new one. */
export function verifyConsistency(
  oldSize: number,
  oldRoot: Buffer,
  newSize: number,
  newRoot: Buffer,
  path: Buffer[],
): boolean {
  if (!isTreeSize(oldSize) || !isTreeSize(newSize) || oldSize > newSize) return false;
  if (!isHash(oldRoot) || !isHash(newRoot) || !path.every(isHash)) return false;
  if (oldSize === 0 && !oldRoot.equals(rootOf([]))) return false;
  if (oldSize === newSize) return path.length === 0 && oldRoot.equals(newRoot);
  if (oldSize === 0) return path.length === 0;

  // The proof starts at the largest complete subtree that ends the old tree, and leaves it out if that is the old root.
  let place = oldSize - 1;
  let last = newSize - 1;
  while (isOdd(place)) [place, last] = [half(place), half(last)];
  const [start, ...siblings] = place === 0 ? [oldRoot, ...path] : path;
  const sides = siblingSides(place, last);
  if (!start || siblings.length !== sides.length) return false;

  let oldNode = start;
  let newNode = start;
  for (const [step, sibling] of siblings.entries()) {
    if (sides[step] === "left") {
      oldNode = nodeHash(sibling, oldNode);
      newNode = nodeHash(sibling, newNode);
    } else {
      newNode = nodeHash(newNode, sibling);
    }
  }
  return oldNode.equals(oldRoot) && newNode.equals(newRoot);
}
