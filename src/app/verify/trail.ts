import { type Audited, type Coverage, conclude, type SubagentClaims } from "../../audit/audited.js";
import type { Receipt } from "../../audit/receipt.js";
import { Replay } from "../../audit/replay.js";
import { assess } from "../../audit/verdict.js";
import type { Anchor } from "../../evidence/anchor.js";
import { EMPTY_TRAIL, extendTrail, OWN_SENDER } from "../../evidence/frame.js";
import { FAULTS, type Fault, type FaultCode, verdictOf } from "../../model/verdict.js";
import type { Checking } from "../checking.js";
import { FaultList } from "./fault-list.js";

/** Faults that one record shows by itself. A record that is not at hand could explain any other break. */
const WITHIN_A_RECORD: FaultCode[] = [
  "signature_invalid",
  "duplicate_key",
  "request_hash_mismatch",
  "entry_hash_mismatch",
];

export const standsAlone = ({ code }: Fault): boolean =>
  FAULTS[code].check === "anchor" || WITHIN_A_RECORD.includes(code);

/** One session's trail, record by record, whether it comes from a ledger or from a bundle. */
export class TrailAudit {
  readonly faults = new FaultList();
  readonly replay: Replay;
  /** The findings in the trail, by record number. */
  readonly findings = new Map<number, Buffer>();
  /** The sessions that its records name as subagents. */
  readonly subagents = new Set<string>();
  readonly coverage: Coverage = { records: 0, anchored: 0 };
  trail = EMPTY_TRAIL;
  /** The records that the ledger never stored, as they also held messages of an erased session. */
  digestsOnly: Fault | undefined;
  /** Where the latest record came from, for a fault to point at. */
  latest: Pick<Fault, "record" | "requestId" | "where"> = {};

  constructor(
    readonly sessionId: string,
    { keyring, policy }: Checking,
    private readonly claims: SubagentClaims,
  ) {
    this.replay = new Replay(sessionId, keyring, policy);
  }

  add(digest: string, receipt: Receipt | undefined): void {
    const record = ++this.coverage.records;
    this.trail = extendTrail(this.trail, digest);
    this.latest = { record };
    if (!receipt) return;
    const { header, raw } = receipt;
    if (header.sender === OWN_SENDER) {
      this.findings.set(record, Buffer.from(raw.bytes));
      return;
    }
    if (header.digest_only) {
      this.digestsOnly ??= { code: "records_erased", count: 0, record };
      this.digestsOnly.count++;
      return;
    }
    const { coverage } = this;
    coverage.firstReceivedAt = Math.min(coverage.firstReceivedAt ?? header.received_at, header.received_at);
    coverage.lastReceivedAt = Math.max(coverage.lastReceivedAt ?? header.received_at, header.received_at);
    const { facts } = this.replay.take(record, receipt);
    this.latest.where = raw.origin;
    for (const fact of facts) {
      this.claims.note(fact);
      this.latest.requestId ??= fact.kind === "exchange" ? fact.request.requestId : fact.requestId;
      if (fact.kind === "exchange" && fact.request.subagent) this.subagents.add(fact.request.subagent.sessionId);
    }
  }

  /** The anchor that the records so far would have. */
  anchor(head: string | null, sealed: boolean): Anchor {
    return { session_id: this.sessionId, records: this.coverage.records, trail: this.trail, head, sealed };
  }

  /** The records so far are proven by a leaf that was written at `time`. */
  cover(time: number): void {
    this.coverage.anchored = this.coverage.records;
    this.coverage.firstAnchoredAt ??= time;
    this.coverage.lastAnchoredAt = time;
  }

  conclude(): Audited {
    const { now, received } = this.replay;
    const audited = conclude(now.session);
    // The headers say what the keys of that time gave, which a reader without those keys could not otherwise know.
    if (now !== received && verdictOf(audited.faults) !== "broken" && assess(received.session).verdict === "broken") {
      audited.notes.push("With the keys and settings that it had then, the worker judged this session broken.");
    }
    return { ...audited, faults: [...this.faults.all, ...audited.faults], coverage: this.coverage };
  }
}
