import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { Random } from "../../src/simulate/random.js";
import type { ExchangeRecord } from "../../src/simulate/records.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { ENTRY_STYLES, INCIDENT_NAMES, simulateSessions } from "../../src/simulate/traffic.js";
import { Audit, audit, CALL, flakySession, KEY, RULE_OF_TWO } from "../support/audit.js";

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

it("answers with no head give one result, however the streams that recorded them interleave", () => {
  const verdicts = fc.array(fc.constantFrom("allow", "deny", "ask"), { maxLength: 3 });
  const logs = fc.array(verdicts, { minLength: 2, maxLength: 3 });
  const property = fc.property(logs, fc.boolean(), fc.nat(), (logs, signed, seed) => {
    const session = new SessionBuilder({ key: signed ? KEY : undefined, entries: "none" });
    const request = session.request("steps/toolCallRequest", CALL);
    const streams = logs.map((log) =>
      log.map((decision) => session.deliver(request, { decision, chained: false } as any).record),
    );
    const interleaved = (random: Random) => {
      const [run, left] = [new Audit(), streams.map((records) => [...records])];
      const turns = left.flatMap((records, index) => records.map(() => ({ index, key: random.fraction() })));
      for (const { index } of turns.sort((a, b) => a.key - b.key))
        run.take(left[index].splice(0, 1), { sender: `party-${index}` });
      run.finish();
      const rows = run.rows.map(({ decision, outcome }) => `${decision} ${outcome}`).sort();
      return { result: run.result(), rows, findings: run.standing };
    };
    const first = interleaved(new Random(seed));
    for (let other = 1; other < 6; other++) expect(interleaved(new Random(seed + other))).toEqual(first);

    const given = [...new Set(logs.flat())];
    const isShared = (a, b) => logs.some((log) => log.includes(a) && log.includes(b));
    expect(first.result.includes("head_conflict")).toBe(given.some((a) => given.some((b) => !isShared(a, b))));
  });
  fc.assert(property, { seed: 5, numRuns: 200 });
});
