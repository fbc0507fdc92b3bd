import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { type Audited, SubagentClaims } from "../../audit/audited.js";
import { anchorHash, parseLeaf } from "../../evidence/anchor.js";
import {
  type BundleLine,
  framePartsOf,
  MAX_BUNDLE_BYTES,
  MAX_LINE_BYTES,
  parseBundleLine,
} from "../../evidence/bundle.js";
import { type Checkpoint, parseCheckpoint, verifyCheckpoint } from "../../evidence/checkpoint.js";
import { digestOf, frameLength, writeFrame } from "../../evidence/frame.js";
import { leafHash, rootFromInclusion } from "../../evidence/merkle.js";
import type { Trust } from "../../evidence/trust.js";
import { UserError } from "../../model/errors.js";
import type { Fault } from "../../model/verdict.js";
import { unreadable } from "../../sources/file/unreadable.js";
import type { Checking } from "../checking.js";
import { faultReport, LIMITS, type Report, sessionReport } from "./report.js";
import { TrailAudit } from "./trail.js";

type AnchorLine = Extract<BundleLine, { type: "anchor" }>;

/** Needs no database, network or HMAC secret. Without `trust`, the proofs are checked, and the signatures are not. */
export async function verifyBundle(path: string, trust: Trust | undefined, checking: Checking): Promise<Report> {
  const damaged = (cause: string) => new UserError(`${path} is not a whole acs-trail bundle: ${cause}.`);
  const lines = readBundle(path, damaged);
  const { value: first } = await lines.next();
  const checkpoint = first?.type === "bundle" ? parseCheckpoint(first.checkpoint) : undefined;
  if (first?.type !== "bundle" || !checkpoint) throw damaged("it does not start with a checkpoint");
  const signed = trust && verifyCheckpoint(first.checkpoint, trust);
  const logFaults: Fault[] = [];
  if (!signed) logFaults.push({ code: "no_trusted_keys", count: 1 });
  else if ("reason" in signed) logFaults.push({ code: "checkpoint_invalid", count: 1, detail: signed.reason });

  const claims = new SubagentClaims();
  const sessions = new Map<string, Audited>();
  let session: BundledSession | undefined;
  let [records, ended] = [0, false];
  for await (const line of lines) {
    if (ended || line.type === "bundle") throw damaged("it goes on after its end");
    if (line.type === "session" || line.type === "end") {
      if (session) sessions.set(session.sessionId, session.finish(logFaults));
      ended = line.type === "end";
      if (line.type === "end" && (line.sessions !== sessions.size || line.records !== records)) {
        throw damaged(
          `it should hold ${line.records} records of ${line.sessions} sessions, and holds ${records} of ${sessions.size}`,
        );
      }
      if (line.type !== "session") continue;
      if (sessions.has(line.session_id)) throw damaged("it holds a session twice");
      session = new BundledSession(line.session_id, checking, claims);
    } else if (!session) throw damaged("a record comes before any session");
    else if (line.type === "anchor") session.checkAnchor(line, checkpoint);
    else {
      records++;
      if (!session.addRecord(line)) throw damaged("a record is not in base64");
    }
  }
  if (!ended) throw damaged("it is cut short");
  claims.check(sessions);

  const proven = signed !== undefined && "checkpoint" in signed;
  return {
    sessions: [...sessions.values()].map(sessionReport).map((report) => {
      const whole =
        report.checks.anchor === "verified" && !report.faults.some(({ code }) => code === "records_withheld");
      return whole && report.verdict !== "broken" ? { ...report, verdict: "anchored" } : report;
    }),
    unreadable: 0,
    log: {
      origin: checkpoint.origin,
      batches: checkpoint.size,
      signed: proven ? checkpoint.size : 0,
      countersigned: proven && Boolean(signed.key.mlDsa65),
      extends: [],
      faults: logFaults.map(faultReport),
      notes: [],
    },
    limits: [LIMITS.decision, LIMITS.receipt, LIMITS.bundleEnd],
  };
}

