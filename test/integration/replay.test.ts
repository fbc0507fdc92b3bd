import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { call, scripted } from "../support/audit.js";
import { eventually, scratch, startWorker } from "../support/cli.js";
import { fileOf, KEY, Ledger, query, traffic } from "../support/ledger.js";
import { jsonLines } from "../support/pipeline.js";

const { lines, ids } = traffic({ sessions: 6, steps: 300 });
const folder = scratch();
let ledger: Ledger;
let original: any[];

const configOf = (sinks: object) => ["--config", fileOf(JSON.stringify({ sinks }))];
const fileSink = (name: string) => configOf({ [name]: { type: "file", path: join(folder, name) } });

async function eventsIn(name: string) {
  const events = [];
  for await (const event of jsonLines(join(folder, name))) events.push(event);
  return events;
}

const spanIds: string[] = [];
let answers = true;
const receiver = createServer(async (request, response) => {
  const { resourceSpans = [] } = JSON.parse(await text(request));
  for (const { scopeSpans } of resourceSpans) spanIds.push(...scopeSpans[0].spans.map(({ spanId }) => spanId));
  if (answers) response.setHeader("content-type", "application/json").end("{}");
});

beforeAll(async () => {
  ledger = await Ledger.fresh();
  await ledger.ingest(lines, ...fileSink("first"));
  original = await eventsIn("first");
  await once(receiver.listen(0, "127.0.0.1"), "listening");
});

afterAll(() => {
  receiver.close().closeAllConnections();
});

const sinkStatus = async (name: string, ...args: string[]) =>
  (await ledger.run("status", "--json", ...args)).json.sinks.find((sink) => sink.name === name);

test("sends everything, a session or a time range again, unchanged", async () => {
  const replayed = async (name: string, ...selection: string[]) => {
    await ledger.must("replay", "--sink", name, ...selection, ...fileSink(name));
    return eventsIn(name);
  };
  expect(await replayed("all", "--all")).toEqual(original);
  const session = original.filter(({ unmapped }) => unmapped.acs.session_id === ids[2]);
  expect(session.length).toBeGreaterThan(10);
  expect(await replayed("session", "--session", ids[2]!)).toEqual(session);

  const stepsOf = (events: any[]) => events.filter(({ metadata }) => metadata.event_code === "step");
  const times = stepsOf(original)
    .map(({ time }) => time)
    .sort((a, b) => a - b);
  const [since, until] = [times[50], times[120]];
  const range = await replayed(
    "range",
    "--since",
    new Date(since).toISOString(),
    "--until",
    new Date(until).toISOString(),
  );
  expect(stepsOf(range)).toEqual(stepsOf(original).filter(({ time }) => time >= since && time < until));
  expect((await replayed("recent", "--since", "1h")).map(({ metadata }) => metadata.event_code)).toContain(
    "checkpoint",
  );
});

test("a session's replay has all its events, and reads no batch without them", async () => {
  const own = await Ledger.fresh();
  const [open, other] = [scripted(call, { seed: 1, key: KEY }), scripted(call, { seed: 2, key: KEY })];
  const texts = (records: object[]) => records.map((record) => JSON.stringify(record));
  const { sessionId } = open;
  // It has no end, so its spans are closed in batches that hold none of its records.
  await own.ingest(texts(open.records.slice(0, 2)));
  await own.ingest(texts(other.records));
  await own.ingest(texts(open.records.slice(2, -1)));
  await own.must("hold", "add", sessionId, "--reason", "A case");

  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  const traces = configOf({ traces: { type: "otlp", url, protocol: "http/json", gzip: false } });
  await own.must("replay", "--sink", "whole", "--all", ...fileSink("whole"));
  await own.must("replay", "--sink", "traces", "--all", ...traces);
  const allSpans = spanIds.splice(0);
  await own.must("replay", "--sink", "traces", "--session", other.sessionId, ...traces);
  const othersSpans = spanIds.splice(0);

  await query(
    own.url,
    `update ledger.events set body = '' where batch in (select batch from ledger.trails
       where session_key = (select key from ledger.sessions where id = $1))`,
    [other.sessionId],
  );
  await own.must("replay", "--sink", "part", "--session", sessionId, ...fileSink("part"));
  const expected = (await eventsIn("whole")).filter((event) => JSON.stringify(event).includes(sessionId));
  expect(expected.map(({ metadata }) => metadata.event_code)).toContain("notice");
  expect(await eventsIn("part")).toEqual(expected);
  await own.must("replay", "--sink", "traces", "--session", sessionId, ...traces);
  expect(spanIds.splice(0)).toEqual(allSpans.filter((id) => !othersSpans.includes(id)));
});

test.each([
  [["--sink", "first"], "Say what to send"],
  [["--sink", "other", "--all"], 'No sink "other" is configured. Sinks: first.'],
  [["--sink", "first", "--since", "last week"], "is not a time"],
  [["--sink", "first", "--since", "1h", "--until", "2h"], "--since must be before --until"],
  [["--sink", "first", "--all", "--set-aside"], "cannot be used with"],
  [["--sink", "first", "--session", "nobody"], 'no session "nobody"'],
])("refuses %j", async (args, complaint) => {
  expect(await ledger.run("replay", ...args, ...fileSink("first"))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(complaint),
  });
});

test("status marks a sink that is no longer configured", async () => {
  expect(await sinkStatus("first", ...fileSink("first"))).toMatchObject({ configured: true, active: false });
  expect(await ledger.must("status")).toContain("not configured here, and no worker delivers to it");
});

test("a new sink is backfilled, though its worker is killed in mid-send, and a replay beside it changes no count", async () => {
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  const config = configOf({ traces: { type: "otlp", url, protocol: "http/json", gzip: false } });
  answers = false;
  const doomed = startWorker([...ledger.args, ...config]);
  await eventually(() => spanIds.length > 0, "the first request");
  await doomed.stop("SIGKILL");
  answers = true;
  const unanswered = spanIds.splice(0);

  const heir = startWorker([...ledger.args, ...config]);
  await eventually(async () => (await sinkStatus("traces")).waiting === 0, "the backfill", 60_000, 1000);
  const backfill = spanIds.splice(0);
  expect(backfill).toEqual(expect.arrayContaining(unanswered));
  expect(new Set(backfill).size).toBe(backfill.length);

  await ledger.must("replay", "--sink", "traces", "--all", ...config);
  expect(spanIds).toEqual(backfill);
  expect(await sinkStatus("traces")).toMatchObject({ items: backfill.length, set_aside: 0, active: true });
  expect(await heir.stop()).toBe(0);
});
