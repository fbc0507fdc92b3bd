import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DAY, duration, HOUR, indentJson, MINUTE } from "../../src/console/lib/format.js";
import { periodOf, periodQuery } from "../../src/console/lib/period.js";
import { href, parseRoute, sessionHref } from "../../src/console/lib/route.js";
import { countTicks, place, roundOut, rowWindow, tickLabel, timeTicks } from "../../src/console/lib/scale.js";
import { ancestors, fold, isTroubled, layOut, nextAttention, type Row } from "../../src/console/views/session/rows.js";
import { placeFaults, readIds, writeIds } from "../../src/console/views/session/selection.js";

const SEEDED = { seed: 7, numRuns: 300 };
const anyId = fc.oneof(fc.string({ unit: "binary", minLength: 1 }), fc.constantFrom(".", "..", "-", "%2C", "a/b", "%"));

describe("addresses", () => {
  test("any session and request id come back from the link as a browser resolves it", () => {
    fc.assert(
      fc.property(anyId, anyId, (id, step) => {
        const { pathname, search } = new URL(sessionHref(id, { step }), "https://soc.example/");
        expect(parseRoute(pathname, search)).toMatchObject({ view: "session", sessionId: id, params: { step } });
      }),
      SEEDED,
    );
  });

  test.each([
    ["/", "overview"],
    ["/sessions/", "sessions"],
    ["/findings", "findings"],
    ["/findings/x", "unknown"],
    ["/sessions/a/b", "unknown"],
    ["/sessions/%E0%A4", "unknown"],
    ["/constructor", "unknown"],
  ])("%s is the view %s", (path, view) => expect(parseRoute(path, "").view).toBe(view));

  test("a link stays under the console's root, and leaves out what is unset", () => {
    const link = href("/failures", { agent: "", tool: undefined, limit: 0 });
    expect(new URL(link, "https://soc.example/acs/").href).toBe("https://soc.example/acs/failures?limit=0");
  });

  test("a list of any ids fits in one parameter", () => {
    fc.assert(
      fc.property(fc.uniqueArray(anyId), (ids) => void expect([...readIds(writeIds(ids))]).toEqual(ids)),
      SEEDED,
    );
  });

  test("a view's usual period does not cut into one that only ends", () => {
    expect(periodQuery(periodOf({}, "24h"))).toEqual({ since: "24h" });
    expect(periodQuery(periodOf({ until: "2026-01-01" }, "24h"))).toEqual({ until: "2026-01-01" });
  });
});

describe("scales", () => {
  test("ticks of time are few, round, and within the range", () => {
    fc.assert(
      fc.property(fc.integer({ min: 0, max: 4e12 }), fc.integer({ min: 0, max: 4e12 }), (from, length) => {
        const { step, ticks } = timeTicks([from, from + length], 6);
        expect(ticks.length).toBeLessThanOrEqual(7);
        expect(ticks.length).toBeGreaterThan(0);
        for (const tick of ticks) expect(tick % step === 0 && tick >= from && tick <= from + length).toBe(true);
      }),
      SEEDED,
    );
  });

  test("labels are in UTC, and as fine as their step", () => {
    const time = Date.UTC(2027, 0, 2, 10, 30, 15, 250);
    expect([50, 1000, MINUTE].map((step) => tickLabel(time, step))).toEqual(["30:15.250", "10:30:15", "10:30"]);
    expect(tickLabel(Date.UTC(2027, 0, 2), 6 * HOUR)).toBe("Jan 2");
  });

  test("an axis is widened to round times", () => expect(roundOut([1200, 10_900])).toEqual([0, 12_000]));

  test("the axis of counts is whole, and reaches the highest bar", () => {
    expect([0, 1, 7, 1234].map((highest) => countTicks(highest))).toEqual([
      [0, 1],
      [0, 1],
      [0, 2, 4, 6, 8],
      [0, 500, 1000, 1500],
    ]);
  });

  test("a value outside a range, or in an empty one, is placed at its edge", () => {
    expect([place(5, [0, 10]), place(-1, [0, 10]), place(11, [0, 10]), place(3, [3, 3])]).toEqual([50, 0, 100, 0]);
  });

  test("a window of rows has the same size in a list of any length", () => {
    expect(rowWindow(0, 280, 28, 50_000, 5)).toEqual([0, 15]);
    expect(rowWindow(28 * 30_000, 280, 28, 50_000, 5)).toEqual([29_995, 30_015]);
    expect(rowWindow(28 * 30_000, 280, 28, 3, 5)).toEqual([3, 3]);
  });
});

describe("formats", () => {
  test("durations", () => {
    const lengths = [0, 999, 1500, 12_340, 61_000, HOUR, DAY + 2 * HOUR].map(duration);
    expect(lengths).toEqual(["0 ms", "999 ms", "1.5 s", "12.3 s", "1 min 1 s", "1 h", "1 d 2 h"]);
  });

  test("JSON is indented as usual, with no digit or string changed, even if it is cut short", () => {
    fc.assert(
      fc.property(fc.jsonValue({ maxDepth: 4, stringUnit: "binary" }), (value) => {
        expect(indentJson(JSON.stringify(value))).toBe(JSON.stringify(value, null, 2));
      }),
      SEEDED,
    );
    expect(indentJson('{"n":9007199254740993,"s":"a,{b')).toBe('{\n  "n": 9007199254740993,\n  "s": "a,{b');
  });
});

