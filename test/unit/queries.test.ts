import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { importFiles } from "../../src/app/import-files.js";
import { getFailureTotals, groupFailures, listFailures } from "../../src/app/query/failures.js";
import { listFindings } from "../../src/app/query/findings.js";
import { listIncidents } from "../../src/app/query/incidents.js";
import { getOverview } from "../../src/app/query/overview.js";
import { getAction, listSessionSteps } from "../../src/app/query/session-steps.js";
import { getSession, listSessions } from "../../src/app/query/sessions.js";
import { groupSteps, listSteps } from "../../src/app/query/steps.js";
import type { Database } from "../../src/ledger/database.js";
import { openEmbedded } from "../../src/ledger/embedded.js";
import { migrate } from "../../src/ledger/migrate.js";
import { countsDiffer } from "../../src/ledger/step-counts.js";
import { NotFound } from "../../src/model/answers/errors.js";
import { failureGroupsPage, failuresPage, incidentsPage } from "../../src/model/answers/failures.js";
import { findingsPage } from "../../src/model/answers/findings.js";
import { overview } from "../../src/model/answers/overview.js";
import { sessionDetail, sessionsPage } from "../../src/model/answers/sessions.js";
import { sessionStepsPage, stepGroupsPage } from "../../src/model/answers/steps.js";
import { DAY_MS, MINUTE_MS } from "../../src/model/period.js";
import { SessionBuilder, DEFAULT_START_TIME as START } from "../../src/simulate/session-builder.js";
import { CALL, call, refusal } from "../support/audit.js";
import { checkingWith, fileOf, KEY, traffic } from "../support/ledger.js";
import { allPages, type Counted, census, countBy } from "../support/step-census.js";

const iso = (time: number) => new Date(time).toISOString();
const minute = (minutes: number) => START + minutes * MINUTE_MS;
const dayOf = (day: number) => ({ since: iso(START + day * DAY_MS), until: iso(START + (day + 1) * DAY_MS) });

// Each day holds its own traffic: a fleet with an outage, planted incidents, and scripted sessions.
const fleet = traffic({ sessions: 60, steps: 1500, hosts: 4, spread: 170, failureRate: 0.02, outage: [59.6, 20] });
const planted = traffic({
  seed: "planted",
  sessions: 8,
  steps: 200,
  hosts: 1,
  startTime: START + DAY_MS,
  plant: ["approval_input_changed", "deny_violated", "unevaluated_method", "unevaluated_method", "truncated_session"],
});
const pairs = census(fleet.lines);
const scriptedAt = (sessionId: string, minutes = 0) =>
  new SessionBuilder({ key: KEY, seed: sessionId, sessionId, startTime: minute(minutes) + 2 * DAY_MS });

let database: Database;
const quiet = { info() {}, warn() {}, error() {} };
const store = (records: (string | object)[]) =>
  importFiles([fileOf(records.map((one) => (typeof one === "string" ? one : JSON.stringify(one))))], {
    database,
    checking: checkingWith(KEY.secret),
    patience: { graceMs: 0, idleMs: 0 },
    sinks: [],
    anchoring: undefined,
    log: quiet,
    onQuarantined() {},
  });

beforeAll(async () => {
  database = await openEmbedded(undefined);
  await migrate(database);
  // The agents' reports come first, before anything names their sessions' agents, and the rest in two parts.
  const isReport = (line: string) => !line.includes('"request":');
  const exchanges = fleet.lines.filter((line) => !isReport(line));
  for (const part of [fleet.lines.filter(isReport), exchanges.slice(0, 700), exchanges.slice(700), planted.lines])
    await store(part);
});
afterAll(() => database.close());

const asCounts = (groups: object[], name: string) =>
  Object.fromEntries(groups.map((group: any) => [String(group.key), group[name]]));

