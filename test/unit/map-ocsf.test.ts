import { describe, expect, test } from "vitest";
import { toOcsf } from "../../src/map/ocsf.js";
import type { Event, FailureEvent } from "../../src/model/event.js";
import {
  answered,
  CHILD,
  eventsAround,
  FINDING,
  HASH,
  plain,
  REQUEST,
  SESSION,
  step,
  TIME,
  TIMEOUT,
} from "../support/map-events.js";

const ocsf = (event: Event, allowClass: 6002 | 2004 = 6002): any[] => plain(toOcsf(event, { allowClass }));
const codes = (event: Event) => ocsf(event).map(({ metadata }) => metadata.event_code);
const CORRELATION = `${SESSION}:${REQUEST}`;
const AGENT = { uid: "coder", type_id: 99, type: "AI Agent" };

describe("step events", () => {
  test.each([
    [
      "steps/sessionStart",
      { type_uid: 300201, user: { uid: "u1" }, session: { uid: SESSION }, service: { uid: "coder" } },
    ],
    ["steps/subagentStart", { type_uid: 300201, user: { uid: "helper" }, session: { uid: CHILD } }],
    ["steps/sessionEnd", { type_uid: 300202, user: AGENT }],
    [
      "steps/userMessage",
      { type_uid: 600299, app: { uid: "coder" }, unmapped: { acs: { details: { content_types: ["text", "image"] } } } },
    ],
    ["steps/toolCallRequest", { type_uid: 100701, device: AGENT, process: { uid: CORRELATION, name: "shell" } }],
    [
      "steps/toolCallResult",
      {
        type_uid: 100702,
        status_id: 1,
        process: { uid: `${SESSION}:call-1` },
        unmapped: { acs: { request_id_ref: "call-1" } },
      },
    ],
    ["steps/knowledgeRetrieval", { type_uid: 600504, database: { name: "wiki", type_id: 7 } }],
    ["steps/preCompact", { type_uid: 600599, database: { name: "context window" } }],
    ["steps/skillLoad", { type_uid: 100501, module: { load_type: "user", file: { name: "pdf" } } }],
    ["agbom/snapshot", { type_uid: 500102, device: AGENT }],
    [
      "protocols/MCP/tools/call",
      { type_uid: 600399, activity_name: "Wrapped MCP", unmapped: { acs: { tool: "search" } } },
    ],
    ["constructor", { type_uid: 600399, activity_name: "Unknown Method", api: { operation: "constructor" } }],
  ])("%s", (method, expected) => {
    const [event] = ocsf(step(method, { deviations: ["payload.x is missing"] }));
    expect(event).toMatchObject(expected);
    expect(event).toMatchObject({
      time: TIME,
      severity_id: 1,
      actor: { user: AGENT },
      metadata: { version: "1.9.0", correlation_uid: CORRELATION, event_code: "step", tenant_uid: "acme" },
      unmapped: {
        acs: {
          session_id: SESSION,
          request_id: REQUEST,
          outcome: "decided",
          signature: "valid",
          deviations: ["payload.x is missing"],
        },
      },
    });
  });

  test("carry provenance as enrichments", () => {
    const data = { provenance_id: "p", origin: "retrieved", source_id: "wiki" };
    expect(ocsf(step(undefined, { request: { details: {}, provenance: [data] } }))[0].enrichments).toEqual([
      { name: "acs_provenance_origin", value: "retrieved", data },
      { name: "acs_provenance_source_id", value: "wiki", data },
    ]);
  });
});

describe("decision events", () => {
  test("a deny", () => {
    const [, event] = ocsf(step(undefined, answered("deny")));
    expect(event).toMatchObject({
      time: TIME + 5,
      type_uid: 200401,
      severity_id: 4,
      action: "Denied",
      disposition: "Blocked",
      is_alert: true,
    });
    expect(event.finding_info).toEqual({
      uid: CORRELATION,
      title: "Guardian decision: deny on shell",
      desc: "Destructive command",
    });
    expect(event.evidences).toEqual([
      { ai_agent: { uid: "coder" }, actor: { session: { uid: SESSION } }, api: { operation: "shell" } },
    ]);
    expect(event.authorizations).toEqual([{ policy: { uid: "shell", version: "3", name: "Shell" } }, {}]);
    expect(event.unmapped.acs).toEqual({
      session_id: SESSION,
      request_id: REQUEST,
      method: "steps/toolCallRequest",
      tool: "shell",
      outcome: "decided",
      ran: "unknown",
      signature: "valid",
      decision: "deny",
      reasoning: "Destructive command",
      reason_codes: ["destructive"],
      cited_provenance_ids: ["p1"],
      chain_hash: HASH,
      policy_references: [
        { policy_id: "shell", policy_version: "3", policy_name: "Shell", rule_id: "rm" },
        { rule_id: "audit" },
      ],
      metadata: {
        evaluator: "agent",
        evaluator_version: "1.2",
        evaluation_duration_ms: 4,
        model_id: "m",
        confidence: 1,
      },
    });
    expect([event.status_id, event.verdict_id]).toEqual([undefined, undefined]);
  });

  test("name an operation on the tool hooks only", () => {
    expect(ocsf(step("protocols/MCP/tools/call", answered("deny")))[1].evidences[0]).not.toHaveProperty("api");
  });

  test("an allow takes the configured class", () => {
    const [, byDefault] = ocsf(step());
    expect(byDefault).toMatchObject({ class_uid: 6002, severity_id: 1, unmapped: { acs: { decision: "allow" } } });
    expect(byDefault).not.toHaveProperty("action_id");
    expect(ocsf(step(), 2004)[1]).toMatchObject({
      class_uid: 2004,
      action: "Allowed",
      disposition: "Allowed",
      is_alert: false,
    });
  });

  test.each([
    ["modify", "fail_open", true],
    ["modify", "fail_closed", false],
    ["allow", "fail_open", false],
    ["deny", "fail_closed", true],
  ] as const)("a late %s under %s", (decision, posture, alert) => {
    const [, event] = ocsf(step(undefined, { ...answered(decision), failures: [{ ...TIMEOUT, posture }] }), 2004);
    expect(event).toMatchObject({ is_alert: alert, finding_info: { types: [`late_decision_${posture}`] } });
    expect(event.unmapped.acs.failure).toEqual({
      class: "timeout",
      posture,
      timeout_ms: 50,
      elapsed_ms: 80,
      payload_bytes: 700,
    });
  });
});

