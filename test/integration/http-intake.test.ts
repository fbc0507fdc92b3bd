import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { simulate } from "../../src/simulate/traffic.js";
import { eventually } from "../support/cli.js";
import { freshLedger, type Ledger, report, type serve } from "../support/http.js";
import { KEY, query } from "../support/pipeline.js";

const MB = 1024 * 1024;
const GZIP = { "content-encoding": "gzip" };

let ledger: Ledger;
let worker: Awaited<ReturnType<typeof serve>>;
let other: typeof worker;
let token: string;

beforeAll(async () => {
  ledger = await freshLedger();
  token = await ledger.token("main");
  worker = await ledger.serve();
  other = await ledger.serve({
    ACS_TRAIL_HTTP_MAX_BUFFERED_MEGABYTES: "1",
    ACS_TRAIL_HTTP_RECEIVE_TIMEOUT_SECONDS: "2",
    ACS_TRAIL_HTTP_STORE_TIMEOUT_SECONDS: "2",
  });
});
afterAll(async () => {
  expect(await Promise.all([worker.stop(), other.stop()])).toEqual([0, 0]);
  expect(worker.log() + other.log()).not.toMatch(/acst_|CANARY|No source/);
});

const transcript = (seed: string) => [...simulate({ key: KEY, sessions: 1, steps: 12, format: "transcript", seed })];
/** An answer means stored. The checkpoint, which "verified" needs, follows it. */
const UNTIL_ANCHORED = { timeout: 15_000, interval: 200 };
const verdictOf = async (session: string) =>
  (await ledger.run("verify", "--session", session, "--json")).json.sessions[0].verdict;

/** What `work` adds to the ledger's totals. */
async function added(work: () => Promise<unknown>) {
  const before = await ledger.totals();
  await work();
  const after = await ledger.totals();
  return Object.fromEntries(Object.keys(after).map((name) => [name, after[name] - before[name]]));
}

describe("tokens", () => {
  test("every intake route refuses a missing or wrong token, and the probes say nothing", async () => {
    for (const path of ["/v1/records", "/v1/traces", "/v1/parcels"]) {
      const missing = await fetch(worker.url + path, { method: "POST", body: report() });
      expect([missing.status, missing.headers.get("www-authenticate")]).toEqual([401, "Bearer"]);
      const wrong = await worker.post("acst_CANARY", report(), {}, path);
      expect([wrong.status, await wrong.text()]).toEqual([401, expect.not.stringContaining("CANARY")]);
    }
    for (const [path, status] of Object.entries({ "/healthz": 200, "/readyz": 200, "/x?token=CANARY": 404 })) {
      const response = await fetch(worker.url + path);
      expect([response.status, await response.text()]).toEqual([
        status,
        status === 200 ? "" : expect.not.stringContaining("CANARY"),
      ]);
    }
  });

  test("a token is checked before any of the body has come", async () => {
    const { sending, answer } = worker.begin("wrong", { "content-length": 1000 });
    expect((await answer).status).toBe(401);
    sending.destroy();
  });

  test("a token works at once, is stored hashed, and is revoked on every worker", async () => {
    const laptop = await ledger.token("laptop");
    for (const one of [worker, other]) expect((await one.post(laptop, report())).status).toBe(200);
    expect(await ledger.storedFrom("laptop")).toHaveLength(2);
    expect(JSON.stringify(await query(ledger.url, "select * from ledger.tokens"))).not.toContain(laptop.slice(5));
    expect(await ledger.run("tokens", "create", "laptop")).toMatchObject({ status: 2, stdout: "" });

    expect((await ledger.run("tokens", "revoke", "laptop")).status).toBe(0);
    for (const one of [worker, other]) {
      await eventually(async () => (await one.post(laptop, "")).status === 401, "the revocation", 10_000);
    }
    expect((await worker.post(await ledger.token("laptop"), "")).status).toBe(200);
    const listed = (await ledger.run("tokens", "list", "--json")).json.filter(({ name }) => name === "laptop");
    expect(listed.map(({ revoked_at }) => revoked_at !== null)).toEqual([true, false]);
  });

  test("a token without the right cannot ingest", async () => {
    const sha256 = createHash("sha256").update("reader").digest("hex");
    await query(ledger.url, "insert into ledger.tokens values ($1, 'reader', '{read}')", [sha256]);
    expect((await worker.post("reader", report())).status).toBe(403);
  });
});

describe("records", () => {
  test("gzip, any content type, CRLF and an unreadable line; sent twice, each record is stored once", async () => {
    const body = gzipSync(`\ufeff${report()}\r\n\r\nCANARY is not JSON\r\n${report()}`);
    const send = async (type: string) =>
      expect(await (await worker.post(token, body, { ...GZIP, "content-type": type })).json()).toEqual({ records: 3 });
    expect(await added(() => send("application/json"))).toMatchObject({ records: 2, quarantined: 1 });
    expect(await added(() => send("application/x-ndjson"))).toMatchObject({ records: 0, resent: 2 });
  });

  test("lines pair across one sender's bodies and a kill -9 straight after an answer", async () => {
    const lines = transcript("killed");
    const own = await ledger.token("killed");
    const doomed = await ledger.serve();
    for (const { text } of lines.slice(0, 5)) expect((await doomed.post(own, text)).status).toBe(200);
    await doomed.stop("SIGKILL");
    expect((await ledger.storedFrom("killed")).map(({ bytes }) => `${bytes}`)).toEqual(
      lines.slice(0, 5).map(({ text }) => text),
    );
    await worker.post(
      own,
      lines
        .slice(5)
        .map(({ text }) => text)
        .join("\n"),
    );
    await expect.poll(() => verdictOf(lines[0].sessionId), UNTIL_ANCHORED).toBe("verified");
  });

  test("one sender's answer never pairs with another's request", async () => {
    const [request, response] = transcript("two senders");
    await worker.post(token, request.text);
    const stranger = await ledger.token("stranger");
    expect(await added(() => worker.post(stranger, response.text))).toMatchObject({ records: 0, quarantined: 1 });
    expect(await added(() => worker.post(token, response.text))).toMatchObject({ records: 1, quarantined: 0 });
  });

  test("concurrent requests to two workers share transactions and streams, and none is lost", async () => {
    const busy = await ledger.token("busy");
    const client = async (target: typeof worker) => {
      for (let sent = 0; sent < 10; sent++) {
        const body = report("busy");
        await eventually(async () => (await target.post(busy, body)).ok, "an acknowledgement", 20_000);
      }
    };
    const totals = await added(() => Promise.all(Array.from({ length: 50 }, (_, n) => client(n % 3 ? worker : other))));
    expect(totals.records).toBe(500);
    expect(totals.batches).toBeLessThan(250);
    const streams = await query(ledger.url, "select from ledger.streams where name like 'http:busy:%'");
    expect(streams.length).toBeLessThanOrEqual(6);
  });
});

