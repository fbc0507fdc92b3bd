import type { JsonObject } from "../acs/json.js";
import { TOOL_CALL_REQUEST, TOOL_CALL_RESULT } from "../acs/protocol.js";
import type { Agent } from "./agent.js";
import type { Tool } from "./catalog.js";
import { verdict } from "./policy.js";

export function callPayload(agent: Agent, tool: Tool, values = tool.arguments(agent.random)): JsonObject {
  const payload: JsonObject = {
    tool: { name: tool.name },
    operation: tool.operation,
    capability: tool.capability,
    arguments: Object.fromEntries(
      Object.entries(values).map(([name, value]) => [name, agent.datum(value, "agent_generated")]),
    ),
  };
  if (values.command !== undefined) payload.raw_command = values.command;
  return payload;
}

/** The result of a call that ran. */
export function resultPayload(agent: Agent, tool: Tool, callId: string): JsonObject {
  const durationMs = agent.random.skewed(3, 4000);
  agent.session.now += durationMs;
  return {
    tool: { name: tool.name },
    request_id_ref: callId,
    exit_status: agent.random.chance(0.94) ? "success" : "failure",
    outputs: [agent.datum(agent.text(tool.output), "tool_output", tool.name)],
    duration_ms: durationMs,
  };
}

/** Denies the step, or redacts the data at `path`. */
export const denyOrRedact = (path: string) => ({ deny: {}, modify: { modifications: { redactions: [{ path }] } } });

/** At most three steps: the request, its approval, and the result. */
export function callTool(agent: Agent): void {
  const { random } = agent;
  const tool = random.pick(agent.profile.tools);
  const payload = callPayload(agent, tool);
  const approver = random.chance(0.8) ? { type: "human", id: "on-call" } : { type: "service", id: "change-control" };
  const extension = {
    capabilities: [{ tool: tool.name, operation: tool.operation }],
    scope: agent.session.chain.style === "own" && random.chance(0.4) ? "session" : "this_request",
  };
  const askDetails = {
    approver,
    question: `Allow ${agent.profile.agentId} to use ${tool.name}?`,
    timeout_seconds: 300,
    timeout_disposition: "deny",
    intent_extension: extension,
  };
  let call = agent.attempted(TOOL_CALL_REQUEST, payload, {
    deny: {},
    modify: { modifications: { parameter_overrides: { timeout_seconds: 30 } } },
    ask: { ask_details: askDetails },
    defer: {},
  });

  if (call.decision === "ask") {
    const askRequestId = call.requestId;
    const approval = { ask_request_id: askRequestId, answer: "approve", approver, assurance: "declared" };
    const grant = extension.scope === "session" ? { askRequestId, approver, extension } : undefined;
    agent.session.now += random.skewed(2000, 40_000);
    const approved = { ...payload, x_acs_lab_ask_answer: approval };
    call = agent.answered(TOOL_CALL_REQUEST, approved, { ...verdict(random, "allow"), grant });
  }

  if (call.proceeds) {
    agent.attempted(TOOL_CALL_RESULT, resultPayload(agent, tool, call.requestId), denyOrRedact("/outputs/0/value"));
  } else if (call.decision === "deny" && random.chance(0.5)) {
    const blocked = { tool: { name: tool.name }, request_id_ref: call.requestId, exit_status: "blocked", outputs: [] };
    agent.answered(TOOL_CALL_RESULT, blocked);
  }
}
