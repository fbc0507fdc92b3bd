import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { listComponentUsers } from "../../src/app/query/component-users.js";
import { getInventory } from "../../src/app/query/inventory.js";
import { getReport } from "../../src/app/query/report.js";
import type { Database } from "../../src/ledger/database.js";
import { connectPostgres } from "../../src/ledger/postgres.js";
import { componentUsersPage, inventory } from "../../src/model/answers/agbom.js";
import { report } from "../../src/model/answers/report.js";
import { toTranscript } from "../../src/simulate/records.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { cycloneDxFaults, DIGEST, documentOf, EVERY_TYPE, SECRETS, tool } from "../support/agbom.js";
import { scratch } from "../support/cli.js";
import { fileOf, inBatches, KEY, Ledger, traffic } from "../support/ledger.js";
import { hasPublicData, publicData } from "../support/public-data.js";

const HOSTILE = '<img src=x onerror="alert(1)">\x1b[2J';
const LATER = Date.UTC(2027, 0, 5);
const took = (ms: number) => ({ result: { metadata: { evaluation_duration_ms: ms } } });
const callOf = (name: string, more = {}) => ({ tool: { name, ...more }, arguments: {} });

function scripted(sessionId: string, agent_id = "scripted-agent", server = {}) {
  const session = new SessionBuilder({ sessionId, key: KEY, startTime: LATER, metadata: { agent_id } });
  session.hello({ methods_implemented: ["steps/*", HOSTILE] }, server);
  session.start();
  return session;
}
const snapshot = (session: SessionBuilder, parts: any[]) =>
  session.send("agbom/snapshot", { agbom: documentOf(parts) });
const adding = (name: string) => ({ diff: { added: [tool(name)] } });

const changing = scripted("changing");
const first = snapshot(changing, EVERY_TYPE);
const added = changing.send("agbom/changed", adding("extra"));
changing.send("agbom/changed", { diff: { removed: [tool("extra")] } });
changing.deliver(added.record.request);
changing.send("agbom/changed", adding("denied"), { decision: "deny" });
changing.send("agbom/changed", adding("rejected"), { error: { code: -32006, message: "Stale" } });
changing.send("agbom/changed", adding("forged")).record.request.params.payload = adding("altered");
const beforeUpgrade = changing.send("steps/toolCallRequest", callOf("shell"));
changing.send("steps/toolCallResult", {
  ...callOf("shell"),
  request_id_ref: beforeUpgrade.requestId,
  exit_status: "success",
});
changing.send("agbom/changed", {
  diff: { changed: [{ ...tool("shell"), before: tool("shell"), after: tool("shell", "2.0.0") }] },
});
changing.send("steps/toolCallRequest", callOf("mcp__tickets__search"));
changing.send("steps/skillLoad", { skill_id: "skill:review", digest: DIGEST });

const idle = scripted("idle");
snapshot(idle, EVERY_TYPE);
idle.send("steps/toolCallRequest", callOf("shell"), { decision: "deny" });
const undeclared = scripted("undeclared");
undeclared.send("steps/toolCallRequest", callOf("shell"));
undeclared.send("agbom/changed", adding("orphan"));

const timed = scripted("timed", HOSTILE, {
  timeout_config: { default_ms: 500, per_method_ms: { "steps/turnEnd": 98 } },
});
for (let ms = 100; ms >= 1; ms--) timed.send("steps/turnEnd", { turn_id: "t", outcome: "completed" }, took(ms));
for (const [asked, answered, decision] of [
  ["human", "human", "allow"],
  ["human", "agent", "deny"],
  ["service"],
] as const) {
  const ask_details = { approver: { type: asked, id: "a" }, question: "?", timeout_seconds: 1 };
  const { requestId } = timed.send("steps/toolCallRequest", callOf("pay"), {
    decision: "ask",
    result: { ask_details },
  });
  const x_acs_lab_ask_answer = { ask_request_id: requestId, approver: { type: answered, id: "a" } };
  if (answered) timed.send("steps/toolCallRequest", { ...callOf("pay"), x_acs_lab_ask_answer }, { decision });
}