describe("limits", () => {
  test("a record of 16 MB is stored, and of a longer one the origin and digest", async () => {
    const big = await ledger.token("big");
    const opening = report("big", { csv: '"' }).slice(0, -2);
    const largest = `${opening.padEnd(16 * MB - 2, ",")}"}`;
    expect((await worker.post(big, gzipSync(largest), GZIP)).status).toBe(200);
    const tooLong = Buffer.alloc(16 * MB + 1, "x");
    expect((await worker.post(big, `${report()}\n${tooLong}\n${report()}`)).status).toBe(200);
    expect((await ledger.storedFrom("big")).map(({ bytes }) => bytes.length > MB && bytes.length)).toEqual([
      16 * MB,
      false,
      false,
    ]);
    const [row] = await query(ledger.url, "select * from ledger.quarantine where code = 'oversize'");
    expect(JSON.parse(row.origin)).toMatchObject({ sender: "http:big", position: 2 });
    expect(row.sha256).toEqual(createHash("sha256").update(tooLong).digest());
  });

  test("a body past a limit, damaged or cut off is refused, and none of it is stored", async () => {
    const totals = await added(async () => {
      const declared = worker.begin(token, { "content-length": 32 * MB + 1 });
      expect((await declared.answer).status).toBe(413);
      declared.sending.destroy();

      const chunked = worker.begin(token);
      chunked.sending.end(`${report()}\n${"x".repeat(33 * MB)}`);
      expect((await chunked.answer).status).toBe(413);

      const bomb = Buffer.concat([gzipSync(`${report()}\n`), ...Array(4096).fill(gzipSync(Buffer.alloc(MB, "x")))]);
      const whole = gzipSync(`${report()}\n`);
      const refusals: [Buffer | string, object, number][] = [
        [bomb, GZIP, 413],
        [`{"a":[${"{},".repeat(1_000_000)}1]}`, {}, 413],
        ["1\n".repeat(100_001), {}, 413],
        [whole.subarray(0, -4), GZIP, 400],
        [Buffer.concat([whole, Buffer.alloc(1), whole]), GZIP, 400],
        [report(), { "content-encoding": "br" }, 415],
      ];
      for (const [body, headers, status] of refusals)
        expect((await worker.post(token, body, headers)).status).toBe(status);

      const cut = worker.begin(token, { "content-length": 1000 });
      cut.sending.write(`${report()}\n`, () => cut.sending.socket.end());
      expect((await cut.answer)?.status).not.toBe(200);

      const slow = other.begin(token, { "content-length": 1000 });
      slow.sending.write(`${report()}\n`);
      expect((await slow.answer).status).toBe(408);
    });
    expect(totals).toMatchObject({ records: 0, quarantined: 0 });
  });
});

describe("overload", () => {
  test("a ledger that is stuck gives 429, then 503, and never success; afterwards all is stored once", async () => {
    const bodies = Array.from({ length: 12 }, () => report("stuck", { padding: "x".repeat(100_000) }));
    const totals = await added(async () => {
      const unlock = await ledger.lock("streams");
      const answers = await Promise.all(bodies.map((body) => other.post(token, body)));
      answers.push(await other.post(token, bodies[0]));
      await unlock();
      expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([429, 503]));
      for (const { headers } of answers) expect(Number(headers.get("retry-after"))).toBeGreaterThan(0);
      for (const body of bodies) await eventually(async () => (await other.post(token, body)).ok, "recovery", 20_000);
    });
    expect(totals.records).toBe(12);
  });

  test("a database that is down gives 503, and never 401", async () => {
    const [server, name] = [new URL("postgres", ledger.url).href, new URL(ledger.url).pathname.slice(1)];
    const body = report();
    await query(server, `alter database ${name} allow_connections false`);
    await query(server, "select pg_terminate_backend(pid) from pg_stat_activity where datname = $1", [name]);
    const answers = [await other.post(token, body), await other.post(token, body), await other.post("unknown", body)];
    const ready = await fetch(`${other.url}/readyz`);
    await query(server, `alter database ${name} allow_connections true`);
    expect(answers.map(({ status, headers }) => [status, headers.get("retry-after")])).toEqual(
      Array(3).fill([503, "5"]),
    );
    expect(ready.status).toBe(503);
    await eventually(async () => (await other.post(token, body)).ok, "recovery", 30_000);
    expect((await ledger.storedFrom("main")).filter(({ bytes }) => `${bytes}` === body)).toHaveLength(1);
  });
});
