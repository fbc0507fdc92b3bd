import { type Ocsf, type TextItem, textItem } from "../items.js";

/** Azure cuts a value at 64 KB without a word. Half of that leaves room for its own way of encoding and counting. */
const MAX_VALUE_BYTES = 32_000;

/**
 * The rows of dashboards/sentinel/template.json. An event is one row, with itself in `Ocsf`. One that is too large
 * for a value is several rows, whose `OcsfPart`s in the order of `Part` give its JSON text.
 */
export function toRows(event: Ocsf): TextItem[] {
  const acs = event.unmapped?.acs ?? {};
  const time = new Date(event.time).toISOString();
  const columns = {
    TimeGenerated: time,
    // Azure replaces a TimeGenerated that is more than two days old, as after an outage.
    EventTime: time,
    EventUid: event.metadata.uid,
    EventCode: event.metadata.event_code,
    ClassUid: event.class_uid,
    SeverityId: event.severity_id,
    IsAlert: event.is_alert ?? false,
    AgentId: event.actor?.user?.uid ?? event.evidences?.[0]?.ai_agent?.uid,
    SessionId: acs.session_id,
    RequestId: acs.request_id,
    Method: acs.method,
    Tool: acs.tool,
    Decision: acs.decision,
    Outcome: acs.outcome,
    Rule: acs.rule,
  };
  const text = JSON.stringify(event);
  if (Buffer.byteLength(text) <= MAX_VALUE_BYTES) {
    return [textItem(`${JSON.stringify(columns).slice(0, -1)},"Part":1,"Parts":1,"Ocsf":${text}}`)];
  }
  return split(Buffer.from(text)).map((OcsfPart, at, { length: Parts }) =>
    textItem(JSON.stringify({ ...columns, Part: at + 1, Parts, OcsfPart })),
  );
}

const isContinuation = (byte = 0) => (byte & 0xc0) === 0x80;

function split(utf8: Buffer): string[] {
  const parts: string[] = [];
  for (let start = 0, end = 0; start < utf8.length; start = end) {
    end = start + MAX_VALUE_BYTES;
    while (isContinuation(utf8[end])) end--;
    parts.push(utf8.toString("utf8", start, end));
  }
  return parts;
}
