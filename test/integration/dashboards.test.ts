import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { getOverview } from "../../src/app/query/overview.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { simulate } from "../../src/simulate/traffic.js";
import { eventually } from "../support/cli.js";
import { datasources, Stack } from "../support/compose-stack.js";
import { dashboards, expandPromql, expandSql, type View } from "../support/grafana.js";
import { withDatabase } from "../support/ledger.js";
import { delivered, KEY, produce, query } from "../support/pipeline.js";
import { freshTopic, startPostgres } from "../support/services.js";

const JOB = "acs-trail";
const HOSTILE = `o'x"); $__timeFrom() \\ $agent <b>`;
const startTime = Date.now() - 5 * 3_600_000;
const view: View = { from: new Date(startTime - 90_000), to: new Date(Date.now() + 3_600_000) };

function traffic() {
  const plant = ["fail_open", "deny_violated", "tampered_decision", "rejected_replay", "unreadable_record"] as const;
  const options = { sessions: 12, steps: 600, failureRate: 0.1, hosts: 2, spread: 120, key: KEY, startTime, plant };
  const odd = new SessionBuilder({ key: KEY, metadata: { agent_id: HOSTILE }, startTime });
  odd.hello();
  odd.start();
  odd.send("steps/toolCallRequest", { tool: { name: HOSTILE }, arguments: {} }, { decision: "deny" });
  const result = { policy_references: [{ policy_id: "slow", policy_version: "2" }] };
  odd.send(
    "steps/toolCallRequest",
    { tool: { name: "shell" }, arguments: {} },
    { result, failure: { class: "timeout" } },
  );
  odd.end();
  return [
    ...Array.from(simulate(options), ({ sessionId, text }) => ({ key: sessionId, value: text })),
    ...odd.records.map((record) => ({ key: odd.sessionId, value: JSON.stringify(record) })),
  ];
}

let postgres: Awaited<ReturnType<typeof startPostgres>>;
let prometheus: Awaited<ReturnType<Stack["startPrometheus"]>>;
let workers: Awaited<ReturnType<Stack["startWorkers"]>>;
let stack: Stack;
let topic: string;
let reader: string;
let logged: string;
const messages = traffic();