describe("the waterfall", () => {
  const step = (request_id: string, at: number, more = {}): any => ({
    request_id,
    at: new Date(at).toISOString(),
    record: at,
    type: "step",
    method: "steps/toolCallRequest",
    turn_id: null,
    ref: null,
    elapsed_ms: null,
    outcome: "decided",
    findings: [],
    ...more,
  });
  const spawn = (id: string, at: number, ref: string, more = {}) =>
    step(id, at, { method: "steps/subagentStart", ref, ...more });
  const SESSIONS: Record<string, any[]> = {
    root: [
      step("start", 0),
      step("call", 10, { turn_id: "a", elapsed_ms: 2, outcome: "violated" }),
      step("other", 15, { turn_id: "b" }),
      step("result", 40, { turn_id: "a", method: "steps/toolCallResult", ref: "call" }),
      spawn("spawn", 50, "child", { turn_id: "b" }),
      step("stop", 90, { turn_id: "b", method: "steps/subagentStop", ref: "child" }),
      spawn("again", 95, "child"),
    ],
    child: [step("inner", 60, { turn_id: "a", outcome: "failed_open" }), spawn("ring", 70, "root")],
  };
  const lay = (open: string[] = [], isShown = (_: any) => true) =>
    layOut("root", {
      stepsOf: (id) => SESSIONS[id]!,
      openSubagents: new Set(open),
      needsAttention: isTroubled,
      isShown,
    });
  const name = (row?: Row) => (row?.kind === "turn" ? `turn ${row.id}` : row?.step.request_id);
  const drawn = (rows: Row[]) => rows.map((row) => ">".repeat(row.depth) + name(row)).join(", ");
  const find = (rows: Row[], wanted: string) => rows.find((row) => name(row) === wanted)!;

  test("turns that interleave keep their own steps, and a bar lasts until its result", () => {
    const rows = lay();
    expect(drawn(rows)).toBe("start, turn a, >call, >result, turn b, >other, >spawn, >stop, again");
    expect(["call", "spawn", "turn b"].map((wanted) => find(rows, wanted).range)).toEqual([
      [10, 40],
      [50, 90],
      [15, 90],
    ]);
  });

  test("a step that names no turn joins the one around it, but not one before or after it", () => {
    const steps = [null, "a", null, "a", null, "b", null].map((turn_id, at) => step(`s${at}`, at, { turn_id }));
    const rows = layOut("root", {
      stepsOf: () => steps,
      openSubagents: new Set(),
      needsAttention: isTroubled,
      isShown: () => true,
    });
    expect(drawn(rows)).toBe("s0, turn a, >s1, >s2, >s3, s4, turn b, >s5, s6");
  });

  test("a subagent opens under its start, once, even if it names its parent as a subagent", () => {
    const rows = lay(["child", "root"]);
    expect(drawn(rows)).toContain(">spawn, >>turn a, >>>inner, >>ring, >stop, again");
    expect(new Set(rows.map(({ key }) => key)).size).toBe(rows.length);
    expect(find(rows, "stop").key).toBe(find(lay(), "stop").key);
    const above = ancestors(rows, find(rows, "inner")).map((key) => name(rows.find((row) => row.key === key)));
    expect(above).toEqual(["turn a", "spawn", "turn b"]);
  });

  test("folding a turn hides all under it, and filtering hides the turns that are left empty", () => {
    const rows = lay(["child"]);
    expect(drawn(fold(rows, new Set([find(rows, "turn b").key])))).toBe("start, turn a, >call, >result, turn b, again");
    expect(drawn(lay([], isTroubled))).toBe("turn a, >call");
  });

  test("jumping visits each step that needs attention, both ways round", () => {
    const rows = lay(["child"]);
    const jump = (from: string | undefined, direction: 1 | -1) =>
      name(nextAttention(rows, from && find(rows, from).key, direction));
    expect([jump(undefined, 1), jump("call", 1), jump("inner", 1)]).toEqual(["call", "inner", "call"]);
    expect([jump(undefined, -1), jump("inner", -1), jump("call", -1)]).toEqual(["inner", "call", "inner"]);
  });

  test("a fault is placed on the use of a request id that its record belongs to", () => {
    const steps = [step("twice", 1), step("once", 3), step("twice", 5)];
    const at = (fault: object) => [...placeFaults([fault as any], steps).keys()].map(({ record }) => record);
    expect(at({ request_id: "twice", record: 6 })).toEqual([5]);
    expect(at({ request_id: "twice", record: 2 })).toEqual([1]);
    expect(at({ request_id: "twice" })).toEqual([1]);
    expect(at({ request_id: null, record: 3 })).toEqual([3]);
    expect(at({ request_id: null })).toEqual([]);
  });
});
