import { TOOL_CALL_REQUEST, TOOL_CALL_RESULT } from "../acs/protocol.js";
import type { DecisionSummary, Failure, PolicyReference } from "../model/step.js";
import { baseEvent, enrichments, evidences, type OcsfEvent, type Origin } from "./ocsf-base.js";
import { aboutExchange, addClassObjects, type Exchange } from "./ocsf-steps.js";
import { ocsfTable } from "./tables.js";

export interface OcsfOptions {
  /** The class that records an allow. Every other decision is a Detection Finding. */
  allowClass: 6002 | 2004;
  /** The console's public address, ending in a slash. With it, events link to their steps. */
  consoleUrl?: string;
}

const { activities } = ocsfTable.ours;

export function decisionEvent(
  event: Exchange,
  verdict: DecisionSummary,
  origin: Origin,
  options: OcsfOptions,
): OcsfEvent {
  const { decision } = verdict;
  const row = ocsfTable.decisions[decision];
  const late = lateness(event.failures);

  const acs = aboutExchange(event);
  acs.decision = decision;
  acs.reasoning = verdict.reasoning;
  acs.reason_codes = verdict.reason_codes;
  acs.policy_references = verdict.policy_references;
  acs.cited_provenance_ids = verdict.cited_provenance_ids;
  acs.chain_hash = verdict.chain_hash;
  acs.metadata = verdict.metadata;
  acs.ask = verdict.ask;
  acs.failure = late && {
    class: late.class,
    posture: late.posture,
    timeout_ms: late.timeout_ms,
    elapsed_ms: late.elapsed_ms,
    payload_bytes: late.payload_bytes,
  };

  if (decision === "allow" && options.allowClass === activities.allow.class) {
    const ocsf = baseEvent("decision", origin, activities.allow, event.endTime, row.severity);
    addClassObjects(ocsf, activities.allow, event);
    ocsf.unmapped = { acs };
    return ocsf;
  }

  const tool = event.request?.tool;
  const isToolHook = event.method === TOOL_CALL_REQUEST || event.method === TOOL_CALL_RESULT;
  const ocsf = baseEvent("decision", origin, activities.raised, event.endTime, row.severity);
  ocsf.action_id = row.action_id;
  ocsf.action = row.action;
  ocsf.disposition_id = row.disposition_id;
  ocsf.disposition = row.disposition;
  ocsf.is_alert = row.alert || (late?.posture === "fail_open" && decision !== "allow");
  ocsf.finding_info = {
    uid: origin.correlationUid,
    title: `Guardian decision: ${decision} on ${tool ?? event.method ?? "a step"}`,
    desc: verdict.reasoning,
    types: late && [ocsfTable.late_decision_types[late.posture]],
  };
  ocsf.evidences = evidences(event.sessionId, event.request?.agentId ?? event.agentId, isToolHook ? tool : undefined);
  ocsf.authorizations = verdict.policy_references?.map(authorization);
  ocsf.enrichments = enrichments(event.request?.provenance);
  ocsf.unmapped = { acs };
  return ocsf;
}

/** ACS takes lateness from the Guardian's own clock and posture, so its report comes before the agent's. */
function lateness(failures: Failure[] | undefined): Failure | undefined {
  const timeouts = failures?.filter((failure) => failure.class === "timeout");
  return timeouts?.find((failure) => failure.reported_by === "guardian") ?? timeouts?.[0];
}

const authorization = ({ policy_id: uid, policy_version: version, policy_name: name }: PolicyReference) =>
  uid === undefined && name === undefined ? {} : { policy: { uid, version, name } };
