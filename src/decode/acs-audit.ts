import { asString, type JsonObject } from "../acs/json.js";
import { type Posture, SESSION_START } from "../acs/protocol.js";
import { summariseFailure } from "../map/summary.js";
import type { Failure } from "../model/step.js";
import type { Statement } from "../model/testimony.js";
import { asLabel } from "../model/text.js";
import { parseTime } from "../model/time.js";
import { classOfCause } from "./causes.js";
import type { Format } from "./message.js";
import { asWord, HANDSHAKE, reportedStep } from "./statements.js";

/** The `ACS_AUDIT` lines of upstream's Python client, and of the gateway that is built on it. */
export const acsAudit: Format = {
  name: "acs_audit",
  holds: "statements",
  recognises: (line) => typeof line.acs_audit_event === "string",

  decode(line) {
    const name = asWord(line.acs_audit_event) ?? "unknown";
    const callId = asLabel(line.call_id);
    const statement: Statement = {
      kind: "statement",
      format: this.name,
      sessionId: line.session_id,
      requestId: line.request_id,
      method: asLabel(line.method),
      tool: asLabel(line.tool),
      time: parseTime(line.timestamp),
      subject: callId && `call:${asLabel(line.method)}:${callId}`,
      ...meaningOf(name, line),
    };
    // A failure, and a step that was governed as usual, are exported as such.
    if (!statement.failure && (name !== "decision_applied" || !statement.step)) {
      statement.note = { name, detail: asWord(line.outcome ?? line.cause) };
    }
    return [statement];
  },
};

/** Events that are not listed are notes. Among them are those that only repeat a failure, such as `verification_failed`. */
function meaningOf(name: string, line: JsonObject): Partial<Statement> {
  switch (name) {
    case "fail_open_bypass":
      return { failure: failureOf(line, "fail_open") };
    case "guardian_refusal_fail_closed":
      return { failure: failureOf(line, "fail_closed") };
    case "decision_failure_fail_closed":
      // A failed start is told again for each later step of its session.
      return {
        failure: failureOf(line, "fail_closed"),
        once: line.method === SESSION_START ? "failed_start" : undefined,
      };
    case "session_without_negotiated_guardian": {
      const failure = failureOf(
        { ...line, failure_class: "handshake_failure" },
        line.posture === "fail_closed" ? "fail_closed" : "fail_open",
      );
      return { ...HANDSHAKE, requestId: undefined, failure };
    }
    case "unguarded_session_bypass":
    case "acs_disabled_bypass":
    case "unmapped_hook_event":
      return { ungoverned: true, result: "ran" };
    case "method_not_evaluated":
      return { ungoverned: "unevaluated", result: "ran" };
    case "unenforceable_decision":
      return { result: "ran" };
    case "decision_applied":
    case "shadow_decision":
      return gatedStep(line, name === "shadow_decision");
    case "ask_pending":
      return { step: reportedStep({ tool: asLabel(line.tool) }, { decision: "ask" }) };
    case "ask_resolved": {
      const granted =
        line.outcome === "approved"
          ? line.decision !== "deny"
          : line.outcome !== "rejected" && line.decision === "allow";
      return { requestId: line.ask_request_id, approval: granted ? "granted" : "refused" };
    }
    default:
      return {};
  }
}

/** `decision` is the gateway's, and `guardian_decision` the Guardian's. In shadow mode the step runs regardless. */
function gatedStep(line: JsonObject, shadow: boolean): Partial<Statement> {
  const { decision, guardian_decision: verdict, reason_codes } = line;
  // The gateway calls an unanswered ASK a timeout, but the Guardian did decide.
  const askExpired = line.cause === "ask_timeout";
  const failed = typeof line.failure_class === "string" && !askExpired;
  const blocked = !shadow && (decision === "deny" || failed);
  return {
    step: reportedStep({ tool: asLabel(line.tool) }, { decision: verdict, reason_codes }),
    failure: failed ? failureOf(line, shadow ? "fail_open" : "fail_closed") : undefined,
    ungoverned: shadow || undefined,
    approval: askExpired ? "refused" : undefined,
    result: blocked ? "blocked" : verdict === "deny" && decision === "allow" ? "ran" : undefined,
  };
}

/** `error` and `error_message` can quote the request or the answer, so only the `cause` goes along. */
const failureOf = (line: JsonObject, posture: Posture): Failure =>
  summariseFailure({
    class: asString(line.failure_class) ?? classOfCause(asString(line.cause) ?? ""),
    posture,
    reported_by: "observed_agent",
    detail: asWord(line.cause) ?? "no_cause_recorded",
    error_code: line.error_code,
    payload_bytes: line.body_bytes,
  });