const linesOf = ({ records }: SessionBuilder) => records.map((record) => JSON.stringify(record));
const fleet = traffic({ seed: 8, sessions: 12, steps: 500, failureRate: 0.1 });
const FLEET = { since: "2027-01-01", until: "2027-01-02" };

let ledger: Ledger;
let database: Database;
beforeAll(async () => {
  ledger = await Ledger.fresh();
  const asTranscript = idle.records.flatMap(toTranscript).map((line) => JSON.stringify(line));
  // Failure reports, which name no agent, come before their sessions.
  const reportsFirst = fleet.lines.toSorted(
    (a, b) => Number(a.includes('"request":')) - Number(b.includes('"request":')),
  );
  const files = [reportsFirst, inBatches(linesOf(changing)), asTranscript, linesOf(undeclared), linesOf(timed)];
  const samples = ["gateway-session_end", "ts-envelopes", "ts-session-context", "ts-host-audit"];
  const lab = fileOf("lab-test-secret-0123456789abcdef0123456789abcdef");
  const real = hasPublicData ? samples.map((name) => publicData("acs/samples", `${name}.jsonl`)) : [];
  await ledger.must("ingest", ...files.map(fileOf), ...real, "--hmac-key", `lab=${lab}`);
  database = await connectPostgres(ledger.url);
});
afterAll(() => database.close());

