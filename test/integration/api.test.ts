import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createToken } from "../../src/app/tokens.js";
import { tokenTable } from "../../src/ledger/tokens.js";
import { toLines } from "../../src/simulate/records.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { addressOf, apiClient, bearing } from "../support/api.js";
import { leaks, poisoned, SECRET } from "../support/canary.js";
import { eventually, scratch } from "../support/cli.js";
import { report, serve } from "../support/http.js";
import { fileOf, KEY, Ledger, query, traffic, withDatabase } from "../support/ledger.js";
import { freshName } from "../support/services.js";

const CALL = "steps/toolCallRequest";
const ODD_IDS = ["..", ".", "a/../b", "100%25 +sure?#&x=1", '"quoted"\r\nheader: <b>', "é😀".repeat(80)];
const nativeLines = ({ records }: SessionBuilder) => records.flatMap((record) => toLines(record, "native"));

const usual = traffic({ sessions: 14, steps: 420, failureRate: 0.1, plant: ["tampered_decision", "deny_violated"] });
const canaries = [poisoned("native"), poisoned("transcript")];

const odd = ODD_IDS.map((sessionId) => {
  const session = new SessionBuilder({ sessionId, key: KEY });
  session.start();
  session.deliver(session.request(CALL, { tool: { name: "t" }, arguments: {} }, { request_id: sessionId }));
  session.end();
  return session;
});

/** A call whose argument goes back, through a summary, to a prompt and a page. Its answer is on a later line. */
function story() {
  const session = new SessionBuilder({ seed: "story", key: KEY });
  const from = (provenance_id: string, origin: string, ...derived_from: string[]) => ({
    value: "the quarterly figures for the board",
    provenance: { provenance_id, origin, derived_from },
  });
  const call = (args: object, answer = {}) => session.send(CALL, { tool: { name: "t" }, arguments: args }, answer);
  call({ a: from("far", "system") });
  for (let count = 0; count < 1150; count++) session.ping();
  const prompt = call({ a: from("prompt", "user_input") });
  const page = call({ a: from("page", "external") });
  call({ a: from("page", "user_input") }, { error: { code: -32004, message: "bad signature" } });
  const summary = call({
    a: from("quote", "agent_generated", "page"),
    b: from("summary", "agent_generated", "quote", "prompt", "summary"),
  });
  call({ a: from("unrelated", "external") });
  const reasoning = "It sends the quarterly figures for the board with password=hunter22.";
  const mail = call({ a: from("mail", "agent_generated", "summary") }, { decision: "deny", result: { reasoning } });
  const distant = call({ a: from("distant", "agent_generated", "far", "later") });
  const unanswered = call({ a: from("later", "external") }, { unanswered: true, failure: { class: "timeout" } });
  const modifications = { redactions: [{ path: "/a" }] };
  const redacted = call({ a: { value: SECRET } }, { decision: "modify", result: { modifications } });
  const lines = session.records.flatMap((record) => toLines(record, "transcript"));
  const ids = ({ requestId }) => ({ session: session.sessionId, request: requestId });
  return { lines, ids, prompt, page, summary, mail, distant, unanswered, redacted };
}
const told = story();

const ocsfFile = join(scratch(), "ocsf.jsonl");
let ledger: Ledger;
let worker: Awaited<ReturnType<typeof serve>>;
let api: Awaited<ReturnType<typeof apiClient>>;
let [reader, auditor, sender]: string[] = [];

