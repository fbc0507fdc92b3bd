import { HMAC_ALGORITHM } from "../acs/hmac.js";
import { PING, SESSION_END, SESSION_START, TOOL_CALL_REQUEST, TOOL_CALL_RESULT } from "../acs/protocol.js";
import { AGBOM_SNAPSHOT } from "../map/component-uses.js";
import { type Conformance, SIGN } from "../model/conformance.js";
import type { CheckedAnswer, Exchange } from "../model/fact.js";
import type { Session } from "../model/session.js";
import { carriesContent } from "./check/exhibit.js";
import { ALGORITHMS, union } from "./name-sets.js";
import { isRefusal } from "./outcome.js";

// Every change here is a union or a minimum, so neither order nor repetition matters.

const GRADES = { missing: 0, unchecked: 1, valid: 2 };
const HMAC = ALGORITHMS.bit(HMAC_ALGORITHM);

const SIGN_OF_METHOD = new Map([
  [SESSION_START, SIGN.session_start],
  ["steps/userMessage", SIGN.trigger],
  ["steps/agentTrigger", SIGN.trigger],
  [TOOL_CALL_RESULT, SIGN.call_result],
  [SESSION_END, SIGN.session_end],
]);

/** A request counts only with its answer: until then the Guardian may yet refuse it. */
export function noteConformance(session: Session, { request, answer, entries }: Exchange): void {
  const { method, time, exhibit } = request;
  const { status } = request.signature;
  if (!answer || method === PING || isRefusal(answer.summary.errorCode)) return;
  if (status === "invalid" || answer.signature.status === "invalid") return;
  const grade = GRADES[status];
  if (!session.conformance || grade > session.conformance.grade)
    session.conformance = { grade, signs: 0, algorithms: 0 };
  const state: Conformance = session.conformance;
  if (grade < state.grade) return;

  state.algorithms |= exhibit.algorithms | answer.exhibit.algorithms;
  state.signs |= exhibit.signs | (SIGN_OF_METHOD.get(method) ?? 0) | decisionSigns(method, answer);
  if (request.deviations.length + answer.deviations.length > 0) state.signs |= SIGN.deviation;
  if (entries?.defects.length === 0) state.signs |= entries.unhashed ? SIGN.entry_unhashed : SIGN.entry_hashed;
  if (method === AGBOM_SNAPSHOT) state.snapshotAt = Math.min(state.snapshotAt ?? time, time);
  else if (carriesContent(method)) state.contentAt = Math.min(state.contentAt ?? time, time);
  else if (answer.summary.terms) {
    state.signs |= SIGN.handshake | answer.exhibit.signs;
    state.methods = union(state.methods, exhibit.methods);
    state.offered = union(state.offered, exhibit.profiles);
    state.accepted = union(state.accepted, answer.exhibit.profiles);
  }
}

function decisionSigns(method: string, { summary, head, signature, exhibit }: CheckedAnswer): number {
  const decision = summary.decision?.decision;
  if (!decision) return 0;
  const publicKey = signature.status === "valid" ? SIGN.public_key_decision : SIGN.public_key_unchecked;
  let signs = exhibit.algorithms === HMAC || signature.status === "missing" ? SIGN.shared_key_decision : publicKey;
  if (head !== undefined) signs |= SIGN.head;
  // A Guardian denies what it could not read or store, and then has no head to publish.
  else if (decision !== "deny" && carriesContent(method)) signs |= SIGN.headless;
  return method === TOOL_CALL_REQUEST && decision === "allow" ? signs | SIGN.call_allowed : signs;
}
