import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { acsTrail, eventually, startWorker } from "../support/cli.js";
import {
  delivered,
  jsonLines,
  produceTraffic,
  query,
  recordsTaken,
  spansIn,
  workerSetup,
} from "../support/pipeline.js";
import { freshDatabase, freshTopic, startCollector } from "../support/services.js";

const STEPS = process.env.ACS_TRAIL_TEST_LONG ? 100_000 : 20_000;
const SESSIONS = STEPS / 100;

let collector;
beforeAll(async () => {
  collector = await startCollector();
});
afterAll(() => collector.remove());

test(`${STEPS} steps in ${SESSIONS} sessions agree at every stage, with a kill -9 on the way`, async () => {
  const [topic, url] = [await freshTopic(6), await freshDatabase()];
  const sent = await produceTraffic(topic, { sessions: SESSIONS, steps: STEPS, seed: "pipeline" });
  expect(sent.steps).toBe(STEPS);
  const { args, env, ledger, ocsfFile } = workerSetup(topic, url, collector.endpoint);

  const first = startWorker(args, { env });
  await eventually(async () => (await recordsTaken(url)) > sent.records / 4, "a quarter of the records");
  const peaks = [first.peakMegabytes()];
  await first.stop("SIGKILL");
  expect(await recordsTaken(url)).toBeLessThan(sent.records);

  const second = startWorker(args, { env });
  await delivered(url, sent.records, 2);
  peaks.push(second.peakMegabytes());
  expect(await second.stop()).toBe(0);
  expect(Math.max(...peaks)).toBeLessThan(512);
  expect(first.log() + second.log()).not.toContain('"level":"error"');

  const status = (await acsTrail(["status", "--json", ...ledger])).json;
  expect(status).toMatchObject({ records: sent.records, resent: 0, quarantined: 0, steps: STEPS, findings: {} });
  expect(status.verdicts).toEqual({ verified: SESSIONS });
  expect(status.streams.reduce((sum, { next }) => sum + next, 0)).toBe(sent.records);
  for (const sink of status.sinks) expect(sink).toMatchObject({ waiting: 0, set_aside: 0, last_error: null });
  const heads = await query(url, "select id, encode(chain_head, 'hex') as head from ledger.sessions");
  expect(new Map(heads.map(({ id, head }) => [id, head]))).toEqual(sent.heads);
  expect(await query(url, "select count(*)::int from ledger.records")).toEqual([{ count: sent.records }]);

  const codes: Record<string, number> = {};
  const uids = new Set();
  for await (const { metadata } of jsonLines(ocsfFile)) {
    codes[metadata.event_code] = (codes[metadata.event_code] ?? 0) + 1;
    if (uids.size === uids.add(metadata.uid).size) throw new Error(`${metadata.uid} is in the OCSF file twice`);
  }
  expect(codes).toEqual({ step: STEPS, decision: STEPS, handshake: sent.handshakes, checkpoint: expect.any(Number) });

  // OTLP is at least once: the request in flight at the kill is sent again, with the same ids.
  await sleep(500);
  const spans = new Map();
  for await (const { traceId, spanId, parentSpanId, name, events } of spansIn(collector.file)) {
    spans.set(traceId + spanId, { parent: parentSpanId && traceId + parentSpanId, name, events: events?.length });
  }
  const count = (matches) => [...spans.values()].filter(matches).length;
  // A subagent can end before its parent's partition is read; its link then needs a span of its own.
  expect(count(({ name }) => name !== "acs.session.spawned")).toBe(STEPS - sent.wrapped);
  expect(count(({ events }) => events === 1)).toBe(STEPS - sent.wrapped);
  expect(count(({ name, parent }) => name === "acs.session" && !parent)).toBe(SESSIONS);
  expect(count(({ name }) => name === "acs.turn")).toBe(sent.turns);
  expect(count(({ parent }) => spans.has(parent))).toBe(spans.size - SESSIONS);

  const verified = await acsTrail(["verify", "--all", "--json", ...ledger]);
  expect([verified.status, verified.json.sessions.length]).toEqual([0, SESSIONS]);
});
