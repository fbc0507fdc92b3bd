import { expect, test } from "vitest";
import { toOcsf } from "../../src/map/ocsf.js";
import { APPLICATION, CLIENT_SECRET, serveSentinel } from "../support/backends/sentinel.js";
import { DELIVERED, fullLoad, itemsOf, openSink, secretFile, steps } from "../support/backends/sinks.js";
import { answered, eventsAround, plain, SESSION, step } from "../support/map-events.js";

async function setUp(changes = {}) {
  const azure = await serveSentinel();
  const addresses = { url: azure.url, authority_url: azure.entra.url };
  const settings = { ...APPLICATION, ...addresses, client_secret_file: secretFile(CLIENT_SECRET), ...changes };
  const sink = await openSink({ type: "sentinel", ...settings });
  return { azure, sink, items: itemsOf(sink, steps(3)) };
}
const ocsfOf = (events: any[]) => plain(events.flatMap((event) => toOcsf(event, { allowClass: 6002 })));

test("the shipped table keeps every column of every kind of event", async () => {
  const { azure, sink } = await setUp();
  const events = eventsAround(step(undefined, answered("deny")));
  expect(await sink.probe()).toBeUndefined();
  expect(await sink.send(itemsOf(sink, events), undefined)).toEqual(DELIVERED);
  expect(azure.table).toEqual(JSON.parse(azure.requests.at(-1)!.body));
  expect(azure.table.map(({ Ocsf }) => Ocsf)).toEqual(ocsfOf(events));
  expect(azure.table).toContainEqual(
    expect.objectContaining({
      EventCode: "decision",
      Decision: "deny",
      SessionId: SESSION,
      AgentId: "coder",
      IsAlert: true,
    }),
  );
  expect(azure.entra.requests).toHaveLength(1);
});

test("a full load goes in one call", async () => {
  const { azure, sink } = await setUp();
  const items = fullLoad(sink, steps(2000, "€"));
  expect(await sink.send(items, undefined)).toEqual(DELIVERED);
  expect([azure.requests.length, azure.table.length]).toEqual([1, items.length]);
});

test("an event too large for a value, and for a call, arrives whole and once although a call is throttled", async () => {
  const { azure, sink } = await setUp();
  const events = steps(1, "r", { view: { content: { form: "included", json: '😀"€\\'.repeat(120_000) } } });
  const items = itemsOf(sink, events);
  azure.faults.push(undefined, { status: 429, headers: { "retry-after": "7" } });
  expect(await sink.send(items, undefined)).toMatchObject({ status: "retry", afterMs: 7000 });
  expect(await sink.send(items, undefined)).toEqual(DELIVERED);
  expect(azure.table.map(({ Part, Parts }) => [Part, Parts])).toEqual(items.map((_, at) => [at + 1, items.length]));
  expect([JSON.parse(azure.table.map(({ OcsfPart }) => OcsfPart).join(""))]).toEqual(ocsfOf(events));
});

test("a token is replaced when it is refused, and before it expires", async () => {
  const { azure, sink, items } = await setUp();
  await sink.probe();
  azure.validTokens.clear();
  azure.tokenSeconds = 0;
  expect(await sink.send(items, undefined)).toEqual(DELIVERED);
  expect(await sink.send(items, undefined)).toEqual(DELIVERED);
  expect([azure.entra.requests.length, azure.requests.length]).toEqual([3, 4]);
});

test.each([
  [{ client_secret_file: secretFile("swordfish") }, "invalid_client (AADSTS7000215)"],
  [{ tenant_id: "other" }, "AADSTS90002"],
  [{ rule_id: `dcr-${"f".repeat(32)}` }, "check url and rule_id"],
  [{ stream: "Custom-Other" }, "InvalidStream"],
  [{}, "Monitoring Metrics Publisher"],
])("mistake %# holds the data, and the probe says why", async (changes, advice) => {
  const { azure, sink, items } = await setUp(changes);
  azure.hasRole = Object.keys(changes).length > 0;
  const reason = await sink.probe();
  expect(reason).toContain(advice);
  expect(reason).not.toMatch(new RegExp(`sword|${SESSION}`));
  expect(await sink.send(items, undefined)).toEqual({ status: "hold", reason });
});

test.each(["url", "authority_url"])("%s must use TLS", async (key) => {
  await expect(setUp({ [key]: "http://azure.invalid" })).rejects.toThrow(`sinks.siem: ${key} must start with https://`);
});
