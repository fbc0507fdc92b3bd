// acs-trail's step and decision events, as templates that each peer's language is made from. They follow the tables in
// mappings/, and leave out what needs a key or a session's state, the masking of credentials, and all bounds on length.

import { baseEvent, type EventCode } from "../../src/map/ocsf-base.js";
import { type Activity, type Attribute, ocsfTable, otelTable } from "../../src/map/tables.js";
import { MCP_TOOL_CALLS } from "../../src/simulate/messages.js";

/** A value that comes from the record. Paths are those of the tables. */
export type Source =
  | { kind: "path"; path: string }
  | { kind: "variable"; name: Variable }
  | { kind: "first"; of: (Source | string)[] }
  | { kind: "joined"; parts: (Source | string)[] }
  | { kind: "count"; path: string }
  | { kind: "either"; path: string; equals: string; yes: number; no: number };

/** Each peer sets the first seven for every step, and the others for each method. */
export type Variable =
  | ("session" | "request" | "agent" | "method" | "uid" | "asked" | "answered")
  | ("tool" | "operation" | "reference" | "enrichments");

/** A leaf of a template. `text` is a string that is always there, `optional` one that may not be, `json` any other. */
export class Slot {
  constructor(
    readonly type: "text" | "optional" | "json",
    readonly source: Source,
  ) {}
}

const at = (path: string): Source => ({ kind: "path", path });
const param = (path: string) => at(`request.params.${path}`);
const variable = (name: Variable): Source => ({ kind: "variable", name });
const first = (...of: (Source | string)[]): Source => ({ kind: "first", of });
const text = (source: Source) => new Slot("text", source);
const optional = (source: Source) => new Slot("optional", source);
const json = (source: Source) => new Slot("json", source);
const joined = (...parts: (Source | string)[]) => text({ kind: "joined", parts });
const payload = (path: string) => `request.params.payload.${path}`;
const either = (path: string, equals: string, yes: number, no: number) =>
  json({ kind: "either", path: payload(path), equals, yes, no });

export const COMMON = {
  session: "request.params.metadata.session_id",
  request: "request.params.request_id",
  agent: "request.params.metadata.agent_id",
  method: "request.method",
};

const [session, request, agentId] = [variable("session"), variable("request"), variable("agent")];
const correlation = joined(session, ":", request);
const agentOf = (id: Source) => ({ uid: text(id), type_id: 99, type: "AI Agent" });
const agent = agentOf(agentId);
const actor = { user: agent, session: { uid: text(session) } };

function base(code: EventCode, row: Activity, time: Variable, severity: number) {
  const constants = baseEvent(code, { uid: "" }, row, 0, severity);
  const metadata = {
    ...constants.metadata,
    uid: joined(variable("uid"), `-${code}`),
    correlation_uid: correlation,
    tenant_uid: optional(param("tenant_id")),
  };
  return { ...constants, time: json(variable(time)), metadata };
}

const ABOUT = {
  session_id: text(session),
  request_id: text(request),
  request_id_ref: optional(variable("reference")),
  method: text(variable("method")),
  tool: optional(variable("tool")),
};

function classObjects(method: string, row: Activity): object {
  const field = (path: string) => at(payload(path));
  switch (row.class) {
    case 1005: {
      const file = { name: text(field("skill_id")), type_id: 99, type: "Skill" };
      const load_type = text(first(field("load_trigger"), "skill"));
      return { device: agent, module: { type: "Skill", load_type_id: 99, load_type, file } };
    }
    case 1007: {
      const process = {
        uid: joined(session, ":", first(variable("reference"), request)),
        name: text(variable("tool")),
      };
      const status = { status_id: either("exit_status", "success", 1, 2), status_code: text(field("exit_status")) };
      return { device: agent, process, ...(method === "steps/toolCallResult" && status) };
    }
    case 3002: {
      const service = { uid: agent.uid };
      if (method.startsWith("steps/subagent")) {
        const unnamed = { name: "unknown", type_id: 99, type: "AI Agent" };
        const user = method.endsWith("Start") ? agentOf(field("subagent_descriptor.agent_id")) : unnamed;
        return { user, session: { uid: text(field("subagent_session_id")) }, service };
      }
      return { user: { uid: text(userOf(method)) }, session: actor.session, service };
    }
    case 6002:
      return { app: { uid: agent.uid } };
    case 6003:
      return { src_endpoint: agent, api: { operation: method } };
    case 6005: {
      const name = text(first(field("source.name"), field("memory_store.name"), row.store!));
      const type_id = method === "steps/knowledgeRetrieval" ? either("source.type", "vector_db", 7, 0) : 0;
      return { src_endpoint: agent, database: { name, type_id } };
    }
    default:
      return { device: agent };
  }
}

