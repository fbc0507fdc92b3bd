import type { Audited } from "../../audit/audited.js";
import { ranked } from "../../audit/verdict.js";
import { EXIT } from "../../model/errors.js";
import {
  CHECKS,
  type Check,
  describeFault,
  FAULTS,
  type Fault,
  type FaultCode,
  type Verdict,
  verdictOf,
} from "../../model/verdict.js";

// The public shape of `verify --json`.

export interface FaultReport {
  code: string;
  request_id: string | null;
  line: number | null;
  file?: string;
  stream?: string;
  position?: number;
  record?: number;
  count: number;
  check: Check;
  verdict: Verdict;
  message: string;
}

/** Its content is gone under a signed tombstone, and its digests lead to its anchors. */
type Gone = "erased" | "expired";

export interface SessionReport extends Pick<Audited, "steps" | "entries" | "signatures" | "outcomes" | "notes"> {
  session_id: string;
  verdict: Verdict | "anchored" | Gone;
  checks: Record<Check, Verdict | "not_checked">;
  faults: FaultReport[];
  agent_id: string | null;
  chain_head: string | null;
  coverage?: Record<"records" | "anchored", number> &
    Record<"first_received_at" | "last_received_at" | "first_anchored_at" | "last_anchored_at", string | null>;
}

export interface Unreadable {
  file?: string;
  line?: number;
  code: string;
  reason: string;
}

export interface LogReport {
  origin: string | null;
  batches: number;
  /** How many of them the newest good checkpoint covers. */
  signed: number;
  countersigned: boolean;
  /** Checkpoints from outside the database that the log was shown to extend. With none, freshness was not checked. */
  extends: { size: number; source: string }[];
  faults: FaultReport[];
  notes: string[];
}

export interface Report {
  sessions: SessionReport[];
  unreadable: number;
  /** The first of them. */
  unreadable_records?: Unreadable[];
  /** Answers with no request, or with several that they could belong to, and the first of them. */
  unpaired?: number;
  unpaired_records?: Unreadable[];
  /** Files in a folder that are no logs. */
  skipped?: string[];
  log?: LogReport;
  whole_ledger?: boolean;
  /** What a pass does not prove. */
  limits: string[];
}

export const faultReport = (fault: Fault): FaultReport => ({
  code: fault.code,
  request_id: fault.requestId ?? null,
  line: fault.where?.line ?? null,
  file: fault.where?.file,
  ...(fault.where?.file === undefined && { stream: fault.where?.stream, position: fault.where?.position }),
  record: fault.record,
  count: fault.count,
  check: FAULTS[fault.code].check,
  verdict: FAULTS[fault.code].verdict,
  message: describeFault(fault),
});

const iso = (time: number | undefined) => (time === undefined ? null : new Date(time).toISOString());

const CONTENT_GONE: FaultCode[] = ["content_erased", "content_expired", "records_erased", "tombstone_unsigned"];

function goneAs(faults: Fault[]): Gone | undefined {
  if (!faults.every(({ code }) => code === "content_erased" || code === "content_expired" || code === "records_erased"))
    return undefined;
  if (faults.some(({ code }) => code === "content_erased")) return "erased";
  return faults.some(({ code }) => code === "content_expired") ? "expired" : undefined;
}

export const isGone = ({ verdict }: SessionReport): boolean => verdict === "erased" || verdict === "expired";

export function sessionReport(audited: Audited): SessionReport {
  const { sessionId, steps, entries, signatures, outcomes, notes, coverage } = audited;
  // A fault in the storage explains whatever else is wrong with the records, so it comes first.
  const stored = audited.faults.filter(
    ({ code }) => FAULTS[code].check === "anchor" && FAULTS[code].verdict === "broken",
  );
  const faults = [...stored, ...ranked(audited.faults.filter((fault) => !stored.includes(fault)))];
  const result = (check: Check) => verdictOf(faults.filter(({ code }) => FAULTS[code].check === check));
  const checks = Object.fromEntries(CHECKS.map((check) => [check, result(check)])) as SessionReport["checks"];
  if (!coverage) checks.anchor = "not_checked";
  if (signatures.present === 0 && checks.signatures === "verified") checks.signatures = "unverifiable";
  if (!audited.sealed && checks.seal === "verified") checks.seal = "incomplete";
  if (audited.head === undefined && checks.chain === "verified") checks.chain = "unverifiable";
  // A signature that matches one reading of such a record says nothing of the others.
  if (checks.signatures === "verified" && faults.some(({ code }) => code === "not_canonical"))
    checks.signatures = "unverifiable";
  // Whoever holds a bundle can withhold a record, and it may be the one that would fail a check.
  if (faults.some(({ code }) => code === "records_withheld")) {
    for (const check of ["signatures", "seal"] as const) if (checks[check] === "verified") checks[check] = "incomplete";
  }
  if (faults.some(({ code }) => CONTENT_GONE.includes(code))) {
    for (const check of ["chain", "signatures", "seal"] as const)
      if (checks[check] !== "broken") checks[check] = "unverifiable";
  }
  return {
    session_id: sessionId,
    verdict: goneAs(faults) ?? verdictOf(faults),
    steps,
    checks,
    faults: faults.map(faultReport),
    agent_id: audited.agentId ?? null,
    entries,
    chain_head: audited.head ?? null,
    signatures,
    outcomes,
    coverage: coverage && {
      records: coverage.records,
      anchored: coverage.anchored,
      first_received_at: iso(coverage.firstReceivedAt),
      last_received_at: iso(coverage.lastReceivedAt),
      first_anchored_at: iso(coverage.firstAnchoredAt),
      last_anchored_at: iso(coverage.lastAnchoredAt),
    },
    notes,
  };
}

/** `required` names the checks that a pass needs; without it, a pass needs the best verdict. */
export function exitStatus(report: Report, required?: Check[]): number {
  const { sessions, unreadable, unpaired = 0, log } = report;
  if ([...sessions, ...(log?.faults ?? [])].some(({ verdict }) => verdict === "broken")) return EXIT.broken;
  const passes = ({ verdict, checks }: SessionReport) =>
    required
      ? required.every((check) => checks[check] === "verified")
      : verdict === "verified" || verdict === "anchored";
  // A ledger is in order with sessions that were properly erased. Asked for by name, such a session is unproven.
  const inOrder = sessions.every((session) => passes(session) || (report.whole_ledger && isGone(session)));
  const isLogProven = !log?.faults.some(({ check }) => required?.includes(check) ?? true);
  return sessions.length > 0 && unreadable + unpaired === 0 && inOrder && isLogProven ? EXIT.passed : EXIT.unproven;
}

export const LIMITS = {
  decision: "A verdict is what the Guardian decided, not proof that the agent obeyed it or submitted every step.",
  sharedKey: "The agent and the Guardian both hold an HMAC key, so either could have rewritten and re-signed a session",
  receipt:
    "An anchor proves that records have not changed since they were received, and nothing about the time before.",
  freshness:
    "Freshness was not checked: a database put back to an earlier state would pass. Give a checkpoint kept elsewhere with --checkpoint.",
  freshLocally:
    "Freshness was checked only against this machine's own checkpoint file, which may have been restored with the database. Give one kept elsewhere with --checkpoint.",
  freshUpTo: (batches: number) =>
    `The checkpoint given covers ${batches} batches: the loss of later ones would show only against a later checkpoint.`,
  bundleEnd: "A bundle cannot prove that the ledger holds no later records of its sessions.",
};