beforeAll(async () => {
  ledger = await Ledger.fresh();
  const files = [usual.lines, ...canaries.map(({ lines }) => lines), odd.flatMap(nativeLines), told.lines];
  await ledger.must("ingest", ...files.map((lines) => fileOf(lines)));
  reader = (await ledger.run("tokens", "create", "reader", "--rights", "read")).stdout.trim();
  await withDatabase(ledger.url, async (database) => {
    auditor = await createToken(tokenTable(database), "auditor", ["content"]);
    sender = await createToken(tokenTable(database), "sender", ["ingest"]);
  });
  const role = freshName();
  await query(ledger.url, `create role ${role} login password '${role}'`);
  await ledger.must("migrate", "--worker-role", role);
  const asWorker = Object.assign(new URL(ledger.url), { username: role, password: role }).href;
  worker = await serve([...new Ledger(asWorker, ledger.dataDir).args, "--port", "0", "--ocsf-file", ocsfFile], {
    ACS_TRAIL_PUBLIC_URL: "https://soc.example/acs",
    ACS_TRAIL_HTTP_QUERY_TIMEOUT_SECONDS: "600",
    ACS_TRAIL_HTTP_STORE_TIMEOUT_SECONDS: "600",
    ACS_TRAIL_CHECKPOINT_SEND_EVERY_SECONDS: "0",
  });
  api = await apiClient(worker.url, reader);
});
afterAll(async () => {
  expect(await worker.stop()).toBe(0);
  expect(leaks(worker.log())).toEqual([]);
  expect(worker.log()).not.toMatch(/acst_|report this/);
});

const routesByQuery = () => Object.entries<any>(api.document.paths).filter(([path]) => !path.includes("{"));
const readsOf = (session: string) => api.allPages("notices", { name: "content_read", session });

/** `relation` is a table or a view. Unlike a lock on a view, this leaves its tables free. */
async function whileLocked(relation: string, work: () => Promise<unknown>) {
  const client = new pg.Client(ledger.url);
  await client.connect();
  await client.query(`begin; alter table ${relation} rename to hidden`);
  await work().finally(() => client.end());
}

const blockedOn = async (relation: string) =>
  (
    await query(
      ledger.url,
      `select from pg_locks where not granted and relation = $1::regclass
         and database = (select oid from pg_database where datname = current_database())`,
      [relation],
    )
  ).length;

