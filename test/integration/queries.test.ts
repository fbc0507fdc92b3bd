import { readdirSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { groupSteps } from "../../src/app/query/steps.js";
import { newSession, Workbench } from "../../src/audit/workbench.js";
import type { Sql } from "../../src/ledger/database.js";
import { migrate } from "../../src/ledger/migrate.js";
import { countsDiffer } from "../../src/ledger/step-counts.js";
import { Books } from "../../src/ledger/steps.js";
import { QueryTimeout } from "../../src/model/answers/errors.js";
import { pairKey } from "../../src/model/mark.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { acsTrail, scratch } from "../support/cli.js";
import { ledgerWithRoles } from "../support/custody.js";
import { fileOf, KEY, Ledger, traffic, withDatabase } from "../support/ledger.js";
import { census, countBy } from "../support/step-census.js";

const HOSTILE = "=cmd|\x1b[2J\x9b1A\u202e\r\n";
// More than one page of a command's output.
const fleet = traffic({ sessions: 40, steps: 5200, hosts: 3, failureRate: 0.02 });
const pairs = census(fleet.lines);
const FLEET = ["--until", "2028-01-01"];

const hostile = new SessionBuilder({
  key: KEY,
  sessionId: `hostile${HOSTILE}`,
  startTime: Date.UTC(2028, 5),
  metadata: { agent_id: HOSTILE },
});
hostile.hello();
hostile.start();
const denied = hostile.send(
  "steps/toolCallRequest",
  { tool: { name: HOSTILE }, arguments: {} },
  {
    decision: "deny",
    result: { reason_codes: [HOSTILE], policy_references: [{ policy_id: HOSTILE, rule_id: HOSTILE }] },
    failure: { class: "other", detail: HOSTILE },
  },
);
const hostileLines = hostile.records.map((record) => JSON.stringify(record));

let roles: Awaited<ReturnType<typeof ledgerWithRoles>>;
beforeAll(async () => {
  roles = await ledgerWithRoles();
  await roles.worker.ingest([...fleet.lines, ...hostileLines]);
});

/** Every command here runs under the role that can only read the schema `acs`. */
const ask = (...args: string[]) => roles.reader.run(...args);

test("JSON and CSV hold every row, and a limit says that it cut", async () => {
  const steps = pairs.filter(({ isStep }) => isStep).map(({ request }) => request);
  const [json, csv, cut] = await Promise.all([
    ask("steps", "--json", ...FLEET),
    ask("steps", "--csv", ...FLEET),
    ask("steps", "--json", "--limit", "3"),
  ]);
  expect(json.json.map((step) => step.request_id).sort()).toEqual(steps.sort());
  expect(csv.stdout.trimEnd().split("\n")).toHaveLength(steps.length + 1);
  expect([json.stderr, csv.stderr]).toEqual(["", ""]);
  expect([cut.json.length, cut.stderr]).toEqual([3, expect.stringContaining("Only the first 3")]);
});

test("failures are those of the input, as lower bounds", async () => {
  const failed = pairs.filter((pair) => pair.class);
  const [rows, byClass] = await Promise.all([ask("failures", "--json", ...FLEET), ask("failures", "--by", "class")]);
  expect(countBy<any>(rows.json, (row) => `${row.session_id} ${row.request_id} ${row.class} ${row.decision}`)).toEqual(
    countBy(failed, (pair) => `${pair.session} ${pair.request} ${pair.class} ${pair.decision ?? null}`),
  );
  expect(byClass.stdout).toMatch(new RegExp(`^timeout +${countBy(failed, (pair) => pair.class).timeout} `, "m"));
  expect(byClass.stdout).toContain(`At least ${failed.length + 1} failures`);
  expect(byClass.stdout).toContain("1 session reported no totals: unmeasurable");
});

test.each([
  ["sessions", "hostile"],
  ["show", "hostile"],
  ["show", "hostile", "--step", denied.requestId],
  ["show", "hostile", "--json"],
  ["steps", "--by", "reason", "--csv"],
  ["failures", "--incidents"],
  ["findings", "--session", "hostile"],
])("an agent's text stays text: %s %s", async (...args) => {
  const { status, stdout } = await ask(...args);
  expect(status).toBe(0);
  expect(stdout).toContain("=cmd|");
  expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  if (args.includes("--csv")) expect(stdout).not.toMatch(/(^|,)"?=/m);
  if (args.includes("--json")) expect(JSON.parse(stdout).steps[2].tool).toBe(HOSTILE);
});

test("--from reads files alone, and names what it cannot read", async () => {
  const cwd = scratch();
  const configured = ["--database-url", "postgres://127.0.0.1:1/none", "--ocsf-file", "events.jsonl"];
  const file = fileOf([...hostileLines, "{ cut short"]);
  const { status, json, stderr } = await acsTrail(["findings", "--json", "--from", file, ...configured], { cwd });
  expect(status).toBe(0);
  expect(json).toMatchObject([
    { rule: "fail_open", session_id: hostile.sessionId, request_id: denied.requestId, count: 1 },
  ]);
  expect(stderr).toContain("line 4 cannot be read");
  expect(readdirSync(cwd)).toEqual([]);
});

test("bad options and unknown sessions exit with 2", async () => {
  const runs = await Promise.all([ask("show", "nowhere"), ask("steps", "--since", "soon")]);
  expect(runs).toMatchObject([
    { status: 2, stdout: "", stderr: expect.stringContaining("no session") },
    { status: 2, stdout: "", stderr: expect.stringContaining("not a time") },
  ]);
});

test("a statement that runs too long is stopped", () =>
  withDatabase(roles.url, (database) =>
    database.transaction(async (sql) => {
      await sql.query("lock ledger.steps");
      await expect(groupSteps(database, { by: "tool" }, { timeoutMs: 50 })).rejects.toThrow(QueryTimeout);
    }),
  ));

test("writers do not wait for one another, and a rollback leaves no count or name behind", async () => {
  const { url } = await Ledger.fresh();
  await withDatabase(url, async (database) => {
    await migrate(database);
    let sessions = 0;
    const add = (sql: Sql, tool: string) => {
      const books = new Books();
      const bench = new Workbench(newSession("s"), books.of(++sessions), () => {});
      const pair = bench.pair(pairKey("r"));
      pair.rows = [{ time: 1e12, record: 1, tool, agentId: tool, outcome: "decided", ran: "unknown" }];
      bench.book.changed.pairs.add(pair);
      return books.save(sql, [[sessions, bench]]);
    };
    await database.transaction((sql) => add(sql, "first"));
    for (const fate of ["commit", "undo", "commit", "undo"]) {
      const slow = database.transaction(async (sql) => {
        for (const tool of ["shared", "shared", fate]) await add(sql, tool);
        // These would never end if they needed a row that the open transaction has added or merged.
        for (let count = 0; count < 5; count++) await database.transaction((other) => add(other, "shared"));
        if (fate === "undo") throw new Error("undone");
      });
      await (fate === "undo" ? expect(slow).rejects.toThrow("undone") : slow);
    }
    const tools = async () => (await groupSteps(database, { by: "tool" })).items.map(({ key, steps }) => [key, steps]);
    expect(await tools()).toEqual([
      ["shared", 24],
      ["commit", 2],
      ["first", 1],
    ]);
    expect((await database.query("select from ledger.step_counts where axis = 'time'")).length).toBeLessThan(10);

    await database.query("delete from ledger.steps where session_key = 1");
    await database.query("select ledger.forget_unused_names()");
    const names = "select tool from acs.kinds where tool is not null union select name from acs.actors order by 1";
    expect(await database.query(names)).toEqual([{ tool: "commit" }, { tool: "shared" }]);
    expect([(await tools()).length, await countsDiffer(database)]).toEqual([2, false]);

    await database.query("update ledger.step_kinds set decision = 'allow' where id < 0");
    expect(await countsDiffer(database)).toBe(true);
  });
});
