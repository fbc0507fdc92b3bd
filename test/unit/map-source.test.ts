import { expect, test } from "vitest";
import { toOcsf } from "../../src/map/ocsf.js";
import { toSpans } from "../../src/map/spans.js";
import { summariseDecision } from "../../src/map/summary.js";
import type { Event, NoteEvent } from "../../src/model/event.js";
import { eventsAround, plain, SESSION, step, TIME } from "../support/map-events.js";

const ocsf = (event: Event): any[] => plain(toOcsf(event, { allowClass: 6002 }));
const source = { record: 7, requestRecord: 5, host: "web-1", labels: { team: "payments" } };

test("every event names its host, its labels and its place in the ledger", () => {
  const events = eventsAround(step()).map((event) => ({ ...event, source }));
  for (const event of events.flatMap(ocsf)) {
    expect(event).toMatchObject({
      device: { hostname: "web-1" },
      metadata: { labels: ["team=payments"] },
      unmapped: { acs: { ledger: { session_id: SESSION, record: 7, request_record: 5 } } },
    });
  }
  for (const { attributes } of events.flatMap(toSpans)) {
    expect(attributes).toMatchObject({
      "host.name": "web-1",
      "acs_trail.label.team": "payments",
      "acs_trail.ledger.record": 7,
    });
  }
  expect(ocsf({ kind: "checkpoint", time: TIME, origin: "log", size: 9, note: "" })[0].unmapped.acs.ledger).toEqual({
    log_size: 9,
  });
});

test("with no ledger, the host stays and the place goes", () => {
  const event = step(undefined, { source, view: { withoutLedger: true } });
  const text = JSON.stringify([ocsf(event), toSpans(event)]);
  expect(text).toContain("web-1");
  expect(text).not.toContain("ledger");
});

test("a step that was only reported, and a verdict in another dialect, say so", () => {
  const dialect = { name: "other", verdict: "block" };
  const event = step(undefined, { reportedIn: "otlp", answer: { decision: { decision: "deny" }, dialect } });
  expect(ocsf(event).map(({ unmapped }) => unmapped.acs)).toMatchObject(
    Array(2).fill({ reported_in: "otlp", dialect }),
  );
  expect(toSpans(event)[0]!.attributes).toMatchObject({
    "acs_trail.reported_in": "otlp",
    "acs_trail.dialect": "other",
    "acs_trail.dialect_verdict": "block",
  });
});

test("a note gives one event and no span, and alerts only on a violation", () => {
  const note: NoteEvent = { kind: "note", key: "n", sessionId: SESSION, time: TIME, format: "acs_audit", name: "ran" };
  expect(ocsf(note)).toMatchObject([{ class_uid: 6002, severity_id: 1, unmapped: { acs: { note: { name: "ran" } } } }]);
  expect(ocsf({ ...note, outcome: "violated" })).toMatchObject([{ class_uid: 2004, severity_id: 4, is_alert: true }]);
  expect(toSpans(note)).toEqual([]);
});

test("an ask gives its terms and not its question", () => {
  const termsOf = (ask_details: any) =>
    ocsf(step(undefined, { answer: { decision: summariseDecision({ decision: "ask", ask_details }) } }))[1].unmapped.acs
      .ask;
  expect(
    termsOf({ question: "?", approver: { type: "human", id: "x" }, timeout_seconds: 30, timeout_disposition: "allow" }),
  ).toEqual({ timeout_disposition: "allow", timeout_seconds: 30, approver_type: "human" });
  expect(termsOf({})).toEqual({ timeout_disposition: "deny" });
});
