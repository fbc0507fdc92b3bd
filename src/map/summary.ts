import { isHash } from "../acs/chain.js";
import { asNumber, asObject, isObject, type JsonObject } from "../acs/json.js";
import {
  DECISIONS,
  FAILURE_CLASSES,
  isWrappedMcp,
  SESSION_START,
  TOOL_CALL_REQUEST,
  TOOL_CALL_RESULT,
  TURN_END,
  TURN_START,
} from "../acs/protocol.js";
import type { Depth } from "../model/fact.js";
import type {
  DecisionSummary,
  Detail,
  Failure,
  PolicyReference,
  Provenance,
  RequestSummary,
  Terms,
} from "../model/step.js";
import { asLabel, label, MAX_PROSE_LENGTH } from "../model/text.js";
import { compilePath, type Reader } from "./paths.js";
import { reasonWithoutQuotations, textsIn, withoutQuotedPassages, withoutQuotedSpeech } from "./quotations.js";
import { payloadOf } from "./redactions.js";
import { type Attribute, byMethod, ocsfTable, otelTable } from "./tables.js";
import { asInteger, asLabels, asList, asName, asProse, asToken, nonEmpty, READ_AS, textLength } from "./values.js";

// The only gate through which anything from a message reaches an event. Values are picked by name, never copied whole.

const MAX_SOURCE_ID_LENGTH = 1024;
const MAX_FAILURE_DETAIL_LENGTH = 1024;
const APPROVER_TYPES = ["human", "agent", "service"];

function detailReader({ type, from, else: fallback }: Attribute): (params: JsonObject) => Detail | undefined {
  const read = READ_AS[type];
  const [first, second] = [from, fallback].map((path) => (path === undefined ? undefined : compilePath(path)));
  return (params) => read(first?.(params)) ?? (second && read(second(params)));
}

const READERS = byMethod(otelTable.methods, (row, method) => ({
  details: Object.entries({ ...row.attributes, ...ocsfTable.methods[method]?.details })
    .filter(([, attribute]) => attribute.held === undefined && attribute.constant === undefined)
    .map(([name, attribute]) => ({ name, read: detailReader(attribute) })),
  provenance: (row.provenance ?? []).map(compilePath),
}));

export function summariseRequest(method: string, params: JsonObject, depth: Depth = "full"): RequestSummary {
  const metadata = asObject(params.metadata);
  const payload = asObject(params.payload);
  const readers = depth === "full" ? READERS.get(method) : undefined;
  const about = asObject(depth === "full" && metadata);

  const details: Record<string, Detail> = {};
  for (const { name, read } of readers?.details ?? []) {
    const value = read(params);
    if (value !== undefined) details[name] = value;
  }
  const found = findProvenance(readers?.provenance ?? [], params);
  const provenance = nonEmpty(asList(found, summariseProvenance, provenanceLength));
  const identity = method === SESSION_START ? asName(asObject(payload.user_identity).user_id) : undefined;
  const ownTurn = method === TURN_START || method === TURN_END ? asName(payload.turn_id) : undefined;

  return {
    agentId: asName(metadata.agent_id),
    agentName: asName(about.agent_name),
    platform: asName(about.platform),
    platformVersion: asName(about.platform_version),
    environment: asToken(about.environment),
    tenantId: asName(params.tenant_id),
    userId: identity ?? asName(asObject(about.user_context).user_id),
    turnId: ownTurn ?? asName(metadata.turn_id),
    tool: toolName(method, params, payload),
    details,
    provenance,
    provenanceOmitted: found.length - (provenance?.length ?? 0) || undefined,
  };
}

function toolName(method: string, params: JsonObject, payload: JsonObject): string | undefined {
  if (method === TOOL_CALL_REQUEST || method === TOOL_CALL_RESULT) return asLabel(asObject(payload.tool).name);
  if (!method.endsWith("/tools/call") || !isWrappedMcp(method)) return undefined;
  // ACS's own examples put the MCP message in `params`, with no payload around it.
  const message = isObject(params.payload) ? payload : params;
  return asLabel(asObject(message.params).name ?? message.name);
}

function findProvenance(places: Reader[], params: JsonObject): JsonObject[] {
  const found: JsonObject[] = [];
  for (const read of places) {
    const value = read(params);
    if (isObject(value)) found.push(value);
    else if (Array.isArray(value)) for (const item of value) if (isObject(item)) found.push(item);
  }
  return found;
}

function summariseProvenance(value: unknown): Provenance {
  const provenance = asObject(value);
  return {
    provenance_id: asName(provenance.provenance_id),
    origin: asToken(provenance.origin),
    source_id: asProse(provenance.source_id, MAX_SOURCE_ID_LENGTH),
    derived_from: nonEmpty(asLabels(provenance.derived_from)),
  };
}

const provenanceLength = ({ provenance_id, origin, source_id, derived_from = [] }: Provenance) =>
  derived_from.reduce(
    (sum, id) => sum + id.length + 1,
    textLength(provenance_id) + textLength(origin) + textLength(source_id),
  );

/**
 * Undefined when `decision` is not one of the five. `reasoning` loses what stands in quotation marks and, given the
 * envelope of the `request`, whatever else it quotes of that.
 */
