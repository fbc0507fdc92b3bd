import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { sortHec } from "../../src/sinks/splunk/answers.js";
import { DELIVERED, fullLoad, itemsOf, openSink, secretFile, steps } from "../support/backends/sinks.js";
import { HEC_TOKEN, serveSplunk } from "../support/backends/splunk.js";
import { SESSION, TIME } from "../support/map-events.js";

async function setUp(settings = {}, options = {}) {
  const splunk = await serveSplunk(options);
  const sink = await openSink({ type: "splunk", url: splunk.url, token_file: secretFile(HEC_TOKEN), ...settings });
  const indexed = () => splunk.indexed.map(({ event }) => event.unmapped.acs.request_id);
  return { splunk, sink, indexed, items: itemsOf(sink, steps(5)) };
}
const isOneOf =
  (...ids: string[]) =>
  ({ event }) =>
    ids.includes(event.unmapped.acs.request_id);
const BUSY = { status: 503, json: { text: "Server is busy", code: 9 } };

test.each([
  [200, [0, 24, 25], "accepted"],
  [429, [26, 27], "retry"],
  [500, [8], "retry"],
  [503, [9, 18, 19, 20, 23], "retry"],
  [401, [2, 3], "hold"],
  [403, [1, 4], "hold"],
  [400, [5, 7, 10, 11, 14, 16, 21, 22, 99], "hold"],
  [400, [6, 12, 13, 15], "bad_event"],
  [200, [17], "hold"],
])("HTTP %i with the codes %j is %s", (status, codes, expected) => {
  for (const code of codes) {
    const body = Buffer.from(JSON.stringify({ text: "", code }));
    expect(sortHec({ kind: "http", status, headers: {}, body }).status).toBe(expected);
  }
});

test("a full load goes in one request, under the shipped sourcetype", async () => {
  const { splunk, sink } = await setUp({ index: "agents" });
  const items = fullLoad(sink, steps(2000, "€"));
  expect(items.length).toBeLessThan(2000);
  expect(await sink.send(items, undefined)).toEqual(DELIVERED);
  expect([splunk.requests.length, splunk.indexed.length]).toEqual([1, items.length]);
  expect(splunk.indexed[0]).toMatchObject({ time: TIME / 1000, index: "agents", event: { time: TIME } });
  expect(readFileSync("dashboards/splunk/props.conf", "utf8")).toContain(`\n[${splunk.indexed[0].sourcetype}]\n`);
});

test("bad events are named, and the others are indexed once, also across a busy spell", async () => {
  const { splunk, sink, items, indexed } = await setUp();
  splunk.isBad = isOneOf("r1", "r3");
  splunk.faults.push(undefined, undefined, BUSY);
  expect((await sink.send(items, undefined)).status).toBe("retry");
  expect(await sink.send(items, undefined)).toEqual({
    status: "delivered",
    refused: { count: 2, indexes: [1, 3], reason: "HTTP 400, HEC code 6: invalid data format" },
  });
  expect(indexed()).toEqual(["r0", "r2", "r4"]);
});

test.each([-1, 1, 100])("an invalid-event-number that is off by %i loses nothing", async (miscount) => {
  const { splunk, sink, items, indexed } = await setUp();
  Object.assign(splunk, { miscount, isBad: isOneOf("r2") });
  expect(await sink.send(items, undefined)).toMatchObject({ refused: { indexes: [2] } });
  expect(new Set(indexed())).toEqual(new Set(["r0", "r1", "r3", "r4"]));
});

test("an event above the limit is refused alone", async () => {
  const { sink, items, indexed } = await setUp();
  items.splice(2, 0, ...itemsOf(sink, steps(1, "x".repeat(600_000))));
  expect(await sink.send(items, undefined)).toMatchObject({
    refused: { indexes: [2], reason: expect.stringMatching(/413/) },
  });
  expect(indexed()).toHaveLength(5);
});

test.each([
  [{ index: "other" }, {}, "may not write to this index"],
  [{}, { acknowledges: true }, "set acknowledge to true"],
  [{ acknowledge: true }, {}, "set acknowledge to false"],
])("%j against %j holds the data, and the probe says why", async (settings, options, advice) => {
  const { splunk, sink, items } = await setUp(settings, options);
  const reason = await sink.probe();
  expect(reason).toContain(advice);
  expect(reason).not.toMatch(new RegExp(`swordfish|${SESSION}`));
  expect(await sink.send(items, undefined)).toEqual({ status: "hold", reason });
  expect(splunk.indexed).toEqual([]);
});

test("a wrong token holds the data until its file is replaced", async () => {
  const token_file = secretFile("swordfish");
  const { sink, items, indexed } = await setUp({ token_file });
  const reason = "HTTP 403, HEC code 4: the token is not valid";
  expect(await sink.send(items, undefined)).toEqual({ status: "hold", reason });
  writeFileSync(token_file, HEC_TOKEN);
  expect(await sink.probe()).toBeUndefined();
  expect(await sink.send(items, undefined)).toEqual(DELIVERED);
  expect(indexed()).toHaveLength(5);
});

describe("with indexer acknowledgement", () => {
  const acknowledged = (settings = {}) => setUp({ acknowledge: true, ...settings }, { acknowledges: true });
  const uploads = ({ requests }) => requests.filter(({ path }) => path.endsWith("/event"));

  test("slow indexers are waited for, and nothing is sent twice", async () => {
    const { splunk, sink, items, indexed } = await acknowledged();
    splunk.indexers = "lag";
    expect(await sink.send(items, undefined)).toMatchObject({
      status: "retry",
      reason: expect.stringMatching(/not yet acknowledged/),
    });
    splunk.indexers = "index";
    expect(await sink.send(items, undefined)).toEqual(DELIVERED);
    expect([indexed().length, uploads(splunk).length]).toEqual([5, 1]);
    expect(await sink.probe()).toBeUndefined();
  });

  test("a request that is accepted and then lost is sent again, on a new channel", async () => {
    const { splunk, sink, items, indexed } = await acknowledged({ acknowledge_timeout_seconds: 0.05 });
    splunk.indexers = "lose";
    expect((await sink.send(items, undefined)).status).toBe("retry");
    splunk.indexers = "index";
    expect(await sink.send(items, undefined)).toEqual(DELIVERED);
    expect(indexed()).toHaveLength(5);
    expect(new Set(uploads(splunk).map(({ headers }) => headers["x-splunk-request-channel"])).size).toBe(2);
  });

  test("the events before a bad one are not taken on trust", async () => {
    const { splunk, sink, items, indexed } = await acknowledged();
    splunk.isBad = isOneOf("r3");
    expect(await sink.send(items, undefined)).toMatchObject({ refused: { indexes: [3] } });
    expect(indexed()).toEqual(["r0", "r1", "r2", "r4"]);
  });
});
