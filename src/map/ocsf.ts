import { HELLO, PING } from "../acs/protocol.js";
import type { Event, SessionEvent } from "../model/event.js";
import { type OcsfEvent, originOf } from "./ocsf-base.js";
import { checkpointEvent } from "./ocsf-checkpoint.js";
import { decisionEvent, type OcsfOptions } from "./ocsf-decisions.js";
import { ambiguousAnswerEvent, failureEvent, findingEvent, rejectedEvent } from "./ocsf-findings.js";
import { addConsoleLink } from "./ocsf-link.js";
import { noteEvent } from "./ocsf-notes.js";
import { noticeEvent } from "./ocsf-notices.js";
import { addSource } from "./ocsf-source.js";
import { type Exchange, errorAnswerEvent, handshakeEvent, stepEvent } from "./ocsf-steps.js";

export type { OcsfOptions };

/** The OCSF events for one of ours, ready for `JSON.stringify`. The same event always gives the same result. */
export function toOcsf(event: Event, options: OcsfOptions): OcsfEvent[] {
  if (event.kind === "checkpoint") return [checkpointEvent(event)];
  if (event.kind === "notice") return [noticeEvent(event)];
  const { withoutCodes, content } = event.view ?? {};
  const all = sessionEvents(event, options);
  const kept = withoutCodes ? all.filter(({ metadata }) => !withoutCodes.includes(metadata.event_code)) : all;
  for (const ocsf of kept) addSource(ocsf, event);
  if (options.consoleUrl !== undefined) for (const ocsf of kept) addConsoleLink(ocsf, event, options.consoleUrl);
  // Once is enough: a step and its decision share a correlation uid.
  if (content && kept[0]?.unmapped) kept[0].unmapped.acs.content = content;
  return kept;
}

function sessionEvents(event: SessionEvent, options: OcsfOptions): OcsfEvent[] {
  switch (event.kind) {
    case "step":
      // With no request, all that is known is in the step's failure events.
      return event.request === undefined ? [] : exchangeEvents(event, options);
    case "answer":
      return exchangeEvents(event, options);
    case "failure":
      return [failureEvent(event)];
    case "finding":
      return [findingEvent(event)];
    case "note":
      return [noteEvent(event)];
    case "closed":
    case "spawned":
      return [];
  }
}

function exchangeEvents(event: Exchange, options: OcsfOptions): OcsfEvent[] {
  if (event.outcome === "rejected") return [rejectedEvent(event)];
  const { method, request, answer } = event;
  // ACS requires a correlation uid even where the request has no id.
  const origin = originOf(event, event.requestId ?? event.key, request);
  const events: OcsfEvent[] = [];

  if (method === HELLO) {
    if (event.kind === "step" || answer?.terms) events.push(handshakeEvent(event, origin));
  } else if (method !== PING && event.kind === "step" && request) {
    events.push(stepEvent(event, request, origin));
  }

  if (answer?.ambiguous) events.push(ambiguousAnswerEvent(event, origin));
  else if (answer?.errorCode !== undefined) events.push(errorAnswerEvent(event, answer.errorCode, origin));
  else if (answer?.decision && method !== PING) events.push(decisionEvent(event, answer.decision, origin, options));
  return events;
}
