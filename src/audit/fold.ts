import { HELLO } from "../acs/protocol.js";
import type { Exchange, Fact, FailureReport, Reading } from "../model/fact.js";
import { pairKey } from "../model/mark.js";
import type { Policy } from "../model/session.js";
import type { Terms } from "../model/step.js";
import { isOutsider } from "./dossier.js";
import { exchangeKey, foldExchange, refusalReport, spawnOf } from "./exchange.js";
import { announce, foldFailure, place } from "./failures.js";
import { review } from "./findings.js";
import { failuresOf, isNews } from "./outcome.js";
import { linkToSpawner, turnMemo } from "./trace.js";
import { limitWaiting } from "./waiting.js";
import type { Workbench } from "./workbench.js";

// The live worker, `verify` and `convert` all fold records through here, so they cannot disagree.

const MAX_RESEND_MARKS = 64;

/** What a store must load of one session before it folds. */
export interface Needs {
  pairs: Set<string>;
  memos: Set<string>;
  /** The session's terms may change, and with them the outcome of every step. */
  allPairs: boolean;
}

export function addNeeds(fact: Fact, needsOf: (sessionId: string) => Needs): void {
  const needs = needsOf(fact.sessionId);
  needs.pairs.add(keyOf(fact));
  if (fact.failure?.class === "handshake_failure") needs.allPairs = true;
  if (fact.kind === "failure") return;
  const { result, approves, summary, method } = fact.request;
  if (result) needs.pairs.add(pairKey(result.of));
  if (approves !== undefined) needs.pairs.add(pairKey(approves));
  if (fact.failure) needs.pairs.add(refusalKey(fact));
  if (summary.turnId !== undefined) needs.memos.add(turnMemo(summary.turnId));
  if (method === HELLO) needs.allPairs = true;
  const spawn = spawnOf(fact);
  if (spawn) needsOf(spawn.sessionId);
}

export interface Desk {
  bench(sessionId: string): Workbench;
  /** Adds the record to a session's trail, and returns its number there. */
  append(sessionId: string): number;
}

/** Returns false, having changed nothing, if the record is one that its producer sent before. */
export function foldRecord(reading: Reading, policy: Policy, desk: Desk): boolean {
  const { raw, facts, resendMark } = reading;
  if (facts[0] && resendMark !== undefined) {
    const bench = desk.bench(facts[0].sessionId);
    const pair = bench.pair(keyOf(facts[0]));
    if (pair.resendMarks.includes(resendMark)) return false;
    if (pair.resendMarks.push(resendMark) > MAX_RESEND_MARKS) pair.resendMarks.shift();
    bench.changedPairs.add(pair);
  }

  const numbers = new Map<string, number>();
  for (const fact of facts) {
    const record = numbers.get(fact.sessionId) ?? desk.append(fact.sessionId);
    numbers.set(fact.sessionId, record);
    const bench = desk.bench(fact.sessionId);
    const { session } = bench;
    session.policy = policy;
    session.touchedAt = Math.max(session.touchedAt, raw.receivedAt);
    const { time } = fact.kind === "failure" ? fact : fact.request;
    const [first, last] = session.seen ?? [time, time];
    session.seen = [Math.min(first, time), Math.max(last, time)];
    const pair = bench.pair(keyOf(fact));

    if (fact.kind === "failure") foldFailure(bench, pair, fact, record);
    else {
      const trusted =
        fact.answer?.signature.status !== "invalid" && !isOutsider(session.dossier, fact, raw.origin.sender);
      foldExchange(bench, pair, fact, { origin: raw.origin, record });
      const refusal = refusalReport(fact);
      if (refusal) foldFailure(bench, bench.pair(refusalKey(fact)), refusal, record);
      const terms = fact.answer?.summary.terms;
      if (terms && trusted && !session.terms) changeTerms(bench, terms);
      const spawn = spawnOf(fact);
      if (spawn) linkToSpawner(desk.bench(spawn.sessionId), spawn);
    }
    if (startsUnguarded(fact) && !session.unguarded) {
      session.unguarded = true;
      changeTerms(bench, session.terms);
    }
    limitWaiting(bench);
    review(bench);
  }
  return true;
}

const keyOf = (fact: Exchange | FailureReport): string =>
  fact.kind === "exchange" ? exchangeKey(fact) : pairKey(fact.requestId ?? fact.mark);

const refusalKey = ({ request }: Exchange) => pairKey(`\0refused:${request.mark}`);

const startsUnguarded = ({ failure }: Fact) =>
  failure?.class === "handshake_failure" && failure.posture === "fail_open" && failure.reported_by === "observed_agent";

/** Happens at most twice in a session, and usually before its first step. */
function changeTerms(bench: Workbench, terms: Terms | undefined): void {
  const { session } = bench;
  const earlier = session.terms;
  session.terms = terms;
  for (const pair of bench.book.pairs.values()) {
    if (pair.rows.length === 0) continue;
    const known = failuresOf(pair, earlier);
    bench.rejudge(pair);
    const time = pair.rows[0]?.time ?? session.touchedAt;
    for (const failure of failuresOf(pair, terms)) {
      if (isNews(failure, known)) announce(bench, pair, failure, time, place(bench, pair, failure, time));
    }
  }
}
