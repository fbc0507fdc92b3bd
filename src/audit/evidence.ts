import { entryHash } from "../acs/chain.js";
import { extended } from "../acs/json.js";
import { INTERNAL_ERROR, isStep, PING, REPLAY_DETECTED, SESSION_END, SESSION_START } from "../acs/protocol.js";
import type { CheckedAnswer, CheckedRequest, Defect, Exchange, Where } from "../model/fact.js";
import type { Evidence, Point, Segment } from "../model/session.js";
import type { FaultCode } from "../model/verdict.js";
import { addSegment, confirm, hold, newChain, refuse, release, supplyEntries } from "./chain.js";
import { addRemark, withdrawRemark } from "./remarks.js";

const MAX_CONTRADICTIONS = 64;

export const newEvidence = (): Evidence => ({
  exchanges: 0,
  steps: 0,
  decisions: 0,
  signed: 0,
  validSignatures: 0,
  deviating: 0,
  remarks: {},
  chain: newChain(),
  caveat: undefined,
  started: undefined,
  ended: undefined,
});

/** An exchange, and how it relates to what its pair already holds. */
export interface Entry {
  exchange: Exchange;
  receivedAt: number;
  pinned: boolean;
  /** `answers`: its request was counted as unanswered. `copy`: all but its entries was counted. */
  relation: "new" | "answers" | "copy";
  /** The Guardian refused the request before trusting it, so it counts for nothing. */
  rejected: boolean;
  /** What the earlier record of this request put into the chain. */
  linked?: "head" | "entries";
  conflicting: boolean;
  /** Of two streams, on the verdict of an answer with no head. */
  contradiction?: "begins" | "ends";
}

export function account(evidence: Evidence, entry: Entry): void {
  const { exchange, relation, rejected } = entry;
  const { request, answer, entries } = exchange;
  if (relation === "answers") tally(evidence, { ...exchange, answer: undefined }, -1);
  if (rejected) {
    const how = answer?.summary.errorCode === REPLAY_DETECTED ? "as_replay" : "outright";
    const contradicted = relation === "answers" && refuse(evidence.chain, request.mark, how);
    if (contradicted) note(evidence, exchange, { code: "refusal_contradicted" }, answer?.where);
    return;
  }
  const bridgedAs = relation === "answers" ? release(evidence.chain, request.mark) : undefined;
  if (relation !== "copy") tally(evidence, exchange, 1);
  if (startsByRecipe(exchange)) evidence.chain.recipeProven = true;
  for (const defect of entries?.defects ?? []) note(evidence, exchange, defect);
  if (entry.contradiction) noteContradiction(evidence, exchange, entry.contradiction);
  if (entry.conflicting) note(evidence, exchange, { code: "head_conflict" }, answer?.where);
  else if (isStep(request.method)) link(evidence, entry, bridgedAs);
}

/** One that no longer fits in the list stays for good: the count alone may be of other conflicts. */
function noteContradiction(evidence: Evidence, exchange: Exchange, change: Entry["contradiction"]): void {
  const { request, answer } = exchange;
  const mark = `streams:${request.mark}`;
  const { contradictions: open = [] } = evidence;
  if (change === "begins") {
    const sample = extended(pointOf(exchange, (answer ?? request).where), { mark });
    addRemark(evidence, "head_conflict", sample);
    if (open.length < MAX_CONTRADICTIONS) evidence.contradictions = [...open, sample];
  } else if (open.some((one) => one.mark === mark)) {
    evidence.contradictions = open.filter((one) => one.mark !== mark);
    withdrawRemark(evidence, "head_conflict", mark, evidence.contradictions);
  }
}

/** The recipe is proven as well when the entries come with the head as when they come after it. */
const startsByRecipe = ({ request: { method, recipeContent }, answer, entries }: Exchange): boolean =>
  method === SESSION_START && entries !== undefined && entryHash(recipeContent ?? "", entries.from) === answer?.head;

/** A result with no decision, such as a ServerHello under the same JSON-RPC id, does not answer a step. */
const isAnswered = ({ request, answer }: Exchange): boolean => {
  if (!isStep(request.method)) return answer !== undefined || request.method === PING;
  const { decision, ambiguous, errorCode } = answer?.summary ?? {};
  return (decision ?? ambiguous ?? errorCode) !== undefined;
};

type Observation = Defect & { where: Where };