describe("verification and bundles", () => {
  test("give what the commands give", async () => {
    const { sessionId, requestId } = usual.incidents.tampered_decision;
    const { passed, session } = await api.get("verification", { session: sessionId });
    expect([passed, session.verdict, session.faults[0].request_id]).toEqual([false, "broken", requestId]);
    expect(session).toEqual((await ledger.run("verify", "--session", sessionId, "--json")).json.sessions[0]);

    const clean = usual.incidents.deny_violated.sessionId;
    const { text, headers } = await api.ask("bundle", { session: clean }, auditor);
    expect(Number(headers.get("content-length"))).toBe(Buffer.byteLength(text));
    expect((await ledger.run("verify", "--bundle", fileOf(text))).status).toBe(0);
    const sha256 = createHash("sha256").update(text).digest("hex");
    expect(await readsOf(clean)).toMatchObject([{ details: { who: "auditor", what: "bundle", sha256 } }]);
  });

  test("see a stored record that is gone, and say what the ledger lacks", async () => {
    const session = odd[0].sessionId;
    const where = `session_key = (select key from ledger.sessions where id = '${session}') and first = 1`;
    // The high byte of the second record's slot.
    const moveTo = (byte) =>
      query(ledger.url, `update ledger.trails set entries = set_byte(entries, 38, ${byte}) where ${where}`);
    await moveTo(100);
    expect((await api.get("verification", { session })).session.faults[0]).toMatchObject({
      code: "record_missing",
      record: 2,
    });
    expect(await api.ask("bundle", { session }, auditor)).toMatchObject({
      status: 409,
      text: expect.stringContaining("damaged"),
    });
    expect((await api.get("content", { session, request: session }, auditor)).attempts[0].withheld).toBe(
      "not_in_ledger",
    );
    await moveTo(0);

    const nobody = { session: "nobody" };
    expect((await api.get("verification", nobody)).session.faults[0].code).toBe("no_such_session");
    expect((await api.ask("bundle", nobody, auditor)).status).toBe(404);
    expect((await api.ask("content", { ...nobody, request: "x" }, auditor)).status).toBe(404);
    expect((await api.ask("session", nobody)).status).toBe(404);
    expect(await readsOf("nobody")).toEqual([]);
  });

  test("give no bundle that would not verify", async () => {
    const session = odd[2].sessionId;
    const flip = () =>
      query(
        ledger.url,
        `update ledger.trails set sealed = not sealed
         where sealed is not null and session_key = (select key from ledger.sessions where id = $1)`,
        [session],
      );
    await flip();
    const answers = [
      await api.ask("bundle", { session }, auditor),
      await api.ask("bundle", { session, partial: true }, auditor),
    ];
    await flip();
    for (const answer of answers) expect(answer).toMatchObject({ status: 409, text: expect.stringMatching(/verify/) });
    expect(await readsOf(session)).toEqual([]);
  });

  test("give the bundle of a trail that was cut short only on request, and say so", async () => {
    const session = "cut short";
    const anchored = async () => (await api.get("verification", { session })).session.checks.anchor;
    for (const sent of [report(session), report(session), report(session)]) {
      expect((await worker.post(sender, sent)).status).toBe(200);
      await expect.poll(anchored, { timeout: 60_000, interval: 200 }).toBe("verified");
    }
    expect((await api.ask("bundle", { session }, auditor)).headers.has("acs-trail-caveats")).toBe(false);
    const remove = (end: "min" | "max") =>
      query(
        ledger.url,
        `with own as (select r.* from ledger.trails r join ledger.sessions on key = session_key where id = $1)
         delete from ledger.trails where (session_key, first) in (select session_key, ${end}(first) from own group by 1)`,
        [session],
      );
    await remove("max");
    expect(await api.ask("bundle", { session }, auditor)).toMatchObject({
      status: 409,
      text: expect.stringContaining("The ledger is broken"),
    });
    const { status, headers } = await api.ask("bundle", { session, partial: true }, auditor);
    expect([status, headers.get("acs-trail-caveats")]).toEqual([200, expect.stringContaining("ledger_broken")]);
    await remove("min");
    expect(await api.ask("bundle", { session, partial: true }, auditor)).toMatchObject({
      status: 409,
      text: expect.stringContaining("would not verify"),
    });
  });

  test("a bundle with subagents is recorded for each session in it", async () => {
    const [{ session_id: session, ref }] = (await api.get("steps", { method: "steps/subagentStart" })).items;
    await api.get("bundle", { session, subagents: true }, auditor);
    expect(await readsOf(ref)).toHaveLength(1);
  });
});

test.each(ODD_IDS)("every route takes the id %j", async (session) => {
  const step = { session, request: session };
  expect((await api.get("session", { session })).session_id).toBe(session);
  expect((await api.get("session/steps", { session })).items).toHaveLength(3);
  expect((await api.get("step", step)).attempts[0].verdict.decision).toBe("allow");
  expect((await api.get("content", step, auditor)).attempts[0].json).toBe('{"arguments":{}}');
  expect(await api.get("verification", { session })).toMatchObject({ passed: true });
  const { headers } = await api.ask("bundle", { session }, auditor);
  expect(headers.get("content-disposition")).toMatch(/^attachment; filename="session-[\w-]+\.bundle"$/);
});

test.each(ODD_IDS.slice(2))("the id %j gives the same in the path, and its reads are recorded", async (session) => {
  const id = encodeURIComponent(session);
  const step = { session, request: session };
  const before = (await readsOf(session)).length;
  const at = (path: string, token: string) => fetch(`${worker.url}/v1/sessions/${id}${path}`, bearing(token));
  for (const [path, twin, parameters, token] of [
    ["", "session", { session }, reader],
    ["/steps?limit=2", "session/steps", { session, limit: 2 }, reader],
    [`/steps/${id}`, "step", step, reader],
    [`/steps/${id}/action`, "action", step, reader],
    [`/steps/${id}/content`, "content", step, auditor],
  ] as const) {
    expect(await (await at(path, token)).json(), path).toEqual(await api.get(twin, parameters, token));
  }
  expect(await (await at("/verification", reader)).json()).toMatchObject({ passed: true });
  expect(await (await at("/bundle", auditor)).text()).toContain('"type":"end"');
  expect(await readsOf(session)).toHaveLength(before + 3);
  expect((await at("?session=other", reader)).status).toBe(400);
});

