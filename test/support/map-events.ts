import { summariseDecision, summariseRequest } from "../../src/map/summary.js";
import type { Event, Finding, StepEvent } from "../../src/model/event.js";
import type { Failure } from "../../src/model/step.js";

export const SESSION = "6b1f2c9e-4d7a-4e3b-8a51-9c0d2e7f1a36";
export const CHILD = "5c3f1b8e-9a0d-4c2e-8f4b-2d6a7e9c1b30";
export const REQUEST = "8d0b6b0e-4d6b-4f7a-9d1c-1f1c7f0e2a10";
export const HASH = "ab".repeat(32);
export const TIME = 1_798_884_000_120;
export const CANARY = "CANARY";

/** A payload for each method, with `secret` wherever content or an unknown member can be. */
export function payloads(secret: any = CANARY): Record<string, any> {
  const provenance = { provenance_id: "p1", origin: "user_input", trust: secret, extra: secret };
  const decoy = { text: secret, provenance: { provenance_id: secret, origin: secret, source_id: secret } };
  const item = { value: decoy, provenance };
  const intent = { raw: secret, parsed: [{ tool: secret, resource: secret }], parser_provenance: provenance };
  const digest = { algorithm: "sha-256", value: HASH };
  const component = { id: secret, endpoint: secret, registration_provenance: provenance };
  const tool = { name: "shell", version: "2", provider: "acme" };
  const memory_store = { name: "notes", scope: "user" };
  return {
    "steps/sessionStart": { user_identity: { user_id: "u1" }, policy_mode: "strict", intent, platform_context: decoy },
    "steps/agentTrigger": { trigger_type: "scheduled", trigger_source: decoy, intent },
    "steps/turnStart": { turn_id: "t1", triggered_by: "user_message", parent_turn_id: "t0", expected_inputs: [secret] },
    "steps/userMessage": {
      content: [
        { type: "text", ...item },
        { type: "image", value: secret },
      ],
    },
    "steps/agentResponse": { content: [{ type: "text", ...item }], reasoning: secret },
    "steps/knowledgeRetrieval": {
      query: item,
      results: [{ value: secret, source_id: secret }, item],
      source: { name: "wiki", type: "vector_db" },
    },
    "steps/memoryContextRetrieval": { query: item, results: [{ memory_id: secret, ...item }], memory_store },
    "steps/memoryStore": { content: item, memory_store, operation: "create", metadata: decoy },
    "steps/toolCallRequest": {
      tool,
      arguments: { [JSON.stringify(secret)]: item },
      operation: "run",
      capability: "process.execute",
      raw_command: secret,
      intent: { description: secret, goal: secret },
    },
    "steps/toolCallResult": {
      tool,
      exit_status: "success",
      outputs: [item],
      request_id_ref: "call-1",
      duration_ms: 12,
    },
    "steps/preCompact": { entries_to_compact: ["a", "b"], triggered_by: "manual", estimated_input_tokens: 900 },
    "steps/postCompact": { summary: item, entries_compacted: ["a", "b"], lineage_depth_after: 3 },
    "steps/subagentStart": {
      subagent_session_id: CHILD,
      parent_session_id: SESSION,
      parent_step_id: "s1",
      intent_derivation: "fresh",
      subagent_intent: intent,
      subagent_descriptor: { agent_id: "helper" },
    },
    "steps/subagentStop": { subagent_session_id: CHILD, outcome: "completed", final_chain_hash: HASH, summary: item },
    "steps/skillRegister": {
      skill_id: "pdf",
      definition: { digest, ref: secret, body: secret },
      declared_capabilities: [],
      registration_provenance: provenance,
    },
    "steps/skillLoad": {
      skill_id: "pdf",
      digest,
      load_trigger: "user",
      load_path: [{ skill_id: "docs" }, { skill_id: "pdf" }],
      digest_verified: false,
      registration_ref: "r1",
    },
    "steps/skillUnload": { skill_id: "pdf", reason: "replaced", replaced_by: "pdf2" },
    "steps/turnEnd": { turn_id: "t1", outcome: "completed", step_count: 0, summary: item },
    "steps/sessionEnd": { reason: "completed", summary: { outcome: secret, errors: [secret] } },
    "agbom/snapshot": { agbom: { agent: { description: secret }, components: [component, {}] } },
    "agbom/changed": {
      reason: "discovery",
      diff: { added: [component], changed: [{ before: component, after: component }] },
    },
    "protocols/MCP/tools/call": { method: "tools/call", params: { name: "search", arguments: decoy } },
    "wrapped:mcp-2025-06-18/resources/read": { params: { name: secret, uri: secret }, provenance: decoy.provenance },
    "handshake/hello": { methods_implemented: [secret] },
    "system/ping": { echo: secret },
    "steps/future": { tool: { name: secret }, content: [decoy] },
  };
}

