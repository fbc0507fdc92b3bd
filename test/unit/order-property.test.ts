import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { Random } from "../../src/simulate/random.js";
import type { ExchangeRecord } from "../../src/simulate/records.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { ENTRY_STYLES, INCIDENT_NAMES, simulateSessions } from "../../src/simulate/traffic.js";
import { Audit, audit, CALL, call, flakySession, KEY, RULE_OF_TWO, refusal, scripted } from "../support/audit.js";

const rules = { rule_of_two: RULE_OF_TWO };
const isOfPings = ({ rule }) => rule === "ping_masks_failure";

function shuffledWithTicks(records: object[], seed: number): Audit {
  const random = new Random(seed);
  const run = new Audit({ rules });
  const keyed = records.map((record) => ({ record, key: random.fraction() }));
  for (const { record } of keyed.sort((a, b) => a.key - b.key)) {
    run.take([record]);
    if (random.chance(0.05)) run.wait(random.pick([500, 1500, 6000]));
  }
  return run.finish();
}

function conclusions(run: Audit) {
  const exported = new Map(
    run.ocsf.flatMap((event: any) =>
      event.metadata.event_code === "finding" ? [[event.finding_info.uid, event.activity_name]] : [],
    ),
  );
  const decisions = run.events.flatMap((event) =>
    "answer" in event && event.answer?.decision ? [event.requestId] : [],
  );
  return {
    verdicts: Object.fromEntries(run.reports.map(({ session_id: id }) => [id, run.result(id)])),
    rows: run.rows.map(({ requestId, outcome, ran }) => `${requestId} ${outcome} ${ran}`).sort(),
    findings: run.standing,
    open: [...exported].flatMap(([uid, activity]) => (activity === "Close" ? [] : [uid])).sort(),
    failures: run.events
      .flatMap((event) =>
        event.kind === "failure" ? [`${event.requestId} ${event.failure.class} ${event.failure.reported_by}`] : [],
      )
      .sort(),
    decisions: decisions.sort(),
    decisionsOnSpans: run.spans.flatMap(({ events }) => events).filter(({ name }) => name === "acs.decision").length,
  };
}

describe.each(ENTRY_STYLES)("native records with entries: %s", (entries) => {
  it.each(["once", "also as bare requests"])("recorded %s, give one result in any order and with any ticks", (how) => {
    const property = fc.property(fc.nat(), (seed) => {
      const options = {
        seed,
        sessions: 34,
        steps: 450,
        hosts: 3,
        key: KEY,
        entries,
        failureRate: 0.2,
        plant: INCIDENT_NAMES,
      };
      const records = simulateSessions(options).flatMap((session) => session.records) as unknown as ExchangeRecord[];
      const asked = how === "once" ? [] : records.filter(({ request }) => request).map(({ request }) => ({ request }));
      const [ordered, shuffled] = [audit(records, { rules }), shuffledWithTicks([...records, ...asked], seed)];
      expect(conclusions(shuffled)).toEqual(conclusions(ordered));
      expect([...ordered.exportFaults, ...shuffled.exportFaults]).toEqual([]);

      const { spans } = shuffled;
      const spawners = spans.filter(({ name }) => name === "acs.subagent").map(({ spanId }) => spanId);
      const links = spans
        .flatMap((span) => span.links)
        .filter(({ attributes }) => attributes["acs_trail.link"] === "spawned_by");
      expect(links.map(({ spanId }) => spanId).sort()).toEqual(spawners.sort());
    });
    fc.assert(property, { seed: 3, numRuns: 3, endOnFailure: true });
  });
});

it("the pings that mask failures are the same in any order, wherever the handshake comes", () => {
  const property = fc.property(fc.nat(), (seed) => {
    const { records, masked } = flakySession(seed);
    const [hello, ...rest] = records;
    const reportsLast = records.toSorted((a, b) => Number("request" in b) - Number("request" in a));
    const ordered = audit(records);
    expect(masked).toBeGreaterThan(0);
    expect(ordered.standing.find(({ rule }) => rule === "ping_masks_failure")?.count).toBe(masked);
    for (const run of [
      new Audit().take(rest).wait(6000).take([hello]).finish(),
      audit(reportsLast),
      audit(records.toReversed()),
      shuffledWithTicks(records, seed),
    ])
      expect(run.standing.filter(isOfPings)).toEqual(ordered.standing.filter(isOfPings));
  });
  fc.assert(property, { seed: 4, numRuns: 4, endOnFailure: true });
});

