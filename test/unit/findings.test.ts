import { describe, expect, it } from "vitest";
import { asObject } from "../../src/acs/json.js";
import type { ExchangeRecord } from "../../src/simulate/records.js";
import { Audit, call, PATIENCE, refusal, scripted, transcript } from "../support/audit.js";

const steps = () => scripted((session) => Array.from({ length: 8 }, () => call(session))).records as ExchangeRecord[];
const pick = (...indexes: number[]) => indexes.map((index) => steps()[index] as ExchangeRecord);
const changes = (run: Audit) =>
  run.findings.flatMap(({ change, finding }) => (finding.rule === "chain_broken" ? `${change} ${finding.count}` : []));
const GRACE = PATIENCE.graceMs;

describe("chain_broken", () => {
  it("waits out the grace of a gap, and is retracted by the late record", () => {
    const run = new Audit().take(pick(1, 3)).wait(GRACE - 1);
    expect(changes(run)).toEqual([]);
    expect(changes(run.wait(1))).toEqual(["raised 1"]);
    expect(changes(run.take(pick(2)))).toEqual(["raised 1", "retracted 1"]);
    expect(run.finish().exportFaults).toEqual([]);
  });

  it("is not raised for a gap that closes in time", () => {
    expect(
      changes(
        new Audit()
          .take(pick(1, 3))
          .wait(GRACE / 2)
          .take(pick(2))
          .finish(),
      ),
    ).toEqual([]);
  });

  it.each([
    ["shrinks", [1, 5], [4]],
    ["splits in two", [1, 7], [4]],
  ])("stands when the gap only %s", (_, first, later) => {
    const run = new Audit()
      .take(pick(...first))
      .wait(GRACE)
      .take(pick(...later))
      .finish();
    expect(run.findings.map(({ change }) => change).filter((change) => change !== "updated")).toEqual(["raised"]);
  });

  it("is raised at once for a wrong signature, and its count follows after the grace", () => {
    const list = steps();
    for (const { response } of list.slice(2, 6)) asObject(response?.result).decision = "deny";
    const run = new Audit().take(list);
    expect(changes(run)).toEqual(["raised 1"]);
    expect(changes(run.wait(GRACE))).toEqual(["raised 1", "updated 4"]);
  });

  it("is not raised for a forged request whose refusal is on the next line", () => {
    const { records } = scripted(
      (session) => Object.assign(call(session, refusal(-32004)).record.request, { method: "steps/x" }),
      { entries: "none" },
    );
    expect(changes(new Audit().take(transcript(records)).finish())).toEqual([]);
  });
});
