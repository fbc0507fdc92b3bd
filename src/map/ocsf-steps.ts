import { asString } from "../acs/json.js";
import { isWrappedMcp } from "../acs/protocol.js";
import type { AnswerEvent, StepEvent } from "../model/event.js";
import type { Detail, RequestSummary } from "../model/step.js";
import {
  agentObject,
  baseEvent,
  enrichments,
  INFORMATIONAL,
  type OcsfEvent,
  type Origin,
  UNKNOWN,
} from "./ocsf-base.js";
import { type Activity, byMethod, ocsfTable, otelTable } from "./tables.js";

export type Exchange = StepEvent | AnswerEvent;

const { activities, ratings } = ocsfTable.ours;
const NO_REQUEST: RequestSummary = { details: {} };
const SUCCESS = 1;
const FAILURE = 2;
const OTHER = 99;
const UNKNOWN_TYPE = 0;
const VECTOR_DATABASE = 7;

const ROWS = byMethod(ocsfTable.methods, (row, method) => ({
  row,
  // Search engines read a dot in a field name as nesting, so `acs.skill.id` becomes `skill_id`.
  fields: Object.entries({ ...otelTable.methods[method]?.attributes, ...row.details })
    .filter(([name]) => name !== "acs.request_id_ref")
    .map(([name]) => ({ name, field: name.replace("acs.", "").replaceAll(".", "_") })),
}));

/** The members of `unmapped.acs` on every event about a trusted exchange. */
export const aboutExchange = (event: Exchange): Record<string, unknown> => ({
  session_id: event.sessionId,
  request_id: event.requestId,
  request_id_ref: event.request?.details["acs.request_id_ref"],
  method: event.method,
  tool: event.request?.tool,
  outcome: event.outcome,
  ran: event.ran,
  signature: event.signature,
  reported_in: event.reportedIn,
  dialect: event.answer?.dialect,
  deviations: event.deviations?.length ? event.deviations : undefined,
});

export function stepEvent(event: StepEvent, request: RequestSummary, origin: Origin): OcsfEvent {
  const known = ROWS.get(event.method);
  const row = known?.row ?? (isWrappedMcp(event.method ?? "") ? activities.wrapped_mcp : activities.unknown_method);
  const ocsf = baseEvent("step", origin, row, event.time, INFORMATIONAL);
  addClassObjects(ocsf, row, event);
  ocsf.enrichments = enrichments(request.provenance);

  let details: Record<string, Detail> | undefined;
  for (const { name, field } of known?.fields ?? []) {
    const value = request.details[name];
    if (value === undefined) continue;
    details ??= {};
    details[field] = value;
  }
  const acs = aboutExchange(event);
  acs.turn_id = request.turnId;
  acs.user_id = request.userId;
  acs.platform = request.platform;
  acs.platform_version = request.platformVersion;
  acs.environment = request.environment;
  acs.details = details;
  acs.provenance_omitted = request.provenanceOmitted;
  ocsf.unmapped = { acs };
  return ocsf;
}

export function handshakeEvent(event: Exchange, origin: Origin): OcsfEvent {
  const ocsf = baseEvent("handshake", origin, activities.handshake, event.time, INFORMATIONAL);
  addClassObjects(ocsf, activities.handshake, event);
  const terms = event.answer?.terms;
  const acs = aboutExchange(event);
  acs.terms = terms && {
    posture: terms.posture,
    timeout_ms: terms.timeoutMs,
    method_timeouts: terms.timeoutMsByMethod?.map(([method, timeout_ms]) => ({ method, timeout_ms })),
    skew_window_ms: terms.skewWindowMs,
    methods_evaluated: terms.methodsEvaluated,
    profiles_accepted: terms.profiles,
  };
  ocsf.unmapped = { acs };
  return ocsf;
}

export function errorAnswerEvent(event: Exchange, errorCode: number, origin: Origin): OcsfEvent {
  const ocsf = baseEvent("error_answer", origin, activities.error_answer, event.endTime, ratings.error_answer.severity);
  addClassObjects(ocsf, activities.error_answer, event);
  ocsf.status_id = FAILURE;
  ocsf.status_code = String(errorCode);
  ocsf.unmapped = { acs: { ...aboutExchange(event), error_code: errorCode } };
  return ocsf;
}

/** Adds the objects that the row's class requires. */
export function addClassObjects(ocsf: OcsfEvent, row: Activity, event: Exchange): void {
  const request = event.request ?? NO_REQUEST;
  const { details } = request;
  const agent = agentObject(request.agentId ?? event.agentId, request.agentName);
  ocsf.actor = { user: agent, session: { uid: event.sessionId } };

  switch (row.class) {
    case 1005:
      ocsf.device = agent;
      ocsf.module = {
        type: "Skill",
        load_type_id: OTHER,
        load_type: details["acs.skill.load_trigger"] ?? "skill",
        file: { name: details["acs.skill.id"] ?? UNKNOWN, type_id: OTHER, type: "Skill" },
      };
      break;
    case 1007: {
      // A call and its result are one process.
      const call = details["acs.request_id_ref"] ?? event.requestId ?? event.key;
      const exit = details["acs.exit_status"];
      ocsf.device = agent;
      ocsf.process = { uid: `${event.sessionId}:${call}`, name: request.tool };
      if (exit !== undefined) ocsf.status_id = exit === "success" ? SUCCESS : FAILURE;
      ocsf.status_code = exit;
      break;
    }
    case 3002: {
      const child = details["acs.subagent.session_id"];
      if (child !== undefined) ocsf.user = agentObject(asString(details["acs.subagent.agent_id"]));
      else ocsf.user = request.userId === undefined ? agent : { uid: request.userId };
      ocsf.session = { uid: child ?? event.sessionId };
      ocsf.service = { uid: agent.uid, name: agent.name };
      break;
    }
    case 5001:
      ocsf.device = agent;
      break;
    case 6002:
      ocsf.app = { uid: agent.uid, name: agent.name };
      break;
    case 6003:
      ocsf.src_endpoint = agent;
      ocsf.api = { operation: event.method ?? UNKNOWN };
      break;
    case 6005:
      ocsf.src_endpoint = agent;
      ocsf.database = {
        name: details["acs.source.name"] ?? details["acs.memory_store.name"] ?? row.store,
        type_id: details["acs.source.type"] === "vector_db" ? VECTOR_DATABASE : UNKNOWN_TYPE,
      };
      break;
  }
}
