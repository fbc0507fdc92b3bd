import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { asObject, isObject, type Json, type JsonObject } from "../../src/acs/json.js";
import { isStep } from "../../src/acs/protocol.js";
import type { ExchangeRecord } from "../../src/simulate/records.js";
import { ENTRY_STYLES, simulateSessions } from "../../src/simulate/traffic.js";
import { Audit, audit, call, KEY, refusal, scripted, transcript } from "../support/audit.js";

const STYLES = [...ENTRY_STYLES, "transcript" as const];
type Style = (typeof STYLES)[number];

const simulated = (seed: number, style: Style, steps = 8, failureRate = 0) =>
  simulateSessions({
    seed,
    sessions: 1,
    steps,
    key: KEY,
    failureRate,
    entries: style === "transcript" ? "none" : style,
  })[0]?.records as unknown as ExchangeRecord[];
const written = (records: ExchangeRecord[], style: Style) => (style === "transcript" ? transcript(records) : records);
const seeds = fc.integer({ min: 1, max: 1e6 });

/** Makes every single change under `holder[key]` in turn, and undoes each after it has been yielded. */
function* changes(holder: JsonObject, key: string, path: string): Generator<string> {
  const value = holder[key] as Json;
  if (typeof value === "object" && value !== null) {
    const inner = value as JsonObject;
    for (const name of Object.keys(inner)) yield* changes(inner, name, `${path}.${name}`);
    // Nothing signs the signature's own object.
    if (key !== "signature") {
      holder[key] = Array.isArray(value) ? [...value, {}] : { ...value, added: 1 };
      yield `${path} added to`;
    }
  } else {
    holder[key] = typeof value === "string" ? `${value.slice(0, -1)}${value.endsWith("0") ? 1 : 0}` : Number(value) + 1;
    yield `${path} changed`;
  }
  // A first entry's previous_hash may be null or absent, and entries that follow from the request are optional.
  if (!Array.isArray(holder) && key !== "entries" && !(key === "previous_hash" && value === null)) {
    delete holder[key];
    yield `${path} removed`;
  }
  holder[key] = value;
}

it("a transcript never verifies with its steps in another order", () => {
  const [hello, ...steps] = scripted((session) => [call(session), call(session), call(session)], {
    entries: "none",
  }).records;
  const property = fc.property(fc.shuffledSubarray(steps, { minLength: steps.length }), (order) => {
    fc.pre(order.some((step, index) => step !== steps[index]));
    expect(audit(transcript([hello as ExchangeRecord, ...order])).result()).toBe("broken: out_of_order");
  });
  fc.assert(property, { seed: 5, numRuns: 150 });
});

