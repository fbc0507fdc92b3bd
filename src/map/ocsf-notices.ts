import type { NoticeEvent } from "../model/event.js";
import { baseEvent, type OcsfEvent, stableUid } from "./ocsf-base.js";
import { detection } from "./ocsf-findings.js";
import { ocsfTable, PRODUCT } from "./tables.js";

const { activities, findings } = ocsfTable.ours;

/** An informational notice is a plain event. Any other is a Detection Finding, so that a SOC sees it. */
export function noticeEvent({ id, name, time, severity, message, sessionId, details }: NoticeEvent): OcsfEvent {
  const origin = { uid: stableUid("", `notice:${id}`) };
  const rating = findings[severity];
  const unmapped = { acs: { session_id: sessionId, notice: name, details } };
  if (severity === "informational") {
    return {
      ...baseEvent("notice", origin, activities.notice, time, rating.severity),
      app: PRODUCT,
      message,
      unmapped,
    };
  }
  const wording = { title: `acs-trail alarm: ${name}`, desc: message, types: [name] };
  return { ...detection("notice", origin, time, rating, wording), unmapped };
}