describe("answers with no head", () => {
  /** Each log lists one party's records of one request: a verdict, with `'` another answer, with `+` its entries. */
  function recorded(logs: string[][], signed = true) {
    const session = new SessionBuilder({ key: signed ? KEY : undefined });
    const request = session.request("steps/toolCallRequest", CALL);
    const made = new Map<string, any>();
    const recordOf = (name: string) => {
      const [answer, decision] = [name.replace("+", ""), name.replace(/\W/g, "")];
      const result = { reasoning: answer, chain_hash: undefined };
      if (!made.has(answer)) {
        const { record } = session.deliver(request, { decision, result } as any);
        made.set(answer, record);
      }
      const { entries, ...record } = made.get(answer);
      return { ...record, observed_at: new Date(++session.now).toISOString(), ...(name.includes("+") && { entries }) };
    };
    return logs.map((log) => log.map(recordOf));
  }

  function interleaved(streams: object[][], random?: Random) {
    const [run, left] = [new Audit(), streams.map((records) => [...records])];
    const turns = left.flatMap((records, index) => records.map(() => ({ index, key: random?.fraction() ?? 0 })));
    for (const { index } of turns.sort((a, b) => a.key - b.key))
      run.take(left[index].splice(0, 1), { sender: `party-${index}` });
    run.finish();
    const rows = run.rows.map(({ decision, outcome }) => `${decision} ${outcome}`).sort();
    return { result: run.result(), rows, findings: run.standing };
  }
  const conflicts = (logs: string[][]) => interleaved(recorded(logs)).result.includes("head_conflict");

  it("give one result, however the streams that recorded them interleave", () => {
    const answers = ["allow", "allow'", "deny", "ask"];
    const log = fc.array(fc.constantFrom(...answers), { maxLength: 3 });
    const plain = fc.array(log, { minLength: 2, maxLength: 3 });
    const once = fc.shuffledSubarray(answers, { maxLength: 3 });
    const chained = fc.tuple(once, log).map(([guardian, agent]) => [guardian.map((name) => `${name}+`), agent]);
    const property = fc.property(fc.oneof(plain, chained), fc.boolean(), fc.nat(), (logs, signed, seed) => {
      const streams = recorded(logs, signed);
      const first = interleaved(streams);
      for (let other = 0; other < 6; other++) expect(interleaved(streams, new Random(seed + other))).toEqual(first);
    });
    fc.assert(property, { seed: 5, numRuns: 300 });
  });

  it.each([
    ["deny | allow", true],
    ["deny+ | allow", true],
    ["allow' | deny allow", true],
    ["allow allow | allow deny", true],
    ["allow | deny allow", false],
    ["allow | deny allow+", false],
    ["deny+ | allow+", false],
    ["allow | allow'", false],
    [`${"allow | ".repeat(9)}deny allow | ask`, true],
  ])("%s conflict: %s", (script, expected) => {
    expect(conflicts(script.split(" | ").map((log) => log.split(" ")))).toBe(expected);
  });

  it.each([
    ["one chain holds both", false, "verified", ["replay"]],
    ["the chain forks", true, "broken", ["chain_broken", "head_conflict", "replay"]],
  ])("are judged by their entries, when they are equal and %s", (_name, forks, verdict, found) => {
    const { records } = scripted((session) => {
      const [before, answer] = [session.chain.head, { result: { chain_hash: undefined } } as any];
      const { request } = call(session, answer).record;
      if (forks) session.chain.head = before;
      session.deliver(request, answer);
    });
    const run = audit(records);
    expect([run.reports[0].verdict, run.standing.map(({ rule }) => rule)]).toEqual([verdict, found]);
  });

  it("leave the one conflict that stands, of many that began", () => {
    const session = new SessionBuilder({ key: KEY });
    const requests = Array.from({ length: 9 }, () => session.request("steps/toolCallRequest", CALL));
    const answered = (decision) => requests.map((one) => session.deliver(one, { decision, chained: false }).record);
    const [denied, allowed] = [answered("deny"), answered("allow")];
    const { findings } = interleaved([allowed, [...denied, ...allowed.slice(0, -1)]]);
    const { count, requestId } = findings.find(({ rule }) => rule === "head_conflict");
    expect([count, requestId]).toEqual([1, requests[8].params.request_id]);
  });

  it.each([
    [30, 30],
    [1, 30],
    [30, 1],
  ])("count a flood once, of which one party has %i and the other %i", (...counts) => {
    const session = new SessionBuilder({ key: KEY });
    const request = session.request("steps/toolCallRequest", CALL);
    const flood = Array.from({ length: 30 }, () => session.deliver(request, refusal()).record);
    expect(interleaved(counts.map((count) => flood.slice(0, count))).rows).toHaveLength(30);
  });
});
