import type { Pair } from "../model/pair.js";
import type { RaisedFinding, Session } from "../model/session.js";
import { review } from "./findings.js";
import { PulseSweep, pulseRowsOf } from "./pulse.js";
import { exhausted } from "./tallies.js";
import { closeOpenSpans, hasOpenSpans, turnMemo } from "./trace.js";
import { assess, isPlainlyIntact } from "./verdict.js";
import { nearTheLimit, stopWaiting } from "./waiting.js";
import type { Needs, Workbench } from "./workbench.js";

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
  // Asked first, as a store does: what follows can bring it forward.
  if (isPulseDue(session, now, patience)) settlePulse(bench);
  session.settledAt = Math.max(session.settledAt, expiredAt(session, now, patience));
  for (const { pair, mark } of doneWaiting(session, now, patience)) stopWaiting(bench, bench.pair(pair), mark);
  if (now === "end_of_input" || now >= idleAt(session, patience)) closeOpenSpans(bench);
  bench.refillTallies();
  review(bench, (raised) => now === "end_of_input" || updateAt(raised, session, patience) <= now);
}

/** When a tick would next change the session; undefined if none would. */
export function dueAt(session: Session, patience: Patience): number | undefined {
  const gaps = isPlainlyIntact(session) ? [] : assess(session).faults.map((fault) => fault.provisionalSince);
  const since = Math.min(
    session.provisionalSince ?? Number.POSITIVE_INFINITY,
    exhausted(session).length > 0 ? session.touchedAt : Number.POSITIVE_INFINITY,
    ...session.waiting.map((step) => step.since),
    ...gaps.filter((time): time is number => time !== undefined && time > session.settledAt),
  );
  const due = Math.min(
    since + patience.graceMs,
    pulseAt(session, patience),
    hasOpenSpans(session) ? idleAt(session, patience) : Number.POSITIVE_INFINITY,
    ...session.findings.map((raised) => updateAt(raised, session, patience)),
  );
  return Number.isFinite(due) ? due : undefined;
}

/** What a fold, or with `now` a tick, may touch although no fact names it. */
export function addSessionNeeds(session: Session, needs: Needs, now: Tick | undefined, patience: Patience): void {
  const { compactions = [], spilledOpen = [] } = session;
  if (now !== undefined) needs.earliest = new Set(exhausted(session));
  const leaving = now === undefined ? nearTheLimit(session, needs.facts) : doneWaiting(session, now, patience);
  for (const { pair } of [...compactions, ...spilledOpen, ...leaving]) needs.pairs.add(pair);
}

/** What is known to be needed only once the pair is loaded. */
export function addPairNeeds({ waiting = [] }: Pair, needs: Needs): void {
  for (const { event } of waiting)
    if (event.request?.turnId !== undefined) needs.memos.add(turnMemo(event.request.turnId));
}

const expiredAt = ({ touchedAt }: Session, now: Tick, { graceMs }: Patience) =>
  now === "end_of_input" ? touchedAt : Math.min(now - graceMs, touchedAt);

function doneWaiting(session: Session, now: Tick, patience: Patience) {
  const expired = expiredAt(session, now, patience);
  return session.waiting.filter(({ since }) => since <= expired);
}

const idleAt = ({ root, touchedAt }: Session, { graceMs, idleMs }: Patience) =>
  touchedAt + (root?.ended ? graceMs : Math.max(graceMs, idleMs));

/** A store, whose books hold only some pairs, settles these from its rows before it ticks. */
export function isPulseDue(session: Session, now: Tick, patience: Patience): boolean {
  return session.pulse?.staleSince !== undefined && (now === "end_of_input" || pulseAt(session, patience) <= now);
}

function settlePulse({ session, book }: Workbench): void {
  const sweep = new PulseSweep();
  const rows = [...book.pairs.values()].flatMap(pulseRowsOf);
  for (const row of rows.sort((a, b) => a.time - b.time)) sweep.take(row);
  sweep.settle(session);
}

const ROWS_PER_GRACE = 10_000;

/** Settling reads the whole session, so a long one waits longer, and its cost does not grow with its length. */
function pulseAt(session: Session, patience: Patience): number {
  const { pulse, outcomes } = session;
  if (pulse?.staleSince === undefined) return Number.POSITIVE_INFINITY;
  const rows = Object.values(outcomes).reduce((sum, count = 0) => sum + count, pulse.pings);
  const wait = patience.graceMs * Math.ceil(rows / ROWS_PER_GRACE);
  return Math.min(pulse.staleSince + wait, idleAt(session, patience));
}

const MAX_DOUBLINGS = 5;

/** Each update of a finding waits twice as long as the one before, but not past the session's end. */
function updateAt({ staleSince, version }: RaisedFinding, session: Session, patience: Patience): number {
  if (staleSince === undefined) return Number.POSITIVE_INFINITY;
  const wait = patience.graceMs * 2 ** Math.min(version - 1, MAX_DOUBLINGS);
  return Math.min(staleSince + wait, idleAt(session, patience));
}
