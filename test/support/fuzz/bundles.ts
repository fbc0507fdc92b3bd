import { anchorHash, BATCH_FORMAT, formatLeaf } from "../../../src/evidence/anchor.js";
import { BUNDLE_FORMAT, recordLine } from "../../../src/evidence/bundle.js";
import { generationOf, type Signer, signCheckpoint } from "../../../src/evidence/checkpoint.js";
import { digestOf, EMPTY_TRAIL, extendTrail, frameLength, writeFrame } from "../../../src/evidence/frame.js";
import { inclusionPath, leafHash, rootOf } from "../../../src/evidence/merkle.js";

const TIME = Date.UTC(2027, 0, 2);
const hex = (hashes: Buffer[]) => hashes.map((hash) => hash.toString("hex"));

export const trusting = (signer: Signer) => ({ keys: [generationOf(signer, "2027-01-01T00:00:00Z")] });

export const framed = (records: unknown[]) =>
  records.map((record, position) => ({
    header: {
      ...{ stream: "file:0", position, sender: "files", key: "k", file: "log", line: position + 1, received_at: TIME },
      ...{ host: "h", labels: { a: "b" }, resendable: false, checks: "vv", policy: { requireSignatures: true } },
      context: { answers: [0], session: "s", log: "file:0" },
    },
    record,
  }));

/** The lines of a bundle that proves these frames, whatever they hold, with no database. */
export function bundleOf(session_id: string, frames: any[], signer: Signer): any[] {
  const parts = frames.map((frame, index) => ({
    salt: Buffer.alloc(16, index),
    header: JSON.stringify(frame?.header ?? null),
    bytes: Buffer.from(JSON.stringify(frame?.record ?? null)),
  }));
  const trail = parts
    .map((one) => digestOf(writeFrame(Buffer.alloc(frameLength(one)), one)))
    .reduce(extendTrail, EMPTY_TRAIL);
  const anchor = { session_id, records: parts.length, trail, head: null, sealed: true };
  const anchors = [leafHash("before"), anchorHash(anchor), leafHash("after")];
  const [anchors_root = ""] = hex([rootOf(anchors)]);
  const counts: [number, number, number] = [parts.length, 0, 0];
  const leaf = formatLeaf({
    format: BATCH_FORMAT,
    time: TIME,
    counts,
    anchors: 3,
    anchors_root,
    session_tags: "",
    events: "",
  });
  const leaves = [leafHash("before"), leafHash(leaf), leafHash("after")];
  const checkpoint = signCheckpoint({ origin: signer.origin, size: 3, root: rootOf(leaves) }, signer);
  const [path, leaf_path] = [hex(inclusionPath(anchors, 1)), hex(inclusionPath(leaves, 1))];
  return [
    { type: "bundle", format: BUNDLE_FORMAT, checkpoint },
    { type: "session", session_id },
    ...parts.map(recordLine),
    { type: "anchor", anchor, index: 1, path, leaf, leaf_index: 1, leaf_path },
    { type: "end", sessions: 1, records: parts.length, anchors: 1 },
  ];
}
