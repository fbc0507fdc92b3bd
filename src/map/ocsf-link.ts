import { isObject } from "../acs/json.js";
import type { SessionEvent } from "../model/event.js";
import type { EventCode, OcsfEvent } from "./ocsf-base.js";

/** Not a rejected request: its ids are claims, and would lead an analyst to a session that it has no part in. */
const LINKED: EventCode[] = ["finding", "failure", "decision", "ambiguous_answer"];

/** The console's page for a session, or for one of its steps. */
export function consoleLink(consoleUrl: string, sessionId: string, requestId?: string): string {
  // A browser drops "." and ".." from a path, however they are encoded.
  const inPath = !/^\.\.?$/.test(sessionId);
  const query = new URLSearchParams({ ...(!inPath && { id: sessionId }), ...(requestId && { step: requestId }) });
  return `${consoleUrl}sessions/${inPath ? encodeURIComponent(sessionId) : "-"}${query.size > 0 ? `?${query}` : ""}`;
}

export function addConsoleLink(ocsf: OcsfEvent, event: SessionEvent, consoleUrl: string): void {
  if (!LINKED.includes(ocsf.metadata.event_code)) return;
  const { requestId } = event.kind === "finding" ? event.finding : "requestId" in event ? event : {};
  const url = consoleLink(consoleUrl, event.sessionId, requestId);
  if (isObject(ocsf.finding_info)) ocsf.finding_info.src_url = url;
  else {
    const earlier = Array.isArray(ocsf.enrichments) ? ocsf.enrichments : [];
    ocsf.enrichments = [...earlier, { name: "acs_trail_console", value: url, src_url: url, data: {} }];
  }
}
