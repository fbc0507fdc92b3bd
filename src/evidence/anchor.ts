import { hash } from "node:crypto";
import { canonical } from "../acs/canonical.js";
import { sha256Hex } from "../acs/chain.js";
import { MAX_RECORD_BYTES } from "../model/raw.js";
import { SESSION_ERASED } from "./custody.js";
import { newerFormat } from "./formats.js";
import { leafHash, rootOf } from "./merkle.js";

/** What a batch commits to about one session. */
export interface Anchor {
  session_id: string;
  records: number;
  trail: string;
  /** The Guardian's chain head. */
  head: string | null;
  sealed: boolean;
}

/** The anchor's leaf hash: of its canonical JSON, which is written out here because it runs for every session. */
export const anchorHash = ({ head, records, sealed, session_id, trail }: Anchor): Buffer =>
  leafHash(JSON.stringify({ head, records, sealed, session_id, trail }));

export const TAG_BYTES = 8;
export const HASH_BYTES = 32;
/** A power of two, so that the root over the groups is the root over the anchors. */
export const GROUP_SIZE = 32;

/** A batch commits to the tags of its sessions, so that a session's later anchors cannot be hidden from its audit. */
export const sessionTag = (sessionId: string): string => hash("sha256", sessionId, "hex").slice(0, TAG_BYTES * 2);

export function groupRoots(anchorHashes: Buffer[]): Buffer[] {
  const roots: Buffer[] = [];
  for (let start = 0; start < anchorHashes.length; start += GROUP_SIZE) {
    roots.push(rootOf(anchorHashes.slice(start, start + GROUP_SIZE)));
  }
  return roots;
}

export const splitHashes = (bytes: Buffer): Buffer[] =>
  Array.from({ length: Math.ceil(bytes.length / HASH_BYTES) }, (_, index) =>
    bytes.subarray(index * HASH_BYTES, (index + 1) * HASH_BYTES),
  );

export const BATCH_FORMAT = "acs-trail-batch/1";

/** A leaf of the Merkle log. Digests are SHA-256 in hex. */
export interface BatchLeaf {
  format: typeof BATCH_FORMAT;
  /** When the batch was written, by the worker's clock, in epoch milliseconds. */
  time: number;
  /** How many records, quarantined records and events the batch added. */
  counts: [records: number, quarantined: number, events: number];
  anchors: number;
  anchors_root: string;
  session_tags: string;
  /** Of the stored events, which sinks read. */
  events: string;
  /** Of the same, in a form that outlives the erasure of some of them. Absent if none belongs to a session. */
  event_digests?: string;
  /** In a batch that records a notice. */
  notice?: [name: string, digest: string];
  /** Absent if nothing was quarantined. */
  quarantine?: string;
  /** Present if time moved in this batch: up to when the sources had been read. */
  tick?: number | "end_of_input";
  /** In the first leaf of a new log: the last checkpoint of the log before it. */
  follows?: string;
}

export const formatLeaf = (leaf: BatchLeaf): string => canonical({ ...leaf });

export function parseLeaf(text: string): BatchLeaf | undefined {
  try {
    const leaf: BatchLeaf = JSON.parse(text);
    const dated = Number.isInteger(leaf.time) && Number.isFinite(new Date(leaf.time).getTime());
    return leaf.format === BATCH_FORMAT && dated && Array.isArray(leaf.counts) && Number.isSafeInteger(leaf.anchors)
      ? leaf
      : undefined;
  } catch {
    return undefined;
  }
}

/** A reason to refuse a leaf that a later release wrote. */
export const newerLeaf = (text: string): string | undefined =>
  newerFormat(/"format": ?"([^"]*)"/.exec(text)?.[1], BATCH_FORMAT);

export interface QuarantineEntry {
  receivedAt: number;
  /** JSON. */
  origin: string;
  code: string;
  reason: string;
  size: number;
  sha256: string;
}

export const keepsBytes = ({ code, size }: Pick<QuarantineEntry, "code" | "size">): boolean =>
  size <= MAX_RECORD_BYTES && code !== SESSION_ERASED;

export function quarantineDigest(entries: QuarantineEntry[]): string | undefined {
  if (entries.length === 0) return undefined;
  return sha256Hex(
    canonical(entries.map((one) => [one.receivedAt, one.origin, one.code, one.reason, one.size, one.sha256])),
  );
}
