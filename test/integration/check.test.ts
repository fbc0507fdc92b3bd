import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { acsTrail, scratch } from "../support/cli.js";
import { copyDatabase, fileOf, Ledger, query, traffic } from "../support/ledger.js";
import { freePorts, freshName, freshTopic, services } from "../support/services.js";

const configOf = (config: object) => ["--config", fileOf(JSON.stringify(config))];
const linesOf = ({ checks }) =>
  Object.fromEntries(checks.map(({ subject, result, detail }) => [subject, `${result}: ${detail}`]));
const like = (pattern: RegExp) => expect.stringMatching(pattern);

test("passes a sound new setup, and creates nothing", async () => {
  const ledger = await Ledger.fresh();
  const log = fileOf("{}\n");
  const config = configOf({
    kafka: { brokers: services.kafkaBrokers, topic: await freshTopic() },
    follow: [log],
    port: 0,
    ocsf: { file: join(ledger.dataDir, "ocsf.jsonl") },
    sinks: { traces: { type: "otlp", url: services.otlpHttpEndpoint, protocol: "http/protobuf" } },
  });
  const { status, json } = await ledger.run("check", "--json", ...config);
  expect(linesOf(json)).toEqual({
    kafka: like(/^ok: The topic \S+ has \d+ partitions/),
    [`follow ${log}`]: like(/^ok/),
    port: like(/^ok/),
    store: like(/^ok/),
    schema: like(/^warning: The database holds no ledger yet/),
    "signing keys": like(/^ok: The first run/),
    "hmac keys": "ok: test",
    "sink ocsf-file": like(/^ok/),
    "sink traces": like(/^ok/),
  });
  expect(status).toBe(0);
  expect(readdirSync(ledger.dataDir)).toEqual([]);
  expect(await query(ledger.url, "select from pg_namespace where nspname = 'ledger'")).toEqual([]);
});

test("names every fault at once, and no secret", async () => {
  const { closed } = await freePorts("closed");
  const cwd = scratch();
  const config = configOf({
    database_url: `postgres://trail:CANARY@127.0.0.1:${closed}/trail`,
    kafka: { brokers: services.kafkaBrokers, topic: freshName() },
    follow: ["absent.log"],
    http: { tls: { cert_file: fileOf("CANARY"), key_file: fileOf("CANARY") } },
    hmac_key: [`short=${fileOf("CANARY")}`],
    guardian_keys: [join(cwd, "absent.json")],
    ocsf: { file: join(cwd, "absent", "ocsf.jsonl") },
    sinks: {
      down: { type: "splunk", url: `http://127.0.0.1:${closed}`, token_file: fileOf("CANARY") },
      hashed: { type: "file", path: "hashed.jsonl", content: { mode: "hash", key_file: fileOf("CANARY") } },
    },
  });
  const { status, json, stdout, stderr } = await acsTrail(["check", "--json", ...config], { cwd });
  expect(linesOf(json)).toMatchObject({
    kafka: like(/^fault: .*does not exist/),
    "follow absent.log": like(/^warning: Nothing is there yet/),
    "http.tls": like(/^fault: .*PEM/),
    store: like(/^fault: Cannot use Postgres/),
    "hmac keys": like(/^fault: .*requires 32/),
    "guardian keys": like(/^fault: Cannot read/),
    "sink ocsf-file": like(/^fault: Cannot write/),
    "sink down": like(/^fault: /),
    "sink hashed": like(/^fault: .*a key needs 32/),
  });
  expect([status, json.ok]).toEqual([1, false]);
  expect(stdout + stderr).not.toContain("CANARY");
  expect(existsSync(join(cwd, ".acs-trail"))).toBe(false);
});

test("tries the signing keys against the ledger, and says whether the role could change evidence", async () => {
  const ledger = await Ledger.fresh();
  await ledger.ingest(traffic({ sessions: 1, steps: 12 }).lines);
  const backup = await copyDatabase(ledger.url);
  await ledger.ingest(traffic({ sessions: 1, steps: 12, seed: 2 }).lines);
  const check = async (other: Ledger) => linesOf((await other.run("check", "--json")).json);
  expect(await check(ledger)).toMatchObject({
    schema: like(/^ok/),
    role: like(/^warning: It could change evidence/),
    "signing keys": like(/^ok: They signed/),
  });
  expect((await check(new Ledger(backup, ledger.dataDir)))["signing keys"]).toMatch(/^fault: .*gone back/);

  const stranger = new Ledger(ledger.url);
  expect((await stranger.run("check")).stdout).toMatch(/^FAULT +signing keys +The ledger has keys, but .* is missing/m);
  await stranger.must("keys", "init");
  expect((await check(stranger))["signing keys"]).toMatch(/^fault: The ledger's log is/);

  const url = new URL(ledger.url);
  url.username = freshName();
  url.password = "for-tests";
  await query(ledger.url, `create role ${url.username} login password '${url.password}'`);
  await ledger.must("migrate", "--worker-role", url.username);
  expect((await check(new Ledger(url.href, ledger.dataDir))).role).toMatch(/^ok/);
});
