import stringWidth from "string-width";
import { describe, expect, test } from "vitest";
import { windowsOf } from "../../src/app/query/windows.js";
import { csv } from "../../src/cli/query/csv.js";
import { byAction, storyLines } from "../../src/cli/query/story.js";
import { table } from "../../src/cli/query/table.js";
import { packState, unpackState } from "../../src/ledger/step-state.js";
import { markOf } from "../../src/model/mark.js";
import { MINUTE_MS, parseInterval, parseMoment, parsePeriod } from "../../src/model/period.js";
import { Random } from "../../src/simulate/random.js";

describe("times", () => {
  const now = Date.parse("2027-03-10T15:30:00Z");
  test.each([
    ["2h", "2027-03-10T13:30:00Z"],
    ["1w", "2027-03-03T15:30:00Z"],
    ["today", "2027-03-10T00:00:00Z"],
    ["yesterday", "2027-03-09T00:00:00Z"],
    ["2027-01-02", "2027-01-02T00:00:00Z"],
    ["2027-01-02 10:00:05", "2027-01-02T10:00:05Z"],
    ["2027-01-02t10:00:00.5+02:00", "2027-01-02T08:00:00.500Z"],
    ["1970-01-01T00:00:00Z", "1970-01-01T00:00:00Z"],
    ["99999w", "1970-01-01T00:00:00Z"],
  ])("%s is %s", (text, time) => expect(parseMoment(text, now)).toBe(Date.parse(time)));

  test.each(["", "2", "-2h", "constructor", "2027-02-31", "2027-13-01", "2027-01-02T25:00:00Z"])(
    "%j is not one",
    (text) => expect(() => parseMoment(text)).toThrow("is not a time"),
  );

  test("a period runs forwards, and an interval is whole minutes", () => {
    expect(() => parsePeriod({ since: "1h", until: "2h" })).toThrow("ends before it starts");
    for (const text of ["0m", "90s"]) expect(() => parseInterval(text)).toThrow("whole minutes");
  });
});

test("a table keeps its columns whatever an agent writes", () => {
  const names = ["plain", "工具", "e\u0301🙂", "\x1b[2J\r\n", "\u202eevil", "\x9b1A", "x".repeat(300)];
  const lines = table<string>(
    [
      { title: "NAME", cell: (name) => name },
      { title: "UNUSED", cell: () => null, optional: true },
      { title: "COUNT", cell: () => 1234 },
    ],
    names,
  );
  expect(lines.join("")).not.toMatch(/[\p{Cc}\p{Cf}]|UNUSED/u);
  expect(lines.map((line) => stringWidth(line))).toEqual(Array(names.length + 1).fill(55));
});

test("CSV holds no formula, and numbers stay numbers", () => {
  const cells = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", 'a,"b"\n', -32603, true, null, ["=x"]];
  expect(
    csv(
      cells.map((cell) => ({ in: { cell } })),
      ["in.cell"],
      true,
    ).split("\n"),
  ).toEqual([
    ...["in.cell", "'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "\\u{9}=1", '"a;=1"', '"a,""b""\\u{a}"'],
    ...["-32603", "true", "", '"[""=x""]"', ""],
  ]);
});

test("approvals and results go under their call, and a ring loses no step", () => {
  const step = (id: string, ref: string | null, method = "call"): any => ({
    type: "step",
    request_id: id,
    ref,
    method,
  });
  const steps = [
    step("a", null),
    step("b", null),
    step("c", "a"),
    step("d", "c", "result"),
    step("x", "y"),
    step("y", "x"),
  ];
  expect(byAction(steps).map(({ step, depth, role }) => `${step.request_id} ${depth} ${role}`)).toEqual([
    ...["a 0 request", "c 1 approval", "d 2 result", "b 0 request", "x 0 request", "y 1 approval"],
  ]);
});

describe("windows", () => {
  const windows = (failures: number[], steps: number, gap = 5) =>
    windowsOf(
      failures.map((count, index) => ({ at: index * MINUTE_MS, failures: count, steps })),
      gap * MINUTE_MS,
    ).map(({ kind, since, until }) => [kind, since / MINUTE_MS, until / MINUTE_MS]);

  test("a pause ends one", () => {
    const failures = [9, 9, 0, 0, 0, 0, 9, 0, 0, 0, 0, 0, 1];
    expect(windows(failures, 10)).toEqual([
      ["outage", 0, 7],
      ["scattered", 12, 13],
    ]);
    expect(windows(failures, 10, 1)).toHaveLength(3);
  });

  test("one agent that fails step after step is an outage, and one that fails once is not", () => {
    expect(windows([0, 1, 0, 1, 1, 0], 1)).toEqual([["outage", 1, 5]]);
    expect(windows([0, 1, 0], 1)).toEqual([["scattered", 1, 2]]);
  });

  test("a period that is all outage is one", () => expect(windows([10, 10, 10], 10)).toEqual([["outage", 0, 3]]));

  test.each([100, 3500])("an outage stands out from the usual failures among %i steps a minute", (steps) => {
    const random = new Random(`windows ${steps}`);
    const failures = Array.from({ length: 300 }, (_, minute) => {
      const rate = minute >= 200 && minute < 260 ? 0.3 : 0.01;
      return Array.from({ length: steps }).filter(() => random.chance(rate)).length;
    });
    const [outage, ...others] = windows(failures, steps).filter(([kind]) => kind === "outage");
    expect(others).toEqual([]);
    expect(outage).toEqual(["outage", expect.toBeOneOf([199, 200]), expect.toBeOneOf([260, 261])]);
  });
});

test("a pair's state comes back as it was packed", () => {
  const random = new Random("state");
  const maybe = (...values: unknown[]) => random.pick([undefined, ...values]);
  const row = { requestId: "r", time: 5, record: 2, turnId: "t", ran: "yes" } as const;
  const about = { requestId: "r", time: 5, record: 2 };
  for (let round = 0; round < 500; round++) {
    const own = {
      requestMark: random.pick([markOf("request"), "odd"]),
      answerMark: maybe(markOf("answer")),
      placeMark: maybe(markOf("stream"), `#${"ab".repeat(10)}`, "#Not hex"),
      hasEntries: maybe(true),
      span: maybe("turn:t", "session"),
      suspect: maybe(markOf("sender")),
    };
    const shared = {
      resendMarks: random.pick([[], [markOf("a"), markOf("b")], [markOf("a"), "odd"]]),
      claims: maybe({ about, result: "ran" }, { about, result: "blocked" }, { about, result: "ran", repeats: 2 }),
    };
    const restored: any = { resendMarks: [] };
    const packed = packState({ key: "k", attempts: [{ ...row, ...own }], rows: [row], ...shared } as any, 0);
    expect(unpackState(packed, restored, row)).toEqual(own);
    expect(restored).toEqual(shared);
  }
});

test("a step that has a finding is not told as having nothing against it", () => {
  const told = (findings: object[]) =>
    storyLines([{ type: "step", ref: null, outcome: "decided", ran: "yes", reason_codes: [], findings } as any]).join();
  expect(told([])).toContain("nothing against it");
  expect(told([{ rule: "replay", severity: "high" }])).toContain("but see the findings");
});
