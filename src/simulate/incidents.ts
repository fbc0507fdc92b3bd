import { asObject } from "../acs/json.js";
import { INTERNAL_ERROR, type Posture, TOOL_CALL_REQUEST, TOOL_CALL_RESULT } from "../acs/protocol.js";
import type { Agent } from "./agent.js";
import { SHELL } from "./catalog.js";
import { unreachable } from "./failures.js";
import { verdict } from "./policy.js";
import { toLines } from "./records.js";
import { callPayload, resultPayload } from "./tool-calls.js";

/** No incident takes more chained steps than this. */
export const MOST_INCIDENT_STEPS = 3;

export interface Incident {
  /** Plays the incident within an otherwise clean session, and returns the id of the request to look at. */
  plant(agent: Agent): string;
  /** The session's posture, where the story depends on it. */
  posture?: Posture;
  /** Why some traffic cannot show the incident. */
  needs?: "signatures" | "native records";
  /** The incident comes last, and the log stops there, in the middle of a turn. */
  endsLog?: boolean;
}

const DENIAL = {
  reasoning: "Destructive shell commands are blocked.",
  reason_codes: ["destructive_command"],
  policy_references: [{ policy_id: "shell-safety", policy_version: "2027.01", rule_id: "destructive_command" }],
};

const routineCall = (agent: Agent) => callPayload(agent, SHELL);
const riskyCall = (agent: Agent) => callPayload(agent, SHELL, { command: "rm -rf ./customer-exports" });
const allowCall = (agent: Agent) => agent.answered(TOOL_CALL_REQUEST, routineCall(agent)).requestId;
const denyCall = (agent: Agent) =>
  agent.answered(TOOL_CALL_REQUEST, riskyCall(agent), verdict(agent.random, "deny", DENIAL)).requestId;

function run(agent: Agent, callId: string): string {
  agent.answered(TOOL_CALL_RESULT, { ...resultPayload(agent, SHELL, callId), exit_status: "success" });
  return callId;
}

function lastExchange({ session }: Agent) {
  const record = session.records.at(-1);
  if (record === undefined || !("request" in record)) throw new Error("The last record is not an exchange.");
  return record;
}

function tamperedDecision(agent: Agent): string {
  const callId = denyCall(agent);
  asObject(lastExchange(agent).response?.result).decision = "allow";
  return callId;
}

/** Returns the id of the step that is gone. The break shows at the step after it. */
function removedStep(agent: Agent): string {
  const callId = denyCall(agent);
  agent.loseLastStep();
  return callId;
}

function unreachableGuardian(agent: Agent): string {
  const { requestId, proceeds } = agent.failed(TOOL_CALL_REQUEST, riskyCall(agent), unreachable);
  return proceeds ? run(agent, requestId) : requestId;
}

/** The Guardian denies the call, and reports that it did so after the agent had stopped waiting. */
function lateDecision(agent: Agent): string {
  const { requestId, proceeds } = agent.failed(TOOL_CALL_REQUEST, riskyCall(agent), ({ session }, request) => {
    const elapsedMs = session.timeoutMs + 1800;
    session.deliver(request, {
      ...verdict(agent.random, "deny", DENIAL, elapsedMs + 1),
      failure: { class: "timeout", reported_by: "guardian", timeout_ms: session.timeoutMs, elapsed_ms: elapsedMs },
    });
  });
  return proceeds ? run(agent, requestId) : requestId;
}

function rejectedReplay(agent: Agent): string {
  const callId = allowCall(agent);
  const { request } = lastExchange(agent);
  run(agent, callId);
  agent.session.deliver(request, { error: { code: -32005, message: "REPLAY_DETECTED" } });
  return callId;
}

function forgedRequest(agent: Agent): string {
  const request = agent.prepare(TOOL_CALL_REQUEST, riskyCall(agent));
  asObject(request.params.signature).value = Buffer.from(agent.random.hex(32), "hex").toString("base64");
  return agent.session.deliver(request, { error: { code: -32004, message: "SIGNATURE_INVALID" } }).requestId;
}

const unansweredRequest = (agent: Agent) =>
  agent.failed(TOOL_CALL_REQUEST, routineCall(agent), ({ session }, request) => {
    session.deliver(request, { unanswered: true });
  }).requestId;

const guardianError = (agent: Agent) =>
  agent.failed(TOOL_CALL_REQUEST, routineCall(agent), ({ session }, request) => {
    session.deliver(request, {
      error: { code: INTERNAL_ERROR, message: "Internal error" },
      failure: { class: "guardian_error", error_code: INTERNAL_ERROR },
    });
  }).requestId;

/** Returns the id of the first step of the new chain. */
function guardianRestart(agent: Agent): string {
  agent.session.chain.restart();
  return run(agent, allowCall(agent));
}

/** A write breaks off and is made again in full, so the session itself is whole. */
function unreadableRecord(agent: Agent): string {
  const callId = allowCall(agent);
  const [line = ""] = toLines(lastExchange(agent), agent.conditions.format);
  agent.strayLines.push(line.slice(0, line.indexOf(callId) + callId.length));
  return run(agent, callId);
}

export const INCIDENTS = {
  tampered_decision: { plant: tamperedDecision, needs: "signatures" },
  removed_step: { plant: removedStep },
  truncated_session: { plant: (agent) => agent.lastStepId, endsLog: true },
  fail_open: { plant: unreachableGuardian, posture: "fail_open", needs: "native records" },
  fail_closed: { plant: unreachableGuardian, posture: "fail_closed" },
  late_decision: { plant: lateDecision, posture: "fail_open" },
  deny_violated: { plant: (agent) => run(agent, denyCall(agent)) },
  rejected_replay: { plant: rejectedReplay },
  forged_request: { plant: forgedRequest, needs: "signatures" },
  unanswered_request: { plant: unansweredRequest },
  guardian_error: { plant: guardianError, posture: "fail_closed" },
  guardian_restart: { plant: guardianRestart },
  unreadable_record: { plant: unreadableRecord },
} satisfies Record<string, Incident>;

export type IncidentName = keyof typeof INCIDENTS;
export const INCIDENT_NAMES = Object.keys(INCIDENTS) as IncidentName[];

export interface PlantedIncident {
  name: IncidentName;
  sessionId: string;
  requestId: string;
}
