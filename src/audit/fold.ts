import { REPLAY_DETECTED } from "../acs/protocol.js";
import type { Exchange, Fact, FinalHead, Reading } from "../model/fact.js";
import { pairKey } from "../model/mark.js";
import type { Pair } from "../model/pair.js";
import type { Policy, Session } from "../model/session.js";
import type { Terms } from "../model/step.js";
import { noteReportedUses, usesIn } from "./component-uses.js";
import { isOutsider } from "./dossier.js";
import { exchangeKey, foldExchange, refusalReport, spawnOf } from "./exchange.js";
import { announce, place } from "./failures.js";
import { review } from "./findings.js";
import { failuresOf, isNews } from "./outcome.js";
import { addTo } from "./remarks.js";
import { foldReport, onceMemo, replayKey, reportKey } from "./reports.js";
import { RULES } from "./rules/index.js";
import { finalHeadOf } from "./subagents.js";
import { linkToSpawner, turnMemo } from "./trace.js";
import { limitWaiting } from "./waiting.js";
import type { Needs, Workbench } from "./workbench.js";

// The live worker, `verify` and `convert` all fold records through here, so they cannot disagree.

export type { Needs };

const MAX_RESEND_MARKS = 64;
const MAX_FINAL_HEADS = 4;
const NEEDING_RULES = RULES.filter(({ needs }) => needs);

export function addNeeds(fact: Fact, needsOf: (sessionId: string) => Needs): void {
  const needs = needsOf(fact.sessionId);
  needs.facts++;
  needs.pairs.add(keyOf(fact));
  for (const memo of usesIn(fact)) needs.memos.add(memo);
  if (fact.kind === "report") {
    if (fact.once !== undefined) needs.memos.add(onceMemo(fact.once));
    if (fact.step?.request.turnId !== undefined) needs.memos.add(turnMemo(fact.step.request.turnId));
    return;
  }
  const { result, approves, summary } = fact.request;
  if (result) needs.pairs.add(pairKey(result.of));
  if (approves !== undefined) needs.pairs.add(pairKey(approves));
  if (fact.failure) needs.pairs.add(refusalKey(fact));
  if (summary.turnId !== undefined) needs.memos.add(turnMemo(summary.turnId));
  for (const rule of NEEDING_RULES) rule.needs?.(fact, needs);
  const spawn = spawnOf(fact);
  const child = spawn?.sessionId ?? finalHeadOf(fact)?.child;
  if (child !== undefined) needsOf(child);
}

export interface Desk {
  bench(sessionId: string): Workbench;
  /** Adds the record to a session's trail, and returns its number there. */
  append(sessionId: string): number;
}

