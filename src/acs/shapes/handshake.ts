import { count, methodName, strings, uri, version } from "./formats.js";
import { approverType, signatureAlgorithm } from "./parts.js";
import { arrayOf, boolean, integerFrom, mapOf, object, oneOf, string } from "./shape.js";

const positive = integerFrom(1);
const transport = oneOf("http", "https", "stdio");
const profiles = arrayOf(
  oneOf("acs-core", "acs-trace", "acs-inspect", "acs-inspect-dynamic", "acs-provenance", "acs-crypto", "acs-audit"),
);

export const clientHello = object({
  required: {
    acs_versions_supported: arrayOf(version, { nonEmpty: true }),
    methods_implemented: arrayOf(methodName),
    transports_supported: arrayOf(transport, { nonEmpty: true }),
    provenance_producer: oneOf("deterministic", "none"),
  },
  optional: {
    max_payload_size_bytes: positive,
    wrapped_protocols: arrayOf(object({ required: { protocol: oneOf("MCP", "A2A"), version: string } })),
    profiles_supported: profiles,
  },
});

export const serverHello = object({
  required: {
    negotiated_version: version,
    methods_evaluated: strings,
    selected_transport: transport,
    timeout_config: object({ required: { default_ms: positive }, optional: { per_method_ms: mapOf(positive) } }),
  },
  optional: {
    signature_algorithms_supported: arrayOf(signatureAlgorithm),
    skew_window_ms: count,
    on_decision_failure: oneOf("proceed", "deny"),
    approver_types_supported: arrayOf(approverType),
    policy_requires_provenance: boolean,
    agbom_serializations_supported: arrayOf(oneOf("canonical", "cyclonedx-1.6", "spdx-3.0", "swid")),
    trace_emission: object({
      optional: { otel_enabled: boolean, ocsf_enabled: boolean, otel_collector_endpoint: uri },
    }),
    profiles_accepted: profiles,
  },
});
