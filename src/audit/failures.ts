import { hasSpan } from "../map/tables.js";
import { ROOT_SPAN, type StepEvent } from "../model/event.js";
import type { Pair, StepFields } from "../model/pair.js";
import type { Failure } from "../model/step.js";
import { claimsOf } from "./claims.js";
import { failuresOf, isAccepted, isNews, sameFailure } from "./outcome.js";
import { leave, touchRoot } from "./trace.js";
import { spanOf, startWaiting } from "./waiting.js";
import type { Workbench } from "./workbench.js";

const MAX_ON_ROOT = 16;

/** Applies a change to a pair, judges it again, and returns the failures that it did not have before. */
export function newFailures(bench: Workbench, pair: Pair, change: () => void): Failure[] {
  const before = failuresOf(pair, bench.session.terms);
  change();
  bench.rejudge(pair);
  return failuresOf(pair, bench.session.terms).filter((failure) => isNews(failure, before));
}

/** What `lead` lacks is taken from `rest`. */
export function merged(lead: StepFields, rest: StepFields): StepFields {
  if (lead === rest) return lead;
  return { ...rest, ...Object.fromEntries(Object.entries(lead).filter(([, value]) => value !== undefined)) };
}

export function claimFailure(pair: Pair, failure: Failure, about: StepFields): void {
  const claims = claimsOf(pair, about);
  // The earliest report describes a step that has no request, whichever came first.
  const [lead, rest] =
    !claims.failures || about.time < claims.about.time ? [about, claims.about] : [claims.about, about];
  claims.about = merged(lead, rest);
  const failures = claims.failures ?? [];
  if (!failures.some((known) => sameFailure(known, failure))) claims.failures = [...failures, failure];
}

/** Sends a failure to the sinks at once. `parent` is given when it needs a span of its own. */
export function announce(bench: Workbench, pair: Pair, failure: Failure, time: number, parent?: string): void {
  const row = pair.rows.find(({ outcome }) => outcome !== "rejected");
  if (!row?.outcome) return;
  const key = `failure:${pair.key}:${failure.reported_by}:${failure.class}:${failure.posture}`;
  bench.emit({
    kind: "failure",
    key,
    sessionId: bench.session.id,
    agentId: row.agentId ?? bench.session.agentId,
    time,
    requestId: row.requestId,
    method: row.method,
    outcome: row.outcome,
    ran: row.ran,
    failure,
    decision: row.decision,
    tool: row.tool,
    place: parent === undefined ? undefined : { name: key, parent },
  });
}

/** Finds another span for failures that were announced on a step which has since been refused. */
export function placeAgain(bench: Workbench, pair: Pair, announced: Failure[], refused: StepEvent): void {
  const { sessionId, requestId, method, time } = refused;
  const failures = announced.filter((failure) => place(bench, pair, failure, time) !== undefined);
  const { outcome, ran = "unknown" } = pair.rows.find((row) => row.outcome !== "rejected") ?? {};
  if (failures.length === 0 || !outcome) return;
  const key = `reports:${refused.key}`;
  leave(bench, { kind: "step", key, sessionId, requestId, method, outcome, ran, time, endTime: time, failures });
}

/** Puts a failure on a span that has yet to leave. If there is none, returns the span that its own goes under. */
export function place(bench: Workbench, pair: Pair, failure: Failure, time: number): string | undefined {
  const { session } = bench;
  const root = touchRoot(session, time);
  if (failure.class === "handshake_failure") {
    const failures = root.failures ?? [];
    if (root.left || failures.length >= MAX_ON_ROOT) return ROOT_SPAN;
    root.failures = [...failures, failure];
    return undefined;
  }
  const waiting = pair.waiting?.findLast(({ event }) => event.outcome !== "rejected");
  if (waiting) {
    waiting.event.failures = [...(waiting.event.failures ?? []), failure];
    // A late answer's span carries only the answer.
    return waiting.under;
  }
  const attempt = pair.attempts.find(isAccepted);
  if (attempt) return hasSpan(attempt.method) ? spanOf(pair, attempt) : ROOT_SPAN;

  const key = `reports:${pair.key}`;
  const row = pair.rows.at(-1);
  if (pair.claims?.left || !row?.outcome) return key;
  const { requestId, method, outcome, ran } = row;
  const event: StepEvent = {
    kind: "step",
    key,
    sessionId: session.id,
    agentId: row.agentId ?? session.agentId,
    requestId,
    method,
    outcome,
    ran,
    source: session.source,
    time,
    endTime: time,
    failures: [failure],
  };
  startWaiting(bench, pair, { event });
  return undefined;
}
