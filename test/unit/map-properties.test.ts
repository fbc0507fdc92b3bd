import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { asObject } from "../../src/acs/json.js";
import { DECISIONS } from "../../src/acs/protocol.js";
import { toOcsf } from "../../src/map/ocsf.js";
import { toOtlpJson } from "../../src/map/otlp-json.js";
import { toSpans } from "../../src/map/spans.js";
import { summariseDecision, summariseFailure, summariseRequest, summariseTerms } from "../../src/map/summary.js";
import type { Event } from "../../src/model/event.js";
import { JSON_ENCODING, PROTOBUF_ENCODING, sizeOf } from "../../src/sinks/otlp-encoding.js";
import { answered, CANARY, eventsAround, params, payloads, result, step, TIMEOUT } from "../support/map-events.js";
import { hasPublicData, publicData } from "../support/public-data.js";

const SEED = 20261120;
const METHODS = Object.keys(payloads());
const HELLO = {
  methods_evaluated: ["steps/a"],
  timeout_config: { default_ms: 5, per_method_ms: { a: 1 } },
  skew_window_ms: 1,
  profiles_accepted: ["acs-core"],
};

const ocsfOf = (events: Event[]) =>
  events.flatMap((event) => [...toOcsf(event, { allowClass: 6002 }), ...toOcsf(event, { allowClass: 2004 })]);
const everything = (events: Event[]) =>
  JSON.stringify([events, ocsfOf(events), toOtlpJson(events.flatMap(toSpans), {})]);

function eventsFrom(method: string, message: any): Event[] {
  const request = summariseRequest(method, asObject(message.params));
  const answer = {
    decision: summariseDecision(asObject(message.result)),
    terms: summariseTerms(asObject(message.hello)),
  };
  const source = { record: 2, host: "web-1", labels: { team: "payments" } };
  return eventsAround(step(method, { request, answer, source }), summariseFailure(asObject(message.failure)));
}

/** A valid value with arbitrary JSON in place of some of its parts, so that the junk reaches every depth. */
const junk = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom("", "a\0b", "\ud800", "x".repeat(9000), JSON.parse("1e400"), -0, 1e21, 0.5, [null], [[]]),
);
function damaged(value: any): fc.Arbitrary<any> {
  let intact: fc.Arbitrary<any> = fc.constant(value);
  if (Array.isArray(value)) intact = fc.tuple(...value.map(damaged));
  else if (typeof value === "object")
    intact = fc.record(Object.fromEntries(Object.entries(value).map(([name, member]) => [name, damaged(member)])));
  return fc.oneof({ arbitrary: intact, weight: 5 }, { arbitrary: junk, weight: 1 });
}
const damagedEvents = fc.oneof(
  ...METHODS.map((method, index) =>
    fc
      .record({
        params: damaged(params(payloads()[method])),
        result: damaged(result(DECISIONS[index % 5]!)),
        hello: damaged(HELLO),
        failure: damaged(TIMEOUT),
      })
      .map((message) => eventsFrom(method, message)),
  ),
);

test("no content reaches an event or an export", () => {
  const secret = fc.oneof(
    fc.constant(CANARY),
    fc.string().map((text) => `${text}${CANARY}`),
    fc.jsonValue({ maxDepth: 1 }).map((value) => ({ [CANARY]: value, name: CANARY, type: CANARY })),
    fc.constant([CANARY]),
  );
  fc.assert(
    fc.property(secret, fc.constantFrom(...DECISIONS), (value, decision) => {
      for (const [method, payload] of Object.entries(payloads(value))) {
        const metadata = { agent_id: "a", extra: value, session_state: value, user_context: { roles: [value] } };
        const message = {
          params: { payload, metadata, nonce: value, signature: { value } },
          result: result(decision, value),
          hello: { ...HELLO, trace_emission: value },
          failure: { ...TIMEOUT, class: value, posture: value, response: value },
        };
        expect(everything(eventsFrom(method, message))).not.toContain(CANARY);
      }
    }),
    { seed: SEED, numRuns: 20 },
  );
});

test("credentials in required free text reach no export", () => {
  const text = `fetched https://app:${CANARY}@host/?api_key=${CANARY}`;
  const payload = { outputs: [{ provenance: { origin: "external", source_id: text } }] };
  const exported = everything(
    eventsFrom("steps/toolCallResult", {
      params: { payload },
      result: { decision: "deny", reasoning: text },
      failure: { detail: text },
    }),
  );
  expect(exported).toContain("fetched https://[REDACTED]@host/");
  expect(exported).not.toContain(CANARY);
});

test("any JSON gives text that can be stored, and spans within their estimate", () => {
  fc.assert(
    fc.property(damagedEvents, (events) => {
      let faults = 0;
      JSON.parse(everything(events), (_name, value) => {
        if (
          value === null ||
          (typeof value === "string" && (value.length > 4096 || value.includes("\0") || !value.isWellFormed()))
        )
          faults++;
        return value;
      });
      expect(faults).toBe(0);
      for (const span of events.flatMap(toSpans)) {
        for (const encoding of [JSON_ENCODING, PROTOBUF_ENCODING])
          expect(encoding.request([span], {}).length).toBeLessThan(sizeOf(span, encoding));
      }
    }),
    { seed: SEED, numRuns: 300 },
  );
});

test("huge lists of huge strings give a span under 1 MiB", () => {
  const text = "€".repeat(5000);
  const list = Array(5000).fill(text);
  const provenance = { provenance_id: text, source_id: text, derived_from: list };
  const payload = {
    skill_id: text,
    declared_capabilities: list,
    registration_provenance: provenance,
    outputs: Array(5000).fill({ provenance }),
  };
  const policy_references = Array(5000).fill({ policy_id: text, policy_version: text, rule_id: text });
  const message = {
    params: { payload },
    result: { decision: "deny", reasoning: text, reason_codes: list, cited_provenance_ids: list, policy_references },
  };
  for (const method of ["steps/skillRegister", "steps/toolCallResult"]) {
    const [event] = eventsFrom(method, message);
    expect(Buffer.byteLength(JSON.stringify(event))).toBeLessThan(2 ** 20);
    expect(PROTOBUF_ENCODING.request(toSpans(event!), {}).length).toBeLessThan(2 ** 20);
  }
});

describe.skipIf(!hasPublicData)("the OCSF validator", () => {
  function expectValid(events: Event[]) {
    const lines = ocsfOf(events).map((event) => JSON.stringify(event));
    const { stdout } = spawnSync(process.execPath, [publicData("ocsf/validate.mjs")], {
      input: lines.join("\n"),
      encoding: "utf8",
    });
    expect(stdout).toBe(`${lines.length} events, 0 invalid\n`);
  }

  test("passes every kind of event, for every method and decision", () => {
    expectValid(
      METHODS.flatMap((method) => DECISIONS.flatMap((decision) => eventsAround(step(method, answered(decision))))),
    );
  });

  test("passes events made from empty and from arbitrary messages", () => {
    expectValid([
      ...METHODS.flatMap((method) => eventsFrom(method, {})),
      ...fc.sample(damagedEvents, { seed: SEED, numRuns: 300 }).flat(),
    ]);
  });
});
