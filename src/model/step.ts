import type { Decision, FailureClass, Posture, Reporter } from "../acs/protocol.js";

// What may leave the ledger about a step. Nothing here holds a prompt, an argument, an output or a raw command,
// every string is bounded and well formed, and credentials in free text are masked.

export type Detail = string | number | boolean | string[];

export interface Provenance {
  provenance_id?: string;
  origin?: string;
  source_id?: string;
  derived_from?: string[];
}

export interface RequestSummary {
  agentId?: string;
  agentName?: string;
  platform?: string;
  platformVersion?: string;
  environment?: string;
  tenantId?: string;
  userId?: string;
  /** The turn that the step belongs to; on turnStart and turnEnd, the turn that it opens or closes. */
  turnId?: string;
  tool?: string;
  /** The values that the tables in `mappings/` name for this method, by attribute name. */
  details: Record<string, Detail>;
  provenance?: Provenance[];
  /** How many provenance objects did not fit in the list. */
  provenanceOmitted?: number;
}

export interface PolicyReference {
  policy_id?: string;
  policy_version?: string;
  policy_name?: string;
  rule_id?: string;
}

/** A Guardian's verdict, under the names that ACS gives its members. Empty lists are left out. */
export interface DecisionSummary {
  decision: Decision;
  reasoning?: string;
  reason_codes?: string[];
  policy_references?: PolicyReference[];
  cited_provenance_ids?: string[];
  chain_hash?: string;
  /** Ours: the terms of an ask, without its question. */
  ask?: { timeout_disposition: "allow" | "deny"; timeout_seconds?: number; approver_type?: string };
  metadata?: {
    evaluator?: string;
    evaluator_version?: string;
    evaluation_duration_ms?: number;
    model_id?: string;
    confidence?: number;
  };
}

/** The terms of a ServerHello. */
export interface Terms {
  methodsEvaluated?: string[];
  timeoutMs?: number;
  timeoutMsByMethod?: [method: string, milliseconds: number][];
  posture: Posture;
  skewWindowMs?: number;
  profiles?: string[];
}

/** A decision failure, under the `acs.failure.*` names. */
export interface Failure {
  class: FailureClass;
  posture: Posture;
  reported_by: Reporter;
  detail?: string;
  error_code?: number;
  timeout_ms?: number;
  elapsed_ms?: number;
  payload_bytes?: number;
}

export type Outcome =
  "rejected" | "failed_open" | "failed_closed" | "violated" | "ungoverned" | "unresolved" | "decided";

export type Ran = "yes" | "no" | "unknown";

/** `unchecked`: the key or the algorithm is not available. */
export type SignatureStatus = "valid" | "invalid" | "missing" | "unchecked";
