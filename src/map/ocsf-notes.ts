import type { NoteEvent } from "../model/event.js";
import { baseEvent, evidences, INFORMATIONAL, type OcsfEvent, originOf, UNKNOWN } from "./ocsf-base.js";
import { detection } from "./ocsf-findings.js";
import { ocsfTable } from "./tables.js";

const { activities, ratings } = ocsfTable.ours;

export function noteEvent(event: NoteEvent): OcsfEvent {
  const { sessionId, requestId, agentId, method, tool, outcome, ran, format, name, detail, time } = event;
  const origin = originOf(event, requestId);
  const note = { format, name, detail };
  const unmapped = { acs: { session_id: sessionId, request_id: requestId, method, tool, outcome, ran, note } };
  if (outcome !== "violated") {
    const app = agentId === undefined ? { name: UNKNOWN } : { uid: agentId };
    return { ...baseEvent("note", origin, activities.note, time, INFORMATIONAL), app, unmapped };
  }
  return {
    ...detection("note", origin, time, ratings.violation_note, {
      title: `A log says that ${tool ?? method ?? "a step"} ran against its verdict`,
      desc: undefined,
      types: ["violation_reported"],
    }),
    evidences: evidences(sessionId, agentId, tool),
    unmapped,
  };
}