function tally(evidence: Evidence, exchange: Exchange, sign: 1 | -1): void {
  const { request, answer } = exchange;
  const observations: Observation[] = [];
  // The lost answer may have been a refusal, so a bad signature on such a request is no fault of the session.
  const doubtful = !answer && request.unvalidated && request.signature.status !== "valid";
  for (const message of answer ? [request, answer] : doubtful ? [] : [request]) {
    const { status, detail } = message.signature;
    const { where, flaw } = message;
    if (status !== "missing") evidence.signed += sign;
    if (status === "valid") {
      evidence.validSignatures += sign;
      evidence.caveat ??= detail;
    } else {
      const code = status === "missing" ? absenceOfSignature(exchange, message) : (`signature_${status}` as const);
      if (code) observations.push({ code, detail, where });
    }
    if (flaw && (message === request || where.position !== request.where.position)) {
      const signed = status !== "missing" && flaw === "duplicate_key";
      observations.push(signed ? { code: flaw, where } : { code: "not_canonical", detail: `It has: ${flaw}.`, where });
    }
  }
  if (answer) for (const defect of answer.defects) observations.push({ ...defect, where: answer.where });
  if (!isAnswered(exchange)) observations.push({ code: "answer_missing", where: request.where });

  if (request.method !== PING || observations.length > 0) evidence.exchanges += sign;
  if (request.deviations.length > 0 || answer?.deviations.length) evidence.deviating += sign;
  if (isStep(request.method)) evidence.steps += sign;
  if (answer?.summary.decision || answer?.summary.ambiguous) {
    evidence.decisions += sign;
    if (answer.summary.decision?.reason_codes?.includes("envelope_invalid"))
      evidence.unchained = (evidence.unchained ?? 0) + sign;
    if (request.method === SESSION_START) evidence.started = true;
    if (request.method === SESSION_END) evidence.ended = true;
  }
  for (const observation of observations) {
    if (sign === 1) note(evidence, exchange, observation, observation.where);
    else withdrawRemark(evidence, observation.code, request.mark);
  }
}

function absenceOfSignature(exchange: Exchange, message: CheckedRequest | CheckedAnswer): FaultCode | undefined {
  const { request, answer } = exchange;
  if (request.method === PING) return undefined;
  if (message !== answer) return "signature_missing";
  // A signing Guardian may send this unsigned, but then anyone could have put it in place of the real answer.
  if (answer.summary.errorCode === INTERNAL_ERROR) return "answer_missing";
  const optional = answer.summary.errorCode !== undefined || answer.summary.terms !== undefined;
  return optional && !exchange.transcript ? "answer_unsigned" : "signature_missing";
}

function link(evidence: Evidence, entry: Entry, bridgedAs: string | undefined): void {
  const { exchange, relation, linked, pinned } = entry;
  const { request, answer, entries } = exchange;
  const { chain } = evidence;
  const head = answer?.head;
  const to = entries?.to ?? head;
  const endsSession = request.method === SESSION_END && head !== undefined;
  if (head !== undefined && relation !== "copy") chain.heads++;

  if (to === undefined) {
    const { mark, time, recipeContent: content } = request;
    // A Guardian that neither signs nor publishes a head does not follow the recipe.
    const foreign =
      evidence.logged || (answer?.summary.decision && answer.signature.status === "missing" && chain.heads === 0);
    if (content && !foreign && relation !== "copy" && !linked && !bridgedAs) hold(chain, { mark, time, content });
    return;
  }
  const point = pointOf(exchange, request.where);
  const inChain = linked ? bridgedAs : release(chain, request.mark);
  if (inChain === to && confirm(chain, request.mark, point) === "outright")
    withdrawRemark(evidence, "refusal_contradicted", request.mark);
  if (linked === "entries" || (linked && !entries) || inChain === to) {
    const tail = chain.segments.find((segment) => segment.to === to);
    if (tail && endsSession) tail.endsSession = true;
    return;
  }
  // The Go Guardian repeats its last head on a deny that it could not store.
  const mayRepeat = !entries && !pinned && !chain.recipeProven && answer?.summary.decision?.decision === "deny";
  if (mayRepeat && chain.segments.some((segment) => segment.to === to)) return;

  const segment: Segment = {
    from: entries ? entries.from : null,
    opening: entries ? undefined : { content: request.recipeContent ?? "", hash: to },
    to,
    entries: entries?.count ?? 1,
    first: point,
    last: point,
    startsSession: request.method === SESSION_START,
    endsSession,
    since: entry.receivedAt,
    beforeEnd: undefined,
  };
  (linked ? supplyEntries : addSegment)(chain, segment, pinned);
}

const pointOf = ({ request, transcript }: Exchange, where: Where): Point => ({
  requestId: request.requestId,
  time: request.time,
  where,
  transcript,
});

function note(evidence: Evidence, exchange: Exchange, { code, detail }: Defect, where = exchange.request.where): void {
  addRemark(evidence, code, extended(pointOf(exchange, where), { mark: exchange.request.mark, detail }));
}
