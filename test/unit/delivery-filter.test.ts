import { describe, expect, test } from "vitest";
import { configSchema } from "../../src/app/config/schema.js";
import { toOcsf } from "../../src/map/ocsf.js";
import { toSpans } from "../../src/map/spans.js";
import type { Event } from "../../src/model/event.js";
import { compileFilter } from "../../src/sinks/policy.js";
import { answered, FINDING, SESSION, step, TIME, TIMEOUT } from "../support/map-events.js";

const sinkOf = (keys: object) =>
  configSchema.parse({ sinks: { siem: { type: "file", path: "x", ...keys } } }).sinks.siem!;

const base = { key: "", sessionId: SESSION, time: TIME, agentId: "coder", source: { record: 1, host: "web-1" } };
const call = (name: string, changes: object) =>
  step("steps/toolCallRequest", { ...base, place: { name, parent: "turn:t1" }, ...changes });
const closed = { ...TIMEOUT, posture: "fail_closed" as const };
const EVENTS: Record<string, Event> = {
  allow: call("allow", {}),
  deny: call("deny", answered("deny")),
  message: step("steps/userMessage", { ...base, agentId: "writer", source: { record: 1 } }),
  failed: call("failed", { answer: undefined, failures: [closed] }),
  rejected: call("rejected", { agentId: "forged", outcome: "rejected", answer: { errorCode: -32004 } }),
  failure: {
    ...base,
    kind: "failure",
    agentId: undefined,
    method: "steps/toolCallRequest",
    outcome: "failed_closed",
    ran: "no",
    failure: closed,
    place: { name: "late", parent: "allow" },
  },
  broken: { ...base, kind: "finding", change: "raised", finding: FINDING },
  minor: { ...base, kind: "finding", change: "raised", finding: { ...FINDING, rule: "other", severity: "low" } },
  note: { ...base, kind: "note", format: "acs_audit", name: "ask_resolved" },
  turn: { ...base, kind: "closed", turnId: "t1", endTime: TIME, ended: true },
  session: { ...base, kind: "closed", endTime: TIME, ended: true },
  checkpoint: { kind: "checkpoint", time: TIME, origin: "log", size: 1, note: "" },
};

function passing(filter: object) {
  const passes = compileFilter(sinkOf({ filter }).filter!);
  return Object.entries(EVENTS).flatMap(([name, event]) =>
    [passes(event)].flatMap((seen) => (seen ? [{ name, seen }] : [])),
  );
}

const exported = (filter: object) =>
  passing(filter)
    .flatMap(({ name, seen }) =>
      toOcsf(seen, { allowClass: 6002 }).map(({ metadata: { event_code: code } }) =>
        code === "step" || code === "decision" ? `${name}.${code}` : name,
      ),
    )
    .join(" ");

test.each([
  [
    {},
    "allow.step allow.decision deny.step deny.decision message.step message.decision failed.step rejected failure broken minor note checkpoint",
  ],
  [{ disposition: "deny" }, "deny.decision rejected failure broken minor checkpoint"],
  [{ severity: "high" }, "deny.decision failure broken checkpoint"],
  [{ severity: "critical" }, "failure broken checkpoint"],
  [{ severity: "high", always: [] }, "deny.decision broken"],
  [{ method: "steps/user*" }, "message.step message.decision rejected failure broken minor checkpoint"],
  [{ agent: ["writer"] }, "message.step message.decision rejected failure checkpoint"],
  [{ host: "web-*", disposition: "allow" }, "allow.decision rejected failure broken minor checkpoint"],
  [{ host: "db-1" }, "checkpoint"],
  [{ findings_only: true }, "rejected failure broken minor checkpoint"],
])("%j passes %s", (filter, expected) => {
  expect(exported(filter)).toBe(expected);
});

test.each([{ disposition: "deny" }, { severity: "critical" }, { method: "steps/userMessage" }])(
  "spans under %j make a tree that holds the failures",
  (filter) => {
    const spans = passing(filter).flatMap(({ seen }) => toSpans(seen));
    const ids = [undefined, ...spans.map(({ spanId }) => spanId)];
    for (const { parentSpanId } of spans) expect(ids).toContain(parentSpanId);
    expect(spans.filter(({ error }) => error?.startsWith("decision failure"))).toHaveLength(2);
    expect(ids).not.toContain(toSpans(EVENTS.allow!)[0]!.spanId);
  },
);

test("a filter leaves the shared events as they were", () => {
  const before = structuredClone(EVENTS);
  passing({ disposition: "deny" });
  expect(EVENTS).toEqual(before);
});

describe("a sink's settings", () => {
  test("by default take everything from the first event, and no content", () => {
    expect(sinkOf({})).toEqual({ type: "file", path: "x", rotate_daily: false, start: "first" });
  });

  test.each([
    { filter: { dispositon: "deny" } },
    { filter: { disposition: "block" } },
    { filter: { agent: [] } },
    { content: "hash" },
    { content: "all" },
    { type: "syslog" },
  ])("refuse %j", (keys) => {
    expect(() => sinkOf(keys)).toThrow();
  });
});
