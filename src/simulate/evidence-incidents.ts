import { asObject } from "../acs/json.js";
import { TOOL_CALL_REQUEST } from "../acs/protocol.js";
import type { Agent } from "./agent.js";
import { toLines } from "./records.js";
import { allowCall, DENIAL, denyCall, lastExchange, riskyCall, run } from "./scenes.js";

// Incidents in which something is wrong with the record, or with a request before it is trusted.

export function tamperedDecision(agent: Agent): string {
  const callId = denyCall(agent);
  asObject(lastExchange(agent).response?.result).decision = "allow";
  return callId;
}

/** Returns the id of the step that is gone. The break shows at the step after it. */
export function removedStep(agent: Agent): string {
  const callId = denyCall(agent);
  agent.loseLastStep();
  return callId;
}

/** A second record gives the same step, under the same head, another verdict. Both are validly signed. */
export function headConflict(agent: Agent): string {
  const callId = allowCall(agent);
  const copy = structuredClone(lastExchange(agent));
  Object.assign(asObject(copy.response?.result), DENIAL, { decision: "deny" });
  agent.session.records.push({ ...copy, response: agent.session.sign(asObject(copy.response)) });
  return callId;
}

export function rejectedReplay(agent: Agent): string {
  const callId = allowCall(agent);
  const { request } = lastExchange(agent);
  run(agent, callId);
  agent.session.deliver(request, { error: { code: -32005, message: "REPLAY_DETECTED" } });
  return callId;
}

export function forgedRequest(agent: Agent): string {
  const request = agent.prepare(TOOL_CALL_REQUEST, riskyCall(agent));
  asObject(request.params.signature).value = Buffer.from(agent.random.hex(32), "hex").toString("base64");
  return agent.session.deliver(request, { error: { code: -32004, message: "SIGNATURE_INVALID" } }).requestId;
}

/** Returns the id of the first step of the new chain. */
export function guardianRestart(agent: Agent): string {
  agent.session.chain.restart();
  return run(agent, allowCall(agent));
}

/** A write breaks off and is made again in full, so the session itself is whole. */
export function unreadableRecord(agent: Agent): string {
  const callId = allowCall(agent);
  const [line = ""] = toLines(lastExchange(agent), agent.conditions.format);
  agent.strayLines.push(line.slice(0, line.indexOf(callId) + callId.length));
  return run(agent, callId);
}