describe.each(STYLES)("sessions with entries: %s", (style) => {
  it("never verify after a change to any signed value", () => {
    const records = simulated(11, style, 6).filter(({ request }) => request.method !== "system/ping");
    let tried = 0;
    for (const record of records) {
      for (const part of ["request", "response", "entries"].filter((name) => name in record)) {
        for (const change of changes(record as unknown as JsonObject, part, `${record.request.method} ${part}`)) {
          // With no request there is no record left, which is the next test's case.
          if (!record.request) continue;
          const { reports, problems } = new Audit().take(written(records, style));
          const passes = problems.length === 0 && reports.every(({ verdict }) => verdict === "verified");
          expect(passes, change).toBe(false);
          tried++;
        }
      }
    }
    expect(tried).toBeGreaterThan(300);
    expect(audit(written(records, style)).result()).toBe("verified");
  });

  it("never verify after a change to which steps are in the chain", () => {
    const property = fc.property(seeds, fc.nat(), (seed, pick) => {
      const records = simulated(seed, style);
      const steps = records.filter(({ request }) => isStep(request.method));
      const step = steps[pick % steps.length] as ExchangeRecord;
      const at = records.indexOf(step);
      const { request, entries = [] } = step;
      const error = (code: number) => ({
        ...step,
        response: { jsonrpc: "2.0", id: request.id ?? null, error: { code } },
      });
      const foreign = simulated(seed + 1, style).at(-2) as ExchangeRecord;
      asObject(foreign.request.params.metadata).session_id = asObject(request.params.metadata).session_id ?? null;
      const moved = (to: number) =>
        records
          .map((one, index) =>
            index === to
              ? {
                  ...one,
                  entries: to < at ? [...(one.entries ?? []), ...entries] : [...entries, ...(one.entries ?? [])],
                }
              : one,
          )
          .toSpliced(at, 1);
      const unanswered = { ...step, response: undefined };
      const edits = {
        removed: records.toSpliced(at, 1),
        "head cut": records.slice(at + 1),
        "tail cut": records.slice(0, at),
        "foreign step inserted": records.toSpliced(at, 0, foreign),
        "replaced by a foreign step": records.with(at, foreign),
        "entries moved back": moved(at - 1),
        "entries moved on": moved(at + 1),
        "answer removed": records.with(at, unanswered),
        "answered with a refusal": records.with(at, error(-32004)),
        "answered with an internal error": records.with(at, error(-32603)),
        "refused on the next record": records.toSpliced(at, 1, unanswered, error(-32005)),
        "refused after the end": [...records.with(at, unanswered), error(-32005)],
      };
      for (const [name, edited] of Object.entries(edits))
        expect(audit(written(edited, style)).result(), name).not.toBe("verified");
    });
    fc.assert(property, { seed: 1, numRuns: 15 });
  });

  it("verify when honest, however they were recorded", () => {
    const respelt = (value: Json): string => {
      if (Array.isArray(value)) return `[ ${value.map(respelt).join(" ,")}]`;
      if (isObject(value))
        return `{${Object.entries(value)
          .reverse()
          .map(([key, member]) => `${respelt(key)} : ${respelt(member)}`)
          .join()}}`;
      return typeof value === "number"
        ? value.toExponential()
        : JSON.stringify(value).replaceAll("/", "\\/").replaceAll("_", "\\u005f");
    };
    const property = fc.property(seeds, (seed) => {
      const all = simulated(seed, style, 45, style === "transcript" ? 0 : 0.2);
      const records = all.filter((record) => "request" in record);
      const bare = records.map(({ entries: _, ...rest }) => rest);
      const asked = records.map(({ response: _, ...rest }) => rest);
      const batch = {
        request: records.map((one) => one.request),
        response: records.map((one) => one.response).reverse(),
        entries: records.flatMap((one) => one.entries ?? []),
      };
      const ways = {
        "as written": [written(all, style)],
        twice: [[...written(all, style), ...written(all, style)]],
        "by the agent, then the Guardian": [bare, written(all, style)],
        "by the Guardian, then the agent": [written(all, style), bare],
        "requests first": [asked, written(all, style)],
        "requests last": [written(all, style), asked],
        "in one batch": [[batch, ...all.filter((one) => !records.includes(one))]],
        "in another spelling": [written(all, style).map((record) => respelt(record as Json))],
      };
      for (const [name, streams] of Object.entries(ways)) {
        const run = new Audit();
        for (const [index, stream] of streams.entries()) run.take(stream, { sender: `party ${index}` });
        const rules = new Set(run.finish().findings.map(({ finding }) => finding.rule));
        // The traffic has decision failures, which these report.
        for (const rule of ["fail_open", "late_decision", "ping_masks_failure"]) rules.delete(rule);
        expect([run.result(), run.problems, [...rules], run.reports[0]?.steps], name).toEqual([
          "verified",
          [],
          name === "twice" ? ["replay"] : [],
          45,
        ]);
      }
    });
    fc.assert(property, { seed: 2, numRuns: 4 });
  });

  it("verify beside pings and rejected requests", () => {
    const { records } = scripted(
      (session) => {
        session.ping();
        const { request } = call(session).record;
        session.deliver(request, refusal());
        session.deliver({ ...request, params: { ...request.params, payload: {} } }, refusal(-32004));
      },
      { entries: style === "transcript" ? "none" : style },
    );
    const run = audit(written(records as ExchangeRecord[], style));
    expect([run.result(), run.standing.map(({ rule }) => rule), run.reports[0]?.outcomes]).toEqual([
      "verified",
      ["rejected_request"],
      { decided: 3, rejected: 2 },
    ]);
  });
});