export function summariseDecision(
  result: JsonObject,
  request?: JsonObject,
  summary?: RequestSummary,
  depth: Depth = "full",
): DecisionSummary | undefined {
  const decision = DECISIONS.find((known) => known === result.decision);
  if (decision === undefined) return undefined;
  return {
    decision,
    reasoning: asProse(depth === "full" && result.reasoning, MAX_PROSE_LENGTH, (text) =>
      request
        ? withoutQuotedSpeech(reasonWithoutQuotations(text, contentTexts(request, result, summary)))
        : withoutQuotedPassages(text),
    ),
    reason_codes: nonEmpty(asLabels(result.reason_codes)),
    policy_references: nonEmpty(asList(result.policy_references, summarisePolicy, policyLength)),
    cited_provenance_ids: nonEmpty(asLabels(result.cited_provenance_ids)),
    chain_hash: depth === "full" && isHash(result.chain_hash) ? result.chain_hash : undefined,
    metadata: isObject(result.metadata) ? summariseEvaluation(result.metadata) : undefined,
    ask: decision === "ask" ? summariseAsk(asObject(result.ask_details)) : undefined,
  };
}

/** The texts of a request and its modifications, but for the names that are exported in any case. */
function contentTexts(
  request: JsonObject,
  result: JsonObject,
  summary = summariseRequest(String(request.method), asObject(request.params)),
): string[] {
  const exported = new Set(textsIn(summary));
  const { modified_content, parameter_overrides } = asObject(result.modifications);
  return textsIn([payloadOf(request), modified_content, parameter_overrides]).filter((text) => !exported.has(text));
}

const summariseAsk = (details: JsonObject): DecisionSummary["ask"] => ({
  timeout_disposition: details.timeout_disposition === "allow" ? "allow" : "deny",
  timeout_seconds: asAmount(details.timeout_seconds),
  approver_type: approverType(details.approver),
});

export const approverType = (approver: unknown): string | undefined =>
  APPROVER_TYPES.find((known) => known === asObject(approver).type);

function summarisePolicy(reference: unknown): PolicyReference | undefined {
  if (!isObject(reference)) return undefined;
  return {
    policy_id: asName(reference.policy_id),
    policy_version: asName(reference.policy_version),
    policy_name: asName(reference.policy_name),
    rule_id: asName(reference.rule_id),
  };
}

const policyLength = ({ policy_id, policy_version, policy_name, rule_id }: PolicyReference) =>
  textLength(policy_id) + textLength(policy_version) + textLength(policy_name) + textLength(rule_id);

function summariseEvaluation(metadata: JsonObject): DecisionSummary["metadata"] {
  const confidence = asNumber(metadata.confidence);
  const evaluation = {
    evaluator: asToken(metadata.evaluator),
    evaluator_version: asName(metadata.evaluator_version),
    evaluation_duration_ms: asAmount(metadata.evaluation_duration_ms),
    model_id: asName(metadata.model_id),
    confidence: confidence !== undefined && confidence >= 0 && confidence <= 1 ? Math.abs(confidence) : undefined,
  };
  return Object.values(evaluation).some((value) => value !== undefined) ? evaluation : undefined;
}

function asAmount(value: unknown): number | undefined {
  const amount = asInteger(value);
  return amount !== undefined && amount >= 0 ? amount : undefined;
}

export function summariseTerms(serverHello: JsonObject): Terms {
  const timeouts = asObject(serverHello.timeout_config);
  const perMethod = Object.entries(asObject(timeouts.per_method_ms));
  return {
    // An empty list stays: it says that nothing is evaluated.
    methodsEvaluated: asLabels(serverHello.methods_evaluated),
    timeoutMs: asAmount(timeouts.default_ms),
    timeoutMsByMethod: nonEmpty(asList(perMethod, asMethodTimeout, ([method]) => method.length)),
    posture: serverHello.on_decision_failure === "deny" ? "fail_closed" : "fail_open",
    skewWindowMs: asAmount(serverHello.skew_window_ms),
    profiles: nonEmpty(asLabels(serverHello.profiles_accepted)),
  };
}

function asMethodTimeout(entry: unknown): [string, number] | undefined {
  const [method, value] = entry as [string, unknown];
  const milliseconds = asAmount(value);
  return milliseconds === undefined ? undefined : [label(method), milliseconds];
}

/** Reads the `failure` member of a native record. */
export function summariseFailure(failure: JsonObject): Failure {
  return {
    class: FAILURE_CLASSES.find((known) => known === failure.class) ?? "other",
    posture: failure.posture === "fail_closed" ? "fail_closed" : "fail_open",
    reported_by: failure.reported_by === "guardian" ? "guardian" : "observed_agent",
    detail: asProse(failure.detail, MAX_FAILURE_DETAIL_LENGTH, withoutQuotedPassages),
    error_code: asInteger(failure.error_code),
    timeout_ms: asAmount(failure.timeout_ms),
    elapsed_ms: asAmount(failure.elapsed_ms),
    payload_bytes: asAmount(failure.payload_bytes),
  };
}
