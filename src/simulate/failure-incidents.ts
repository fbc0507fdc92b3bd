import { HELLO, INTERNAL_ERROR, TOOL_CALL_REQUEST } from "../acs/protocol.js";
import type { Agent } from "./agent.js";
import { unreachable } from "./failures.js";
import { clientHello } from "./messages.js";
import { verdict } from "./policy.js";
import { DENIAL, riskyCall, routineCall, run, unreachableGuardian } from "./scenes.js";

// Incidents in which no decision reaches the agent.

/** The Guardian denies the call, and reports that it did so after the agent had stopped waiting. */
export function lateDecision(agent: Agent): string {
  const { requestId, proceeds } = agent.failed(TOOL_CALL_REQUEST, riskyCall(agent), ({ session }, request) => {
    const elapsedMs = session.timeoutMs + 1800;
    session.deliver(request, {
      ...verdict(agent.random, "deny", DENIAL, elapsedMs + 1),
      failure: { class: "timeout", reported_by: "guardian", timeout_ms: session.timeoutMs, elapsed_ms: elapsedMs },
    });
  });
  return proceeds ? run(agent, requestId) : requestId;
}

/** The Guardian's log shows a prompt deny. The agent could not read the answer, and went ahead. */
export function decisionNotApplied(agent: Agent): string {
  const { requestId } = agent.failed(TOOL_CALL_REQUEST, riskyCall(agent), ({ session }, request) => {
    session.deliver(request, verdict(agent.random, "deny", DENIAL));
    session.reportFailure(request, { class: "malformed_response" });
  });
  return run(agent, requestId);
}

export const unansweredRequest = (agent: Agent) =>
  agent.failed(TOOL_CALL_REQUEST, routineCall(agent), ({ session }, request) => {
    session.deliver(request, { unanswered: true });
  }).requestId;

export const guardianError = (agent: Agent) =>
  agent.failed(TOOL_CALL_REQUEST, routineCall(agent), ({ session }, request) => {
    session.deliver(request, {
      error: { code: INTERNAL_ERROR, message: "Internal error" },
      failure: { class: "guardian_error", error_code: INTERNAL_ERROR },
    });
  }).requestId;

/** Returns the id of the failure that sessionEnd leaves out. */
export function concealedFailure(agent: Agent): string {
  const callId = unreachableGuardian(agent);
  agent.session.forgetFailures();
  return callId;
}

export function pingBetweenFailures(agent: Agent): string {
  const { requestId } = agent.failed(TOOL_CALL_REQUEST, routineCall(agent), unreachable);
  agent.session.ping();
  agent.failed(TOOL_CALL_REQUEST, routineCall(agent), unreachable);
  return requestId;
}

/** In place of the handshake. Its steps are still recorded, as by a Guardian that only observes. */
export function failedHandshake(agent: Agent): void {
  const request = agent.session.request(HELLO, clientHello());
  agent.session.reportFailure(request, { class: "handshake_failure", detail: "connection refused" });
  agent.handshakeId = request.params.request_id;
}
