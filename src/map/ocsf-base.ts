import { sha256Hex } from "../acs/chain.js";
import type { SessionEvent } from "../model/event.js";
import type { Provenance, RequestSummary } from "../model/step.js";
import { type Activity, ocsfTable, PRODUCT } from "./tables.js";

/** Exported as `metadata.event_code`: the one field that tells our events apart. */
export type EventCode =
  | "step"
  | "decision"
  | "handshake"
  | "error_answer"
  | "ambiguous_answer"
  | "rejected_request"
  | "failure"
  | "finding"
  | "note"
  | "notice"
  | "checkpoint";

/** Members whose value is undefined are absent: serialise with `JSON.stringify`. */
export interface OcsfEvent {
  [member: string]: unknown;
  severity_id: number;
  metadata: { [member: string]: unknown; event_code: EventCode; profiles?: string[] };
  unmapped?: { acs: Record<string, unknown> };
}

/** What the OCSF events made from one of our events have in common. */
export interface Origin {
  uid: string;
  correlationUid?: string;
  tenantUid?: string;
}

export const INFORMATIONAL = 1;
const SEVERITIES = ["Unknown", "Informational", "Low", "Medium", "High", "Critical"];

/** 128 bits that identify something within a session. A session id holds no NUL. */
export const stableUid = (sessionId: string, name: string): string => sha256Hex(`${sessionId}\0${name}`).slice(0, 32);

export const originOf = (event: SessionEvent, requestId?: string, request?: RequestSummary): Origin => ({
  uid: stableUid(event.sessionId, event.key),
  correlationUid: requestId === undefined ? undefined : `${event.sessionId}:${requestId}`,
  tenantUid: request?.tenantId,
});

export function baseEvent(code: EventCode, origin: Origin, row: Activity, time: number, severity: number): OcsfEvent {
  const eventClass = ocsfTable.classes[row.class];
  return {
    time: Math.floor(time),
    class_uid: row.class,
    class_name: eventClass.name,
    category_uid: eventClass.category,
    category_name: eventClass.category_name,
    activity_id: row.activity.id,
    activity_name: row.activity.name,
    type_uid: row.class * 100 + row.activity.id,
    severity_id: severity,
    severity: SEVERITIES[severity],
    metadata: {
      uid: `${origin.uid}-${code}`,
      event_code: code,
      correlation_uid: origin.correlationUid,
      tenant_uid: origin.tenantUid,
      version: ocsfTable.ocsf_version,
      product: PRODUCT,
      profiles: eventClass.profiles,
    },
  };
}

/** OCSF demands a name or a uid on objects that a record may say nothing about. */
export const UNKNOWN = "unknown";

/** The agent as a user, a device or an endpoint. ACS names no host, so the agent stands where a class demands one. */
export const agentObject = (uid: string | undefined, name?: string) => ({
  uid,
  name: name ?? (uid === undefined ? UNKNOWN : undefined),
  type_id: 99,
  type: "AI Agent",
});

export const evidences = (sessionId: string, agentId: string | undefined, operation?: string) => [
  {
    ai_agent: agentId === undefined ? undefined : { uid: agentId },
    actor: { session: { uid: sessionId } },
    api: operation === undefined ? undefined : { operation },
  },
];

export function enrichments(provenance: Provenance[] | undefined): object[] | undefined {
  if (provenance === undefined) return undefined;
  const entries: object[] = [];
  for (const data of provenance) {
    entries.push({ name: "acs_provenance_origin", value: data.origin ?? "", data });
    if (data.source_id !== undefined) entries.push({ name: "acs_provenance_source_id", value: data.source_id, data });
  }
  return entries;
}