describe.each([
  ["the whole day", START - 1, minute(1000)],
  ["hours and odd seconds", minute(17) + 4321, minute(143) + 987],
  ["part of one minute", pairs[400]!.at, pairs[400]!.at + 3000],
])("over %s", (_, from, to) => {
  const period = { since: iso(from), until: iso(to) };
  const steps = pairs.filter(({ at, isStep }) => isStep && at >= from && at < to);
  const failed = steps.filter((step) => step.class);
  const quarter = ({ at }: Counted) => iso(at - (at % (15 * MINUTE_MS)));
  const keyOf = (by: string) => (by === "time" ? quarter : (step: Counted) => step[by]);

  test.each(["decision", "policy", "rule", "host", "agent", "method", "time"] as const)("steps by %s", async (by) => {
    const groups = await allPages(async (cursor) =>
      stepGroupsPage.parse(await groupSteps(database, { ...period, by, interval: "15m", limit: 7, cursor })),
    );
    expect(asCounts(groups, "steps")).toEqual(countBy(steps, keyOf(by)));
  });

  test.each(["class", "agent", "method", "policy", "host", "time"] as const)("failures by %s", async (by) => {
    const found = failureGroupsPage.parse(await groupFailures(database, { ...period, by, interval: "15m" }));
    expect(asCounts(found.items, "failures")).toEqual(countBy(failed, keyOf(by)));
    const all = countBy(steps, keyOf(by));
    for (const { key, failures, rate } of found.items)
      expect(rate).toBe(failures / (by === "class" ? steps.length : all[String(key)]!));
    expect(found.total).toMatchObject({ failures: failed.length, steps: steps.length });
  });

  test("filters combine", async () => {
    const { agent, host, session } = steps[0]!;
    for (const filter of [{ agent }, { host }, { agent, host }, { session }, { agent, method: "steps/turnEnd" }]) {
      const wanted = steps.filter((step) => Object.entries(filter).every(([name, value]) => step[name] === value));
      const { items } = await groupSteps(database, { ...period, ...filter, by: "time", interval: "15m" });
      expect(asCounts(items, "steps")).toEqual(countBy(wanted, quarter));
    }
  });

  test("the overview", async () => {
    const found = overview.parse(await getOverview(database, period));
    const { allow = 0, deny = 0 } = countBy(steps, (step) => step.decision);
    expect(found.total).toMatchObject({ steps: steps.length, failures: failed.length, allow, deny, rejected: 0 });
    expect(found.series.reduce((sum, point) => sum + point.steps, 0)).toBe(steps.length);
    expect(found.series.length).toBeLessThanOrEqual(121);
  });

  test("the sessions that were active", async () => {
    const times = (id: string) => pairs.filter(({ session }) => session === id).map(({ at }) => at);
    const active = fleet.ids.filter((id) => Math.min(...times(id)) < to && Math.max(...times(id)) >= from);
    const found = await allPages(async (cursor) =>
      sessionsPage.parse(await listSessions(database, { ...period, limit: 25, cursor })),
    );
    expect(found.map((one) => one.session_id).sort()).toEqual(active.sort());
  });
});

test("the stored counts are those of the rows, after late facts", async () => {
  expect(await countsDiffer(database)).toBe(false);
});

test("pages of failures and steps have each pair once, the latest first", async () => {
  const failures = await allPages(async (cursor) =>
    failuresPage.parse(await listFailures(database, { ...dayOf(0), limit: 20, cursor })),
  );
  const described = (request, kind, agent) => `${request} ${kind} ${agent}`;
  expect(failures.map((one) => described(one.request_id, one.class, one.agent_id)).sort()).toEqual(
    pairs.flatMap((one) => (one.class ? described(one.request, one.class, one.agent) : [])).sort(),
  );
  expect(failures.map(({ at }) => at)).toEqual(
    failures
      .map(({ at }) => at)
      .sort()
      .reverse(),
  );

  const [reason] = pairs.find(({ decision }) => decision === "deny")!.reasons;
  const wanted = pairs.filter(({ reasons }) => reasons.includes(reason!));
  const steps = await allPages((cursor) => listSteps(database, { ...dayOf(0), reason, limit: 5, cursor }));
  expect(steps.map((step) => step.request_id).sort()).toEqual(wanted.map(({ request }) => request).sort());
  expect(asCounts((await groupSteps(database, { ...dayOf(0), by: "reason" })).items, "steps")[reason!]).toBe(
    wanted.length,
  );
});