/** Returns false, having changed nothing, if the record is one that its producer sent before. */
export function foldRecord(reading: Reading, policy: Policy, desk: Desk): boolean {
  const { raw, facts, resendMark, repeatMark } = reading;
  const { origin } = raw;
  if (facts[0] && resendMark !== undefined) {
    const bench = desk.bench(facts[0].sessionId);
    if (seenBefore(bench, bench.pair(keyOf(facts[0])), resendMark)) return false;
  }

  const numbers = facts.length > 1 ? new Map<string, number>() : undefined;
  for (const fact of facts) {
    const isFirst = !numbers?.has(fact.sessionId);
    const record = numbers?.get(fact.sessionId) ?? desk.append(fact.sessionId);
    numbers?.set(fact.sessionId, record);
    const bench = desk.bench(fact.sessionId);
    const { session } = bench;
    session.policy = policy;
    session.touchedAt = Math.max(session.touchedAt, raw.receivedAt);
    const { time } = fact.kind === "report" ? fact : fact.request;
    session.seen ??= [time, time];
    session.seen[0] = Math.min(session.seen[0], time);
    session.seen[1] = Math.max(session.seen[1], time);
    if (bench.take) session.source = { record, host: origin.host, labels: origin.labels };
    if (isFirst) noteJump(session, reading, fact, time);
    const pair = bench.pair(keyOf(fact));

    if (fact.kind === "report") {
      foldReport(bench, pair, fact, { origin, record });
      if (bench.take) noteReportedUses(bench, fact);
    } else {
      const trusted =
        fact.answer?.signature.status !== "invalid" && !isOutsider(session.dossier, fact, raw.origin.sender);
      const repeated = repeatMark !== undefined && seenBefore(bench, pair, repeatMark);
      foldExchange(bench, pair, fact, { origin, record, repeated });
      const refusal = refusalReport(fact);
      if (refusal) foldReport(bench, bench.pair(refusalKey(fact)), refusal, { origin, record });
      const terms = fact.answer?.summary.terms;
      if (terms && trusted && !session.terms) changeTerms(bench, terms);
      const spawn = spawnOf(fact);
      if (spawn) linkToSpawner(desk.bench(spawn.sessionId), spawn);
      const claim = finalHeadOf(fact);
      if (claim) expectEnd(desk.bench(claim.child), claim);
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

function expectEnd(bench: Workbench, claim: FinalHead): void {
  const others = bench.session.finalHeads?.filter(({ head, signed }) => head !== claim.head || signed !== claim.signed);
  // Unsigned claims must not crowd a signed one out.
  bench.session.finalHeads = [...(others ?? []), claim]
    .sort((a, b) => Number(b.signed) - Number(a.signed))
    .slice(0, MAX_FINAL_HEADS);
  review(bench);
}

function seenBefore(bench: Workbench, pair: Pair, mark: string): boolean {
  if (pair.resendMarks.includes(mark)) return true;
  pair.resendMarks = pair.resendMarks.length === 0 ? [mark] : pair.resendMarks.slice(1 - MAX_RESEND_MARKS).concat(mark);
  bench.book.changed?.pairs.add(pair);
  return false;
}

/** The lines that a log skipped could be of any session. The one whose line comes next is told. */
function noteJump(session: Session, { raw, context }: Reading, fact: Fact, time: number): void {
  if (context?.jumpedFrom === undefined) return;
  const { stream, position, file, line } = raw.origin;
  const { requestId } = fact.kind === "report" ? fact : fact.request;
  const detail = `The log's seq jumps here from ${context.jumpedFrom}, so lines of this or any session are missing.`;
  session.jumps ??= { count: 0, samples: [] };
  addTo(session.jumps, { requestId, time, where: { stream, position, file, line }, mark: "", detail });
}

const keyOf = (fact: Fact): string => (fact.kind === "exchange" ? exchangeKey(fact) : reportKey(fact));

/** A replay's refusal is filed where the host's own line about it goes too. */
function refusalKey({ request, answer }: Exchange): string {
  const replayed = answer?.summary.errorCode === REPLAY_DETECTED ? request.requestId : undefined;
  return replayed === undefined ? pairKey(`\0refused:${request.mark}`) : replayKey(replayed);
}

function startsUnguarded(fact: Fact): boolean {
  const { failure } = fact;
  if (failure?.class !== "handshake_failure" || (fact.kind === "report" && fact.guarded)) return false;
  return failure.posture === "fail_open" && failure.reported_by === "observed_agent";
}

/** Happens at most twice in a session, and usually before its first step. */
function changeTerms(bench: Workbench, terms: Terms | undefined): void {
  const earlier = bench.session.terms;
  bench.session.terms = terms;
  rejudgeAll(bench, earlier);
}

/** After the session's terms have changed. A store calls it too, for the pairs that it had not loaded. */
export function rejudgeAll(bench: Workbench, earlier: Terms | undefined): void {
  const { session } = bench;
  for (const pair of bench.book.pairs.values()) {
    if (pair.rows.length === 0) continue;
    const known = failuresOf(pair, earlier);
    bench.rejudge(pair);
    const time = pair.rows[0]?.time ?? session.touchedAt;
    for (const failure of failuresOf(pair, session.terms)) {
      if (isNews(failure, known)) announce(bench, pair, failure, time, place(bench, pair, failure, time));
    }
  }
}
