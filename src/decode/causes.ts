import type { FailureClass } from "../acs/protocol.js";

const CAUSES: [FailureClass, RegExp][] = [
  ["timeout", /^(decision|handshake)_timeout$/],
  ["unreachable", /^transport_failure$/],
  ["malformed_response", /^(malformed_response|response_binding_mismatch|response_shape_invalid)$/],
  ["signature_invalid", /^((response|error|server_hello)_signature_invalid|response_unverifiable)$/],
  ["observed_agent_error", /^adapter_(exception|build_failed|translate_exception)$/],
  ["observed_agent_error", /^(envelope_not_signable|invalid_stdin_json|guardian_url_rejected|on_wire_failed)$/],
  ["observed_agent_error", /^(request_exceeds_max_payload|request_envelope_invalid|session_start_incomplete)$/],
  ["guardian_error", /_response$|^http_|^key_id_rejected$/],
];

/** The failure class of a `cause` written by upstream's Python client. The first match wins. */
export const classOfCause = (cause: string): FailureClass =>
  CAUSES.find(([, pattern]) => pattern.test(cause))?.[0] ?? "other";