export const result = (decision: string, secret: any = CANARY): any => ({
  decision,
  reasoning: "Destructive command",
  reason_codes: ["destructive"],
  policy_references: [
    { policy_id: "shell", policy_version: "3", policy_name: "Shell", rule_id: "rm", input: secret },
    { rule_id: "audit" },
  ],
  cited_provenance_ids: ["p1"],
  chain_hash: HASH,
  metadata: {
    evaluator: "agent",
    evaluator_version: "1.2",
    evaluation_duration_ms: 4,
    model_id: "m",
    confidence: 1,
    prompt: secret,
  },
  policy_data: { secret },
  payload: { echo: secret },
  modifications: { modified_content: secret, parameter_overrides: { secret } },
  ask_details: { question: secret, context: secret },
  defer_details: { required_context: [secret] },
});

export const params = (payload: any): any => ({ tenant_id: "acme", metadata: { agent_id: "coder" }, payload });

export const step = (method = "steps/toolCallRequest", changes: Partial<StepEvent> = {}): StepEvent => ({
  kind: "step",
  key: `step:${method}`,
  sessionId: SESSION,
  requestId: REQUEST,
  method,
  time: TIME,
  endTime: TIME + 5,
  outcome: "decided",
  ran: "unknown",
  signature: "valid",
  request: summariseRequest(method, params(payloads()[method])),
  answer: { decision: { decision: "allow" } },
  place: { name: `step:${method}`, parent: "session" },
  ...changes,
});

export const answered = (decision: string) => ({ answer: { decision: summariseDecision(result(decision)) } });

export const TIMEOUT: Failure = {
  class: "timeout",
  posture: "fail_open",
  reported_by: "guardian",
  detail: "too slow",
  timeout_ms: 50,
  elapsed_ms: 80,
  payload_bytes: 700,
};

export const FINDING: Finding = {
  rule: "chain_broken",
  episode: "1",
  severity: "high",
  title: "Broken chain",
  description: "A head differs.",
  advice: "Run verify.",
  requestId: REQUEST,
  count: 1,
  time: TIME,
};

/** Every kind and form of event that can be made from a step. */
export function eventsAround(base: StepEvent, failure: Failure = TIMEOUT): Event[] {
  const place = { name: "late", parent: "step" };
  const { sessionId, time, endTime, requestId, method } = base;
  const spawner = { sessionId: CHILD, span: "step" };
  const events: Event[] = [
    base,
    { ...base, failures: [failure], outcome: "failed_open" },
    { ...base, request: undefined, answer: undefined, failures: [failure] },
    { ...base, requestId: undefined, deviations: ["params.request_id is missing"] },
    { ...base, answer: { errorCode: -32603 } },
    { ...base, answer: { ambiguous: true } },
    { ...base, answer: { errorCode: -32005 }, outcome: "rejected" },
    { ...base, kind: "answer", place },
    { ...base, kind: "answer", place, request: undefined },
    {
      kind: "failure",
      key: "",
      sessionId,
      time,
      requestId,
      method,
      outcome: "failed_open",
      ran: "yes",
      failure,
      place,
    },
    { kind: "failure", key: "", sessionId, time, outcome: "failed_closed", ran: "no", failure },
    ...(["raised", "updated", "retracted"] as const).map((change) => ({
      kind: "finding" as const,
      key: "",
      sessionId,
      time,
      change,
      finding: FINDING,
    })),
    { kind: "closed", key: "", sessionId, time, endTime, ended: true, start: base, failures: [failure], spawner },
    { kind: "closed", key: "", sessionId, time, endTime, ended: false, turnId: "t1" },
    { kind: "spawned", key: "", sessionId, time, spawner },
    { kind: "note", key: "", sessionId, time, format: "acs_audit", name: "ask_resolved" },
    { kind: "note", key: "", sessionId, time, format: "acs_audit", name: "ran", requestId, outcome: "violated" },
  ];
  return events.map((event, index) => ({ ...event, key: `${base.key}:${index}`, source: base.source }));
}

/** A value as it is stored or sent: without its undefined members. */
export const plain = (value: unknown): any => JSON.parse(JSON.stringify(value));
