import { HMAC_ALGORITHM } from "../acs/hmac.js";
import type { JsonObject } from "../acs/json.js";
import { ACS_WIRE_VERSION, type Decision, PING, type Posture } from "../acs/protocol.js";
import { HOOK_PAYLOADS } from "../acs/shapes/hooks.js";

export const MCP_VERSION = "2025-06-18";
export const MCP_TOOL_CALLS = ["protocols/MCP/tools/call", `wrapped:mcp-${MCP_VERSION}/tools/call`];

/** Every method that simulated agents send after the handshake. */
export const METHODS = [
  ...Object.keys(HOOK_PAYLOADS).map((hook) => `steps/${hook}`),
  "agbom/snapshot",
  "agbom/changed",
  PING,
  ...MCP_TOOL_CALLS,
];

export const clientHello = (): JsonObject => ({
  acs_versions_supported: [ACS_WIRE_VERSION],
  methods_implemented: [...METHODS],
  transports_supported: ["https"],
  provenance_producer: "none",
  wrapped_protocols: [{ protocol: "MCP", version: MCP_VERSION }],
  profiles_supported: ["acs-core"],
});

export const serverHello = (timeoutMs: number, posture: Posture, signs: boolean): JsonObject => ({
  negotiated_version: ACS_WIRE_VERSION,
  methods_evaluated: [...METHODS],
  selected_transport: "https",
  signature_algorithms_supported: signs ? [HMAC_ALGORITHM] : [],
  timeout_config: { default_ms: timeoutMs },
  skew_window_ms: 300_000,
  on_decision_failure: posture === "fail_open" ? "proceed" : "deny",
  approver_types_supported: ["human", "service"],
  profiles_accepted: ["acs-core"],
});

/** The least that ACS requires beside each decision. */
export const REQUIRED_DETAILS: Record<Decision, () => JsonObject> = {
  allow: () => ({}),
  deny: () => ({ reasoning: "Policy forbids this step." }),
  modify: () => ({ reasoning: "Policy alters this step.", modifications: { modified_content: "[REDACTED]" } }),
  ask: () => ({
    reasoning: "This step needs approval.",
    ask_details: { approver: { type: "human", id: "on-call" }, question: "Allow this step?", timeout_seconds: 300 },
  }),
  defer: () => ({
    reasoning: "There is too little context to decide.",
    defer_details: {
      reason: "insufficient_context",
      resolution_method: "additional_context",
      resolution_timeout_ms: 30_000,
      timeout_decision: "deny",
    },
  }),
};