class BundledSession extends TrailAudit {
  #withheld = 0;
  #lastLeaf = -1;

  addRecord(line: Exclude<BundleLine, { type: "bundle" | "session" | "anchor" | "end" }>): boolean {
    if (line.type === "withheld_record") {
      this.#withheld++;
      this.add(line.digest, undefined);
      return true;
    }
    const parts = framePartsOf(line);
    if (!parts) return false;
    const digest = digestOf(writeFrame(Buffer.alloc(frameLength(parts)), parts));
    if (!this.add(digest, parts)) this.faults.add("record_altered", this.latest);
    return true;
  }

  checkAnchor(
    { anchor, index, path, leaf: text, leaf_index: seq, leaf_path }: AnchorLine,
    { size, root }: Checkpoint,
  ): void {
    const hashes = (list: string[]) => list.map((hash) => Buffer.from(hash, "hex"));
    const hash = anchorHash(anchor);
    const leaf = parseLeaf(text);
    const inBatch =
      leaf && rootFromInclusion(hash, index, leaf.anchors, hashes(path))?.toString("hex") === leaf.anchors_root;
    const inLog = rootFromInclusion(leafHash(text), seq, size, hashes(leaf_path))?.equals(root);
    const record = this.coverage.anchored + 1;
    const detail = `The first difference is within records ${record} to ${this.coverage.records}.`;
    if (!hash.equals(anchorHash(this.anchor(anchor.head, anchor.sealed))))
      this.faults.add("anchor_mismatch", { record, detail });
    else if (!leaf || !inBatch || !inLog || seq <= this.#lastLeaf) this.faults.add("proof_invalid", { record });
    else this.cover(leaf.time);
    this.#lastLeaf = seq;
  }

  finish(logFaults: Fault[]): Audited {
    const { records, anchored } = this.coverage;
    if ((anchored < records || records === 0) && this.faults.all.length === 0) {
      this.faults.add("proof_invalid", { record: anchored + 1, detail: "No anchor follows this record." });
    }
    const audited = this.conclude();
    if (this.#withheld > 0) {
      // What looks like a gap may be a withheld record.
      audited.faults = audited.faults.filter(({ provisionalSince }) => provisionalSince === undefined);
      audited.faults.push({ code: "records_withheld", count: this.#withheld });
    }
    if (this.findings.size > 0)
      audited.notes.push(`${this.findings.size} of its records are acs-trail's own findings.`);
    return { ...audited, faults: [...logFaults, ...audited.faults] };
  }
}

async function* readBundle(path: string, damaged: (cause: string) => UserError): AsyncGenerator<BundleLine, undefined> {
  const tooLarge = () => new UserError(`${path} is larger than a bundle may be: ${MAX_BUNDLE_BYTES} bytes.`);
  let [pieces, length, number, total] = [[] as Buffer[], 0, 0, 0];
  function* takeLine(): Generator<BundleLine> {
    const bytes = Buffer.concat(pieces);
    [pieces, length] = [[], 0];
    number++;
    if (bytes.length < 3 && String(bytes).trim() === "") return;
    const line = parseBundleLine(bytes);
    if (typeof line === "string") throw damaged(`line ${number} ${line}`);
    yield line;
  }
  try {
    if ((await stat(path)).size > MAX_BUNDLE_BYTES) throw tooLarge();
    for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
      total += chunk.length;
      if (total > MAX_BUNDLE_BYTES) throw tooLarge();
      for (let start = 0, end = 0; end >= 0; start = end + 1) {
        end = chunk.indexOf("\n", start);
        const piece = chunk.subarray(start, end < 0 ? undefined : end);
        pieces.push(piece);
        length += piece.length;
        if (length > MAX_LINE_BYTES) throw damaged(`line ${number + 1} is longer than ${MAX_LINE_BYTES} bytes`);
        if (end >= 0) yield* takeLine();
      }
    }
  } catch (error) {
    throw error instanceof UserError ? error : unreadable(path, error);
  }
  yield* takeLine();
  return undefined;
}
