import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { INCIDENT_NAMES } from "../../src/simulate/traffic.js";
import { apiClient } from "../support/api.js";
import { scripted } from "../support/audit.js";
import { acsTrail } from "../support/cli.js";
import { serve } from "../support/http.js";
import { fileOf, inBatches, KEY, Ledger, query, traffic } from "../support/ledger.js";

// Large enough for threads to start, with records of every kind that they must leave alone among those that they read.
const native = traffic({ sessions: 40, steps: 2200, hosts: 3, failureRate: 0.05, plant: INCIDENT_NAMES }).lines;
const transcript = traffic({ seed: 2, sessions: 3, steps: 100, concurrency: 1, format: "transcript" }).lines;
const large = scripted((session) => session.send("steps/userMessage", { content: [{ value: "x".repeat(300_000) }] }), {
  key: KEY,
});
const file = fileOf([
  ...native.slice(0, 1500),
  ...transcript,
  ...large.records.map((record) => JSON.stringify(record)),
  ...inBatches(traffic({ seed: 3, sessions: 4, steps: 80 }).lines),
  ...native.slice(1500),
]);
const withThreads = (threads: number, args: string[]) =>
  acsTrail(args, { env: { ACS_TRAIL_THREADS: String(threads) } });

test.each([
  ["verify", "--json"],
  ["convert", "--to", "ocsf"],
])("%s gives the same bytes on one thread and on three", async (...args) => {
  const command = [...args, file, "--hmac-key", `${KEY.id}=${fileOf(KEY.secret)}`];
  const [one, three] = [await withThreads(1, command), await withThreads(3, command)];
  expect(one.stdout.length).toBeGreaterThan(10_000);
  expect([three.status, three.stdout === one.stdout, three.stderr]).toEqual([one.status, true, one.stderr]);
});

test("what threads ingest is what one thread rebuilds", async () => {
  const ledger = await Ledger.fresh();
  expect((await withThreads(3, ["ingest", file, ...ledger.args])).status).toBe(0);
  const verdicts = async (...args: string[]) =>
    (await withThreads(1, ["verify", "--json", ...args, ...ledger.args])).json.sessions
      .map(({ session_id, verdict, faults }) => [session_id, verdict, faults.map(({ code }) => code).sort()])
      .sort();
  expect(await verdicts("--all")).toEqual(await verdicts(file));
  const [one, three] = await Promise.all(
    [1, 3].map((count) => withThreads(count, ["verify", "--all", "--json", ...ledger.args])),
  );
  expect(three.json).toEqual(one.json);
});

test("a handshake that comes after thousands of steps changes the outcome of them all", async () => {
  const late = { result: { metadata: { evaluation_duration_ms: 9000 } } };
  const { records } = scripted(
    (session) => {
      for (let step = 0; step < 4100; step++) session.send("steps/vendorHook", {});
      session.send("steps/userMessage", {}, late);
    },
    { key: KEY },
  );
  const [hello = "", ...rest] = records.map((record) => JSON.stringify(record));
  const ledger = await Ledger.fresh();
  await ledger.ingest(rest);
  await ledger.ingest([hello]);
  expect(
    await query(ledger.url, "select outcome, count(*) from acs.steps where type = 'step' group by 1 order by 1"),
  ).toEqual([
    { outcome: "decided", count: 2 },
    { outcome: "failed_open", count: 1 },
    { outcome: "ungoverned", count: 4100 },
  ]);
  const findings = JSON.parse(await ledger.must("findings", "--json")).map(({ rule, count }) => `${rule} ${count}`);
  expect(findings.sort()).toEqual([
    "fail_open 1",
    "failures_underreported 1",
    "late_decision 1",
    "unevaluated_method 4100",
  ]);
  await ledger.must("verify", "--all");
});

test("verifying a long session over the API leaves no thread behind", async () => {
  const { lines, ids } = traffic({ sessions: 1, steps: 2500 });
  const ledger = await Ledger.fresh();
  await ledger.ingest(lines);
  const token = (await ledger.run("tokens", "create", "analyst", "--rights", "read")).stdout.trim();
  const worker = await serve([...ledger.args, "--port", "0"], { ACS_TRAIL_THREADS: "2" });
  const api = await apiClient(worker.url, token);
  const threadsAfterVerifying = async () => {
    expect((await api.get("verification", { session: ids[0] })).passed).toBe(true);
    return readdirSync(`/proc/${worker.pid}/task`).length;
  };
  const first = await threadsAfterVerifying();
  await threadsAfterVerifying();
  expect(await threadsAfterVerifying()).toBeLessThanOrEqual(first);
  await worker.stop();
});
