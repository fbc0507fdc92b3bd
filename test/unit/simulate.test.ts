import { createHash, createHmac, hkdfSync } from "node:crypto";
import { gzipSync } from "node:zlib";
import canonicalize from "canonicalize";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { DECISIONS } from "../../src/acs/protocol.js";
import { responseDeviations } from "../../src/acs/shapes/deviations.js";
import { UserError } from "../../src/model/errors.js";
import { METHODS } from "../../src/simulate/messages.js";
import { toTranscript } from "../../src/simulate/records.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { INCIDENT_NAMES, type SimulateOptions, simulate, simulateSessions } from "../../src/simulate/traffic.js";

const key = { id: "k1", secret: Buffer.alloc(32, 1) };
const sessionsOf = (options: SimulateOptions) => simulateSessions({ key, ...options }) as any[];
const textOf = (options: SimulateOptions) => [...simulate({ key, ...options })].map(({ text }) => text);
const idOf = (record: any) => record.request?.params.request_id ?? record.request_id;
const payloadOf = (record: any) => record.request.params.payload;
const resultOf = (record: any) => record.response?.result;
const steps = (records: any[], hook: string) => records.filter(({ request }) => request?.method === `steps/${hook}`);

/** Checks signatures and the chain with none of the project's own code. */
function faultsOf({ sessionId, records }: any): string[] {
  const sessionKey = Buffer.from(hkdfSync("sha256", key.secret, "", sessionId, 32));
  const sha256 = (value: unknown, previous = "") =>
    createHash("sha256").update(canonicalize(value)!).update(previous, "hex").digest("hex");
  const faults: string[] = [];
  let head = "";
  for (const { request, response, entries } of records.filter((record: any) => record.request)) {
    for (const envelope of response ? [request, response] : [request]) {
      const holder = ["params", "result", "error"].find((name) => name in envelope)!;
      const { signature, ...rest } = envelope[holder];
      const hmac = createHmac("sha256", sessionKey).update(canonicalize({ ...envelope, [holder]: rest })!);
      if (hmac.digest("base64") !== signature.value) faults.push(`${holder} signature`);
    }
    const published = response?.result?.chain_hash;
    if (published === undefined) continue;
    const { request_id: id, timestamp } = request.params;
    const recipe = { entry_id: id, step_id: id, step_type: request.method, request_hash: sha256(request.params) };
    if (entries) expect(entries[0]).toMatchObject(recipe);
    for (const { entry_hash: _own, previous_hash: _previous, ...content } of entries ?? [{ ...recipe, timestamp }]) {
      head = sha256(content, head);
    }
    if (head !== published) faults.push("chain");
    head = published;
  }
  return faults;
}

