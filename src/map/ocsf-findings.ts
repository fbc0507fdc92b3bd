import type { FailureEvent, FindingEvent } from "../model/event.js";
import { isStanding } from "../model/standing.js";
import { baseEvent, type EventCode, evidences, type OcsfEvent, type Origin, originOf, stableUid } from "./ocsf-base.js";
import { aboutExchange, type Exchange } from "./ocsf-steps.js";
import { isAboutRejection, rejectionReason } from "./rejection.js";
import { ocsfTable, type Rating } from "./tables.js";

// Detection Findings that ACS has no mapping for. None has an action, a disposition or `unmapped.acs.decision`,
// so none can be counted as a Guardian's verdict.

const { activities, ratings, findings } = ocsfTable.ours;
const RULE = 1;
const NEW = 1;
const RESOLVED = 4;

interface Wording {
  title: string;
  desc: string | undefined;
  types: string[];
}

export function detection(code: EventCode, origin: Origin, time: number, rating: Rating, wording: Wording): OcsfEvent {
  const ocsf = baseEvent(code, origin, activities.raised, time, rating.severity);
  ocsf.is_alert = rating.alert;
  ocsf.finding_info = { uid: `${origin.uid}-${code}`, ...wording };
  return ocsf;
}

export function failureEvent(event: FailureEvent): OcsfEvent {
  const { failure } = event;
  // The outcome also weighs the other party's report, which may be the one that says the step ran.
  const open = failure.posture === "fail_open" || event.outcome === "failed_open";
  const rating = open ? ratings[event.decision === "deny" ? "fail_open_over_deny" : "fail_open"] : ratings.fail_closed;
  const subject = event.tool ?? event.method ?? "a step";
  return {
    ...detection("failure", originOf(event, event.requestId), event.time, rating, {
      title: `Decision failure (${failure.class}) on ${subject}: failed ${open ? "open" : "closed"}`,
      desc: failure.detail,
      types: [open ? "decision_failure_fail_open" : "decision_failure_fail_closed"],
    }),
    evidences: evidences(event.sessionId, event.agentId, event.tool),
    unmapped: {
      acs: {
        session_id: event.sessionId,
        request_id: event.requestId,
        method: event.method,
        tool: event.tool,
        outcome: event.outcome,
        ran: event.ran,
        voided_decision: event.decision,
        failure,
      },
    },
  };
}

/** Anyone can send a request with any ids, so none of them goes where a search for the session or agent looks. */
export const rejectedEvent = (event: Exchange): OcsfEvent => ({
  ...detection("rejected_request", originOf(event), event.endTime, ratings.rejected_request, {
    title: `Request rejected before trust: ${rejectionReason(event.answer)}`,
    desc: "The Guardian refused this request before trusting it. Its ids are the sender's claims.",
    types: ["rejected_request"],
  }),
  unmapped: {
    acs: {
      outcome: event.outcome,
      signature: event.signature,
      reported_in: event.reportedIn,
      dialect: event.answer?.dialect,
      deviations: event.deviations?.length ? event.deviations : undefined,
      rejected: {
        claimed_session_id: event.sessionId,
        claimed_request_id: event.requestId,
        claimed_agent_id: event.request?.agentId,
        claimed_method: event.method,
        reason: rejectionReason(event.answer),
        error_code: event.answer?.errorCode,
      },
    },
  },
});

export const ambiguousAnswerEvent = (event: Exchange, origin: Origin): OcsfEvent => ({
  ...detection("ambiguous_answer", origin, event.endTime, ratings.ambiguous_answer, {
    title: `Ambiguous answer on ${event.request?.tool ?? event.method ?? "a step"}`,
    desc: "The record has duplicate keys, so readers can disagree on the verdict.",
    types: ["ambiguous_answer"],
  }),
  evidences: evidences(event.sessionId, event.request?.agentId ?? event.agentId, event.request?.tool),
  unmapped: { acs: aboutExchange(event) },
});

export function findingEvent(event: FindingEvent): OcsfEvent {
  const { finding, change, sessionId } = event;
  const rating = findings[finding.severity];
  const retracted = change === "retracted";
  const claimed = isAboutRejection(event);
  // Which session first shows a standing finding is chance, so its ids do not derive from one.
  const scope = isStanding(finding.episode) ? "" : sessionId;
  const origin = { ...originOf(event, claimed ? undefined : finding.requestId), uid: stableUid(scope, event.key) };
  const ids = claimed
    ? { rejected: { claimed_session_id: sessionId, claimed_request_id: finding.requestId } }
    : { session_id: sessionId, request_id: finding.requestId };
  return {
    ...baseEvent("finding", origin, activities[change], event.time, rating.severity),
    is_alert: rating.alert && (change === "raised" || event.escalated === true),
    // An update leaves the status to whoever is working on the finding.
    status_id: retracted ? RESOLVED : change === "raised" ? NEW : undefined,
    count: finding.count,
    finding_info: {
      uid: stableUid(scope, `finding\0${finding.rule}\0${finding.episode}`),
      title: finding.title,
      desc: finding.description,
      types: [finding.rule],
      analytic: { name: finding.rule, type_id: RULE },
      first_seen_time: Math.floor(finding.time),
    },
    remediation: { desc: finding.advice },
    evidences: claimed ? undefined : evidences(sessionId, event.agentId),
    unmapped: { acs: { ...ids, rule: finding.rule } },
  };
}
