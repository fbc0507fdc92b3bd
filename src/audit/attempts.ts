import type { CheckedRequest, Exchange } from "../model/fact.js";
import { markOf } from "../model/mark.js";
import type { Attempt, Pair, StepFields } from "../model/pair.js";
import type { Origin } from "../model/raw.js";
import type { DecisionSummary, SignatureStatus } from "../model/step.js";
import type { Traits } from "../model/traits.js";
import { isSound } from "./dossier.js";
import type { Entry } from "./evidence.js";
import { isAccepted, isRefusal } from "./outcome.js";
import { changeInContradiction, headMark, isHeadMark, streamMark, streamsOf, withStream } from "./recorders.js";

export interface Match extends Pick<Entry, "relation" | "linked" | "conflicting" | "contradiction"> {
  earlier?: Attempt;
  placeMark?: string;
  /** What the attempt is to hold, if the answer has no head. */
  otherStreams?: string[];
}

/** How the record stands to its session and its pair. */
export interface Footing {
  outsider: boolean;
  /** The pair has no room for another attempt like it. */
  isFull: boolean;
}

/**
 * Finds what a pair already holds of an exchange. Both parties can record the same one, and a request can be
 * recorded before its answer. A suspect record is not merged with another sender's sound one, whichever came first.
 */
export function matchAttempt(pair: Pair, exchange: Exchange, origin: Origin, { outsider, isFull }: Footing): Match {
  const { request, answer, entries } = exchange;
  const head = answer?.head ?? entries?.to;
  const stream = answer && answer.head === undefined ? streamMark(origin.stream, head !== undefined) : undefined;
  const placeMark = head ? headMark(head) : stream;
  if (pair.attempts.length === 0 && !(stream && head)) return { relation: "new", conflicting: false, placeMark };

  const refused = isRefusal(answer?.summary.errorCode);
  // A transcript that has recorded a failure is done with that attempt: what is refused is the request sent again.
  const givenUp = exchange.transcript && pair.claims?.failures;
  const same = pair.attempts.filter((known) => {
    if (known.requestMark !== request.mark) return false;
    if (known.suspect ? isSound(exchange) && known.suspect !== markOf(origin.sender) : outsider) return false;
    // Entries show that the request was once accepted, so a refusal is of another use of it.
    if (refused) return !isAccepted(known) || !(known.hasEntries || givenUp);
    return isAccepted(known) || !entries;
  });
  const equal = same.filter(({ answerMark }) => !answer || answerMark === answer.mark);
  // A chain never repeats a head, so an equal answer with one is the same decision.
  let copy = equal[0];
  if (stream) copy = head ? chainedCopy(equal, placeMark) : bareCopy(equal, stream, isFull);
  const earlier = copy ?? same.find(({ answerMark }) => answerMark === undefined);
  const linked = earlier?.hasEntries ? "entries" : isHeadMark(earlier?.placeMark) ? "head" : undefined;
  // One head cannot have two answers, nor one answer two heads.
  const conflicting =
    head !== undefined &&
    (earlier
      ? linked !== undefined && earlier.placeMark !== placeMark
      : same.some((one) => one.placeMark === placeMark));
  const match: Match = {
    earlier,
    relation: copy ? "copy" : earlier ? "answers" : "new",
    linked,
    conflicting,
    placeMark,
  };
  if (!stream && streamsOf(earlier ?? {}).length === 0) return match;

  const place = takesPlace(exchange, match) ? placeMark : earlier?.placeMark;
  match.otherStreams = withStream(earlier ?? {}, place, stream);
  const decision = earlier?.decision ?? answer?.summary.decision?.decision;
  const recorded = { decision, placeMark: place, otherStreams: match.otherStreams };
  match.contradiction = changeInContradiction(same, [...same.filter((one) => one !== earlier), recorded]);
  return match;
}

/** Other entries under an equal answer with no head are of another decision, which the chain must then hold too. */
const chainedCopy = (equal: Attempt[], place: string | undefined) =>
  equal.find(({ placeMark }) => placeMark === place) ?? equal.find(({ placeMark }) => !isHeadMark(placeMark));

