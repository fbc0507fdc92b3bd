import type { Posture } from "../acs/protocol.js";
import type { Agent } from "./agent.js";
import * as decision from "./decision-incidents.js";
import * as evidence from "./evidence-incidents.js";
import * as failure from "./failure-incidents.js";
import { block, denyCall, run, unreachableGuardian } from "./scenes.js";

/** No incident takes more chained steps than this. */
export const MOST_INCIDENT_STEPS = 4;

export interface Incident {
  /** Plays the incident within an otherwise clean session, and returns the id of the request to look at. */
  plant(agent: Agent): string;
  /** The session's posture, where the story depends on it. */
  posture?: Posture;
  /** Why some traffic cannot show the incident. */
  needs?: "signatures" | "native records";
  /** The incident comes last, and the log stops there, in the middle of a turn. */
  endsLog?: boolean;
  /** Takes the place of the handshake. */
  opening?(agent: Agent): void;
  /** A method that the ServerHello leaves out. */
  unevaluated?: string;
  /** Only an agent that tracks provenance can show it. */
  withProvenance?: true;
}

export const INCIDENTS = {
  tampered_decision: { plant: evidence.tamperedDecision, needs: "signatures" },
  removed_step: { plant: evidence.removedStep },
  head_conflict: { plant: evidence.headConflict, needs: "native records" },
  truncated_session: { plant: (agent) => agent.lastStepId, endsLog: true },
  rejected_replay: { plant: evidence.rejectedReplay },
  forged_request: { plant: evidence.forgedRequest, needs: "signatures" },
  guardian_restart: { plant: evidence.guardianRestart },
  unreadable_record: { plant: evidence.unreadableRecord },

  fail_open: { plant: unreachableGuardian, posture: "fail_open", needs: "native records" },
  fail_closed: { plant: unreachableGuardian, posture: "fail_closed" },
  late_decision: { plant: failure.lateDecision, posture: "fail_open" },
  decision_not_applied: { plant: failure.decisionNotApplied, posture: "fail_open", needs: "native records" },
  unanswered_request: { plant: failure.unansweredRequest },
  guardian_error: { plant: failure.guardianError, posture: "fail_closed" },
  failures_underreported: { plant: failure.concealedFailure, posture: "fail_closed" },
  ping_masks_failure: { plant: failure.pingBetweenFailures, posture: "fail_closed" },
  unguarded_session: {
    opening: failure.failedHandshake,
    plant: (agent) => agent.handshakeId,
    posture: "fail_open",
    needs: "native records",
  },

  denied_call: { plant: (agent) => block(agent, denyCall(agent)) },
  deny_violated: { plant: (agent) => run(agent, denyCall(agent)) },
  approval_input_changed: { plant: decision.changedAfterApproval },
  weak_approval: { plant: decision.askThatAllows },
  invalid_modification: { plant: decision.invalidModification },
  replay: { plant: decision.decidedReplay },
  repeated_nonce: { plant: decision.repeatedNonce },
  clock_skew: { plant: decision.staleRequest, needs: "native records" },
  result_without_request: { plant: decision.resultWithoutRequest },
  unevaluated_method: { plant: decision.unevaluatedStep, unevaluated: decision.UNEVALUATED_METHOD },
  skill_digest_mismatch: { plant: decision.swappedSkill },
  compaction_laundering: { plant: decision.launderedSummary, withProvenance: true },
  rule_of_two: { plant: decision.ruleOfTwo, withProvenance: true },
} satisfies Record<string, Incident>;

export type IncidentName = keyof typeof INCIDENTS;
export const INCIDENT_NAMES = Object.keys(INCIDENTS) as IncidentName[];

export interface PlantedIncident {
  name: IncidentName;
  sessionId: string;
  requestId: string;
}