test("sessions are found by any id, and by what their steps did", async () => {
  const { session, request } = pairs[900]!;
  const ids = async (input) =>
    (await listSessions(database, { limit: 100, ...input })).items.map((one) => one.session_id);
  for (const id of [session, session.slice(0, 8), request]) expect(await ids({ id })).toEqual([session]);
  expect(await ids({ id: "%" })).toEqual([]);
  const withTool = new Set(pairs.filter(({ tool }) => tool === "shell").map((pair) => pair.session));
  expect(new Set(await ids({ ...dayOf(0), tool: "shell" }))).toEqual(withTool);
  expect(await ids({ outcome: "violated" })).toEqual([planted.incidents.deny_violated!.sessionId]);
  expect(await ids({ ...dayOf(1), verdict: "incomplete" })).toEqual([planted.incidents.truncated_session!.sessionId]);
});

test("a session's steps are in the order of time, by cursor, offset or request", async () => {
  const { session } = pairs.find((pair) => pair.class === "unreachable")!;
  const own = pairs.filter((pair) => pair.session === session).sort((a, b) => a.at - b.at);
  const page = async (input) =>
    sessionStepsPage.parse(await listSessionSteps(database, { session, limit: 4, ...input }));
  const steps = await allPages((cursor) => page({ cursor }));
  expect(steps.map((step) => step.request_id)).toEqual(own.map(({ request }) => request));
  expect(await page({ offset: 3 })).toMatchObject({ offset: 3, items: steps.slice(3, 7) });
  expect(await page({ around: own[6]!.request })).toMatchObject({ offset: 4, items: steps.slice(4, 8) });
  expect(await page({ offset: 9999 })).toMatchObject({ items: [], next: null });
  expect(sessionDetail.parse(await getSession(database, { session }))).toMatchObject({
    rows: own.length,
    steps: own.filter(({ isStep }) => isStep).length,
    failures: own.filter((pair) => pair.class).length,
  });
});

test("a subagent and its parent name each other", async () => {
  const [start] = (await listSteps(database, { method: "steps/subagentStart", decision: "allow" })).items;
  expect((await getSession(database, { session: start!.ref! })).parent).toMatchObject({
    session_id: start!.session_id,
  });
  const { subagents } = await getSession(database, { session: start!.session_id });
  expect(subagents).toMatchObject([{ session_id: start!.ref, request_id: start!.request_id }]);
});

test("the outage is one incident, and the incidents hold every failure", async () => {
  const incidents = await allPages(async (cursor) =>
    incidentsPage.parse(await listIncidents(database, { ...dayOf(0), limit: 6, cursor })),
  );
  const failed = pairs.filter((pair) => pair.class);
  expect(incidents.reduce((sum, { failures }) => sum + failures, 0)).toBe(failed.length);
  const outage = incidents.reduce((a, b) => (b.failures > a.failures ? b : a));
  const hit = failed.filter(({ at }) => iso(at) >= outage.first_at && iso(at) <= outage.last_at);
  const distinct = (name: string) => new Set(hit.map((pair) => pair[name])).size;
  expect(outage).toMatchObject({
    kind: "outage",
    failures: hit.length,
    sessions: distinct("session"),
    agents: distinct("agent"),
    hosts: distinct("host"),
  });
  const cutOff = failed.filter(({ at }) => at >= minute(60) && at < minute(79));
  expect(cutOff.length).toBeGreaterThan(5);
  expect(hit).toEqual(expect.arrayContaining(cutOff));
});

test("an action is its call, what was submitted with the approval, and the result", async () => {
  const { sessionId: session, requestId: request } = planted.incidents.approval_input_changed!;
  const { steps } = await getAction(database, { session, request });
  expect(steps).toMatchObject([
    { decision: "ask", approval: "granted" },
    { request_id: request, ran: "yes", findings: [{ rule: "approval_input_changed" }] },
    { method: "steps/toolCallResult", ref: request, findings: [] },
  ]);
  for (const part of steps)
    expect(await getAction(database, { session, request: part.request_id! })).toEqual({ steps });
});

