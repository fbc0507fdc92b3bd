import type { Audited } from "../../audit/audited.js";
import { receiptOf } from "../../audit/receipt.js";
import { anchorHash, parseLeaf } from "../../evidence/anchor.js";
import { type BundleLine, framePartsOf } from "../../evidence/bundle.js";
import type { Checkpoint } from "../../evidence/checkpoint.js";
import { digestOf, frameLength, writeFrame } from "../../evidence/frame.js";
import { leafHash, rootFromInclusion } from "../../evidence/merkle.js";
import { FAULTS, type Fault } from "../../model/verdict.js";
import { standsAlone, TrailAudit } from "./trail.js";

type AnchorLine = Extract<BundleLine, { type: "anchor" }>;

const outlastsWithholding = (fault: Fault): boolean =>
  standsAlone(fault) || (FAULTS[fault.code].verdict !== "broken" && fault.provisionalSince === undefined);

/** One session's lines in a bundle. */
export class BundledSession extends TrailAudit {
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
    const receipt = receiptOf(parts);
    this.add(digest, receipt);
    if (!receipt) this.faults.add("record_altered", this.latest);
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
    const withheld = this.#withheld + (this.digestsOnly?.count ?? 0);
    if (withheld > 0) {
      audited.faults = audited.faults.filter(outlastsWithholding);
      audited.faults.push({ code: "records_withheld", count: withheld });
    }
    if (this.findings.size > 0)
      audited.notes.push(`${this.findings.size} of its records are acs-trail's own findings.`);
    // Proofs that lead to a checkpoint which nobody trusted has signed cover nothing.
    const unproven = { anchored: 0, firstAnchoredAt: undefined, lastAnchoredAt: undefined };
    const coverage = logFaults.length > 0 ? { ...this.coverage, ...unproven } : this.coverage;
    return { ...audited, coverage, faults: [...logFaults, ...audited.faults] };
  }
}