/** With no head and no entries, an answer that one stream records twice was given twice. */
function bareCopy(equal: Attempt[], stream: string, isFull: boolean): Attempt | undefined {
  const unrecorded = equal.find((known) => !streamsOf(known).includes(stream));
  // What a full pair had no room for cannot be matched, so only the stream that filled it goes on counting.
  const last = isFull ? equal.at(-1) : undefined;
  return unrecorded ?? (last?.placeMark === stream ? undefined : last);
}

const takesPlace = ({ entries }: Exchange, { linked, relation }: Match) =>
  !linked && (entries !== undefined || relation !== "copy");

export const aboutOf = ({ requestId, method, time, summary }: CheckedRequest, record: number): StepFields => ({
  requestId,
  method,
  time,
  record,
  agentId: summary.agentId,
});

/** It has every member from the start, so that all attempts have one shape and V8 compiles their code once. */
export const newAttempt = (request: CheckedRequest, record: number, suspect?: string): Attempt => ({
  requestId: request.requestId,
  method: request.method,
  time: request.time,
  record,
  agentId: request.summary.agentId,
  turnId: request.summary.turnId,
  tool: request.summary.tool,
  ref: request.result?.of ?? request.approves ?? request.subagent?.sessionId,
  approver: request.approver,
  payloadBytes: request.payloadBytes,
  signature: request.signature.status,
  requestMark: request.mark,
  suspect,
  traits: keptOf(request.traits),
  host: undefined,
  decision: undefined,
  policyId: undefined,
  policyVersion: undefined,
  ruleId: undefined,
  otherPolicyIds: undefined,
  otherRuleIds: undefined,
  reasonCodes: undefined,
  errorCode: undefined,
  elapsedMs: undefined,
  answerMark: undefined,
  placeMark: undefined,
  otherStreams: undefined,
  hasEntries: undefined,
  span: undefined,
});

const keptOf = ({ input, provenance, totals }: Traits): Traits | undefined =>
  (input ?? (provenance || totals)) === undefined ? undefined : { input, provenance: provenance || undefined, totals };

/** Both parties can ship a step, in either order, so the choice between their hosts goes by name. */
export function noteHost(step: StepFields, host: string | undefined): void {
  if (host !== undefined && (step.host === undefined || host < step.host)) step.host = host;
}

const WORST_FIRST: SignatureStatus[] = ["invalid", "missing", "unchecked", "valid"];

export function updateAttempt(attempt: Attempt, exchange: Exchange, match: Match): void {
  const { request, answer, entries } = exchange;
  if (takesPlace(exchange, match)) attempt.placeMark = match.placeMark;
  if (match.otherStreams) attempt.otherStreams = match.otherStreams;
  if (entries) attempt.hasEntries = true;
  if (entries?.extendsUnapproved) attempt.traits = { ...attempt.traits, extendsUnapproved: true };
  if (!answer || match.relation === "copy") return;
  const { decision, errorCode } = answer.summary;
  if (answer.traits) attempt.traits = { ...attempt.traits, ...answer.traits };
  if (attempt.traits?.input && decision?.decision !== "ask" && decision?.decision !== "defer") {
    attempt.traits.input = undefined;
    if (Object.values(attempt.traits).every((trait) => trait === undefined)) attempt.traits = undefined;
  }
  attempt.answerMark = answer.mark;
  attempt.signature = WORST_FIRST.find((one) => one === request.signature.status || one === answer.signature.status);
  attempt.errorCode = errorCode;
  attempt.decision = decision?.decision;
  attempt.approver = decision?.ask?.approver_type ?? request.approver;
  noteGrounds(attempt, decision);
  attempt.elapsedMs = decision?.metadata?.evaluation_duration_ms;
}

export function noteGrounds(step: StepFields, decision: DecisionSummary | undefined): void {
  const [policy, ...others] = decision?.policy_references ?? [];
  step.policyId = policy?.policy_id;
  step.policyVersion = policy?.policy_version;
  step.ruleId = policy?.rule_id;
  step.reasonCodes = decision?.reason_codes;
  if (others.length === 0) return;
  step.otherPolicyIds = others.flatMap(({ policy_id: id }) => id ?? []);
  step.otherRuleIds = others.flatMap(({ rule_id: id }) => id ?? []);
}