describe("our own events", () => {
  test("each kind has its code, and only decisions carry a decision", () => {
    const events = eventsAround(step(undefined, answered("deny")));
    expect(events.map((event) => codes(event).join("+"))).toEqual([
      "step+decision",
      "step+decision",
      "",
      "step+decision",
      "step+error_answer",
      "step+ambiguous_answer",
      "rejected_request",
      "decision",
      "decision",
      "failure",
      "failure",
      "finding",
      "finding",
      "finding",
      "",
      "",
      "",
      "note",
      "note",
    ]);
    const all = events.flatMap((event) => ocsf(event));
    for (const event of all) {
      const isDecision = event.metadata.event_code === "decision";
      expect(["decision" in event.unmapped.acs, "action_id" in event]).toEqual([isDecision, isDecision]);
    }
    expect(new Set(all.map(({ metadata }) => metadata.uid)).size).toBe(all.length);
    expect(events.flatMap((event) => ocsf(plain(event)))).toEqual(all);
    expect(JSON.stringify(all)).not.toMatch(/enforced/i);
  });

  test("a handshake gives its terms, and a ping only its trouble", () => {
    const handshake = step("handshake/hello", { answer: { terms: { posture: "fail_open", timeoutMs: 500 } } });
    expect(ocsf(handshake)).toMatchObject([
      { class_uid: 6003, unmapped: { acs: { terms: { posture: "fail_open", timeout_ms: 500 } } } },
    ]);
    expect(codes({ ...handshake, answer: { errorCode: -32001 } })).toEqual(["handshake", "error_answer"]);
    expect(codes(step("system/ping"))).toEqual([]);
    expect(codes(step("system/ping", { answer: { errorCode: -32603 } }))).toEqual(["error_answer"]);
  });

  test.each([
    ["fail_closed", "failed_closed", "deny", 2, false],
    ["fail_open", "failed_open", undefined, 4, true],
    ["fail_closed", "failed_open", "allow", 4, true],
    ["fail_open", "failed_open", "deny", 5, true],
  ] as const)("a %s report on a %s step, over %s", (posture, outcome, decision, severity_id, is_alert) => {
    const failure = { ...TIMEOUT, posture };
    const event: FailureEvent = {
      kind: "failure",
      key: "f",
      sessionId: SESSION,
      requestId: REQUEST,
      time: TIME,
      outcome,
      ran: "unknown",
      failure,
      decision,
    };
    expect(ocsf(event)).toMatchObject([
      {
        class_uid: 2004,
        severity_id,
        is_alert,
        metadata: { correlation_uid: CORRELATION },
        unmapped: { acs: { failure } },
      },
    ]);
  });

  test("a rejected request has its ids only as claims", () => {
    const [event] = ocsf(step(undefined, { outcome: "rejected", answer: { errorCode: -32004 } }));
    const { rejected, ...rest } = event.unmapped.acs;
    expect(rejected).toEqual({
      claimed_session_id: SESSION,
      claimed_request_id: REQUEST,
      claimed_agent_id: "coder",
      claimed_method: "steps/toolCallRequest",
      reason: "signature_invalid",
      error_code: -32004,
    });
    expect(JSON.stringify({ ...event, unmapped: rest })).not.toMatch(new RegExp(`${SESSION}|${REQUEST}|coder|acme`));
  });

  test("a finding keeps its uid from Create to Close", () => {
    const finding = (change: any, episode = "1") =>
      ocsf({
        kind: "finding",
        key: change,
        sessionId: SESSION,
        time: TIME,
        change,
        finding: { ...FINDING, episode },
      })[0];
    const events = ["raised", "updated", "retracted"].map((change) => finding(change));
    expect(events.map((event) => [event.activity_name, event.severity_id, event.is_alert])).toEqual([
      ["Create", 4, true],
      ["Update", 4, false],
      ["Close", 4, false],
    ]);
    expect(new Set(events.map((event) => event.finding_info.uid)).size).toBe(1);
    expect(finding("raised", "2").finding_info.uid).not.toBe(events[0].finding_info.uid);
  });
});