describe("report", () => {
  it("gives the figures that the raw records give", async () => {
    const records = fleet.lines.map((line) => JSON.parse(line));
    const agentOf = new Map(
      records.flatMap(({ request }) =>
        request ? [[request.params.metadata.session_id, request.params.metadata.agent_id]] : [],
      ),
    );
    const rows = records.map(({ request, response, failure, session_id, request_id, method }) => ({
      session: session_id ?? request.params.metadata.session_id,
      id: request_id ?? request.params.request_id,
      method: method ?? request.method,
      ms: response?.result?.metadata?.evaluation_duration_ms,
      failure,
    }));
    const distinct = (some: typeof rows, key = "id") => new Set(some.map((row) => row[key])).size;
    const { agents } = report.parse(await getReport(database, FLEET));
    expect(agents.map(({ agent_id }) => agent_id)).toEqual([...new Set(agentOf.values())].sort());
    for (const agent of agents) {
      const own = rows.filter(
        ({ session, method }) => agentOf.get(session) === agent.agent_id && !/^(system|handshake)/.test(method),
      );
      const failed = own.filter(({ failure }) => failure);
      const bypassed = distinct(failed.filter(({ failure }) => failure.posture === "fail_open"));
      const [steps, sessions] = [distinct(own), distinct(own, "session")];
      expect(agent).toMatchObject({
        sessions,
        handshakes: sessions,
        steps,
        failures: distinct(failed),
        bypass_rate: bypassed / steps,
      });
      expect(agent.verdicts.verified).toBe(sessions);
      expect(agent.signatures).toMatchObject({ signed_share: 1, algorithms: ["HMAC-SHA256"] });
      expect(agent.profiles.filter(({ status }) => status === "not_met")).toEqual([]);
      const calls = own.filter(({ method }) => method === "steps/toolCallRequest");
      const times = calls.flatMap(({ ms }) => ms ?? []).sort((a, b) => a - b);
      expect(agent.methods.find(({ method }) => method === "steps/toolCallRequest")).toMatchObject({
        observed: distinct(calls),
        latency: { measured: times.length, p50: times[Math.ceil(times.length / 2) - 1], max: times.at(-1) },
      });
    }
    expect(agents.reduce((sum, { failed_open }) => sum + failed_open, 0)).toBeGreaterThan(0);
  });

  it("sets latency against each method's timeout, and approvals by who answered", async () => {
    const [agent, ...others] = (await getReport(database, { agent: HOSTILE })).agents;
    const method = (name: string) => agent!.methods.find(({ method }) => method === name);
    expect(others).toEqual([]);
    expect(method("steps/turnEnd")).toMatchObject({
      implemented: 1,
      timeout_ms: { min: 98, max: 98 },
      timeouts: 2,
      latency: { measured: 100, p50: 50, p95: 95, p99: 99, max: 100 },
    });
    expect(method("agbom/snapshot")).toMatchObject({
      implemented: 0,
      evaluated: 1,
      observed: 0,
      timeout_ms: { min: 500 },
    });
    expect(agent).toMatchObject({ unmeasurable_sessions: 1, posture: { fail_open: 1 } });
    expect(agent!.approvals).toMatchObject({
      human: { asked: 1, granted: 1 },
      agent: { asked: 1, refused: 1 },
      service: { asked: 1, unresolved: 1 },
    });
  });

  it("counts a rejected request against no agent, and a badly signed one as that alone", async () => {
    const { agents, rejected_requests } = await getReport(database, { agent: "scripted-agent", since: "2027-01-05" });
    expect(rejected_requests).toBe(1);
    expect(agents[0]!.signatures.invalid).toBe(1);
    expect(agents[0]!.methods.find(({ method }) => method === "agbom/changed")!.observed).toBe(6);
    expect((await getReport(database, { since: "2030-01-01" })).agents).toEqual([]);
  });

  it.runIf(hasPublicData)("reads upstream's samples", async () => {
    const agentIn = (name: string) =>
      /"agent_id":\s*"([^"]+)"/.exec(readFileSync(publicData("acs/samples", name), "utf8"))![1];
    const { agents } = await getReport(database, {});
    const [gateway, typescript, host] = [agentIn("gateway-session_end.jsonl"), agentIn("ts-envelopes.jsonl"), null].map(
      (id) => agents.find(({ agent_id }) => agent_id === id)!,
    );
    const core = ({ profiles }) =>
      Object.fromEntries(profiles[0].requirements.map(({ name, status }) => [name, status]));
    expect(gateway).toMatchObject({
      steps: 2,
      handshakes: 1,
      unmeasurable_sessions: 1,
      verdicts: { verified: 1 },
      signatures: { valid: 2 },
    });
    expect(core(gateway!)).toMatchObject({ handshake: "met", signatures: "met" });
    expect(typescript).toMatchObject({
      steps: 2,
      handshakes: 0,
      verdicts: { unverifiable: 1 },
      signatures: { signed_share: 0 },
    });
    expect(core(typescript!)).toMatchObject({
      handshake: "not_observable",
      signatures: "not_met",
      chain_head: "not_met",
    });
    // Its one line tells of a step, and of the handshake before it.
    expect(host).toMatchObject({ steps: 1, failed_open: 2, signatures: { signed_share: null } });
  });

  it("keeps agents' text as text, in a terminal and in a page that loads nothing", async () => {
    const path = join(scratch(), "report.html");
    const [text] = await Promise.all([ledger.must("report"), ledger.must("report", "--html", path)]);
    const page = readFileSync(path, "utf8");
    for (const output of [text, page]) {
      expect(output).toMatch(/ACS 0\.1\.5[\s\S]*evidence, not a certificate[\s\S]*onerror/);
      expect(output).not.toContain("\x1b");
      expect(output).not.toMatch(/enforced|CANARY/);
    }
    expect(page).toContain(`content="default-src 'none';`);
    expect(page).not.toMatch(/<(img|script|link|iframe)|href="[^#]|url\(/);
  });
});

