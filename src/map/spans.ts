import { sha256Hex } from "../acs/chain.js";
import { PING, SESSION_START, SUBAGENT_START, TURN_START } from "../acs/protocol.js";
import {
  type AnswerEvent,
  type ClosedEvent,
  type Event,
  type FailureEvent,
  isSessionEvent,
  type Place,
  ROOT_SPAN,
  type SessionEvent,
  type SpawnedEvent,
  type StepEvent,
  turnSpan,
} from "../model/event.js";
import type { Failure } from "../model/step.js";
import { rejectionReason } from "./rejection.js";
import { type Span, type SpanAttributes, type SpanLink, spanIdOf, traceIdOf } from "./span.js";
import { addRequestAttributes, addSourceAttributes, decisionSpanEvent, failureSpanEvent } from "./span-attributes.js";
import { byMethod, otelTable } from "./tables.js";

export type { Span };

const SPAN_NAMES = byMethod(otelTable.methods, (row) => row.span);
const OUR_NAMES = otelTable.ours.spans;
/** Keeps a span small however many reports name one step. The SIEM gets them all. */
const MAX_FAILURE_EVENTS = 32;

/** The spans for one event. The same event always gives the same spans. */
export function toSpans(event: Event): Span[] {
  if (!isSessionEvent(event)) return [];
  const spans = sessionSpans(event);
  for (const { attributes } of spans) addSourceAttributes(attributes, event);
  return spans;
}

function sessionSpans(event: SessionEvent): Span[] {
  switch (event.kind) {
    case "step":
      return event.outcome === "rejected" ? [rejectedSpan(event)] : stepSpans(event);
    case "answer":
      return event.outcome === "rejected" ? [rejectedSpan(event)] : answerSpans(event);
    case "failure":
      return event.place ? [failureSpan(event, event.place)] : [];
    case "closed":
      return [closedSpan(event)];
    case "spawned":
      return [spawnedSpan(event)];
    case "finding":
    case "note":
      return [];
  }
}

const emptySpan = ({ sessionId, time }: SessionEvent, name: string, place: Place, endTime = time): Span => ({
  traceId: traceIdOf(sessionId),
  spanId: spanIdOf(sessionId, place.name),
  parentSpanId: place.parent === undefined ? undefined : spanIdOf(sessionId, place.parent),
  name,
  startTime: time,
  endTime: Math.max(time, endTime),
  attributes: { "acs.session.id": sessionId },
  events: [],
  links: [],
  error: undefined,
});

const linkTo = (sessionId: string, place: string, relation: "spawned_by" | "subagent"): SpanLink => ({
  traceId: traceIdOf(sessionId),
  spanId: spanIdOf(sessionId, place),
  attributes: { "acs_trail.link": relation },
});

function stepSpans(event: StepEvent): Span[] {
  const name = SPAN_NAMES.get(event.method);
  if (event.place === undefined || (name === undefined && !event.failures?.length)) return [];
  const span = emptySpan(event, name ?? OUR_NAMES.failure, event.place, event.endTime);
  if (name === undefined) addStepIdentity(span, event);
  addStep(span, event);
  return [span];
}

function answerSpans(event: AnswerEvent): Span[] {
  // A step that has no span would leave this one without a parent.
  if (!SPAN_NAMES.has(event.method) && !event.failures?.length) return [];
  const span = emptySpan(event, OUR_NAMES.answer, event.place, event.endTime);
  addStepIdentity(span, event);
  addAnswer(span, event);
  return [span];
}

function failureSpan(event: FailureEvent, place: Place): Span {
  const span = emptySpan(event, OUR_NAMES.failure, place);
  addStepIdentity(span, event);
  addFailures(span, [event.failure], event.time);
  return span;
}

