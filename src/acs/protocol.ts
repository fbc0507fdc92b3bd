export const ACS_WIRE_VERSION = "0.1.0";

export const HELLO = "handshake/hello";
export const PING = "system/ping";
export const SESSION_START = "steps/sessionStart";
export const SESSION_END = "steps/sessionEnd";
export const TURN_START = "steps/turnStart";
export const TURN_END = "steps/turnEnd";
export const TOOL_CALL_REQUEST = "steps/toolCallRequest";
export const TOOL_CALL_RESULT = "steps/toolCallResult";
export const SUBAGENT_START = "steps/subagentStart";
export const SUBAGENT_STOP = "steps/subagentStop";

/** Everything but the handshake and ping is a step: a Guardian decides it and chains it, known method or not. */
export const isStep = (method: string): boolean => method !== HELLO && method !== PING;

const METHOD = /^(steps\/|protocols\/|agbom\/|trace\/|system\/|handshake\/|wrapped:)./;
export const isAcsMethod = (method: string): boolean => METHOD.test(method);

const WRAPPED_MCP = /^(protocols\/MCP|wrapped:mcp-[^/]*)\//;
export const isWrappedMcp = (method: string): boolean => WRAPPED_MCP.test(method);

export const DECISIONS = ["allow", "deny", "modify", "ask", "defer"] as const;
export type Decision = (typeof DECISIONS)[number];

export const FAILURE_CLASSES = [
  "timeout",
  "unreachable",
  "malformed_response",
  "guardian_error",
  "observed_agent_error",
  "signature_invalid",
  "handshake_failure",
  "other",
] as const;
export type FailureClass = (typeof FAILURE_CLASSES)[number];
export type Posture = "fail_open" | "fail_closed";
export type Reporter = "observed_agent" | "guardian";

export const REPLAY_DETECTED = -32005;

/** Errors with which a Guardian refuses a request before trusting it, by code. */
export const PRE_TRUST_REFUSALS: ReadonlyMap<number, string> = new Map([
  [-32700, "parse_error"],
  [-32600, "invalid_request"],
  [-32602, "invalid_params"],
  [-32004, "signature_invalid"],
  [REPLAY_DETECTED, "replay_detected"],
  [-32006, "timestamp_out_of_window"],
]);

/** A refused handshake is a decision, not a failure. */
export const isHandshakeRefusal = (code: number): boolean => code <= -32000 && code >= -32002;

/** The last-resort error, which a signing Guardian may send unsigned. */
export const INTERNAL_ERROR = -32603;
