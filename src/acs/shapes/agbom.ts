import { count, dateTime, hash, strings, uri, version } from "./formats.js";
import { compositionMembers, digest, knowledgeSourceType, memoryScope, provenance } from "./parts.js";
import { anyObject, arrayOf, exactlyOneOf, object, oneOf, requiredBy, string } from "./shape.js";

const REQUIRED_BY_COMPONENT_TYPE = {
  model: ["name", "version", "provider", "endpoint", "model_fields"],
  mcp_server: ["name", "version", "endpoint", "mcp_server_fields"],
  a2a_peer: ["endpoint", "a2a_peer_fields"],
  tool: ["name", "version", "provider", "tool_fields"],
  knowledge_source: ["name", "knowledge_source_fields"],
  memory_store: ["name", "memory_store_fields"],
  agent_capability: ["name", "agent_capability_fields"],
  skill: ["name", "skill_fields"],
};

const component = object({
  required: { id: string, type: oneOf(...Object.keys(REQUIRED_BY_COMPONENT_TYPE)) },
  optional: {
    name: string,
    version: string,
    provider: string,
    endpoint: uri,
    registration_provenance: provenance,
    model_fields: object({ required: { context_window: count }, optional: { args: anyObject } }),
    mcp_server_fields: object({ required: { tools: strings } }),
    a2a_peer_fields: object({ required: { protocol_version: string }, optional: { agent_card_ref: uri } }),
    tool_fields: object({ required: { capability: string } }),
    knowledge_source_fields: object({ required: { source_type: knowledgeSourceType }, optional: { schema_ref: uri } }),
    memory_store_fields: object({
      required: { scope: memoryScope, store_type: string },
      optional: { path: uri, window_size: count },
    }),
    agent_capability_fields: object({
      required: { description: string },
      optional: { tools: strings, mcp_servers: strings, a2a_peers: strings },
    }),
    skill_fields: object({
      required: { description: string, definition: object({ required: { ref: uri, digest } }) },
      optional: { declared_capabilities: strings, ...compositionMembers },
    }),
  },
  rule: requiredBy("type", REQUIRED_BY_COMPONENT_TYPE),
});

const document = object({
  required: {
    agbom_version: version,
    agent: object({
      required: { agent_id: string },
      optional: { name: string, version: string, vendor: string, description: string },
    }),
    components: arrayOf(component),
  },
  optional: { generated_at: dateTime, agbom_hash: hash },
});

const diff = object({
  optional: {
    added: arrayOf(component),
    removed: arrayOf(object({ required: { id: string, type: string } })),
    changed: arrayOf(object({ required: { id: string, type: string, before: component, after: component } })),
  },
  rule: ({ added, removed, changed }) =>
    added === undefined && removed === undefined && changed === undefined
      ? [": expected added, removed or changed"]
      : undefined,
});

export const agbomSnapshot = object({
  required: { agbom: document },
  optional: { trigger: oneOf("session_start", "renegotiation", "policy_request") },
});

export const agbomChanged = object({
  optional: {
    diff,
    full_snapshot: document,
    reason: oneOf(
      "component_added",
      "component_removed",
      "component_upgraded",
      "configuration_changed",
      "discovery",
      "user_action",
      "policy_action",
    ),
    trigger_step_id: string,
  },
  rule: exactlyOneOf("diff", "full_snapshot"),
});
