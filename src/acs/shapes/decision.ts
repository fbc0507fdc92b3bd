import { DECISIONS } from "../protocol.js";
import { count, hash, nonEmptyString, strings, uri, uuid, version } from "./formats.js";
import { approverType, capability, provenance, signature } from "./parts.js";
import { anyObject, arrayOf, integerFrom, object, oneOf, requiredBy, satisfying, string } from "./shape.js";

const modifications = object({
  optional: {
    modified_content: string,
    redactions: arrayOf(object({ required: { path: string }, optional: { replacement: string } })),
    parameter_overrides: anyObject,
  },
  rule: (value) => {
    const replaces = value.modified_content !== undefined;
    const edits = value.redactions !== undefined || value.parameter_overrides !== undefined;
    return replaces === edits ? [": expected either modified_content, or redactions and overrides"] : undefined;
  },
});

const askDetails = object({
  required: {
    approver: object({
      required: { type: approverType, id: string },
      optional: { endpoint: uri, auth: object({ optional: { method: oneOf("bearer", "mtls") } }) },
    }),
    question: string,
    timeout_seconds: integerFrom(1),
  },
  optional: {
    context: string,
    options: strings,
    timeout_disposition: oneOf("allow", "deny"),
    intent_extension: object({
      required: { capabilities: arrayOf(capability, { nonEmpty: true }), scope: oneOf("this_request", "session") },
      optional: { provenance },
    }),
  },
});

const deferDetails = object({
  required: {
    reason: oneOf("insufficient_context", "conflicting_policies", "low_confidence", "pending_dependency"),
    resolution_method: oneOf("additional_context", "human_approval", "timeout"),
    resolution_timeout_ms: count,
  },
  optional: { timeout_decision: oneOf("deny", "ask"), required_context: strings },
});

const policyReference = object({
  optional: {
    policy_id: nonEmptyString,
    policy_version: nonEmptyString,
    policy_name: nonEmptyString,
    rule_id: nonEmptyString,
  },
});

const evaluation = object({
  optional: {
    evaluator: oneOf("deterministic", "agent", "composite"),
    evaluator_version: string,
    evaluation_duration_ms: count,
    model_id: string,
    confidence: satisfying("a number from 0 to 1", (value) => typeof value === "number" && value >= 0 && value <= 1),
  },
});

const distinctStrings = arrayOf(string, { distinct: true });

export const decisionResult = object({
  required: { type: oneOf("final"), acs_version: version, request_id: uuid, decision: oneOf(...DECISIONS) },
  optional: {
    reasoning: string,
    reason_codes: distinctStrings,
    cited_provenance_ids: distinctStrings,
    policy_references: arrayOf(policyReference),
    policy_data: anyObject,
    modifications,
    ask_details: askDetails,
    defer_details: deferDetails,
    payload: anyObject,
    chain_hash: hash,
    signature,
    metadata: evaluation,
  },
  rule: requiredBy("decision", {
    deny: ["reasoning"],
    modify: ["reasoning", "modifications"],
    ask: ["reasoning", "ask_details"],
    defer: ["reasoning", "defer_details"],
  }),
});
