import { count, nonEmptyString, strings } from "./formats.js";
import { arrayOf, mapOf, missing, object, oneOf, string } from "./shape.js";

const origin = oneOf("user_input", "system", "tool_output", "retrieved", "agent_generated", "a2a_inbound", "external");

export const provenance = object({
  required: { provenance_id: string, origin },
  optional: { source_id: nonEmptyString, derived_from: strings },
});

export const provenanceSummary = object({
  optional: {
    origins_seen: arrayOf(origin, { distinct: true }),
    entry_count: count,
    entry_count_by_origin: mapOf(count),
    earliest_step_id_by_origin: mapOf(string),
    max_lineage_depth: count,
  },
});

export const strictness = oneOf("strict", "moderate", "permissive");
export const capability = object({ optional: { tool: string, operation: string, resource: string } });

export const intent = object({
  optional: { raw: string, parsed: arrayOf(capability), parser_provenance: provenance, scope_mode: strictness },
  rule: (value) => (value.parsed === undefined ? undefined : missing(value, ["parser_provenance"])),
});

export const user = object({ optional: { user_id: string, roles: strings, authentication_method: string } });
export const digest = object({ required: { algorithm: oneOf("sha-256", "sha-512"), value: string } });
export const memoryScope = oneOf("session", "user", "tenant", "global");
export const knowledgeSourceType = oneOf("vector_db", "search_index", "knowledge_base", "web_search", "other");
export const approverType = oneOf("human", "agent", "service");

/** What a skill is made of. */
export const compositionMembers = {
  tools: strings,
  mcp_servers: strings,
  a2a_peers: strings,
  models: strings,
  composed_skills: strings,
};

export const signatureAlgorithm = oneOf(
  "HMAC-SHA256",
  "ECDSA-P256",
  "RSA-PSS-SHA256",
  "ML-DSA-44",
  "ML-DSA-65",
  "ML-DSA-87",
  "SLH-DSA-128s",
  "SLH-DSA-128f",
  "ML-DSA-65+ECDSA-P256",
  "ML-DSA-65+RSA-PSS-SHA256",
);

export const signature = object({ required: { algorithm: signatureAlgorithm, value: string, key_id: string } });
