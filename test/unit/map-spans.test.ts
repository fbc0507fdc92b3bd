import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { toOtlpJson } from "../../src/map/otlp-json.js";
import { toSpans } from "../../src/map/spans.js";
import { summariseRequest } from "../../src/map/summary.js";
import type { ClosedEvent, Event } from "../../src/model/event.js";
import { answered, CHILD, HASH, params, plain, REQUEST, SESSION, step, TIME, TIMEOUT } from "../support/map-events.js";

const PAIR = { "acs.session.id": SESSION, "acs.request_id": REQUEST };
const rootId = (session: string) => createHash("sha256").update(`acs.session:${session}`).digest("hex").slice(0, 16);
const closed = (changes: Partial<ClosedEvent> = {}): ClosedEvent => ({
  kind: "closed",
  key: "closed",
  sessionId: SESSION,
  time: TIME,
  endTime: TIME + 900,
  ended: true,
  ...changes,
});
function only(event: Event) {
  const spans = toSpans(event);
  expect(spans).toHaveLength(1);
  return spans[0]!;
}
const eventNames = (event: Event) => only(event).events.map(({ name }) => name);

describe("step spans", () => {
  const digest = { "acs.skill.id": "pdf", "acs.skill.digest.algorithm": "sha-256", "acs.skill.digest.value": HASH };
  test.each([
    [
      "steps/sessionStart",
      "acs.session",
      { "acs.tenant_id": "acme", "acs.user.id": "u1", "acs.policy_mode": "strict" },
    ],
    ["steps/agentTrigger", "acs.agent.trigger", { "acs.agent.id": "coder", "acs.trigger.type": "scheduled" }],
    [
      "steps/turnStart",
      "acs.turn",
      { "acs.turn.id": "t1", "acs.turn.triggered_by": "user_message", "acs.turn.parent_id": "t0" },
    ],
    ["steps/userMessage", "acs.message.user", { "acs.content.types": ["text", "image"] }],
    ["steps/agentResponse", "acs.message.agent", { "acs.agent.id": "coder" }],
    ["steps/knowledgeRetrieval", "acs.knowledge.retrieval", { "acs.results.count": 2, "acs.source.type": "vector_db" }],
    [
      "steps/memoryContextRetrieval",
      "acs.memory.retrieval",
      { "acs.results.count": 1, "acs.memory_store.name": "notes" },
    ],
    ["steps/memoryStore", "acs.memory.store", { "acs.memory_store.name": "notes", "acs.operation": "create" }],
    [
      "steps/toolCallRequest",
      "gen_ai.tool.call",
      {
        "gen_ai.tool.name": "shell",
        "acs.capability": "process.execute",
        "acs.tool.provider": "acme",
        "acs.tool.version": "2",
        "acs.operation": "run",
      },
    ],
    [
      "steps/toolCallResult",
      "gen_ai.tool.result",
      {
        "gen_ai.tool.name": "shell",
        "acs.exit_status": "success",
        "acs.request_id_ref": "call-1",
        "acs.duration_ms": 12,
      },
    ],
    [
      "steps/preCompact",
      "acs.compact",
      { "acs.compact.entry_count": 2, "acs.compact.triggered_by": "manual", "acs.compact.estimated_input_tokens": 900 },
    ],
    [
      "steps/postCompact",
      "acs.compact.complete",
      { "acs.compact.entry_count": 2, "acs.compact.lineage_depth_after": 3 },
    ],
    [
      "steps/subagentStart",
      "acs.subagent",
      {
        "acs.subagent.session_id": CHILD,
        "acs.subagent.parent_session_id": SESSION,
        "acs.subagent.intent_derivation": "fresh",
      },
    ],
    [
      "steps/subagentStop",
      "acs.subagent.end",
      { "acs.subagent.session_id": CHILD, "acs.subagent.outcome": "completed", "acs.subagent.final_chain_hash": HASH },
    ],
    ["steps/skillRegister", "acs.skill.register", { ...digest, "acs.skill.declared_capabilities": [] }],
    [
      "steps/skillLoad",
      "acs.skill.load",
      {
        ...digest,
        "acs.skill.load_trigger": "user",
        "acs.skill.load_path": ["docs", "pdf"],
        "acs.skill.digest_verified": false,
        "acs.skill.registration_ref": "r1",
      },
    ],
    [
      "steps/skillUnload",
      "acs.skill.unload",
      { "acs.skill.id": "pdf", "acs.skill.reason": "replaced", "acs.skill.replaced_by": "pdf2" },
    ],
    [
      "steps/turnEnd",
      "acs.turn.end",
      { "acs.turn.id": "t1", "acs.turn.outcome": "completed", "acs.turn.step_count": 0 },
    ],
    ["steps/sessionEnd", "acs.session.end", { "acs.session.reason": "completed" }],
    ["agbom/snapshot", "acs.agbom", { "acs.agbom.format": "canonical", "acs.agbom.component_count": 2 }],
    ["agbom/changed", "acs.agbom", { "acs.agbom.format": "canonical", "acs.agbom.change_reason": "discovery" }],
  ])("%s is %s", (method, name, expected) => {
    const span = only(step(method));
    const { "acs.provenance.origin": _origins, ...attributes } = span.attributes;
    expect({ name: span.name, attributes }).toStrictEqual({ name, attributes: { ...PAIR, ...expected } });
  });

  test("a deny is an event, and leaves the status unset", () => {
    const span = only(step(undefined, answered("deny")));
    expect(span).toMatchObject({
      traceId: SESSION.replaceAll("-", ""),
      parentSpanId: rootId(SESSION),
      startTime: TIME,
      endTime: TIME + 5,
      error: undefined,
    });
    expect(span.events).toStrictEqual([
      {
        name: "acs.decision",
        time: TIME + 5,
        attributes: {
          "acs.decision": "deny",
          "acs.reasoning": "Destructive command",
          "acs.reason_codes": ["destructive"],
          "acs.cited_provenance_ids": ["p1"],
          "acs.chain_hash": HASH,
          "acs.evaluator": "agent",
          "acs.evaluator_version": "1.2",
          "acs.model_id": "m",
          "acs.confidence": 1,
          "acs.policy.ids": ["shell", ""],
          "acs.policy.versions": ["3", ""],
          "acs.policy.rule_ids": ["rm", "audit"],
        },
      },
    ]);
    expect(only(step()).events[0]?.attributes).toStrictEqual({ "acs.decision": "allow" });
  });

  test("a late decision has both events and an error status", () => {
    const span = only(step(undefined, { failures: [TIMEOUT] }));
    expect(span.events.map(({ name }) => name)).toEqual(["acs.decision", "acs.decision.failure"]);
    expect(span.events[1]?.attributes).toStrictEqual({
      "acs.failure.class": "timeout",
      "acs.failure.posture": "fail_open",
      "acs.failure.reported_by": "guardian",
      "acs.failure.detail": "too slow",
      "acs.failure.timeout_ms": 50,
      "acs.failure.elapsed_ms": 80,
      "acs.failure.payload_bytes": 700,
    });
    expect(span.error).toBe("decision failure: timeout");
    expect(only(step(undefined, { answer: { errorCode: -32603 } }))).toMatchObject({
      events: [],
      error: "error answer -32603",
    });
  });

  test("source ids keep in step with origins, and appear only if there is one", () => {
    const outputs = [
      { provenance: { origin: "system" } },
      { provenance: { origin: "external", source_id: "https://h/?key=k" } },
    ];
    const request = summariseRequest("steps/toolCallResult", params({ outputs }));
    expect(only(step("steps/toolCallResult", { request })).attributes).toMatchObject({
      "acs.provenance.origin": ["system", "external"],
      "acs.provenance.source_id": ["", "https://h/?key=[REDACTED]"],
    });
    expect(only(step()).attributes).not.toHaveProperty(["acs.provenance.source_id"]);
  });

  test.each(["handshake/hello", "system/ping", "protocols/MCP/tools/call", "constructor"])(
    "%s has a span only when it fails",
    (method) => {
      expect(toSpans(step(method))).toEqual([]);
      expect(only(step(method, { failures: [TIMEOUT] }))).toMatchObject({
        name: "acs.step.failure",
        attributes: { ...PAIR, "acs_trail.method": method },
      });
    },
  );

  test("a step known only from a failure takes its method's name", () => {
    const reported = { request: undefined, answer: undefined, failures: [TIMEOUT] };
    expect(only(step(undefined, reported))).toMatchObject({ name: "gen_ai.tool.call", attributes: PAIR });
    expect(only(step(undefined, { ...reported, method: undefined })).name).toBe("acs.step.failure");
  });

  test("late answers and failures hang under their step", () => {
    const place = { name: "late", parent: step().place!.name };
    const under = { parentSpanId: only(step()).spanId, attributes: PAIR };
    const answer: Event = { ...step(undefined, { failures: [TIMEOUT] }), kind: "answer", place };
    const failure: Event = { ...step(), kind: "failure", failure: TIMEOUT, place };
    expect(only(answer)).toMatchObject({ name: "acs.step.answer", ...under });
    expect(only(failure)).toMatchObject({ name: "acs.step.failure", ...under });
    expect([eventNames(answer), eventNames(failure)]).toEqual([["acs.decision"], ["acs.decision.failure"]]);
    expect(toSpans({ ...failure, place: undefined })).toEqual([]);
  });

  test("a rejected request stays out of the session that it names", () => {
    const span = only(step(undefined, { outcome: "rejected", answer: { errorCode: -32005 }, failures: [TIMEOUT] }));
    expect(span).toMatchObject({ name: "guardian.rejected_request", events: [] });
    expect(span.attributes).toStrictEqual({
      "guardian.rejected.claimed_session_id": SESSION,
      "guardian.rejected.claimed_request_id": REQUEST,
      "guardian.rejected.reason": "replay_detected",
      "guardian.rejected.error_code": -32005,
    });
    expect(span.parentSpanId).toBeUndefined();
    expect(span.traceId).not.toBe(only(step()).traceId);
  });
});