test("a standing finding is listed once for all its sessions", async () => {
  const findings = await allPages(async (cursor) =>
    findingsPage.parse(await listFindings(database, { ...dayOf(1), limit: 1, cursor })),
  );
  expect(findings.map(({ rule }) => rule).sort()).toEqual([
    "approval_input_changed",
    "deny_violated",
    "unevaluated_method",
  ]);
  const standing = findings.find((finding) => finding.standing)!;
  const ungoverned = (await listSteps(database, { ...dayOf(1), outcome: "ungoverned" })).items;
  expect(standing).toMatchObject({ sessions: 2, count: ungoverned.length, request_id: ungoverned.at(-1)!.request_id });
  expect((await listFindings(database, { ...dayOf(1), severity: "high" })).items).toHaveLength(2);
  expect((await getOverview(database, dayOf(1))).findings.low).toBe(1);
});

test("a pair fails once, and rejected requests, handshakes and pings are no steps", async () => {
  const session = scriptedAt("counting");
  session.hello();
  session.start();
  session.ping();
  const request = session.request("steps/toolCallRequest", CALL);
  session.deliver(request, { decision: "allow", failure: { class: "timeout", reported_by: "guardian" } });
  session.deliver(request, { decision: "deny" });
  session.deliver(request, refusal());
  session.reportFailure(request, { class: "timeout" });
  await store(session.records);

  const only = { session: "counting" };
  expect((await listFailures(database, only)).items).toMatchObject([
    { decision: "deny", reported_by: "observed_agent" },
  ]);
  expect(await getFailureTotals(database, only)).toMatchObject({
    total: { failures: 1, steps: 3 },
    coverage: { sessions: 1, unmeasurable: 1 },
  });
  const found = await getSession(database, only);
  expect(found).toMatchObject({ steps: 3, rows: 6, failures: 1, measurable: false, reported_failures: null });
  expect(found.findings.map(({ rule }) => rule)).not.toContain("rejected_request");
  const types = async (input) => (await listSteps(database, { ...only, ...input })).items.map(({ type }) => type);
  expect(await types({})).toEqual(["step", "step", "step"]);
  expect(await types({ outcome: "rejected" })).toEqual(["rejected"]);
  expect(await types({ method: "system/ping" })).toEqual(["ping"]);
});

test("an incident tells what its steps have in common against normal traffic", async () => {
  const session = scriptedAt("uploads", 300);
  session.hello();
  session.start();
  for (let index = 0; index < 40; index++) call(session);
  const upload = { tool: { name: "upload" }, arguments: { file: { value: "x".repeat(20_000) } } };
  session.now += 2 * 60 * MINUTE_MS;
  for (let index = 0; index < 5; index++)
    session.send("steps/toolCallRequest", upload, { decision: "deny", failure: { class: "timeout" } });
  await store(session.records);

  const [incident] = (await listIncidents(database, { since: iso(minute(300) + 2 * DAY_MS) })).items;
  expect(incident!.unguarded).toEqual([
    { method: "steps/toolCallRequest", tool: "upload", steps: 5, ran: 5, denied: 5 },
  ]);
  const traits = incident!.in_common.filter((trait) => trait.stands_out);
  expect(traits.map(({ value }) => value).sort()).toEqual(["16-64 KiB", "upload"]);
  // It started hours before this period, and is still active in it.
  const { items } = await listSessions(database, { since: incident!.first_at });
  expect(items).toMatchObject([{ session_id: "uploads", failures: 5, severity: "critical" }]);
});

test("bad input is named", async () => {
  await expect(getSession(database, { session: "nowhere" })).rejects.toThrow(NotFound);
  const shared = [..."0123456789abcdef"].find((start) => fleet.ids.filter((id) => id.startsWith(start)).length > 1);
  await expect(getSession(database, { session: shared! })).rejects.toThrow("Several sessions");
  await expect(listSteps(database, { cursor: "WzFd" })).rejects.toThrow("cursor");
  await expect(listSteps(database, { tool: "a\0" })).rejects.toThrow("NUL");
  await expect(listFindings(database, { rule: "fail-open" })).rejects.toThrow("fail_open");
  await expect(getOverview(database, { since: "2000-01-01", interval: "1m" })).rejects.toThrow("longer interval");
  expect((await listSteps(database, { tool: "'; --", since: "0001-01-01", until: "9999-12-31" })).items).toEqual([]);
});
