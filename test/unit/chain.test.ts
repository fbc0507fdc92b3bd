import { describe, expect, it } from "vitest";
import { asObject } from "../../src/acs/json.js";
import { MAX_SEGMENTS, MAX_SUBSET } from "../../src/audit/chain.js";
import type { EntryStyle } from "../../src/simulate/guardian-chain.js";
import type { ExchangeRecord } from "../../src/simulate/records.js";
import type { SessionBuilder } from "../../src/simulate/session-builder.js";
import { Audit, audit, call, refusal, scripted, transcript } from "../support/audit.js";

const calls = (count: number) => (session: SessionBuilder) => Array.from({ length: count }, () => call(session));
const records = (entries: EntryStyle, play: (session: SessionBuilder) => unknown = calls(3)) =>
  scripted(play, { entries }).records as ExchangeRecord[];
const bare = (list: ExchangeRecord[]) => list.map(({ entries: _, ...rest }) => rest);
const lost = (pattern: string) => (session: SessionBuilder) =>
  [...pattern].map((mark) => call(session, { unanswered: true, chained: mark === "c" }));

describe("the recipe", () => {
  it.each([
    ["reproduces every head", records("none"), {}, "verified"],
    ["once proven, makes a gap broken", records("none").toSpliced(3, 1), {}, "broken: chain_mismatch"],
    ["says nothing of another Guardian's heads", bare(records("own")), {}, "unverifiable: entries_unavailable"],
    ["nor of many of them", bare(records("own", calls(60))), {}, "unverifiable: entries_unavailable"],
    ["when pinned, makes those broken", bare(records("own")), { pinRecipe: true }, "broken: chain_mismatch"],
    ["takes up a chain whose start is cut", records("none").slice(2), {}, "incomplete: start_missing"],
  ] as const)("%s", (_, list, policy, expected) => {
    expect(audit([...list], { policy }).result()).toBe(expected);
  });
});

it("joins a chain of which no two early records are neighbours", () => {
  const list = records("none", calls(200));
  const every = (parity: number) => list.filter((_, index) => index % 2 === parity);
  expect(audit([...every(0), ...every(1)]).result()).toBe("verified");
});

describe("unanswered requests (c: chained, n: not)", () => {
  it.each([
    ["c", "incomplete: answer_missing"],
    ["n", "incomplete: answer_missing"],
    ["ncnccnnc", "incomplete: answer_missing"],
    ["c".repeat(40), "incomplete: answer_missing"],
    [`cn${"c".repeat(MAX_SUBSET)}`, "unverifiable: answer_missing chain_unsettled"],
    ["c".repeat(100), "unverifiable: answer_missing chain_unsettled"],
  ])("%s gives %s", (pattern, expected) => {
    expect(audit(records("none", lost(pattern))).result()).toBe(expected);
  });

  it("explain a gap in another Guardian's entries", () => {
    const list = records("own", lost("c"));
    delete list[2]?.entries;
    expect(audit(list).result()).toBe("incomplete: answer_missing chain_interrupted");
  });

  it("stop excusing a gap once their answers have come", () => {
    const list = records("none", calls(20)).toSpliced(20, 1);
    const asked = list.map(({ request }) => ({ request }));
    expect(audit([...asked, ...list.toReversed()]).result()).toBe("broken: chain_mismatch");
  });

  it("are matched with answers that come long after the chain took them in", () => {
    const list = records("none", calls(200));
    const first = list.map((record, index) => (index % 2 === 0 ? { request: record.request } : record));
    expect(audit([...first, ...list.filter((_, index) => index % 2 === 0)]).result()).toBe("verified");
  });
});

describe("a refusal of a chained request", () => {
  const list = records("none");
  const { request } = list[2] as ExchangeRecord;
  const refused = (code: number) => ({ request, response: { id: request.id, error: { code } } });
  const unanswered = [...list.slice(0, 2), { request }, ...list.slice(3)];

  it.each([
    ["is a contradiction", [refused(-32004)], "broken: refusal_contradicted"],
    ["as a replay leaves the first answer missing", [refused(-32005)], "incomplete: answer_missing"],
    ["is of a replay once the real answer comes", [refused(-32006), list[2] as object], "verified"],
  ])("%s", (_, later, expected) => {
    expect(audit([...unanswered, ...later]).result()).toBe(expected);
  });

  it("is no fault when a lost answer made the agent send it again", () => {
    const retried = records("none", (session) => {
      const sent = call(session, { unanswered: true, chained: true, failure: { class: "timeout" } });
      session.deliver(sent.record.request, refusal(-32006));
    });
    expect(audit(transcript(retried)).result()).toBe("incomplete: answer_missing");
  });
});

describe.each(["own", "none"] as const)("a restarted Guardian with entries: %s", (entries) => {
  const list = records(entries, (session) => [call(session), session.chain.restart(), call(session)]);

  it("is a named gap", () => expect(audit(list).result()).toBe("incomplete: source_gap"));
  it("does not verify with its first chain removed", () =>
    expect(audit(list.slice(3)).result()).toBe("incomplete: session_start_missing"));
});

describe("state stays bounded", () => {
  it("and so does the search through unanswered requests, which still leaves gaps broken", () => {
    const play = (session: SessionBuilder) => Array.from({ length: 40 }, () => [lost("n")(session), calls(3)(session)]);
    const run = audit(records("own", play).filter((_, index) => index % 4 !== 0));
    expect(run.result()).toBe("broken: answer_missing step_missing");
    expect([...run.desk.sessions()][0]?.dossier.all.chain.searched).toBeLessThan(50_000);
  });

  it("in a long session with a gap at every step", () => {
    const run = audit(records("own", calls(2 * MAX_SEGMENTS + 9)).filter((_, index) => index % 2 === 1));
    expect(run.reports[0]?.faults.map(({ code }) => code)).toContain("too_scattered");
    expect(JSON.stringify([...run.desk.sessions()]).length).toBeLessThan(10_000);
  });

  it("in a flood of forged requests under one id, each answered on the next line", () => {
    const list = records("none", (session) => {
      const { request } = call(session).record;
      for (let copy = 0; copy < 300; copy++) {
        session.deliver({ ...request, params: { ...request.params, payload: { copy } } }, refusal(-32004));
      }
    });
    const run = audit(transcript(list));
    const { pairs } = run.desk.bench(String(asObject(list[0]?.request.params.metadata).session_id)).book;
    expect([run.result(), run.reports[0]?.outcomes, run.exportFaults]).toEqual([
      "verified",
      { decided: 3, rejected: 300 },
      [],
    ]);
    expect(Math.max(...[...pairs.values()].map(({ attempts }) => attempts.length))).toBeLessThanOrEqual(64);
  });

  it("when another sender floods a request id before its request comes", () => {
    const list = records("none");
    const { request } = list[3] as ExchangeRecord;
    const flood = Array.from({ length: 100 }, (_, id) => ({ request: { ...request, id } }));
    const run = new Audit()
      .take(transcript(list.slice(0, 3)))
      .take(flood, { sender: "other" })
      .wait(2000);
    expect(
      run
        .take(transcript(list.slice(3)))
        .finish()
        .result(),
    ).toBe("verified");
  });
});
