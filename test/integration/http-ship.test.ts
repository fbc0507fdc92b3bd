import { once } from "node:events";
import { appendFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Parcel, RetryLater } from "../../src/app/ship/destination.js";
import { openHttpDestination } from "../../src/app/ship/http-destination.js";
import { UserError } from "../../src/model/errors.js";
import { simulate } from "../../src/simulate/traffic.js";
import { eventually, scratch, startWorker } from "../support/cli.js";
import { freshLedger, type Ledger, report, type serve } from "../support/http.js";
import { KEY, query } from "../support/pipeline.js";
import { run } from "../support/services.js";

let ledger: Ledger;
let plain: Awaited<ReturnType<typeof serve>>;
let secure: typeof plain;
let token: string;
let tls: { caFile: string; certFile: string; keyFile: string };

beforeAll(async () => {
  const dir = scratch();
  const command =
    "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert";
  await run("openssl", command.split(" "), { cwd: dir });
  tls = { caFile: join(dir, "cert"), certFile: join(dir, "cert"), keyFile: join(dir, "key") };
  ledger = await freshLedger();
  token = await ledger.token("laptop");
  plain = await ledger.serve();
  secure = await ledger.serve({
    ACS_TRAIL_HTTP_TLS_CERT_FILE: tls.certFile,
    ACS_TRAIL_HTTP_TLS_KEY_FILE: tls.keyFile,
    ACS_TRAIL_HTTP_TLS_CLIENT_CA_FILE: tls.caFile,
  });
});
afterAll(() => Promise.all([plain.stop(), secure.stop()]));

const ABOUT = { host: "laptop-7", labels: { team: "é" }, file: "/logs/a.jsonl" };
const parcel = (stream: string, from: number, texts: (string | Buffer)[]): Parcel => ({
  ...ABOUT,
  stream,
  lines: texts.map((text, index) => ({
    bytes: Buffer.from(text),
    position: from + index,
    line: 2 * (from + index) + 1,
    key: "k",
    context: { jumpedFrom: 3 },
  })),
});

async function send(settings, one: Parcel) {
  const destination = openHttpDestination({ token, ...settings });
  await destination.send(one).finally(() => destination.close());
}

test("shipped lines keep their bytes and origin, and are stored once through either worker", async () => {
  const own = await ledger.token("once");
  const same = report();
  const texts = [same, same, JSON.stringify(JSON.parse(report()), null, 2), report(), report()];
  const [first, second] = [
    { url: plain.url, token: own },
    { url: secure.url, token: own, ...tls },
  ];
  await send(first, parcel("s", 0, texts.slice(0, 2)));
  await send(second, parcel("s", 0, texts.slice(0, 3)));
  // At once: either may be told to come back, and neither may store a line twice.
  await Promise.allSettled([first, first, second].map((to) => send(to, parcel("s", 2, texts.slice(2)))));
  await send(first, parcel("s", 2, texts.slice(2)));
  expect(await ledger.storedFrom("once")).toMatchObject(
    parcel("s", 0, texts).lines.map((line) => ({ ...ABOUT, ...line, stream: "ship:http:once:s" })),
  );
});

test("a line that was never stored is kept, also behind a later position or in another line's place", async () => {
  const to = { url: plain.url, token: await ledger.token("gaps") };
  for (const position of [100, 0, 0]) await send(to, parcel("s", position, [report()]));
  expect((await ledger.storedFrom("gaps")).map(({ position }) => position)).toEqual([0, 0, 100]);
});

test("a sender that names another's stream gets one of its own", async () => {
  await send({ url: plain.url, token: await ledger.token("early") }, parcel("shared", 0, [report(), report()]));
  await send({ url: plain.url, token: await ledger.token("late") }, parcel("shared", 0, [report()]));
  expect([(await ledger.storedFrom("early")).length, (await ledger.storedFrom("late")).length]).toEqual([2, 1]);
  await expect(send({ url: plain.url }, parcel("../early:shared", 0, [report()]))).rejects.toThrow("valid manifest");
});

test("bytes that are not text, and a line too long to keep, reach the quarantine", async () => {
  const odd = parcel("odd", 0, [Buffer.from([0xff, 0, 10, 0xfe]), ""]);
  odd.lines[1].oversize = { bytes: 20_000_000, sha256: "ab".repeat(32) };
  await send({ url: plain.url }, odd);
  expect(await query(ledger.url, "select code, size::int, bytes from ledger.quarantine order by batch, n")).toEqual([
    { code: "not_json", size: 4, bytes: odd.lines[0].bytes },
    { code: "oversize", size: 20_000_000, bytes: null },
  ]);
});

test("wrong settings are told apart from an outage", async () => {
  const failureOf = (settings) => send(settings, parcel("never", 0, [report()])).catch((error) => error);
  for (const [settings, text] of [
    [{ url: plain.url, token: "wrong" }, "unknown or revoked"],
    [{ url: secure.url }, "TLS"],
    [{ url: secure.url, caFile: tls.caFile }, "client certificate"],
  ] as const) {
    const error = await failureOf(settings);
    expect([error instanceof UserError, error.message]).toEqual([true, expect.stringContaining(text)]);
  }

  const statuses = [200, 429];
  const portal = createServer((_, response) =>
    response.writeHead(statuses.shift(), { "retry-after": 7 }).end("<html>"),
  );
  await once(portal.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(portal.address() as any).port}`;
  expect((await failureOf({ url })).constructor).toBe(Error);
  const overloaded = await failureOf({ url });
  expect([overloaded instanceof RetryLater, overloaded.afterMs]).toEqual([true, 7000]);
  await once(portal.close(), "close");
});

test("ship --to carries a growing transcript to a verified session", async () => {
  const lines = [...simulate({ key: KEY, sessions: 1, steps: 12, format: "transcript" })];
  const text = (from: number, to?: number) =>
    lines
      .slice(from, to)
      .map((line) => `${line.text}\n`)
      .join("");
  const file = join(scratch(), "transcript.jsonl");
  const stored = (count: number) =>
    eventually(async () => (await ledger.storedFrom("shipper")).length === count, `${count} lines`, 20_000);
  writeFileSync(file, text(0, 5));
  const env = { ACS_TRAIL_SHIP_TOKEN: await ledger.token("shipper"), ACS_TRAIL_HOST_NAME: "laptop-9" };
  const ship = startWorker([file, "--to", plain.url, "--data-dir", scratch()], { env }, "ship");
  await stored(5);
  appendFileSync(file, text(5));
  await stored(lines.length);
  expect(await ship.stop()).toBe(0);
  expect((await ledger.storedFrom("shipper")).at(-1)).toMatchObject({ host: "laptop-9", line: lines.length });
  const { sessions } = (await ledger.run("verify", "--session", lines[0].sessionId, "--json")).json;
  expect(sessions).toMatchObject([{ verdict: "verified" }]);
});
