import { type FaultReport, isGone, type LogReport, type Report, type SessionReport } from "../app/verify/report.js";
import { VERDICTS } from "../model/verdict.js";
import { breakdown, counted, placeOf } from "./output.js";

/** Up to this many sessions are each described; with more, only those that did not pass. */
const FEW = 5;
const MAX_UNPROVEN = 20;

const passed = ({ verdict }: SessionReport) => verdict === "verified" || verdict === "anchored";

/** The report in sentences that can be pasted into an incident's record. */
export function verifyText(report: Report): string[] {
  const { sessions, log, limits } = report;
  const ofLog = new Set(log?.faults.map(({ message }) => message));
  const few = sessions.length <= FEW;
  const own = (session: SessionReport) => session.faults.filter(({ message }) => few || !ofLog.has(message));
  const broken = sessions.filter((session) => own(session).some(({ verdict }) => verdict === "broken"));
  const unproven = sessions.filter((session) => session.verdict !== "broken" && !passed(session) && !isGone(session));
  const shown = few ? sessions : [...broken, ...unproven.slice(0, MAX_UNPROVEN)];

  const lines = shown.flatMap((session) => sessionLines(session, own(session)));
  if (!few && unproven.length > MAX_UNPROVEN) {
    lines.push(`${counted(unproven.length - MAX_UNPROVEN, "more session")} did not pass; --json lists them all.`, "");
  }
  lines.push(...strayLines(report.unreadable, "record", "could not be read", report.unreadable_records));
  lines.push(...strayLines(report.unpaired ?? 0, "answer", "could not be paired", report.unpaired_records));
  if (log) lines.push(...logLines(log, sessions), "");

  const count = (verdict: string) => sessions.filter((session) => session.verdict === verdict).length;
  const verdicts = Object.fromEntries(
    [...VERDICTS, "anchored", "erased", "expired"].map((verdict) => [verdict, count(verdict)]),
  );
  lines.push(
    sessions.length === 0
      ? "No sessions were found."
      : `${counted(sessions.length, "session")}: ${breakdown(verdicts)}.`,
  );
  if (log?.faults.some(({ verdict }) => verdict === "broken"))
    lines.push("The evidence as a whole is broken: see the log's faults above.");
  if (sessions.some(passed)) lines.push("", "What a pass does not prove:", ...limits.map((limit) => `  - ${limit}`));
  return lines;
}

function strayLines(count: number, noun: string, fate: string, listed: Report["unreadable_records"] = []): string[] {
  if (count === 0) return [];
  const places = listed.slice(0, MAX_UNPROVEN).map((record) => `  ${placeOf(record)}: ${record.reason}`);
  return [`${counted(count, noun)} ${fate}, and may belong to any session:`, ...places, ""];
}

function sessionLines(session: SessionReport, faults: FaultReport[]): string[] {
  const { checks, signatures, coverage, chain_head: head } = session;
  const lines = [
    `Session ${session.session_id}: ${session.verdict}`,
    `  ${counted(session.steps, "step")}${session.agent_id === null ? "" : ` by ${session.agent_id}`}; outcomes: ${breakdown(session.outcomes)}`,
    `  chain       ${checks.chain}${head ? `: ${counted(session.entries, "entry", "entries")} recomputed, head ${head}` : ""}`,
    `  signatures  ${checks.signatures}${signatures.present > 0 ? `: ${signatures.valid} of ${signatures.present} valid` : ""}`,
    `  seal        ${checks.seal}`,
  ];
  if (coverage) {
    lines.push(
      `  anchor      ${checks.anchor}: ${coverage.anchored} of ${counted(coverage.records, "record")} under the checkpoint`,
    );
    if (coverage.first_received_at)
      lines.push(`  received    ${coverage.first_received_at} to ${coverage.last_received_at}`);
    if (coverage.first_anchored_at)
      lines.push(`  in the log  ${coverage.first_anchored_at} to ${coverage.last_anchored_at}`);
  }
  return [...lines, ...faultLines(faults), ...session.notes.map((note) => `  Note: ${note}`), ""];
}

const faultLines = (faults: FaultReport[]) =>
  faults.map((fault, index) => {
    const places = [
      fault.record !== undefined && `record ${fault.record}`,
      placeOf({ ...fault, line: fault.line ?? undefined }),
      fault.request_id !== null && `request ${fault.request_id}`,
    ].filter(Boolean);
    const lead = fault.verdict !== "broken" ? "Unproven" : index === 0 ? "First fault" : "Also";
    const at = places.length > 0 ? ` at ${places.join(", ")}` : "";
    return `  ${lead} (${fault.code}${fault.count > 1 ? `, ${fault.count} times` : ""})${at}: ${fault.message}`;
  });

function logLines(log: LogReport, sessions: SessionReport[]): string[] {
  const algorithms = log.countersigned ? "Ed25519 and ML-DSA-65" : "Ed25519";
  const signed =
    log.signed > 0 ? `${log.signed} under a checkpoint signed with ${algorithms}` : "none under a trusted checkpoint";
  const unanchored = sessions.reduce(
    (sum, { coverage }) => sum + (coverage ? coverage.records - coverage.anchored : 0),
    0,
  );
  const newest = new Map(log.extends.map(({ source, size }) => [source, size]));
  return [
    `Log ${log.origin ?? "(not started)"}: ${counted(log.batches, "batch", "batches")}, ${signed}`,
    ...[...newest].map(
      ([source, size]) => `  It extends the checkpoint of ${counted(size, "batch", "batches")} in ${source}.`,
    ),
    ...(unanchored > 0 ? [`  Not proven by an anchor: ${counted(unanchored, "record")}.`] : []),
    ...faultLines(log.faults),
    ...log.notes.map((note) => `  Note: ${note}`),
  ];
}
