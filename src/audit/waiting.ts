import type { Attempt, Pair, Waiting } from "../model/pair.js";
import type { Session, WaitingPlace } from "../model/session.js";
import { leave, usualSpan } from "./trace.js";
import type { Workbench } from "./workbench.js";

// A request waits a little for its answer, and a failure report for its request, so that one span tells it all.
// The step is kept with its pair. The session, which a store writes with every batch, has only its place in line.

const MAX_WAITING = 64;
/** The fact's own step, one for the reports on its pair, and one for the report of its refusal. */
const MOST_JOINING_FOR_A_FACT = 3;

export function startWaiting({ session }: Workbench, pair: Pair, step: Waiting): Waiting {
  pair.waiting = pair.waiting ? [...pair.waiting, step] : [step];
  session.waiting.push({ pair: pair.key, mark: step.mark, since: session.touchedAt });
  return step;
}

export function limitWaiting(bench: Workbench): void {
  const { waiting } = bench.session;
  while (waiting[0] && waiting.length > MAX_WAITING) stopWaiting(bench, bench.pair(waiting[0].pair), waiting[0].mark);
}

/** Those that so many more facts could push out of the line. */
export const nearTheLimit = ({ waiting }: Session, facts: number): WaitingPlace[] =>
  waiting.slice(0, Math.max(0, waiting.length + facts * MOST_JOINING_FOR_A_FACT - MAX_WAITING));

/** Removes a waiting step without sending it. With no mark, it is the one that only failure reports name. */
export function takeWaiting({ session, book }: Workbench, pair: Pair, mark: string | undefined): Waiting | undefined {
  const index = session.waiting.findIndex((place) => place.pair === pair.key && place.mark === mark);
  if (index < 0) return undefined;
  session.waiting.splice(index, 1);
  const { waiting: steps = [] } = pair;
  const step = steps.find((one) => one.mark === mark);
  pair.waiting = steps.length > 1 ? steps.filter((one) => one !== step) : undefined;
  book.changed?.pairs.add(pair);
  return step;
}

/** Sends a step, with its outcome as it is known now. */
export function stopWaiting(bench: Workbench, pair: Pair, mark: string | undefined, known?: Attempt): void {
  const step = takeWaiting(bench, pair, mark);
  // Only a change by hand to the ledger takes it away, and that must not stall the session.
  if (!step) return;
  const attempt = known ?? pair.attempts.find(({ requestMark, answerMark }) => requestMark === mark && !answerMark);
  const row = pair.rows[attempt ? pair.attempts.indexOf(attempt) : pair.attempts.length];
  const { event, under } = step;
  event.outcome = row?.outcome ?? event.outcome;
  event.ran = row?.ran ?? event.ran;
  if (under !== undefined && event.outcome !== "rejected") {
    bench.emit({ ...event, kind: "answer", place: { name: event.key, parent: under } });
    return;
  }
  const span = leave(bench, event);
  // The span that left before the refusal came keeps its name, so that no later step takes it.
  if (under !== undefined) return;
  if (attempt) attempt.span = span === usualSpan(pair.key) ? undefined : span;
  else if (pair.claims) pair.claims.left = true;
}

export const spanOf = (pair: Pair, attempt: Attempt): string => attempt.span ?? usualSpan(pair.key);