describe("sessions and turns", () => {
  test("carry their start, which has no span of its own", () => {
    const start = step("steps/sessionStart", { place: undefined });
    expect(toSpans(start)).toEqual([]);
    const event = closed({ start, failures: [{ ...TIMEOUT, class: "handshake_failure" }] });
    expect(only(event)).toMatchObject({
      name: "acs.session",
      spanId: rootId(SESSION),
      parentSpanId: undefined,
      endTime: TIME + 900,
      attributes: { ...PAIR, "acs.user.id": "u1" },
    });
    expect(eventNames(event)).toEqual(["acs.decision.failure", "acs.decision"]);
  });

  test("are whole with no start and no end", () => {
    const turn = only(closed({ turnId: "t1", ended: false }));
    expect(turn).toMatchObject({ name: "acs.turn", parentSpanId: only(closed()).spanId });
    expect(turn.attributes).toStrictEqual({
      "acs.session.id": SESSION,
      "acs.turn.id": "t1",
      "acs_trail.end_seen": false,
    });
    expect(only(step(undefined, { place: { name: "s", parent: "turn:t1" } })).parentSpanId).toBe(turn.spanId);
  });

  test("link to the step that spawned them, and back", () => {
    const spawning = step("steps/subagentStart");
    const { traceId, spanId, links } = only(spawning);
    const spawner = { sessionId: SESSION, span: spawning.place!.name };
    const child = only(closed({ sessionId: CHILD, spawner }));
    expect(child.links).toMatchObject([{ traceId, spanId }]);
    expect(links).toMatchObject([{ traceId: child.traceId, spanId: child.spanId }]);
    expect(only({ kind: "spawned", key: "k", sessionId: CHILD, time: TIME, spawner })).toMatchObject({
      parentSpanId: child.spanId,
      links: child.links,
    });
  });

  test("get valid, distinct ids whatever the session id", () => {
    const ids = [
      SESSION,
      SESSION.toUpperCase(),
      SESSION.replaceAll("-", ""),
      "00000000-0000-0000-0000-000000000000",
      "é",
    ];
    const spans = ids.flatMap((sessionId) => [only(closed({ sessionId })), only(step(undefined, { sessionId }))]);
    for (const { traceId } of spans) expect(traceId).toMatch(/^(?!0+$)[0-9a-f]{32}$/);
    expect(new Set(spans.map(({ spanId }) => spanId)).size).toBe(10);
  });
});

