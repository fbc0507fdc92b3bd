import type { JsonObject } from "../acs/json.js";
import type { Decision } from "../acs/protocol.js";
import type { Random } from "./random.js";
import type { Answer } from "./session-builder.js";

/** Of the steps that may be refused, which makes it about a tenth of all. */
export const NON_ALLOW_SHARE = 0.115;

export type Objection = Exclude<Decision, "allow">;

/** Rule and reasoning. The rule's name is also the reason code. */
const RULES: Record<Objection, [string, string][]> = {
  deny: [
    ["outside_declared_intent", "The step is outside the intent declared for this session."],
    ["untrusted_input", "The step derives from content that came from an untrusted source."],
    ["restricted_resource", "The step touches a resource that this agent may not use."],
  ],
  modify: [
    ["personal_data", "Personal data was removed."],
    ["credential_in_content", "A credential was removed."],
  ],
  ask: [["approval_required", "This action needs approval in this environment."]],
  defer: [["change_ticket_pending", "The change ticket for this action is not yet approved."]],
};

const policyReference = (policy: string, rule: string) => ({
  policy_id: policy,
  policy_version: "2027.01",
  policy_name: `${policy} policy`,
  rule_id: rule,
});

/** A decision with the grounds that a Guardian would give. */
export function verdict(random: Random, decision: Decision, details?: JsonObject, latencyMs?: number): Answer {
  const duration = latencyMs ?? random.skewed(2, 80);
  const metadata: JsonObject = { evaluator: "deterministic", evaluation_duration_ms: duration - 1 };
  const result: JsonObject = { metadata };
  if (decision !== "allow") {
    const [rule, reasoning] = random.pick(RULES[decision]);
    result.reasoning = reasoning;
    result.reason_codes = [rule];
    result.policy_references = [policyReference(decision === "modify" ? "data-protection" : "least-privilege", rule)];
    if (random.chance(0.3)) {
      metadata.evaluator = "composite";
      metadata.model_id = "example-guard";
      metadata.confidence = random.integer(70, 99) / 100;
    }
  } else if (random.chance(0.15)) result.policy_references = [policyReference("baseline", "allow_listed")];
  return { decision, result: Object.assign(result, details), latencyMs: duration };
}
