import { describe, expect, test } from "vitest";
import { summariseDecision, summariseFailure, summariseRequest, summariseTerms } from "../../src/map/summary.js";
import { params, payloads, plain } from "../support/map-events.js";

const summarise = (method: string, payload: any) => plain(summariseRequest(method, params(payload)));

describe("summariseRequest", () => {
  test("holds each value once", () => {
    const metadata = {
      agent_id: "a",
      agent_name: "A",
      platform: "p",
      platform_version: "1",
      environment: "staging",
      turn_id: "t",
      user_context: { user_id: "u" },
    };
    const payload = payloads()["steps/toolCallRequest"];
    expect(plain(summariseRequest("steps/toolCallRequest", { tenant_id: "x", metadata, payload }))).toEqual({
      agentId: "a",
      agentName: "A",
      platform: "p",
      platformVersion: "1",
      environment: "staging",
      tenantId: "x",
      userId: "u",
      turnId: "t",
      tool: "shell",
      details: {
        "acs.capability": "process.execute",
        "acs.operation": "run",
        "acs.tool.provider": "acme",
        "acs.tool.version": "2",
      },
      provenance: [{ provenance_id: "p1", origin: "user_input" }],
    });
  });

  test("finds provenance in every place that the schemas give it", () => {
    const counts = Object.entries(payloads()).flatMap(([method, payload]) => {
      const { provenance } = summarise(method, payload);
      return provenance ? [`${method.split("/")[1]} ${provenance.length}`] : [];
    });
    expect(counts.join(", ")).toBe(
      "sessionStart 1, agentTrigger 1, userMessage 1, agentResponse 1, knowledgeRetrieval 2, memoryContextRetrieval 2, memoryStore 1, toolCallRequest 1, toolCallResult 1, postCompact 1, subagentStart 1, subagentStop 1, skillRegister 1, turnEnd 1, snapshot 1, changed 3",
    );
  });

  test("counts the provenance that does not fit", () => {
    const summary = summarise("steps/toolCallResult", {
      outputs: Array(300).fill({ provenance: { origin: "system" } }),
    });
    expect([summary.provenance.length, summary.provenanceOmitted]).toEqual([256, 44]);
  });

  test("takes a turn's ids from the payload, else from the metadata", () => {
    const metadata = { turn_id: "meta", parent_turn_id: "parent" };
    expect(summariseRequest("steps/turnEnd", { metadata, payload: { turn_id: "own" } }).turnId).toBe("own");
    expect(summariseRequest("steps/turnStart", { metadata })).toMatchObject({
      turnId: "meta",
      details: { "acs.turn.parent_id": "parent" },
    });
  });

  test("names the tool of a wrapped MCP call only", () => {
    expect(summarise("wrapped:mcp-2025-06-18/tools/call", { params: { name: "search" } }).tool).toBe("search");
    expect(summariseRequest("protocols/MCP/tools/call", { params: { name: "search" } }).tool).toBe("search");
    expect(summarise("protocols/MCP/prompts/get", { params: { name: "search" } }).tool).toBeUndefined();
  });

  test("lets a new enum value pass, but not a sentence in its place", () => {
    expect(summarise("steps/sessionEnd", { reason: "evicted" }).details).toEqual({ "acs.session.reason": "evicted" });
    expect(summarise("steps/sessionEnd", { reason: "the user wrote: quit" }).details).toEqual({});
  });

  test.each(["constructor", "__proto__", "toString"])("knows no method %s", (method) => {
    expect(summarise(method, { tool: { name: "x" } })).toEqual({ agentId: "coder", tenantId: "acme", details: {} });
  });
});

describe("summariseDecision", () => {
  test.each(["ALLOW", "", null, ["allow"], "constructor"])("gives nothing for %j", (decision) => {
    expect(summariseDecision({ decision })).toBeUndefined();
  });

  test("leaves out what is empty or of the wrong type", () => {
    const result = {
      decision: "deny",
      reasoning: {},
      reason_codes: [],
      cited_provenance_ids: [1],
      chain_hash: "x",
      metadata: { confidence: 7, evaluation_duration_ms: JSON.parse("1e400") },
    };
    expect(plain(summariseDecision(result))).toEqual({ decision: "deny" });
  });

  test("masks a credential that the cut goes through", () => {
    const reasoning = `${"x".repeat(4070)} https://app:hunter2hunter2hunter2@db/${"y".repeat(50)}`;
    const summary = summariseDecision({ decision: "deny", reasoning });
    expect(summary?.reasoning).toHaveLength(4096);
    expect(summary?.reasoning).not.toContain("hunter");
  });
});

test("summariseTerms reads a ServerHello", () => {
  const hello = {
    methods_evaluated: [],
    timeout_config: { default_ms: 500, per_method_ms: { "steps/a": 9, "steps/b": "9" } },
    on_decision_failure: "deny",
    skew_window_ms: 1000,
    profiles_accepted: ["acs-core"],
    trace_emission: { otel_collector_endpoint: "https://a:b@c" },
  };
  expect(summariseTerms(hello)).toEqual({
    methodsEvaluated: [],
    timeoutMs: 500,
    timeoutMsByMethod: [["steps/a", 9]],
    posture: "fail_closed",
    skewWindowMs: 1000,
    profiles: ["acs-core"],
  });
  expect(plain(summariseTerms({}))).toEqual({ posture: "fail_open" });
});

test("summariseFailure fills in defaults and masks the detail", () => {
  expect(
    plain(summariseFailure({ class: "meteor", detail: "token=abc", elapsed_ms: 12.6, error_code: -32603, body: "x" })),
  ).toEqual({
    class: "other",
    posture: "fail_open",
    reported_by: "observed_agent",
    detail: "token=[REDACTED]",
    elapsed_ms: 13,
    error_code: -32603,
  });
});