function userOf(method: string): Source {
  const user = param("metadata.user_context.user_id");
  return method === "steps/sessionStart" ? first(param("payload.user_identity.user_id"), user) : user;
}

function detail({ type, from, else: fallback }: Attribute): Slot {
  if (type === "count") return json({ kind: "count", path: `request.params.${from}` });
  const source = fallback ? first(param(from!), param(fallback)) : param(from!.replace(/\[\]$/, ""));
  return type === "string" || type === "token" ? optional(source) : json(source);
}

function step(method: string, row: Activity) {
  const { attributes, provenance = [] } = otelTable.methods[method] ?? {};
  const details = Object.entries({ ...attributes, ...row.details })
    .filter(([name, { held, constant }]) => !held && !constant && name !== "acs.request_id_ref")
    .map(([name, attribute]) => [name.replace("acs.", "").replaceAll(".", "_"), detail(attribute)]);
  const variables: Partial<Record<Variable, Source>> = {};
  if (row.class === 6003) variables.tool = param("payload.params.name");
  if (row.class === 1007) variables.tool = variables.operation = param("payload.tool.name");
  if (method === "steps/toolCallResult") variables.reference = param("payload.request_id_ref");
  const acs = {
    ...ABOUT,
    turn_id: optional(param(method.startsWith("steps/turn") ? "payload.turn_id" : "metadata.turn_id")),
    user_id: optional(userOf(method)),
    platform: optional(param("metadata.platform")),
    platform_version: optional(param("metadata.platform_version")),
    environment: optional(param("metadata.environment")),
    details: details.length > 0 ? Object.fromEntries(details) : undefined,
  };
  const enrichments = provenance.length > 0 ? json(variable("enrichments")) : undefined;
  return {
    method,
    variables,
    provenance: provenance.map((path) => `request.params.${path}`),
    event: { ...base("step", row, "asked", 1), actor, ...classObjects(method, row), enrichments, unmapped: { acs } },
  };
}

export const STEP_EVENTS = [
  ...Object.entries(ocsfTable.methods).map(([method, row]) => step(method, row)),
  ...MCP_TOOL_CALLS.map((method) => step(method, ocsfTable.ours.activities.wrapped_mcp)),
];

const result = (path: string) => at(`response.result.${path}`);

function decisionEvent(decision: string, row: (typeof ocsfTable.decisions)["allow"]) {
  const acs = {
    ...ABOUT,
    decision,
    reasoning: optional(result("reasoning")),
    reason_codes: json(result("reason_codes")),
    policy_references: json(result("policy_references")),
    cited_provenance_ids: json(result("cited_provenance_ids")),
    chain_hash: text(result("chain_hash")),
    metadata: json(result("metadata")),
  };
  const { allow, raised } = ocsfTable.ours.activities;
  if (decision === "allow") {
    return { ...base("decision", allow, "answered", row.severity), actor, app: { uid: agent.uid }, unmapped: { acs } };
  }
  const ask = {
    timeout_disposition: text(first(result("ask_details.timeout_disposition"), "deny")),
    timeout_seconds: json(result("ask_details.timeout_seconds")),
    approver_type: optional(result("ask_details.approver.type")),
  };
  const policy = (name: string) => optional(result(`policy_references.0.policy_${name}`));
  const { severity, alert, ...action } = row;
  const title = joined(`Guardian decision: ${decision} on `, first(variable("tool"), variable("method")));
  const api = { operation: optional(variable("operation")) };
  return {
    ...base("decision", raised, "answered", severity),
    ...action,
    is_alert: alert,
    finding_info: { uid: correlation, title, desc: acs.reasoning },
    evidences: [{ ai_agent: { uid: agent.uid }, actor: { session: actor.session }, api }],
    authorizations: [{ policy: { uid: policy("id"), version: policy("version"), name: policy("name") } }],
    enrichments: json(variable("enrichments")),
    unmapped: { acs: { ...acs, ask: decision === "ask" ? ask : undefined } },
  };
}

export const DECISION_EVENTS = Object.entries(ocsfTable.decisions).map(([decision, row]) => ({
  decision,
  event: decisionEvent(decision, row),
}));

/** The template as JSON text, with what `fill` gives in the place of each slot. */
export function render(template: unknown, fill: (slot: Slot) => string): string {
  if (template instanceof Slot) return fill(template);
  if (Array.isArray(template)) return `[${template.map((item) => render(item, fill))}]`;
  if (typeof template !== "object") return JSON.stringify(template);
  const members = Object.entries(template!).filter(([, value]) => value !== undefined);
  return `{${members.map(([name, value]) => `"${name}":${render(value, fill)}`)}}`;
}
