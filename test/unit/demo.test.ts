import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { expect, it } from "vitest";
import { INCIDENT_NAMES } from "../../src/simulate/traffic.js";
import { apiClient } from "../support/api.js";
import { acsTrail, eventually, scratch, startWorker } from "../support/cli.js";

const PATIENCE_MS = 480_000;

it(
  "finds what it planted, serves it, touches nothing that is configured, and leaves a store that the commands open",
  async () => {
    const [cwd, dataDir] = [scratch(), join(scratch(), "demo")];
    const env = {
      ACS_TRAIL_DATABASE_URL: "not a URL",
      ACS_TRAIL_OCSF_FILE: "configured.jsonl",
      ACS_TRAIL_DATA_DIR: "configured",
      ACS_TRAIL_HOST: "not a host",
    };
    const demo = startWorker(["--json", "--data-dir", dataDir], { cwd, env }, "demo");
    const json = JSON.parse(await eventually(() => /^{$.*^}$/ms.exec(demo.log())?.[0], "the demo", PATIENCE_MS));
    expect(json.planted.map(({ name }) => name).sort()).toEqual(INCIDENT_NAMES.toSorted());
    const verdicts = new Map(json.sessions.map(({ session_id, verdict }) => [session_id, verdict]));
    const sessionOf = Object.fromEntries(json.planted.map(({ name, sessionId }) => [name, sessionId]));
    const broken = json.planted.filter(({ sessionId }) => verdicts.get(sessionId) === "broken").map(({ name }) => name);
    expect(broken.sort()).toEqual(["head_conflict", "removed_step", "tampered_decision"]);
    expect(json.status).toMatchObject({ quarantined: 1, verdicts: { broken: 3 } });
    for (const name of ["truncated_session", "unanswered_request", "guardian_restart"])
      expect(verdicts.get(sessionOf[name])).toBe("incomplete");
    for (const rule of ["deny_violated", "rule_of_two"])
      expect(json.findings).toContainEqual(expect.objectContaining({ rule, session_id: sessionOf[rule] }));

    const [, url, token] = /^(http:\/\/127\.0\.0\.1:\d+)\/#token=(\S+)$/.exec(json.console_url)!;
    const api = await apiClient(url, token);
    expect(await (await fetch(url)).text()).toContain("<title>acs-trail");
    expect((await api.get("overview", { since: "24h" })).total.steps).toBeGreaterThan(2000);
    expect((await api.get("incidents", { since: "24h" })).items.map(({ kind }) => kind)).toContain("outage");
    const bundle = join(scratch(), "bundle");
    writeFileSync(bundle, await api.get("bundle", { session: sessionOf.deny_violated }));
    expect([await demo.stop("SIGINT"), readdirSync(cwd)]).toEqual([0, []]);
    expect(readFileSync(join(dataDir, "ocsf.jsonl"), "utf8")).toContain("The token demo read a bundle");

    const ledger = join(dataDir, "ledger");
    // Postgres makes its catalog caches anew, under the umask.
    const isShared = (name) => !name.endsWith("pg_internal.init") && statSync(join(ledger, name)).mode & 0o077;
    expect([".", ...readdirSync(ledger, { recursive: true })].filter(isShared)).toEqual([]);

    const store = ["--data-dir", dataDir, "--hmac-key", `demo=${join(dataDir, "demo-hmac.key")}`];
    expect((await acsTrail(["verify", "--bundle", bundle, ...store])).status).toBe(0);
    const [held] = (await acsTrail(["quarantine", "--json", ...store])).json;
    const line = readFileSync(join(dataDir, "traffic.jsonl"), "utf8").split("\n")[held.origin.line - 1];
    expect((await acsTrail(["quarantine", "--show", held.id, ...store])).stdout).toBe(line);

    // The embedded store admits one process, and a dead one does not keep it.
    const lock = join(dataDir, "ledger.lock", `${process.pid}@${encodeURIComponent(hostname())}`);
    writeFileSync(lock, "");
    expect(await acsTrail(["status", ...store])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("is in use"),
    });
    renameSync(lock, lock.replace(`${process.pid}@`, "999999999@"));
    expect((await acsTrail(["verify", "--session", sessionOf.deny_violated, ...store])).status).toBe(0);
  },
  PATIENCE_MS,
);

it("removes its temporary folder when it is interrupted", async () => {
  const TMPDIR = scratch();
  const demo = startWorker([], { env: { TMPDIR } }, "demo");
  await eventually(() => demo.log().includes("Simulated"), "the demo to start");
  expect(readdirSync(TMPDIR)).toHaveLength(1);
  await demo.stop("SIGINT");
  expect(readdirSync(TMPDIR)).toEqual([]);
});

it("refuses a folder that holds a real ledger", async () => {
  const dataDir = scratch();
  mkdirSync(join(dataDir, "ledger"));
  expect((await acsTrail(["demo", "--data-dir", dataDir])).status).toBe(2);
  expect(existsSync(join(dataDir, "traffic.jsonl"))).toBe(false);
});
