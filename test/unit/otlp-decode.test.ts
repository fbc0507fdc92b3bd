import fc from "fast-check";
import { expect, test } from "vitest";
import { otlpTraces } from "../../src/decode/otlp.js";
import { fromOtlpProtobuf } from "../../src/decode/otlp-protobuf.js";
import { toOtlpJson } from "../../src/map/otlp-json.js";
import { otelTable } from "../../src/map/tables.js";
import { PROTOBUF_ENCODING } from "../../src/sinks/otlp-encoding.js";

const TIME = Date.UTC(2026, 10, 1, 10, 0, 0, 123);
const IDS = { "acs.session.id": "s1", "acs.request_id": "r1" };
const event = (name: string, attributes) => ({ name, time: TIME + 5, attributes });
const decided = (verdict: string, more = {}) => event("acs.decision", { "acs.decision": verdict, ...more });
const failed = (kind: string, by: string, posture = "fail_open") =>
  event("acs.decision.failure", {
    "acs.failure.class": kind,
    "acs.failure.posture": posture,
    "acs.failure.reported_by": by,
    "acs.failure.timeout_ms": 1500,
  });
const span = (name: string, attributes, ...events) => ({
  traceId: "ab".repeat(16),
  spanId: "cd".repeat(8),
  name,
  startTime: TIME,
  endTime: TIME + 9,
  attributes,
  events,
  links: [],
});

function foreign(request: any) {
  request.resourceSpans[0].scopeSpans[0].scope = { name: "a-guardian" };
  return request;
}
const decode = (...spans) => otlpTraces.decode(foreign(toOtlpJson(spans, {})));

const RICH = span(
  "gen_ai.tool.call",
  {
    ...IDS,
    "gen_ai.tool.name": "Bash",
    "acs.capability": "process.exec",
    "acs.provenance.origin": ["user_input", "agent_generated"],
    "acs.provenance.source_id": ["u1", ""],
  },
  decided("deny", { "acs.confidence": 0.5, "acs.policy.ids": ["p"], "acs.policy.rule_ids": ["r"] }),
  failed("timeout", "guardian"),
);

test("a late decision gives its step and its failure", () => {
  const about = { sessionId: "s1", requestId: "r1", method: "steps/toolCallRequest", tool: "Bash" };
  const [step, failure, ...rest] = decode(RICH);
  expect(step).toMatchObject({ ...about, time: TIME });
  expect(step.step).toEqual({
    request: {
      tool: "Bash",
      details: { "acs.capability": "process.exec" },
      provenance: [{ origin: "user_input", source_id: "u1" }, { origin: "agent_generated" }],
    },
    answer: {
      decision: {
        decision: "deny",
        policy_references: [{ policy_id: "p", rule_id: "r" }],
        metadata: { confidence: 0.5 },
      },
    },
    endTime: TIME + 5,
  });
  expect(failure).toMatchObject({ ...about, failure: { class: "timeout", reported_by: "guardian", timeout_ms: 1500 } });
  expect(rest).toEqual([]);
});

test("protobuf gives what JSON gives, and damaged protobuf gives nothing", () => {
  const spans = [RICH, span("other", { "acs.session.id": "s1" }, failed("unreachable", "observed_agent"))];
  const bytes = PROTOBUF_ENCODING.request(spans, { "service.name": "x" });
  expect(otlpTraces.decode(foreign(fromOtlpProtobuf(bytes)))).toEqual(decode(...spans));
  for (let length = 1; length < bytes.length; length++) {
    expect(fromOtlpProtobuf(bytes.subarray(0, length)), `${length} bytes`).toBeUndefined();
  }
});

test("every method is found from its span", () => {
  for (const [method, row] of Object.entries(otelTable.methods)) {
    const counts = Object.entries(row.attributes).flatMap(([name, { type }]) => (type === "count" ? [[name, 2]] : []));
    const [statement] = decode(span(row.span, { ...IDS, ...Object.fromEntries(counts) }, decided("allow")));
    expect(statement).toMatchObject({ method, step: { request: { details: Object.fromEntries(counts) } } });
  }
});