function closedSpan(event: ClosedEvent): Span {
  const { turnId, start, spawner } = event;
  const place = turnId === undefined ? { name: ROOT_SPAN } : { name: turnSpan(turnId), parent: ROOT_SPAN };
  const name = SPAN_NAMES.get(turnId === undefined ? SESSION_START : TURN_START) as string;
  const span = emptySpan(event, name, place, Math.max(event.endTime, start?.endTime ?? 0));
  addFailures(span, event.failures, event.time);
  if (start && start.outcome !== "rejected") addStep(span, start);
  if (turnId !== undefined) span.attributes["acs.turn.id"] = turnId;
  if (!event.ended) span.attributes["acs_trail.end_seen"] = false;
  if (spawner) span.links.push(linkTo(spawner.sessionId, spawner.span, "spawned_by"));
  return span;
}

function spawnedSpan(event: SpawnedEvent): Span {
  const span = emptySpan(event, OUR_NAMES.spawned, { name: `spawned:${event.key}`, parent: ROOT_SPAN });
  span.links.push(linkTo(event.spawner.sessionId, event.spawner.span, "spawned_by"));
  return span;
}

/** The root of a trace of its own: a forged request must not show up in the session that it names. */
function rejectedSpan(event: StepEvent | AnswerEvent): Span {
  const ids = sha256Hex(`guardian.rejected:${event.sessionId}\0${event.key}`);
  const reason = rejectionReason(event.answer);
  const attributes: SpanAttributes = {
    "guardian.rejected.claimed_session_id": event.sessionId,
    "guardian.rejected.reason": reason,
  };
  if (event.requestId !== undefined) attributes["guardian.rejected.claimed_request_id"] = event.requestId;
  if (event.answer?.errorCode !== undefined) attributes["guardian.rejected.error_code"] = event.answer.errorCode;
  return {
    traceId: ids.slice(0, 32),
    spanId: ids.slice(32, 48),
    name: OUR_NAMES.rejected,
    startTime: event.time,
    endTime: event.endTime,
    attributes,
    events: [],
    links: [],
    error: `rejected: ${reason}`,
  };
}

/** For spans under our own names, which do not tell the method. */
function addStepIdentity({ attributes }: Span, { requestId, method }: StepEvent | AnswerEvent | FailureEvent): void {
  if (requestId !== undefined) attributes["acs.request_id"] = requestId;
  if (method !== undefined) attributes["acs_trail.method"] = method;
}

function addStep(span: Span, step: StepEvent): void {
  if (step.requestId !== undefined) span.attributes["acs.request_id"] = step.requestId;
  if (step.request) addRequestAttributes(span.attributes, step.method, step.request);
  addAnswer(span, step);
  addFailures(span, step.failures, step.endTime);
  const child = step.method === SUBAGENT_START ? step.request?.details["acs.subagent.session_id"] : undefined;
  if (typeof child === "string") span.links.push(linkTo(child, ROOT_SPAN, "subagent"));
}

function addAnswer(span: Span, { method, answer, endTime, reportedIn }: StepEvent | AnswerEvent): void {
  if (reportedIn !== undefined) span.attributes["acs_trail.reported_in"] = reportedIn;
  if (answer?.dialect) span.attributes["acs_trail.dialect"] = answer.dialect.name;
  if (answer?.dialect?.verdict !== undefined) span.attributes["acs_trail.dialect_verdict"] = answer.dialect.verdict;
  if (answer?.ambiguous) span.attributes["acs_trail.answer_ambiguous"] = true;
  else if (answer?.decision && method !== PING) span.events.push(decisionSpanEvent(answer.decision, endTime));
  if (answer?.errorCode !== undefined) span.error = `error answer ${answer.errorCode}`;
}

function addFailures(span: Span, failures: Failure[] | undefined, time: number): void {
  if (failures === undefined) return;
  for (const failure of failures.slice(0, MAX_FAILURE_EVENTS)) {
    span.events.push(failureSpanEvent(failure, time));
    span.error ??= `decision failure: ${failure.class}`;
  }
}