describe("simulated traffic", () => {
  const clean = sessionsOf({ sessions: 80, steps: 5000 });
  const records = clean.flatMap((session) => session.records);

  it("depends only on its options", () => {
    const options = { seed: 5, sessions: 5, steps: 100, failureRate: 0.1 };
    expect(textOf(options)).toEqual(textOf(options));
    expect(textOf({ ...options, seed: 6 })).not.toEqual(textOf(options));
  });

  it("has exactly the sessions and steps asked for, in order of time, and verifies where nothing is planted", () => {
    const options = fc.record({
      seed: fc.nat(),
      extraSessions: fc.integer({ min: 1, max: 8 }),
      extraSteps: fc.nat(150),
      concurrency: fc.integer({ min: 1, max: 9 }),
      entries: fc.constantFrom("own", "recipe", "none"),
      failureRate: fc.constantFrom(0, 0.2, 1),
      plant: fc.subarray(INCIDENT_NAMES, { maxLength: 3 }),
    });
    fc.assert(
      fc.property(options, ({ extraSessions, extraSteps, ...rest }) => {
        const sessions = rest.plant.length + extraSessions;
        const totals = { sessions, steps: 2 * sessions + 7 * rest.plant.length + extraSteps };
        const all = sessionsOf({ ...rest, ...totals });
        const heads = all.flatMap((session) => session.records).flatMap((record) => resultOf(record)?.chain_hash ?? []);
        expect({ sessions: all.length, steps: new Set(heads).size }).toEqual(totals);
        expect(all.flatMap(({ incident }) => incident?.name ?? []).sort()).toEqual([...rest.plant].sort());
        for (const session of all.filter(({ incident }) => !incident)) {
          expect(faultsOf(session)).toEqual([]);
          expect(session.records[0].request.method).toBe("handshake/hello");
          expect(session.records.at(-1).request.method).toBe("steps/sessionEnd");
        }
        const times = textOf({ ...rest, ...totals }).flatMap((text) => /"observed_at":"(.*?)"/.exec(text)?.[1] ?? []);
        expect(times).toEqual([...times].sort());
      }),
      { seed: 2, numRuns: 60 },
    );
  });

  it("streams, and keeps to the concurrency", () => {
    const seen = new Set<string>();
    const open = new Set<string>();
    let mostOpen = 0;
    for (const { sessionId, text } of simulate({ sessions: 1e9, steps: 7e9, concurrency: 4 })) {
      if (seen.add(sessionId).size > 50) break;
      const { method, params } = JSON.parse(text).request;
      if (method === "steps/sessionEnd" || method === "steps/subagentStart") open.delete(params.metadata.session_id);
      else open.add(sessionId);
      mostOpen = Math.max(mostOpen, open.size);
    }
    expect(mostOpen).toBe(4);
  });

  it("covers every method and disposition, all within the handshake", () => {
    const methods = new Set(records.map(({ request }) => request.method));
    expect(methods).toEqual(new Set(["handshake/hello", ...resultOf(records[0]).methods_evaluated]));
    expect(METHODS.filter((method) => method.startsWith("steps/"))).toHaveLength(19);
    const decisions = steps(records, "toolCallRequest").map((record) => resultOf(record).decision);
    expect(new Set(decisions)).toEqual(new Set(DECISIONS));
    expect(decisions.filter((decision) => decision !== "allow").length / decisions.length).toBeCloseTo(0.1, 1);
    expect(new Set(clean.map((session) => steps(session.records, "turnStart").length > 0)).size).toBe(2);
    expect(records.some(({ entries }) => entries?.[1]?.step_type === "intent_extension")).toBe(true);
    expect(clean.flatMap(faultsOf)).toEqual([]);
  });

  it("runs only what was allowed, and submits what was approved", () => {
    const byId = new Map(records.map((record) => [idOf(record), record]));
    expect(byId.size).toBe(records.length);
    for (const result of steps(records, "toolCallResult")) {
      const { request_id_ref, exit_status } = payloadOf(result);
      const permitted = exit_status === "blocked" ? ["deny"] : ["allow", "modify"];
      expect(permitted).toContain(resultOf(byId.get(request_id_ref)).decision);
    }
    for (const [index, ask] of records.entries()) {
      if (resultOf(ask).decision !== "ask") continue;
      const { x_acs_lab_ask_answer: approval, ...submitted } = payloadOf(records[index + 1]);
      expect([approval.ask_request_id, submitted]).toEqual([idOf(ask), payloadOf(ask)]);
    }
  });

  it("tells the truth about turns, subagents, skills and compaction", () => {
    for (const { records } of clean) {
      const byId = new Map<string, any>(records.map((record: any) => [idOf(record), record]));
      for (const end of steps(records, "turnEnd")) {
        const { turn_id, step_count } = payloadOf(end);
        const entries = records.filter(({ request }: any) => request.params.metadata.turn_id === turn_id);
        expect(entries.flatMap((record: any) => record.entries ?? [])).toHaveLength(step_count + 2);
      }
      for (const stop of steps(records, "subagentStop").map(payloadOf)) {
        const child = clean.find(({ sessionId }) => sessionId === stop.subagent_session_id);
        expect(stop.final_chain_hash).toBe(resultOf(child.records.at(-1)).chain_hash);
      }
      for (const load of steps(records, "skillLoad").map(payloadOf)) {
        expect(load.digest).toEqual(payloadOf(byId.get(load.registration_ref)).definition.digest);
      }
      for (const { summary, entries_compacted } of steps(records, "postCompact").map(payloadOf)) {
        const compacted = JSON.stringify(entries_compacted.map((id: string) => payloadOf(byId.get(id))));
        expect(summary.provenance.derived_from).toEqual(compacted.match(/(?<="provenance_id":")\w+/g));
      }
    }
  });

  it("has steps of about 2 KB, text that compresses like prose, and a large tail on request", () => {
    const bytes = clean.flatMap(({ lines }) => lines).join("").length;
    expect(bytes / records.length / 2000).toBeCloseTo(1, 0.6);
    const prose = steps(records, "userMessage").map((record) => payloadOf(record).content[0].value);
    expect(prose.join("").length / gzipSync(prose.join("")).length).toSatisfy(
      (ratio: number) => ratio > 2 && ratio < 4,
    );
    const sizes = textOf({ sessions: 10, steps: 8000, largeSteps: true }).map((text) => Buffer.byteLength(text));
    expect(Math.max(...sizes)).toSatisfy((size: number) => size > 50_000 && size < 1_000_000);
  });

  it("reports failures in every position, and totals them at the end", () => {
    const kinds = new Set<string>();
    for (const { records } of sessionsOf({ sessions: 10, steps: 600, failureRate: 0.1 })) {
      const totals: Record<string, number> = {};
      for (const [index, record] of records.entries()) {
        if (!record.failure) continue;
        totals[record.failure.class] = (totals[record.failure.class] ?? 0) + 1;
        const exchange = records.findIndex((other: any) => other.request && idOf(other) === idOf(record));
        kinds.add(`${record.failure.class} ${exchange === -1 ? "alone" : Math.sign(index - exchange)}`);
      }
      expect(payloadOf(records.at(-1)).summary.decision_failures).toEqual(totals);
    }
    expect(kinds).toEqual(new Set(["unreachable alone", "timeout -1", "timeout 0", "timeout 1"]));
  });

  it("writes transcripts that follow the recipe", () => {
    const all = sessionsOf({ sessions: 3, steps: 200, format: "transcript", entries: "own", failureRate: 0.1 });
    for (const { sessionId, records: lines } of all) {
      expect(lines.map(({ dir }: any) => dir).join("")).toMatch(/^(reqresp)+$/);
      const records = lines.flatMap(({ dir, envelope }: any, index: number) =>
        dir === "req" ? [{ request: envelope, response: lines[index + 1].envelope }] : [],
      );
      expect(faultsOf({ sessionId, records })).toEqual([]);
    }
    const causes = new Set(all.flatMap(({ records }) => records.flatMap(({ cause }: any) => cause ?? [])));
    expect(causes).toEqual(new Set(["transport_failure", "decision_timeout"]));
  });

  it("is unsigned without a key", () => {
    expect(textOf({ sessions: 1, steps: 20, key: undefined }).join()).not.toContain('"signature"');
  });

  it.each<[any, RegExp]>([
    [{ sessions: 0 }, /sessions must be/],
    [{ steps: 20.5 }, /steps must be/],
    [{ steps: 3 }, /at least 4/],
    [{ concurrency: Number.NaN }, /concurrency must be/],
    [{ failureRate: 2 }, /failure rate/],
    [{ startTime: Number.NaN }, /start time/],
    [{ format: "xml" }, /format must be/],
    [{ entries: "all" }, /entries must be/],
    [{ plant: ["toString"] }, /Unknown incident/],
    [{ plant: ["tampered_decision"] }, /HMAC key/],
    [{ plant: ["fail_open"], format: "transcript" }, /transcript/],
    [{ plant: ["fail_open", "fail_closed", "removed_step"] }, /at least 3 sessions/],
  ])("refuses %j at once", (options, message) => {
    const attempt = () => simulate({ sessions: 2, steps: 50, ...options });
    expect(attempt).toThrow(UserError);
    expect(attempt).toThrow(message);
  });
});

describe("a planted incident", () => {
  const planted = sessionsOf({ sessions: 40, steps: 900, plant: INCIDENT_NAMES });
  const ordinary = { faults: [], ran: false, sealed: true, unreadable: 0 };

  it.each(
    Object.entries({
      tampered_decision: { story: ["allow"], faults: ["result signature"] },
      removed_step: { story: [], faults: ["chain"] },
      truncated_session: { story: [expect.any(String)], sealed: false },
      fail_open: { story: ["unreachable fail_open"], ran: true },
      fail_closed: { story: ["unreachable fail_closed"] },
      late_decision: { story: ["deny timeout fail_open"], ran: true },
      deny_violated: { story: ["deny"], ran: true },
      rejected_replay: { story: ["allow", "-32005"], ran: true },
      forged_request: { story: ["-32004"], faults: ["params signature"] },
      unanswered_request: { story: [""] },
      guardian_error: { story: ["-32603 guardian_error fail_closed"] },
      guardian_restart: { story: ["allow"], faults: ["chain"], ran: true },
      unreadable_record: { story: ["allow"], ran: true, unreadable: 1 },
    }),
  )("%s shows at the request that it reports", (name, expected) => {
    const session = planted.find(({ incident }) => incident?.name === name);
    const { records, lines, incident } = session;
    const tell = ({ response, failure }: any) =>
      [response?.result?.decision, response?.error?.code, failure?.class, failure?.posture].filter(Boolean).join(" ");
    expect({
      story: records.filter((record: any) => idOf(record) === incident.requestId).map(tell),
      faults: faultsOf(session),
      ran: steps(records, "toolCallResult").some((result) => payloadOf(result).request_id_ref === incident.requestId),
      sealed: steps(records, "sessionEnd").length === 1,
      unreadable: lines.length - records.length,
    }).toEqual({ ...ordinary, ...expected });
  });
});

describe("SessionBuilder", () => {
  it("gives each decision what ACS requires of it", () => {
    const session = new SessionBuilder({ key });
    for (const decision of DECISIONS) {
      const { method, record } = session.send("steps/toolCallRequest", {}, { decision });
      expect([resultOf(record).decision, responseDeviations(record.response!, method)]).toEqual([decision, []]);
    }
    expect(faultsOf(session)).toEqual([]);
  });

  it.each([
    [true, ["chain"]],
    [false, []],
  ])("leaves a request unanswered, with chained %s", (chained, faultsIfIgnored) => {
    const session = new SessionBuilder({ key, entries: "none" });
    session.hello();
    session.start();
    const { record } = session.send("steps/userMessage", {}, { unanswered: true, chained });
    session.end();
    expect(toTranscript(record)).toEqual([{ dir: "req", envelope: record.request }]);
    expect(faultsOf(session)).toEqual(faultsIfIgnored);
  });
});
