import { extended } from "../acs/json.js";
import { SUBAGENT_START } from "../acs/protocol.js";
import { hasSpan } from "../map/tables.js";
import { ROOT_SPAN, type StepEvent } from "../model/event.js";
import type { Exchange, Report, Spawn } from "../model/fact.js";
import { markOf, pairKey } from "../model/mark.js";
import type { Attempt, Pair, Waiting } from "../model/pair.js";
import type { Origin } from "../model/raw.js";
import type { Session } from "../model/session.js";
import { LATEST } from "../model/time.js";
import { aboutOf, matchAttempt, newAttempt, noteHost, updateAttempt } from "./attempts.js";
import { claimsOf } from "./claims.js";
import { noteUses } from "./component-uses.js";
import { noteConformance } from "./conformance.js";
import { file, isOutsider, isSound } from "./dossier.js";
import { announce, claimFailure, newFailures, place, placeAgain } from "./failures.js";
import { rejoin } from "./logged-entries.js";
import { isAccepted, isRefusal } from "./outcome.js";
import { foldReferences } from "./references.js";
import { usualSpan } from "./trace.js";
import { spanOf, startWaiting, stopWaiting, takeWaiting } from "./waiting.js";
import type { Workbench } from "./workbench.js";

/** Past these, further uses of one request id are filed apart, so that a flood of them costs linear time. */
const MAX_ATTEMPTS = 64;
const MAX_ATTEMPTS_FOR_UNTRUSTED = 16;
const MAX_SPILLED_OPEN = 64;

export interface Arrival {
  origin: Origin;
  /** The record's number in this session's trail. */
  record: number;
  /** The same bytes came before in this stream. */
  repeated?: boolean;
}

export const isRejected = ({ answer }: Exchange): boolean => isRefusal(answer?.summary.errorCode);

export const exchangeKey = ({ request }: Exchange): string => pairKey(request.requestId ?? request.mark);

/** The agent's own report of a refusal is a failure, but of that request alone: not of the pair that it claims. */
export function refusalReport(exchange: Exchange): Report | undefined {
  const { failure, request } = exchange;
  if (!isRejected(exchange) || failure?.reported_by !== "observed_agent") return undefined;
  const { sessionId, requestId, method, time, mark } = request;
  return {
    kind: "report",
    format: "native",
    sessionId,
    requestId,
    method,
    agentId: request.summary.agentId,
    time,
    failure,
    mark,
  };
}

export function spawnOf(exchange: Exchange): Spawn | undefined {
  const { method, subagent, signature, sessionId, time } = exchange.request;
  if (method !== SUBAGENT_START || !subagent || !exchange.answer) return undefined;
  if (isRejected(exchange) || signature.status === "invalid") return undefined;
  const spawner = { sessionId, span: usualSpan(exchangeKey(exchange)) };
  return { kind: "spawn", sessionId: subagent.sessionId, spawner, time };
}

export function foldExchange(bench: Workbench, named: Pair, exchange: Exchange, arrival: Arrival): void {
  const { session } = bench;
  const { origin, record } = arrival;
  const { request, answer, entries } = exchange;
  const rejected = isRejected(exchange);
  const outsider = isOutsider(session.dossier, exchange, origin.sender);
  const home = spilledPair(bench, exchange) ?? named;
  const isFull = home.attempts.length >= (rejected || outsider ? MAX_ATTEMPTS_FOR_UNTRUSTED : MAX_ATTEMPTS);
  const match = matchAttempt(home, exchange, origin, { outsider, isFull });
  const { earlier, relation, conflicting, contradiction } = match;
  const linked = home.claims?.entries?.some(({ head }) => head === match.placeMark) ? "entries" : match.linked;
  if (relation !== "copy" || contradiction || (entries && earlier && isAccepted(earlier))) {
    const pinned = Boolean(session.policy.pinRecipe);
    const entry = {
      exchange,
      receivedAt: session.touchedAt,
      pinned,
      relation,
      rejected,
      linked,
      conflicting,
      contradiction,
    };
    file(session.dossier, entry, origin.sender);
  }

  if (bench.take) {
    noteConformance(session, exchange);
    noteUses(bench, exchange, relation);
  }

  const pair = !earlier && isFull ? bench.pair(pairKey(`\0spilled:${session.spilled++}`)) : home;
  const attempt = earlier ?? newAttempt(request, record, isSound(exchange) ? undefined : markOf(origin.sender));
  const fresh = newFailures(bench, pair, () => {
    // Most pairs have one, and `push` would make room for seventeen.
    if (!earlier) pair.attempts = pair.attempts.length === 0 ? [attempt] : pair.attempts.concat(attempt);
    updateAttempt(attempt, exchange, match);
    noteHost(attempt, origin.host);
    if (exchange.failure && !rejected) claimFailure(pair, exchange.failure, aboutOf(request, record));
    if (arrival.repeated && answer && relation === "copy") {
      const claims = claimsOf(pair, aboutOf(request, record));
      claims.repeats = (claims.repeats ?? 0) + 1;
    }
    rejoin(session.dossier.all, pair);
    bench.observe({ exchange, pair, attempt, isNew: !earlier, isAnswer: answer !== undefined && relation !== "copy" });
  });

  if (pair !== named) noteSpilled(session, pair, pair.attempts[0] ?? attempt);

  // The step is put among the waiting first, so that its failures are placed on it.
  const time = exchange.observedAt ?? request.time;
  const onlyMakesEvent = relation === "new" && answer && fresh.length + session.waiting.length === 0;
  const isSkipped = relation === "copy" || (onlyMakesEvent && !bench.take);
  const step = isSkipped ? undefined : enqueue(bench, pair, attempt, exchange, relation === "answers");
  const parents = fresh.map((failure) => place(bench, pair, failure, time));
  if (step && (answer || exchange.failure)) stopWaiting(bench, pair, step.mark, attempt);
  for (const [index, failure] of fresh.entries()) announce(bench, pair, failure, time, parents[index]);

  const { status } = request.signature;
  const unsure = request.unvalidated ? status !== "valid" : status === "missing" && session.dossier.all.signed > 0;
  if (status === "invalid" || (unsure && !attempt.answerMark)) return;
  if (isAccepted(attempt)) session.agentId ??= request.summary.agentId;
  foldReferences(bench, exchange, attempt, record);
}

