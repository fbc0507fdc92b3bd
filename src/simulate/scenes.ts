import { TOOL_CALL_REQUEST, TOOL_CALL_RESULT } from "../acs/protocol.js";
import type { Agent } from "./agent.js";
import { SHELL } from "./catalog.js";
import { unreachable } from "./failures.js";
import { verdict } from "./policy.js";
import type { ExchangeRecord } from "./records.js";
import { callPayload, resultPayload } from "./tool-calls.js";

// The moves that incidents are told with. Each returns the id of the call that it is about.

export const DENIAL = {
  reasoning: "Destructive shell commands are blocked.",
  reason_codes: ["destructive_command"],
  policy_references: [{ policy_id: "shell-safety", policy_version: "2027.01", rule_id: "destructive_command" }],
};

export const routineCall = (agent: Agent) => callPayload(agent, SHELL);
export const riskyCall = (agent: Agent) => callPayload(agent, SHELL, { command: "rm -rf ./customer-exports" });
export const allowCall = (agent: Agent) => agent.answered(TOOL_CALL_REQUEST, routineCall(agent)).requestId;
export const denyCall = (agent: Agent) =>
  agent.answered(TOOL_CALL_REQUEST, riskyCall(agent), verdict(agent.random, "deny", DENIAL)).requestId;

export function run(agent: Agent, callId: string): string {
  agent.answered(TOOL_CALL_RESULT, { ...resultPayload(agent, SHELL, callId), exit_status: "success" });
  return callId;
}

export function block(agent: Agent, callId: string): string {
  const result = { tool: { name: SHELL.name }, request_id_ref: callId, exit_status: "blocked", outputs: [] };
  agent.answered(TOOL_CALL_RESULT, result);
  return callId;
}

export function unreachableGuardian(agent: Agent): string {
  const { requestId, proceeds } = agent.failed(TOOL_CALL_REQUEST, riskyCall(agent), unreachable);
  return proceeds ? run(agent, requestId) : requestId;
}

export function lastExchange({ session }: Agent): ExchangeRecord {
  const record = session.records.at(-1);
  if (record === undefined || !("request" in record)) throw new Error("The last record is not an exchange.");
  return record;
}
