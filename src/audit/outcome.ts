import { HELLO, isHandshakeRefusal, isStep, PRE_TRUST_REFUSALS } from "../acs/protocol.js";
import type { Attempt, Claims, Pair, StepFields, StepRow } from "../model/pair.js";
import { matchesAny } from "../model/patterns.js";
import type { Session } from "../model/session.js";
import type { Failure, Outcome, Ran, Terms } from "../model/step.js";

// Outcomes are a function of a pair and its session's terms, so the order in which records came does not matter.

export const isRefusal = (errorCode: number | undefined): boolean =>
  errorCode !== undefined && PRE_TRUST_REFUSALS.has(errorCode);

export const isAccepted = (attempt: Attempt): boolean => !isRefusal(attempt.errorCode);

export const timeoutOf = (terms: Terms | undefined, method: string): number | undefined =>
  terms?.timeoutMsByMethod?.find(([name]) => name === method)?.[1] ?? terms?.timeoutMs;

/** A failure that the Guardian's own answer shows: an error in place of a decision, or a decision past its timeout. */
function failureInAnswer(attempt: Attempt, terms: Terms | undefined): Failure | undefined {
  const { method, errorCode, elapsedMs } = attempt;
  const posture = terms?.posture ?? "fail_open";
  if (errorCode !== undefined) {
    // A Guardian owes no decision on a method that it said it does not evaluate.
    const owed = isStep(method) && (!terms || evaluates(terms, method));
    const failed = isAccepted(attempt) && (owed || (method === HELLO && !isHandshakeRefusal(errorCode)));
    const kind = method === HELLO ? "handshake_failure" : "guardian_error";
    return failed ? { class: kind, posture, reported_by: "guardian", error_code: errorCode } : undefined;
  }
  if (elapsedMs === undefined) return undefined;
  const timeout = timeoutOf(terms, method);
  if (timeout === undefined || elapsedMs <= timeout) return undefined;
  return {
    class: "timeout",
    posture,
    reported_by: "guardian",
    timeout_ms: timeout,
    elapsed_ms: elapsedMs,
    payload_bytes: attempt.payloadBytes,
  };
}

const sameKind = (a: Failure, b: Failure) => a.class === b.class && a.reported_by === b.reported_by;
export const sameFailure = (a: Failure, b: Failure): boolean => sameKind(a, b) && a.posture === b.posture;

/** A Guardian's failure is one failure, also when its posture is learnt later, from the handshake or a report. */
export const isNews = (failure: Failure, known: Failure[]): boolean =>
  !known.some((other) => (failure.reported_by === "guardian" ? sameKind : sameFailure)(other, failure));

/** Every failure on a pair, reported or shown by an answer. */
export function failuresOf(pair: Pair, terms: Terms | undefined): Failure[] {
  let failures = pair.claims?.failures ?? [];
  for (const attempt of pair.attempts) {
    const shown = failureInAnswer(attempt, terms);
    if (shown && !failures.some((known) => sameKind(known, shown))) failures = [...failures, shown];
  }
  return failures;
}

export function judge(pair: Pair, session: Session): StepRow[] {
  const { attempts, claims } = pair;
  const failure = leadingFailure(failuresOf(pair, session.terms));
  const ran = whetherItRan(claims, failure);
  const failed =
    failure && (ran === "yes" || (ran === "unknown" && failsOpen(failure)) ? "failed_open" : "failed_closed");
  const rows = attempts.map((attempt) =>
    isAccepted(attempt)
      ? rowOf(attempt, failed ?? verdictOutcome(attempt, claims, session), ran, failure, claims)
      : rowOf(attempt, "rejected", "unknown"),
  );
  if (claims && !attempts.some(isAccepted)) {
    const { about } = claims;
    const told = isRefusal(about.errorCode)
      ? "rejected"
      : claims.isStep
        ? verdictOutcome(about, claims, session)
        : undefined;
    rows.push(rowOf(about, failed ?? told, ran, failure, claims));
  }
  return rows;
}

/** An answer that fails verification blocks the step under either posture. */
const failsOpen = (failure: Failure) => failure.posture === "fail_open" && failure.class !== "signature_invalid";

/** The host knows what happened better than the Guardian does, and a bypass is never hidden by another report. */
function leadingFailure(failures: Failure[]): Failure | undefined {
  if (failures.length < 2) return failures[0];
  const weight = (failure: Failure) =>
    (failure.reported_by === "observed_agent" ? 2 : 0) + (failsOpen(failure) ? 1 : 0);
  return failures.toSorted((a, b) => weight(b) - weight(a) || (a.class < b.class ? -1 : 1))[0];
}

function resultOf(claims: Claims | undefined): Claims["result"] {
  if (!claims?.unanswered) return claims?.result;
  return [claims.result, ...Object.values(claims.unanswered)].includes("ran") ? "ran" : "blocked";
}

function whetherItRan(claims: Claims | undefined, failure: Failure | undefined): Ran {
  const result = resultOf(claims);
  if (result) return result === "ran" ? "yes" : "no";
  if (failure?.reported_by !== "observed_agent") return "unknown";
  return failsOpen(failure) ? "yes" : "no";
}

function verdictOutcome(attempt: Partial<Attempt>, claims: Claims | undefined, session: Session): Outcome {
  const { decision, method = "" } = attempt;
  if (!isStep(method)) return attempt.answerMark ? "decided" : "unresolved";
  if (claims?.ungoverned) return "ungoverned";
  const held = decision === "ask" || decision === "defer";
  const result = resultOf(claims);
  if (result === "ran" && (decision === "deny" || (held && claims?.approval === "refused"))) return "violated";
  if (session.terms ? method !== "" && !evaluates(session.terms, method) : session.unguarded) return "ungoverned";
  if (!decision || (held && !claims?.approval && !result)) return "unresolved";
  return "decided";
}

export const evaluates = ({ methodsEvaluated }: Pick<Terms, "methodsEvaluated">, method: string): boolean =>
  !methodsEvaluated || matchesAny(methodsEvaluated, method);

const rowOf = (
  step: StepFields,
  outcome: Outcome | undefined,
  ran: Ran,
  failure?: Failure,
  claims?: Claims,
): StepRow => ({
  requestId: step.requestId,
  method: step.method,
  time: step.time,
  record: step.record,
  agentId: step.agentId,
  host: step.host,
  turnId: step.turnId,
  tool: step.tool,
  ref: step.ref,
  decision: step.decision,
  approver: step.approver,
  policyId: step.policyId,
  policyVersion: step.policyVersion,
  ruleId: step.ruleId,
  otherPolicyIds: step.otherPolicyIds,
  otherRuleIds: step.otherRuleIds,
  reasonCodes: step.reasonCodes,
  errorCode: step.errorCode,
  elapsedMs: step.elapsedMs,
  payloadBytes: step.payloadBytes,
  signature: step.signature,
  outcome,
  ran,
  approval: claims?.approval,
  failure,
});
