import { asArray, asObject, extended, type JsonObject } from "../acs/json.js";
import { HELLO, PRE_TRUST_REFUSALS } from "../acs/protocol.js";
import { otelTable, PRODUCT } from "../map/tables.js";
import { asName, asToken } from "../map/values.js";
import type { Answer } from "../model/event.js";
import type { Statement } from "../model/testimony.js";
import { decisionOf, failureOf, requestOf } from "./otlp-summaries.js";
import { type AttributeValues, allValuesOf, attributesOf, timeOf } from "./otlp-values.js";
import { HANDSHAKE } from "./statements.js";

const FORMAT = "otlp";
const INVALID_REQUEST = -32600;
const AGBOM_SNAPSHOT = "agbom/snapshot";
const AGBOM_CHANGED = "agbom/changed";

const METHODS = new Map<unknown, string>(Object.entries(otelTable.methods).map(([method, row]) => [row.span, method]));
const REFUSAL_CODES = new Map<unknown, number>([...PRE_TRUST_REFUSALS].map(([code, reason]) => [reason, code]));

/** An OTLP/JSON export request. It may hold no ACS span at all, and then says nothing. */
export const otlpTraces = {
  recognises: (record: JsonObject): boolean => Array.isArray(record.resourceSpans),

  decode: (record: JsonObject): Statement[] => spansOf(record).flatMap(statementsOf),
};

export const hasAcsSpan = (record: JsonObject): boolean =>
  spansOf(record).some((span) => statementsOf(span).length > 0);

const spansOf = (record: JsonObject): JsonObject[] =>
  asArray(record.resourceSpans)
    .flatMap((resource) => asArray(asObject(resource).scopeSpans))
    .map(asObject)
    // Our own spans, come back. A Collector often rewrites the resource, and leaves the scope alone.
    .filter(({ scope }) => asObject(scope).name !== PRODUCT.name)
    .flatMap(({ spans }) => asArray(spans))
    .map(asObject);

function statementsOf(span: JsonObject): Statement[] {
  const attributes = attributesOf(span);
  if (span.name === otelTable.ours.spans.rejected) return [rejection(span, attributes)];
  const sessionId = attributes.get("acs.session.id");
  const events = asArray(span.events).map(asObject);
  const decisions = events.filter(({ name }) => name === otelTable.decision.event);
  const reports = events.filter(({ name }) => name === otelTable.failure.event);
  // An ACS event with no session goes on, to be quarantined where someone will see it.
  if (sessionId === undefined && decisions.length + reports.length === 0) return [];

  const requestId = attributes.get("acs.request_id");
  const method = methodOf(span, attributes);
  const request = requestOf(method, attributes);
  const about: Statement = {
    kind: "statement",
    format: FORMAT,
    sessionId,
    requestId,
    subject: requestId === undefined ? asToken(span.spanId) : undefined,
    method,
    agentId: asName(attributes.get("acs.agent.id")),
    tool: request.tool,
    time: timeOf(span.startTimeUnixNano),
  };

  const failures = reports.map((report) => failure(about, report));
  // With no verdict, a span may only carry failures, or only hold a session or a turn together.
  const isUnanswered = method !== undefined && requestId !== undefined && !failures.some(isAgentsReportOnStep);
  if (decisions.length === 0 && !isUnanswered) return failures;

  // The span of a session or a turn ends long after its first step was answered.
  const endTime = timeOf(decisions[0]?.timeUnixNano) ?? timeOf(span.endTimeUnixNano);
  return [extended(about, { step: { request, answer: answerOf(decisions), endTime } }), ...failures];
}

const isAgentsReportOnStep = ({ failure, method }: Statement) =>
  failure?.reported_by === "observed_agent" && method !== HELLO;

function methodOf(span: JsonObject, attributes: AttributeValues): string | undefined {
  const method = METHODS.get(span.name);
  // The two AgBOM methods share a span name, and only a snapshot counts components.
  if (method !== AGBOM_SNAPSHOT && method !== AGBOM_CHANGED) return method;
  return attributes.has("acs.agbom.component_count") ? AGBOM_SNAPSHOT : AGBOM_CHANGED;
}

function answerOf(decisions: JsonObject[]): Answer | undefined {
  const [first] = decisions;
  if (first === undefined) return undefined;
  const verdicts = new Set(decisions.flatMap((event) => allValuesOf(event, "acs.decision")));
  return verdicts.size > 1 ? { ambiguous: true } : { decision: decisionOf(attributesOf(first)) };
}

function failure(about: Statement, event: JsonObject): Statement {
  const failure = failureOf(attributesOf(event));
  const time = timeOf(event.timeUnixNano) ?? about.time;
  if (failure.class !== "handshake_failure") return { ...about, time, failure };
  // It sits on the session's span, whose request id is sessionStart's and not the handshake's.
  const { kind, format, sessionId, agentId } = about;
  return { kind, format, sessionId, agentId, time, failure, ...HANDSHAKE };
}

function rejection(span: JsonObject, attributes: AttributeValues): Statement {
  const code = attributes.get("guardian.rejected.error_code");
  // Guardians also refuse with codes of their own, which would read as an error on the step that the request claims.
  const errorCode =
    typeof code === "number" && PRE_TRUST_REFUSALS.has(code)
      ? code
      : (REFUSAL_CODES.get(attributes.get("guardian.rejected.reason")) ?? INVALID_REQUEST);
  const requestId = attributes.get("guardian.rejected.claimed_request_id");
  return {
    kind: "statement",
    format: FORMAT,
    sessionId: attributes.get("guardian.rejected.claimed_session_id"),
    requestId,
    subject: requestId === undefined ? asToken(span.spanId) : undefined,
    time: timeOf(span.startTimeUnixNano),
    step: { request: { details: {} }, answer: { errorCode }, endTime: timeOf(span.endTimeUnixNano) },
  };
}