describe("one step", () => {
  test("has its masked reasoning, and its ancestors from the steps that count", async () => {
    const { attempts, lineage } = await api.get("step", told.ids(told.mail));
    expect(attempts).toMatchObject([{ verdict: { reasoning: "It sends [CONTENT] with password=[REDACTED]." } }]);
    expect(lineage.nodes.map((node) => [node.depth, node.provenance_id, node.origin, node.request_id])).toEqual([
      [0, "mail", "agent_generated", told.mail.requestId],
      [1, "summary", "agent_generated", told.summary.requestId],
      [2, "quote", "agent_generated", told.summary.requestId],
      [2, "prompt", "user_input", told.prompt.requestId],
      [3, "page", "external", told.page.requestId],
    ]);
    expect(lineage).toMatchObject({ missing: [], truncated: false });
  });

  test("says when the search for ancestors stopped at its limit", async () => {
    const { lineage } = await api.get("step", told.ids(told.distant));
    expect(lineage).toMatchObject({ missing: ["far", "later"], truncated: true });
  });

  test("has content even with no answer, and honours the Guardian's redactions", async () => {
    expect((await api.get("step", told.ids(told.unanswered))).failures).toMatchObject([{ class: "timeout" }]);
    expect((await api.get("content", told.ids(told.unanswered), auditor)).attempts[0].json).toContain("quarterly");
    const { attempts } = await api.get("content", told.ids(told.redacted), auditor);
    expect(attempts).toMatchObject([{ redacted: true, json: expect.not.stringContaining(SECRET) }]);
  });
});

describe("content", () => {
  test("shows on no route that the read right opens", async () => {
    const paths = routesByQuery().filter(([, { get }]) => get && get.tags[0] !== "content");
    const answers = [await (await fetch(`${worker.url}/metrics`, bearing(reader))).text()];
    for (const { sessionId: session } of canaries) {
      const steps = await api.allPages("session/steps", { session });
      const requests = [...new Set(steps.flatMap(({ request_id }) => request_id ?? []))];
      expect(requests.length).toBeGreaterThan(100);
      for (const [path, { get }] of paths) {
        const asked = (name: string) => get.parameters?.find((one) => one.name === name);
        const variants = asked("request")
          ? requests.filter((_, index) => path === "/v1/step" || index % 7 === 0).map((request) => ({ request }))
          : (asked("by")?.schema.enum.map((by) => ({ by })) ?? [{}]);
        const common = {
          ...(asked("session") && { session }),
          ...(asked("limit") && { limit: asked("limit").schema.maximum }),
        };
        const found = variants.map((variant) => api.get(path.slice("/v1/".length), { ...common, ...variant }));
        answers.push(JSON.stringify(await Promise.all(found)));
      }
      const request = steps.findLast(({ method }) => method === CALL).request_id;
      expect((await api.ask("content", { session, request }, auditor)).text).toContain(SECRET);
    }
    answers.push(JSON.stringify(await api.allPages("notices", {})));
    expect(leaks(...answers)).toEqual([]);
  });

  const reads = [
    ["content", told.ids(told.mail)],
    ["bundle", { session: odd[1].sessionId }],
  ] as const;

  test("is not sent if the read cannot be recorded", async () => {
    await query(ledger.url, "alter table ledger.notices add constraint closed check (false) not valid");
    for (const [path, parameters] of reads) expect((await api.ask(path, parameters, auditor)).status).toBe(503);
    await query(ledger.url, "alter table ledger.notices drop constraint closed");
  });

  test("reads reach the SIEM, where findings link to the console", async () => {
    await eventually(() => readFileSync(ocsfFile, "utf8").includes("The token auditor read a bundle"), "the notice");
    const { sessionId, requestId } = usual.incidents.deny_violated;
    expect(readFileSync(ocsfFile, "utf8")).toContain(
      `"src_url":"https://soc.example/acs/sessions/${sessionId}?step=${requestId}"`,
    );
  });
});

