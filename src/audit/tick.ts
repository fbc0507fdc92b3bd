import type { Session } from "../model/session.js";
import { review } from "./findings.js";
import type { Needs } from "./fold.js";
import { closeOpenSpans, hasOpenSpans, turnMemo } from "./trace.js";
import { assess, isPlainlyIntact } from "./verdict.js";
import { stopWaiting } from "./waiting.js";
import type { Workbench } from "./workbench.js";

export interface Patience {
  /** How long a gap, or a step with no answer, may wait for a late record. */
  graceMs: number;
  /** How long a session or turn with no end stays open. */
  idleMs: number;
}

/** Time enters the audit only here. A number says that every record received before then has been folded. */
export type Tick = number | "end_of_input";

export function tick(bench: Workbench, now: Tick, patience: Patience): void {
  const { session } = bench;
  const expired = now === "end_of_input" ? session.touchedAt : now - patience.graceMs;
  session.settledAt = Math.max(session.settledAt, Math.min(expired, session.touchedAt));
  for (const step of session.waiting.filter(({ since }) => since <= expired)) stopWaiting(bench, step);
  if (now === "end_of_input" || now >= idleAt(session, patience)) closeOpenSpans(bench);
  review(bench, expired);
}

/** When a tick would next change the session; undefined if none would. */
export function dueAt(session: Session, patience: Patience): number | undefined {
  const gaps = isPlainlyIntact(session) ? [] : assess(session).faults.map((fault) => fault.provisionalSince);
  const since = Math.min(
    ...session.waiting.map((step) => step.since),
    ...session.findings.map(({ staleSince }) => staleSince ?? Number.POSITIVE_INFINITY),
    ...gaps.filter((time): time is number => time !== undefined && time > session.settledAt),
  );
  const due = Math.min(
    since + patience.graceMs,
    hasOpenSpans(session) ? idleAt(session, patience) : since + patience.graceMs,
  );
  return Number.isFinite(due) ? due : undefined;
}

/** Any fold can send a waiting step on its way, so these are loaded with every session. */
export function addWaitingNeeds({ waiting }: Session, needs: Needs): void {
  for (const { pair, event } of waiting) {
    needs.pairs.add(pair);
    if (event.request?.turnId !== undefined) needs.memos.add(turnMemo(event.request.turnId));
  }
}

const idleAt = ({ root, touchedAt }: Session, { graceMs, idleMs }: Patience) =>
  touchedAt + (root?.ended ? graceMs : Math.max(graceMs, idleMs));
