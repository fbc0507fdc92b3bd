import { REPLAY_DETECTED } from "../acs/protocol.js";
import type { StepEvent } from "../model/event.js";
import type { Report } from "../model/fact.js";
import { pairKey } from "../model/mark.js";
import type { Claims, Pair, StepFields } from "../model/pair.js";
import { LATEST } from "../model/time.js";
import { noteGrounds, noteHost } from "./attempts.js";
import { claimsOf, noteResultIn } from "./claims.js";
import type { Arrival } from "./exchange.js";
import { announce, claimFailure, merged, newFailures, place } from "./failures.js";
import { foldEntry, rejoin } from "./logged-entries.js";
import { isAccepted, isRefusal } from "./outcome.js";
import { leave } from "./trace.js";
import { startWaiting, stopWaiting } from "./waiting.js";
import type { Workbench } from "./workbench.js";

// What hosts, traces and Guardians' own logs say of a step. It changes outcomes, and never a chain's verdict.

export function reportKey({ requestId, subject, mark, step, failure }: Report): string {
  if (isRefusal(step?.answer?.errorCode)) return pairKey(`\0rejected:${mark}`);
  // The request that was refused as a replay is not the one that was decided under its id.
  if (failure?.error_code === REPLAY_DETECTED && requestId !== undefined) return replayKey(requestId);
  return pairKey(requestId ?? (subject === undefined ? mark : `\0${subject}`));
}

export const replayKey = (requestId: string): string => pairKey(`\0replayed:${requestId}`);
export const onceMemo = (name: string): string => `once:${name}`;

export function foldReport(bench: Workbench, pair: Pair, report: Report, { origin, record }: Arrival): void {
  const { session } = bench;
  const { failure, step, note, once, entry, time } = report;
  const rejected = isRefusal(step?.answer?.errorCode);
  if (!rejected) {
    session.agentId ??= report.agentId ?? step?.request.agentId;
    session.reported = true;
  }
  if (once !== undefined) {
    if (bench.book.memos.has(onceMemo(once))) return;
    bench.remember(onceMemo(once), "");
  }

  const about = aboutOf(report, record);
  const told = pair.claims?.about.decision ?? pair.claims?.about.errorCode;
  const fresh = newFailures(bench, pair, () => {
    const claims = claimsOf(pair, about);
    if (failure && !rejected) claimFailure(pair, failure, about);
    claimRest(claims, report, about);
    if (report.resultIn !== undefined) noteResultIn(pair, claims, report.resultIn);
    noteHost(claims.about, origin.host);
    if (entry) foldEntry(bench, pair, report, entry, origin.sender);
    rejoin(session.dossier.all, pair);
  });

  const waiting = step && told === undefined && bench.take ? describe(bench, pair, report, step) : undefined;
  const parents = fresh.map((one) => place(bench, pair, one, time));
  // A refusal, and a verdict in another dialect, have no ACS messages to wait for.
  if (waiting && (rejected || step?.answer?.dialect)) stopWaiting(bench, pair, waiting.mark);
  for (const [index, one] of fresh.entries()) announce(bench, pair, one, time, parents[index]);
  if (note && bench.take) {
    const row = pair.rows.find(({ outcome }) => outcome !== "rejected");
    const changes = report.result ?? report.approval ?? report.ungoverned;
    const { format, sessionId, requestId, method = row?.method, tool = row?.tool } = report;
    bench.emit({
      kind: "note",
      key: `note:${report.mark}`,
      sessionId,
      agentId: session.agentId,
      time,
      format,
      name: note.name,
      detail: note.detail,
      requestId,
      method,
      tool,
      outcome: changes && row?.outcome,
      ran: changes && row?.ran,
    });
  }
}

function aboutOf({ requestId, method, agentId, tool, time, step }: Report, record: number): StepFields {
  const { decision, errorCode } = step?.answer ?? {};
  const about = {
    requestId,
    method,
    time,
    record,
    agentId: agentId ?? step?.request.agentId,
    turnId: step?.request.turnId,
    tool: tool ?? step?.request.tool,
    decision: decision?.decision,
    errorCode,
  };
  noteGrounds(about, decision);
  return about;
}

/** A bypass is never hidden by another report, whichever comes first. */
function claimRest(
  claims: Claims,
  { result, ungoverned, approval, step, entry, note }: Report,
  about: StepFields,
): void {
  if (result && claims.result !== "ran") claims.result = result;
  if (approval && claims.approval !== "granted") claims.approval = approval;
  if (ungoverned && claims.ungoverned !== "unevaluated") claims.ungoverned = ungoverned;
  if (step || (entry && !note) || ungoverned || approval) claims.isStep = true;
  claims.about = merged(claims.about, about);
}

/** Makes the step's event from the report, unless its ACS messages are at hand. It waits for them a little. */
function describe(bench: Workbench, pair: Pair, report: Report, step: NonNullable<Report["step"]>) {
  const { session } = bench;
  const row = pair.rows.at(-1);
  if (pair.attempts.some(isAccepted) || !row?.outcome) return undefined;
  const waiting = pair.waiting?.find(({ mark }) => mark === undefined);
  const key = `reports:${pair.key}`;
  const event: StepEvent = {
    kind: "step",
    key,
    sessionId: session.id,
    agentId: row.agentId ?? session.agentId,
    source: session.source,
    requestId: row.requestId,
    method: row.method,
    time: report.time,
    endTime: Math.min(Math.max(report.time, step.endTime ?? 0), LATEST),
    outcome: row.outcome,
    ran: row.ran,
    request: step.request,
    answer: step.answer,
    failures: waiting?.event.failures,
    reportedIn: report.format,
  };
  if (waiting) return Object.assign(waiting, { event });
  if (!pair.claims?.left) return startWaiting(bench, pair, { event });
  // A span has left for it with no answer, so the answer takes another.
  if (step.answer) leave(bench, { ...event, key: `${key}:answered` });
  return undefined;
}