/** Where a request that has no answer yet was filed, if its own pair was full. */
function spilledPair(bench: Workbench, { request }: Exchange): Pair | undefined {
  const open = bench.session.spilledOpen?.findLast(({ mark }) => mark === request.mark);
  return open && bench.pair(open.pair);
}

/** Kept apart from the waiting steps, which time and events change, so that verification files an answer alike. */
function noteSpilled(session: Session, { key }: Pair, { requestMark: mark, answerMark }: Attempt): void {
  const others = session.spilledOpen?.filter(({ pair }) => pair !== key) ?? [];
  const open = answerMark === undefined ? [...others, { mark, pair: key }].slice(-MAX_SPILLED_OPEN) : others;
  session.spilledOpen = open.length > 0 ? open : undefined;
}

/** Makes the step's event, which takes the place, and the failures, of any that was waiting for it. */
function enqueue(bench: Workbench, pair: Pair, attempt: Attempt, exchange: Exchange, known: boolean): Waiting {
  const { request, answer, entries, observedAt } = exchange;
  const rejected = isRejected(exchange);
  const unanswered = takeWaiting(bench, pair, request.mark);
  const reports = rejected ? undefined : takeWaiting(bench, pair, undefined);
  const deviations = [...request.deviations, ...(answer?.deviations ?? []), ...(entries?.deviations ?? [])];
  if (request.flaw ?? answer?.flaw) {
    for (const flaw of new Set([request.flaw, answer?.flaw])) if (flaw) deviations.push(`no canonical form: ${flaw}`);
  }

  const late = known && !unanswered && !rejected;
  const { source } = bench.session;
  const event: StepEvent = {
    kind: "step",
    key: late ? `answer:${pair.key}:${attempt.answerMark}` : spanName(pair, attempt),
    sessionId: request.sessionId,
    agentId: request.summary.agentId,
    source: source && attempt.record !== source.record ? extended(source, { requestRecord: attempt.record }) : source,
    requestId: request.requestId,
    method: request.method,
    time: request.time,
    endTime: Math.min(Math.max(request.time, observedAt ?? request.time + (attempt.elapsedMs ?? 0)), LATEST),
    outcome: rejected ? "rejected" : "unresolved",
    ran: "unknown",
    request: request.summary,
    answer: answer?.summary,
    signature: attempt.signature,
    deviations: deviations.length > 0 ? deviations : undefined,
  };
  const inherited = [...(reports?.event.failures ?? []), ...(unanswered?.event.failures ?? [])];
  if (rejected) placeAgain(bench, pair, inherited, event);
  else if (inherited.length > 0) event.failures = inherited;

  const step: Waiting = { mark: request.mark, event };
  if (known && !unanswered) step.under = hasSpan(request.method) ? spanOf(pair, attempt) : ROOT_SPAN;
  return startWaiting(bench, pair, step);
}

/** The first accepted use of a request id takes the usual name, so that its ids do not depend on later ones. */
function spanName(pair: Pair, attempt: Attempt): string {
  const distinct = `${pair.key}:${attempt.requestMark}:${pair.attempts.indexOf(attempt)}`;
  if (!isAccepted(attempt)) return `${REJECTED_SPAN}${distinct}`;
  const taken = pair.attempts
    .slice(0, pair.attempts.indexOf(attempt))
    .some(({ span }) => !span?.startsWith(REJECTED_SPAN));
  return taken ? `step:${distinct}` : usualSpan(pair.key);
}

const REJECTED_SPAN = "rejected:";