describe("toOtlpJson", () => {
  const json = (event: Event) => plain(toOtlpJson(toSpans(event), { "service.name": "s" })).resourceSpans[0];

  test("writes times and integers as strings, and a whole confidence as a double", () => {
    const { resource, scopeSpans } = json(step("steps/toolCallResult", { ...answered("deny"), failures: [TIMEOUT] }));
    const [span] = scopeSpans[0].spans;
    expect(resource.attributes).toEqual([{ key: "service.name", value: { stringValue: "s" } }]);
    expect(span).toMatchObject({
      kind: 1,
      startTimeUnixNano: "1798884000120000000",
      endTimeUnixNano: "1798884000125000000",
      status: { code: 2 },
    });
    expect(span.attributes).toContainEqual({ key: "acs.duration_ms", value: { intValue: "12" } });
    expect(span.attributes).toContainEqual({
      key: "acs.provenance.origin",
      value: { arrayValue: { values: [{ stringValue: "user_input" }] } },
    });
    expect(span.events[0].attributes).toContainEqual({ key: "acs.confidence", value: { doubleValue: 1 } });
  });

  test("writes a time exactly, beyond what a double holds", () => {
    const [span] = json(closed({ endTime: Date.UTC(2199, 0) + 7 })).scopeSpans[0].spans;
    expect(span.endTimeUnixNano).toBe("7226582400007000000");
  });
});
