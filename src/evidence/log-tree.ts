// An append-only RFC 9162 tree whose complete subtrees are stored, so that no root or proof reads all the leaves.
import { isTreeSize, nodeHash, rootOf } from "./merkle.js";

/** The complete subtree over leaves `index * 2^level` up to `(index + 1) * 2^level`. Level 0 holds the leaves. */
export interface NodeId {
  level: number;
  index: number;
}

export interface TreeNode extends NodeId {
  hash: Buffer;
}

export type NodeLookup = (level: number, index: number) => Buffer | undefined;

/** Leaves from `start` up to, and not including, `end`. */
type Range = [start: number, end: number];

/** Counts by doubling, since Math.log2 rounds up just below large powers of two. */
function largestLevelWithin(count: number): number {
  let level = 0;
  for (let width = 2; width <= count; width *= 2) level++;
  return level;
}

const splitOf = (start: number, end: number): number => start + 2 ** largestLevelWithin(end - start - 1);

function nodesCovering([start, end]: Range): NodeId[] {
  const nodes: NodeId[] = [];
  for (let next = start; next < end; ) {
    const level = largestLevelWithin(end - next);
    nodes.push({ level, index: next / 2 ** level });
    next += 2 ** level;
  }
  return nodes;
}

const joinSubtrees = (hashes: Buffer[]): Buffer => hashes.reduceRight((right, left) => nodeHash(left, right));

/** The complete subtrees that make up a tree of this size, from left to right. */
export function frontierNodes(size: number): NodeId[] {
  if (!isTreeSize(size)) throw new RangeError(`${size} is not a tree size`);
  return nodesCovering([0, size]);
}

/** The right edge of a tree: all that is needed to extend it and to compute its root. */
export class Frontier {
  #size: number;
  readonly #hashes: Buffer[];

  /** `hashes` are those of `frontierNodes(size)`, in that order. */
  constructor(size = 0, hashes: Buffer[] = []) {
    const needed = frontierNodes(size).length;
    if (hashes.length !== needed) {
      throw new RangeError(`the frontier of ${size} leaves has ${needed} nodes, not ${hashes.length}`);
    }
    this.#size = size;
    this.#hashes = [...hashes];
  }

  get size(): number {
    return this.#size;
  }

  /** Adds a leaf hash, and returns the nodes that it completes, from the leaf upward. */
  append(hash: Buffer): TreeNode[] {
    let node: TreeNode = { level: 0, index: this.#size, hash };
    const completed = [node];
    while (node.index % 2 === 1) {
      const left = this.#hashes.pop() as Buffer;
      node = { level: node.level + 1, index: (node.index - 1) / 2, hash: nodeHash(left, node.hash) };
      completed.push(node);
    }
    this.#hashes.push(node.hash);
    this.#size++;
    return completed;
  }

  root(): Buffer {
    return this.#size === 0 ? rootOf([]) : joinSubtrees(this.#hashes);
  }
}

/** Descends towards `leaf` until `isGoal`, and returns the range reached and the ranges passed, from the bottom up. */
function descend(leaf: number, size: number, isGoal: (range: Range) => boolean): { goal: Range; siblings: Range[] } {
  const siblings: Range[] = [];
  let [start, end] = [0, size];
  while (!isGoal([start, end])) {
    const split = splitOf(start, end);
    siblings.unshift(leaf < split ? [split, end] : [start, split]);
    if (leaf < split) end = split;
    else start = split;
  }
  return { goal: [start, end], siblings };
}

function inclusionRanges(index: number, size: number): Range[] {
  if (!isTreeSize(index) || !isTreeSize(size) || index >= size) throw new RangeError(`no leaf ${index} among ${size}`);
  return descend(index, size, ([start, end]) => end - start === 1).siblings;
}

function consistencyRanges(oldSize: number, newSize: number): Range[] {
  if (!isTreeSize(oldSize) || !isTreeSize(newSize) || oldSize > newSize) {
    throw new RangeError(`a tree of ${newSize} leaves cannot extend one of ${oldSize}`);
  }
  if (oldSize === 0) return [];
  const { goal, siblings } = descend(oldSize - 1, newSize, ([, end]) => end === oldSize);
  // A subtree that starts at the first leaf is the old root, which the verifier already has.
  return goal[0] === 0 ? siblings : [goal, ...siblings];
}

function hashesOf(ranges: Range[], lookup: NodeLookup): Buffer[] | undefined {
  const proof: Buffer[] = [];
  for (const range of ranges) {
    const hashes = nodesCovering(range).map(({ level, index }) => lookup(level, index));
    if (!hashes.every((hash) => hash !== undefined)) return undefined;
    proof.push(joinSubtrees(hashes));
  }
  return proof;
}

/** The stored nodes that `inclusionProof` looks up. */
export const inclusionNodes = (index: number, size: number): NodeId[] =>
  inclusionRanges(index, size).flatMap(nodesCovering);

/** The stored nodes that `consistencyProof` looks up. */
export const consistencyNodes = (oldSize: number, newSize: number): NodeId[] =>
  consistencyRanges(oldSize, newSize).flatMap(nodesCovering);

/** Undefined if a node is missing. */
export const inclusionProof = (index: number, size: number, lookup: NodeLookup): Buffer[] | undefined =>
  hashesOf(inclusionRanges(index, size), lookup);

/** Undefined if a node is missing. */
export const consistencyProof = (oldSize: number, newSize: number, lookup: NodeLookup): Buffer[] | undefined =>
  hashesOf(consistencyRanges(oldSize, newSize), lookup);