async function ask(path: string, parameters: Record<string, string> = {}) {
  const answer: any = await (await fetch(`${prometheus.url}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
  if (answer.status !== "success") throw new Error(answer.error);
  return answer.data;
}
const samples = async (expr: string): Promise<any[]> => (await ask("query", { query: expr })).result;
const current = async (expr: string) => Number((await samples(expr))[0]?.value[1]);
const reaches = (expr: string, value: number) =>
  eventually(async () => (await current(expr)) === value, `${expr} to be ${value}`);

const scrape = (token = stack.token("prometheus")) =>
  fetch(`http://${workers[0]!.address}/metrics`, { headers: { authorization: `Bearer ${token}` } });

beforeAll(async () => {
  [postgres, topic] = await Promise.all([startPostgres(), freshTopic(3)]);
  stack = new Stack(postgres.url);
  reader = stack.urlOf(datasources.find(({ name }) => name === "Ledger").user);
  await stack.setUp();
  logged = await stack.makeTokens();
  workers = await stack.startWorkers(topic, { ACS_TRAIL_QUIET_SECONDS: "1", ACS_TRAIL_GRACE_SECONDS: "0" });
  prometheus = await stack.startPrometheus(workers.map(({ address }) => address));
  // A rate needs a sample from before the traffic.
  await reaches("count(last_over_time(acs_trail_records_total[5m]))", 2);
  await produce(topic, messages);
  await delivered(stack.urlOf("postgres"), messages.length, 1);
  await reaches('count(ALERTS{alertname="AcsTrailSourceQuiet"})', 1);
  await reaches('sum(acs_trail_findings_total{rule="chain_broken"})', 1);
  await reaches("sum(acs_trail_records_total + acs_trail_records_quarantined_total)", messages.length);
});

afterAll(async () => {
  await Promise.all(workers?.map((worker) => worker.stop("SIGKILL")) ?? []);
  await Promise.all([prometheus?.remove(), postgres?.remove()]);
});

const rowsOf = (sql: string, dashboard: any, chosen?: View["chosen"]) =>
  query(reader, expandSql(sql, dashboard, { ...view, chosen }));
const variableOf = (dashboard: any, name: string) => dashboard.templating.list.find((one) => one.name === name);

function panelNamed(uid: string, title: string) {
  const dashboard = dashboards.find((one) => one.uid === `acs-trail-${uid}`);
  const [target] = dashboard.panels.find((one) => one.title === title).targets;
  return { dashboard, target };
}

async function figure(uid: string, title: string, chosen?: View["chosen"]): Promise<number> {
  const { dashboard, target } = panelNamed(uid, title);
  if (target.expr) return current(expandPromql(target.expr, JOB));
  return Number((await rowsOf(target.rawSql, dashboard, chosen))[0].value);
}

async function optionsOf(name: string): Promise<Map<string, string>> {
  const { dashboard } = panelNamed("decisions", "Steps");
  const rows = await rowsOf(variableOf(dashboard, name).query, dashboard);
  return new Map(rows.map(({ __text, __value }) => [__text, __value]));
}

describe.each(dashboards)("$title", (dashboard) => {
  test("every variable has values", async () => {
    for (const { name, type, query: text } of dashboard.templating.list) {
      if (type === "datasource") expect(datasources.map((one) => one.type)).toContain(text);
      if (type !== "query") continue;
      const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(text) ?? [];
      if (series) expect(await ask(`label/${label}/values`, { "match[]": series })).toEqual([JOB]);
      else expect((await rowsOf(text, dashboard)).length, name).toBeGreaterThan(1);
    }
  });

  test.for(dashboard.panels as any[])("$title has rows", async ({ targets, fieldConfig }) => {
    for (const { expr, rawSql, format } of targets) {
      if (expr) {
        const isNumber = ({ value }) => Number.isFinite(Number(value[1]));
        await eventually(async () => (await samples(expandPromql(expr, JOB))).some(isNumber), expr, 20_000);
        continue;
      }
      const rows = await rowsOf(rawSql, dashboard);
      expect(rows).not.toEqual([]);
      for (const column of Object.keys(rows[0]))
        expect(
          rows.some((row) => row[column] !== null),
          column,
        ).toBe(true);
      if (format === "time_series") expect(rows[0].time).toBeInstanceOf(Date);
      const linked = JSON.stringify(fieldConfig).match(/(?<=__data\.fields\.)\w+/g) ?? [];
      expect(Object.keys(rows[0])).toEqual(expect.arrayContaining(linked));
    }
  });
});

test("the figures are those of the commands, for all agents and for each", async () => {
  const agents = await optionsOf("agent");
  for (const [agent, value] of [[], ...agents]) {
    const period = { since: view.from.toISOString(), until: view.to.toISOString(), agent };
    const { total, verdicts, coverage } = await withDatabase(stack.urlOf("postgres"), (db) => getOverview(db, period));
    const shown = (uid: string, title: string) => figure(uid, title, value ? { agent: [value] } : {});
    expect(await shown("decisions", "Steps")).toBe(total.steps);
    expect(await shown("decisions", "Denied")).toBe(total.deny);
    expect(await shown("decisions", "Violated")).toBe(total.violated);
    expect(await shown("decisions", "Rejected requests")).toBe(total.rejected);
    expect(await shown("failures", "Failures")).toBe(total.failures);
    expect(await shown("failures", "Bypass rate")).toBeCloseTo(total.bypass_rate!, 6);
    expect(await shown("failures", "Unmeasurable sessions")).toBe(coverage.unmeasurable);
    expect(await shown("integrity", "Sessions: broken")).toBe(verdicts.broken);
    expect(await shown("integrity", "Sessions: verified")).toBe(verdicts.verified);
  }
});

test("a name with quotes and macros in it selects its own steps, and breaks no panel", async () => {
  const chosen = { agent: [(await optionsOf("agent")).get(HOSTILE)!], tool: [(await optionsOf("tool")).get(HOSTILE)!] };
  expect(await figure("decisions", "Steps", { agent: chosen.agent })).toBe(4);
  expect(await figure("decisions", "Steps", { tool: chosen.tool })).toBe(1);
  for (const dashboard of dashboards) {
    for (const { rawSql } of dashboard.panels.flatMap(({ targets }) => targets)) {
      if (rawSql) await rowsOf(rawSql, dashboard, chosen);
    }
  }
});

test("Grafana's role can read no table of the ledger, and write nothing", async () => {
  for (const text of [
    "table ledger.blocks",
    "table ledger.quarantine",
    "table ledger.tokens",
    "delete from acs.sessions",
  ]) {
    await expect(query(reader, text), text).rejects.toThrow(/permission denied/);
  }
});

test("two workers' metrics add up to the ledger's figures, once", async () => {
  const [{ failures }] = await query(reader, "select count(*)::integer as failures from acs.failures");
  await reaches("min(acs_trail_ledger_records + acs_trail_ledger_quarantined)", messages.length);
  await reaches("sum(max by (partition) (acs_trail_partition_offset))", messages.length);
  await reaches("sum(acs_trail_partition_lag) + sum(acs_trail_sink_lag_events)", 0);
  expect(await figure("pipeline", "Records stored")).toBe(messages.length - 1);
  expect(await figure("pipeline", "Quarantined")).toBe(1);
  // Both parties can report one failure.
  const reports = await current("sum(acs_trail_failures_total)");
  expect([reports >= failures, reports <= 2 * failures]).toEqual([true, true]);
});

test("the alerts that the traffic calls for fire, and no other", async () => {
  const expected = ["CriticalFinding", "FailingOpen", "RecordsQuarantined", "SourceQuiet"];
  const firing = async () =>
    (await samples('count by (alertname) (ALERTS{alertstate="firing"})')).map(({ metric }) => metric.alertname).sort();
  await expect.poll(firing, { timeout: 60_000 }).toEqual(expected.map((name) => `AcsTrail${name}`));
});

test("a scrape is well formed, documented, and holds nothing that an agent wrote", async () => {
  const text = await (await scrape()).text();
  const linted = spawnSync("promtool", ["check", "metrics"], { input: text, encoding: "utf8" });
  expect(linted).toMatchObject({ status: 0, stderr: "" });
  expect(text).not.toContain("timeFrom");
  const manual = readFileSync("docs/metrics.md", "utf8");
  const served: string[] = await ask("label/__name__/values", { "match[]": '{__name__=~"acs_trail_.*"}' });
  const names = new Set(served.map((name) => name.replace(/_(bucket|sum|count)$/, "")));
  expect(names).toEqual(new Set(manual.match(/(?<=^\| `)acs_trail_\w+/gm)));
  const alerted = readFileSync("dashboards/prometheus/alerts.yml", "utf8").match(/acs_trail_\w+/g)!;
  expect([...names]).toEqual(expect.arrayContaining(alerted));
});

test("the stack's tokens open what they should, and outlive a second start", async () => {
  const token = stack.token("console");
  expect(logged).not.toContain(token);
  expect(await stack.makeTokens("link")).toContain(`/#token=${token}`);
  const statuses = [stack.token("prometheus"), stack.token("console"), "wrong"].map(
    async (one) => (await scrape(one)).status,
  );
  expect(await Promise.all(statuses)).toEqual([200, 200, 401]);
});

test("with Postgres down, a scrape says so, and gives no stale figure", async () => {
  await postgres.stop();
  const text = await eventually(async () => {
    const body = await (await scrape()).text();
    return body.includes("acs_trail_ledger_up 0") && !body.includes("acs_trail_partition_lag") && body;
  }, "a scrape without the ledger");
  expect(text).toMatch(/^acs_trail_records_total \d/m);
  expect(text).toMatch(/^acs_trail_source_up 1/m);
  expect(text).not.toMatch(/^acs_trail_(ledger_records|sink_|checkpoint_)/m);
  expect((await scrape("wrong")).ok).toBe(false);
});
