import { FAILURE_CLASSES } from "../protocol.js";
import { count, dateTime, hash, strings, uri, uuid } from "./formats.js";
import {
  compositionMembers,
  digest,
  intent,
  knowledgeSourceType,
  memoryScope,
  provenance,
  provenanceSummary,
  strictness,
  user,
} from "./parts.js";
import { anyObject, anything, arrayOf, boolean, mapOf, number, object, oneOf, type Shape, string } from "./shape.js";

const datum = object({ required: { value: anything }, optional: { provenance } });
const content = arrayOf(
  object({ required: { type: oneOf("text", "image", "audio", "file"), value: anything }, optional: { provenance } }),
  { nonEmpty: true },
);
const textSummary = object({ required: { value: string, provenance } });
const memoryStore = object({ optional: { name: string, scope: memoryScope } });
const tool = object({ required: { name: string }, optional: { version: string, provider: string } });
const stepIds = arrayOf(string, { nonEmpty: true });

/** The payload of each hook, by its method less `steps/`. */
export const HOOK_PAYLOADS: Record<string, Shape> = {
  sessionStart: object({
    optional: { user_identity: user, policy_mode: strictness, intent, platform_context: anyObject },
  }),
  agentTrigger: object({
    required: { trigger_type: oneOf("user_message", "scheduled", "external_event", "a2a_inbound", "system") },
    optional: { trigger_source: anyObject, intent },
  }),
  turnStart: object({
    required: {
      turn_id: string,
      triggered_by: oneOf(
        "user_message",
        "auto_continuation",
        "agent_loop",
        "subagent_return",
        "scheduled",
        "external_event",
      ),
    },
    optional: { parent_turn_id: string, expected_inputs: strings },
  }),
  userMessage: object({ required: { content } }),
  agentResponse: object({ required: { content }, optional: { reasoning: string } }),
  knowledgeRetrieval: object({
    required: {
      query: object({ required: { value: string }, optional: { provenance } }),
      results: arrayOf(
        object({ required: { value: anything }, optional: { source_id: string, score: number, provenance } }),
      ),
    },
    optional: { source: object({ optional: { name: string, type: knowledgeSourceType, version: string } }) },
  }),
  memoryContextRetrieval: object({
    required: {
      results: arrayOf(
        object({ required: { value: anything }, optional: { memory_id: string, stored_at: dateTime, provenance } }),
      ),
    },
    optional: { query: object({ optional: { value: string, provenance } }), memory_store: memoryStore },
  }),
  memoryStore: object({
    required: { content: datum },
    optional: {
      memory_id: string,
      memory_store: memoryStore,
      operation: oneOf("create", "update", "delete"),
      metadata: anyObject,
    },
  }),
  toolCallRequest: object({
    required: { tool, arguments: mapOf(datum) },
    optional: {
      operation: string,
      capability: string,
      raw_command: string,
      intent: object({ optional: { description: string, goal: string } }),
    },
  }),
  toolCallResult: object({
    required: { tool, exit_status: oneOf("success", "failure", "timeout", "blocked"), outputs: arrayOf(datum) },
    optional: { operation: string, request_id_ref: uuid, duration_ms: count },
  }),
  preCompact: object({
    required: {
      entries_to_compact: stepIds,
      triggered_by: oneOf("size_threshold", "manual", "agent_initiated", "framework_initiated"),
    },
    optional: {
      pre_compact_provenance_summary: provenanceSummary,
      estimated_input_tokens: count,
      target_summary_tokens: count,
    },
  }),
  postCompact: object({
    required: {
      summary: textSummary,
      entries_compacted: stepIds,
      pre_compact_chain_hash: hash,
      post_compact_chain_hash: hash,
    },
    optional: { lineage_depth_after: count },
  }),
  subagentStart: object({
    required: {
      subagent_session_id: uuid,
      parent_session_id: uuid,
      parent_step_id: string,
      intent_derivation: oneOf("inherit_full", "inherit_subset", "derived_from_parent", "fresh"),
    },
    optional: {
      subagent_intent: intent,
      subagent_descriptor: object({ optional: { agent_id: string, agent_name: string, model_id: string } }),
    },
  }),
  subagentStop: object({
    required: {
      subagent_session_id: uuid,
      outcome: oneOf("completed", "failed", "cancelled", "timeout", "denied_at_spawn"),
    },
    optional: {
      final_chain_hash: hash,
      summary: object({ required: { value: anything, provenance } }),
      subagent_step_count: count,
    },
  }),
  skillRegister: object({
    required: {
      skill_id: string,
      definition: object({ required: { digest }, optional: { ref: uri, body: string } }),
      declared_capabilities: strings,
    },
    optional: {
      skill: object({ optional: { name: string, version: string, provider: string } }),
      composition: object({ optional: compositionMembers }),
      registration_provenance: provenance,
    },
  }),
  skillLoad: object({
    required: {
      skill_id: string,
      digest,
      load_trigger: oneOf("user", "agent_decision", "skill_composition", "system"),
      load_path: arrayOf(object({ required: { skill_id: string }, optional: { step_id: string } }), { nonEmpty: true }),
    },
    optional: {
      registration_ref: string,
      parent_step_id: string,
      digest_verified: boolean,
      declared_capabilities: strings,
    },
  }),
  skillUnload: object({
    required: { skill_id: string, reason: oneOf("session_end", "explicit_unload", "replaced", "error") },
    optional: { replaced_by: string },
  }),
  turnEnd: object({
    required: { turn_id: string, outcome: oneOf("completed", "deferred", "error", "interrupted", "denied_at_start") },
    optional: { step_count: count, tool_call_count: count, summary: textSummary },
  }),
  sessionEnd: object({
    required: { reason: oneOf("completed", "cancelled", "error", "timeout", "abandoned") },
    optional: {
      summary: object({
        optional: {
          outcome: string,
          step_count: count,
          errors: strings,
          decision_failures: mapOf(count, oneOf(...FAILURE_CLASSES)),
        },
      }),
      final_chain_hash: string,
    },
  }),
};