describe("agbom", () => {
  const toolsAt = async (session: string, at?: string) =>
    (await getInventory(database, { session, at })).components.flatMap(({ type, name, version }) =>
      type === "tool" ? `${name}@${version}` : [],
    );
  const notesOf = ({ messages }) => messages.map(({ notes }) => notes.map(({ code }) => code).join());

  it("gives the inventory at any step, and says what did not count", async () => {
    expect(await toolsAt("changing", (changing.records[1] as any).request.params.request_id)).toEqual([]);
    expect(await toolsAt("changing", first.requestId)).toEqual(["shell@1.0.0"]);
    expect(await toolsAt("changing", added.requestId)).toEqual(["shell@1.0.0", "extra@1.0.0"]);
    expect(await toolsAt("changing", beforeUpgrade.requestId)).toEqual(["shell@1.0.0"]);
    expect(await toolsAt("changing")).toEqual(["shell@2.0.0"]);
    expect(await toolsAt("idle")).toEqual(["shell@1.0.0"]);
    const atEnd = inventory.parse(await getInventory(database, { session: "changing" }));
    expect(notesOf(atEnd)).toEqual(["", "", "replayed", "", "denied", "rejected", "badly_signed", ""]);
    expect(notesOf(await getInventory(database, { session: "undeclared" }))).toEqual(["no_snapshot"]);
    await expect(getInventory(database, { session: "idle", at: "nothing" })).rejects.toThrow(
      'has no request "nothing"',
    );
  });

  it("finds the sessions that name a component, and tells declared from used", async () => {
    const users = async (type: any, name: string, version?: string) => {
      const page = componentUsersPage.parse(
        await listComponentUsers(database, { type, name, version, agent: "scripted-agent" }),
      );
      const told = page.items.map(({ session_id, declared, used, ran }) =>
        [session_id, declared && "declared", used && "used", ran].filter(Boolean).join(" "),
      );
      return [...told.sort(), ...(page.version_unknown ? [`${page.version_unknown} unknown`] : [])];
    };
    expect(await users("tool", "shell")).toEqual(["changing declared used 1", "idle declared", "undeclared used"]);
    expect(await users("tool", "tool:shell")).toEqual(["changing declared used 1", "idle declared"]);
    expect(await users("tool", "shell", "2.0.0")).toEqual(["changing declared used 1", "1 unknown"]);
    expect(await users("mcp_server", "mcp:tickets", "2.1.0")).toEqual(["changing declared used", "idle declared"]);
    expect(await users("skill", "review")).toEqual(["changing declared used", "idle declared"]);
    expect(await users("model", "example-large")).toEqual(["changing declared", "idle declared"]);
    expect(await users("tool", "denied")).toEqual(["changing"]);
    for (const name of ["rejected", "altered", "tickets"]) expect(await users("tool", name)).toEqual([]);
  });

  it("pages through the sessions that the raw records name", async () => {
    const expected = fleet.ids.filter((id) =>
      fleet.linesOf(id).some((line) => line.includes('"id":"model:example-large"')),
    );
    const asked = { ...FLEET, type: "model", name: "example-large", limit: expected.length - 1 } as const;
    const one = await listComponentUsers(database, asked);
    const two = await listComponentUsers(database, { ...asked, cursor: one.next! });
    expect([...one.items, ...two.items].map(({ session_id }) => session_id).sort()).toEqual(expected.sort());
    expect(two.next).toBeNull();
  });

  it("exports valid CycloneDX with no secret in it, and refuses what it cannot do", async () => {
    const asked = [["idle", "--cyclonedx"], ["idle"], ["timed", "--cyclonedx"], ["idle", "--tool", "shell"]];
    const [bom, text, none, both] = await Promise.all(asked.map((args) => ledger.run("agbom", ...args)));
    expect(cycloneDxFaults(bom!.json)).toEqual([]);
    expect(text!.stdout).toContain("8 components, complete");
    for (const secret of SECRETS) expect(bom!.stdout + text!.stdout).not.toContain(secret);
    expect(none).toMatchObject({ status: 2, stderr: expect.stringContaining("no inventory to export") });
    expect(both).toMatchObject({ status: 2, stderr: expect.stringContaining("Give a session, or one of") });
  });

  it("says when a record is erased, and when it is missing", async () => {
    const [kept, gone] = [scripted("kept"), scripted("gone")];
    const shared = inBatches([kept, gone].map((session) => JSON.stringify(snapshot(session, [tool("shared")]).record)));
    await ledger.ingest(shared);
    await ledger.must("erase", "gone", "--shared", "--reason", "test");
    await expect(getInventory(database, { session: "gone" })).rejects.toThrow("has been erased");
    expect(notesOf(await getInventory(database, { session: "kept" }))).toEqual(["erased"]);
    expect((await getReport(database, { agent: "nobody" })).erased_sessions).toBe(1);

    await database.query(
      "update ledger.trails set entries = decode(regexp_replace(encode(entries, 'hex'), '(.{8}).{64}', '\\1' || repeat('a', 64), 'g'), 'hex') where session_key = (select key from ledger.sessions where id = 'idle')",
    );
    expect(notesOf(await getInventory(database, { session: "idle" }))).toEqual(["record_missing"]);
  });
});