test("paging gives each row exactly once, on every route that pages", async () => {
  const paged = routesByQuery().filter(([, { get }]) => get?.parameters?.some(({ name }) => name === "cursor"));
  expect(paged.length).toBeGreaterThanOrEqual(9);
  for (const [address, { get }] of paged) {
    const path = address.slice("/v1/".length);
    const needs = (name: string) => get.parameters.some((one) => one.name === name && one.required);
    const parameters = { ...(needs("session") && { session: usual.ids[0] }), ...(needs("by") && { by: "tool" }) };
    // Checkpoints are still being added, at the front.
    const whole = await api.allPages(path, { ...parameters, limit: 100 });
    const pieces = await api.allPages(path, { ...parameters, limit: Math.ceil(whole.length / 7) });
    expect(whole.length, path).toBeGreaterThan(0);
    expect(new Set(pieces.map((row) => JSON.stringify(row))).size, path).toBe(pieces.length);
    expect(path === "checkpoints" ? pieces.slice(-whole.length) : pieces, path).toEqual(whole);
    expect((await api.ask(path, { ...parameters, cursor: "nonsense" })).status, path).toBe(400);
  }
  expect(await api.ask("sessions", { since: "the other day" })).toMatchObject({
    status: 400,
    text: expect.stringContaining("is not a time"),
  });
});

describe("load", () => {
  test("stuck reads hold few connections, let ingest and anchoring go on, and end when their clients go", async () => {
    await whileLocked("acs.sessions", async () => {
      const clients = new AbortController();
      const options = { ...bearing(reader), signal: clients.signal };
      for (let count = 0; count < 30; count++) fetch(addressOf(worker.url, "sessions"), options).catch(() => {});
      await eventually(async () => (await blockedOn("acs.sessions")) >= 4, "the reads to wait");

      expect((await worker.post(sender, report("meanwhile"))).status).toBe(200);
      const anchored = async () => (await api.get("verification", { session: "meanwhile" })).session.checks.anchor;
      await expect.poll(anchored, { timeout: 60_000, interval: 200 }).toBe("verified");
      expect(await blockedOn("acs.sessions")).toBe(4);

      clients.abort();
      await eventually(async () => (await blockedOn("acs.sessions")) === 0, "the reads to be cancelled");
      await api.get("status");
    });
  });

  test("a verification whose client goes is ended, and the next one works", async () => {
    const parameters = { session: odd[1].sessionId };
    await whileLocked("ledger.trails", async () => {
      const client = new AbortController();
      fetch(addressOf(worker.url, "verification", parameters), { ...bearing(reader), signal: client.signal }).catch(
        () => {},
      );
      await eventually(() => blockedOn("ledger.trails"), "the verification to wait");
      client.abort();
      await eventually(async () => (await blockedOn("ledger.trails")) === 0, "the verification to be cancelled");
    });
    expect((await api.get("verification", parameters)).passed).toBe(true);
  });
});

test("an erased session has no content and no bundle, and verifies as erased", async () => {
  const { session, request } = told.ids(told.mail);
  await ledger.must("erase", session, "--reason", "a request", "--by", "privacy");
  expect((await api.ask("content", { session, request }, auditor)).status).toBe(410);
  expect((await api.ask("bundle", { session }, auditor)).status).toBe(410);
  expect((await api.ask("step", { session, request })).text).not.toContain("It sends");
  await expect
    .poll(() => api.get("verification", { session }), { timeout: 60_000, interval: 200 })
    .toMatchObject({ passed: false, session: { verdict: "erased" } });
});
