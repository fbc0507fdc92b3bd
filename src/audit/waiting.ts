import type { Attempt, Pair } from "../model/pair.js";
import type { Waiting } from "../model/session.js";
import { leave, usualSpan } from "./trace.js";
import type { Workbench } from "./workbench.js";

// A request waits a little for its answer, and a failure report for its request, so that one span tells it all.

const MAX_WAITING = 64;

export function limitWaiting(bench: Workbench): void {
  const { waiting } = bench.session;
  while (waiting[0] && waiting.length > MAX_WAITING) stopWaiting(bench, waiting[0]);
}

/** Removes a waiting step without sending it. With no mark, it is the one that only failure reports name. */
export function takeWaiting({ session }: Workbench, pair: Pair, mark: string | undefined): Waiting | undefined {
  const index = session.waiting.findIndex((step) => step.pair === pair.key && step.mark === mark);
  return index < 0 ? undefined : session.waiting.splice(index, 1)[0];
}

/** Sends a step, with its outcome as it is known now. */
export function stopWaiting(bench: Workbench, step: Waiting, known?: Attempt): void {
  const { waiting } = bench.session;
  waiting.splice(waiting.lastIndexOf(step), 1);
  const pair = bench.pair(step.pair);
  const attempt =
    known ?? pair.attempts.find(({ requestMark, answerMark }) => requestMark === step.mark && !answerMark);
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
  bench.book.changed?.pairs.add(pair);
}

export const spanOf = (pair: Pair, attempt: Attempt): string => attempt.span ?? usualSpan(pair.key);