test("an agent's failure report is not a step", () => {
  const all = decode(span("gen_ai.tool.call", IDS, failed("unreachable", "observed_agent")));
  expect(all.map(({ step, failure }) => [step, failure.class])).toEqual([[undefined, "unreachable"]]);
});

test("a handshake failure belongs to the handshake, and not to the sessionStart whose span it is on", () => {
  const handshake = decode(span("acs.session", IDS, failed("handshake_failure", "observed_agent"))).at(-1);
  expect(handshake).toMatchObject({ method: "handshake/hello", failure: { class: "handshake_failure" } });
  expect(handshake.requestId).toBeUndefined();
});

test.each([
  [-32004, "signature_invalid", -32004],
  [-32010, "envelope_invalid", -32600],
  [-32020, "replay_detected", -32005],
])("a request rejected with %i is a refusal, whatever events it carries", (code, reason, errorCode) => {
  const attributes = {
    "guardian.rejected.claimed_session_id": "s1",
    "guardian.rejected.claimed_request_id": "r1",
    "guardian.rejected.error_code": code,
    "guardian.rejected.reason": reason,
  };
  const all = decode(span("guardian.rejected_request", attributes, decided("allow"), failed("timeout", "guardian")));
  expect(all.map((one) => [one.sessionId, one.requestId, one.step.answer])).toEqual([["s1", "r1", { errorCode }]]);
});

test("an ACS event is not lost with a missing session or an unknown span name", () => {
  expect(decode(span("gen_ai.tool.call", {}, failed("timeout", "observed_agent")))).toMatchObject([
    { sessionId: undefined },
  ]);
  expect(decode(span("mcp", IDS, decided("deny")))).toMatchObject([
    { method: undefined, step: { answer: { decision: { decision: "deny" } } } },
  ]);
});

test("two verdicts on one span are no plain decision", () => {
  expect(decode(span("gen_ai.tool.call", IDS, decided("allow"), decided("deny")))[0].step.answer).toEqual({
    ambiguous: true,
  });
});

test("spans that are not ACS steps give nothing, nor do our own under any resource", () => {
  expect(
    decode(
      span("GET /", IDS),
      span("gen_ai.tool.call", { "gen_ai.tool.name": "x" }),
      span("acs.session", { "acs.session.id": "s" }),
    ),
  ).toEqual([]);
  expect(otlpTraces.decode(toOtlpJson([RICH], { "service.name": "rewritten" }) as any)).toEqual([]);
  expect(otlpTraces.decode(fromOtlpProtobuf(PROTOBUF_ENCODING.request([RICH], {})))).toEqual([]);
});

test("content and credentials stay behind", () => {
  const attributes = {
    ...IDS,
    "gen_ai.tool.call.arguments": "CANARY",
    "acs.exit_status": "it printed CANARY",
    "acs.provenance.origin": ["said CANARY"],
    "acs.provenance.source_id": ["https://user:CANARY@example.com/"],
  };
  const verdict = decided("deny", { "acs.reasoning": "saw password=CANARY-1234", prompt: "CANARY" });
  const all = decode({ ...span("gen_ai.tool.result", attributes, verdict), error: "CANARY" });
  expect(all).toHaveLength(1);
  expect(JSON.stringify(all)).not.toContain("CANARY");
});

test("no value in any place makes the decoder throw", () => {
  const text = JSON.stringify(foreign(toOtlpJson([RICH], {})));
  fc.assert(
    fc.property(fc.nat(130), fc.jsonValue(), (place, junk) => {
      let seen = 0;
      const request = JSON.parse(text, (key, value) => (seen++ === place && key !== "" ? junk : value));
      expect(otlpTraces.decode(request)).toBeInstanceOf(Array);
    }),
    { numRuns: 2000 },
  );
});
