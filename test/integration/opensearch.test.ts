import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { HELLO, PING } from "../../src/acs/protocol.js";
import { DELIVERED, itemsOf, openSink, steps } from "../support/backends/sinks.js";
import { acsTrail, eventually, scratch, startWorker } from "../support/cli.js";
import { answered, eventsAround, payloads, SESSION, step, TIMEOUT } from "../support/map-events.js";
import { callOpenSearch, countDocuments } from "../support/opensearch.js";
import {
  delivered,
  jsonLines,
  produceTraffic,
  query,
  recordsTaken,
  spansIn,
  workerSetup,
} from "../support/pipeline.js";
import { freshDatabase, freshName, freshTopic, startCollector, startOpenSearch } from "../support/services.js";

let opensearch: Awaited<ReturnType<typeof startOpenSearch>>;
beforeAll(async () => {
  opensearch = await startOpenSearch();
});
afterAll(() => opensearch?.remove());

const call = (method: string, path: string, body?: object) => callOpenSearch(opensearch.url, method, path, body);

describe("the sink", () => {
  async function setUp() {
    const index = freshName();
    const sink = await openSink({ type: "opensearch", url: opensearch.url, index });
    return {
      index,
      sink,
      /** The one index of events from before `first_month`. */
      outliers: `${index}-outliers`,
      send: (events: any[]) => sink.send(itemsOf(sink, events), undefined),
      count: (filter?: object) => countDocuments(opensearch.url, `${index}-*`, filter),
    };
  }
  const old = (count: number) => steps(count, "r", { time: Date.UTC(2001, 0) });

  test("every kind of event is stored once, however often it is sent, and can be searched", async () => {
    const { index, sink, send, count } = await setUp();
    expect([await sink.probe(), await count()]).toEqual([undefined, 0]);
    const source = { record: 7, host: "build-4", labels: { team: "blue" } };
    const events = Object.keys(payloads()).flatMap((method) =>
      eventsAround(step(method, { ...answered("deny"), key: method })).map((event) => ({ ...event, source })),
    );
    const stored = new Set(itemsOf(sink, events).map(({ id }) => id)).size;
    expect([await send(events), await send(events), await count()]).toEqual([DELIVERED, DELIVERED, stored]);
    for (const filter of [
      { term: { "unmapped.acs.decision": "deny" } },
      { term: { "unmapped.acs.session_id": SESSION } },
      { term: { "device.hostname": "build-4" } },
      { term: { "metadata.labels": "team=blue" } },
      { term: { "unmapped.acs.details.exit_status": "success" } },
      { exists: { field: "enrichments.data" } },
      { range: { "unmapped.acs.ledger.record": { gt: 6, lt: 10 } } },
      { range: { "@timestamp": { gt: 0 } } },
    ]) {
      expect(await count(filter), JSON.stringify(filter)).toBeGreaterThan(0);
    }
    expect((await call("GET", `/_index_template/${index}`)).index_templates).toHaveLength(1);
  });

  test("agent-chosen keys, types, sizes and times add no field, and no document is refused", async () => {
    const { index, sink, count } = await setUp();
    const values = [1, 1e300, -0.5, "text", "", true, null, [1, "a", [{}]], { "": { "a..b": 1 } }, "😀".repeat(10_000)];
    const keys = ["", ".", "a.b", "a", "_id", "__proto__", "k".repeat(40_000)];
    const methods = Object.keys(payloads()).filter((method) => method !== HELLO && method !== PING);
    const lines = Array.from({ length: 1100 }, (_, at) => {
      // Huge keys and values are slow, so only the first records have them.
      const pick = <T>(list: T[]) => list[at % (at < 150 ? list.length : list.length - 1)];
      const value = pick(values);
      const own = Object.fromEntries([
        [`key${at}`, at],
        [pick(keys), value],
        ["same", value],
      ]);
      const method = methods[at % methods.length]!;
      const payload = payloads(value)[method];
      const [session_id, request_id] = [`session-${at % 100}`, `request-${at}`];
      const timestamp = new Date(Date.UTC(1975 + (at % 2 ? at % 50 : 150 + (at % 70)), at % 12)).toISOString();
      const params = {
        ...own,
        request_id,
        timestamp,
        metadata: { ...own, session_id, agent_id: value, user_context: own },
        payload: {
          ...payload,
          ...own,
          arguments: own,
          duration_ms: value,
          tool: { name: value },
          provenance: { ...own, origin: value, source_id: value },
        },
      };
      const metadata = { ...own, confidence: value, evaluation_duration_ms: value, model_id: value };
      const result = {
        request_id,
        decision: "deny",
        reasoning: value,
        reason_codes: [value],
        policy_data: own,
        metadata,
      };
      const failure = at % 5 ? undefined : { ...TIMEOUT, ...own, timeout_ms: values[at % 7], detail: value };
      const envelope = { jsonrpc: "2.0", id: at };
      return JSON.stringify({ request: { ...envelope, method, params }, response: { ...envelope, result }, failure });
    });
    const cwd = scratch();
    const content = { mode: "include", max_bytes: 100_000 };
    const sinks = {
      siem: { type: "opensearch", url: opensearch.url, index, content },
      copy: { type: "file", path: "ocsf.jsonl" },
    };
    writeFileSync(join(cwd, "acs-trail.yaml"), stringify({ database_url: await freshDatabase(), sinks }));
    writeFileSync(join(cwd, "records.jsonl"), lines.join("\n"));
    const { stderr } = await acsTrail(["ingest", "records.jsonl"], { cwd });

    const status = (await acsTrail(["status", "--json"], { cwd })).json;
    expect(status.sinks, stderr).toMatchObject(Array(2).fill({ waiting: 0, set_aside: 0, last_error: null }));
    expect(await count({ term: { "metadata.event_code": "step" } })).toBe(lines.length);
    expect(await count()).toBe(readFileSync(join(cwd, "ocsf.jsonl"), "utf8").trimEnd().split("\n").length);
    expect(await count({ match: { "unmapped.acs.content.json": "key1003" } })).toBe(1);
    expect(await sink.probe()).toBeUndefined();

    const { template } = await call("POST", `/_index_template/_simulate_index/${index}-2000.01`);
    const indices = Object.values<any>(await call("GET", `/${index}-*/_mapping`));
    expect(indices).toHaveLength(2);
    for (const { mappings } of indices) expect(mappings).toEqual(template.mappings);
  });

  test("a document that does not fit is named, and not quoted", async () => {
    const { sink, count } = await setUp();
    const items = itemsOf(sink, old(3));
    items[1].text = '{"class_uid":"CANARY"}';
    const result = await sink.send(items, undefined);
    expect(result).toMatchObject({ status: "delivered", refused: { count: 1, indexes: [1] } });
    expect(JSON.stringify(result)).not.toContain("CANARY");
    expect(await count()).toBe(2);
  });

  test("an index that lacks the mapping gets nothing", async () => {
    const { outliers, send, count } = await setUp();
    await call("PUT", `/${outliers}`);
    expect(await send(old(1))).toMatchObject({ status: "hold", reason: expect.stringMatching(/lacks the mapping/) });
    expect(await count()).toBe(0);
    await call("DELETE", `/${outliers}`);
    expect(await send(old(1))).toEqual(DELIVERED);
  });

  test("a full, a blocked and a closed index hold the data until they are mended", async () => {
    const { outliers, send, count } = await setUp();
    await send(old(1));
    for (const block of ["index.blocks.read_only_allow_delete", "index.blocks.write"]) {
      await call("PUT", `/${outliers}/_settings`, { [block]: true });
      expect(await send(old(3))).toMatchObject({
        status: "hold",
        reason: expect.stringMatching(/cluster_block_exception/),
      });
      await call("PUT", `/${outliers}/_settings`, { [block]: null });
    }
    await call("POST", `/${outliers}/_close`);
    expect(await send(old(3))).toMatchObject({ status: "hold", reason: expect.stringMatching(/open the index/) });
    await call("POST", `/${outliers}/_open`);
    expect([await send(old(3)), await count()]).toEqual([DELIVERED, 3]);
  });

  test("a cluster that may have no more shards holds the data", async () => {
    const { sink, send } = await setUp();
    const limit = (value: number | null) =>
      call("PUT", "/_cluster/settings", { persistent: { "cluster.max_shards_per_node": value } });
    await limit(1);
    onTestFinished(() => limit(null));
    expect(await send(old(1))).toMatchObject({ status: "hold", reason: expect.stringMatching(/limit of shards/) });
    expect(await sink.probe()).toContain("limit of shards");
  });
});

const [STEPS, OUTAGE_MS] = process.env.ACS_TRAIL_TEST_LONG ? [100_000, 60_000] : [20_000, 1000];

test(`${STEPS} steps arrive exactly once, through an outage and a kill -9`, { timeout: 480_000 }, async () => {
  const collector = await startCollector();
  onTestFinished(() => collector.remove());
  const [topic, url] = [await freshTopic(6), await freshDatabase()];
  const sent = await produceTraffic(topic, { sessions: STEPS / 100, steps: STEPS, seed: "opensearch" });
  const { dataDir, ledger, args, env, ocsfFile } = workerSetup(topic, url, collector.endpoint);
  const sinks = { siem: { type: "opensearch", url: opensearch.url } };
  writeFileSync(join(dataDir, "acs-trail.yaml"), stringify({ sinks }));
  const start = () => startWorker(args, { env, cwd: dataDir });
  const siem = async () => (await query(url, "select * from ledger.sinks where name = 'siem'").catch(() => []))[0];
  const residentMegabytes = ({ pid }) =>
    Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;

  const first = start();
  await eventually(async () => Number((await siem())?.delivered) > 0, "the first documents");
  // Held still, so that most of the records are yet to come however long the server takes to stop.
  process.kill(first.pid, "SIGSTOP");
  await opensearch.stop().finally(() => process.kill(first.pid, "SIGCONT"));
  const outage = sleep(OUTAGE_MS);
  expect(await recordsTaken(url)).toBeLessThan(sent.records);

  // The backlog of the dead sink triples from here. Held in memory, it would take hundreds of megabytes.
  await eventually(async () => (await recordsTaken(url)) > sent.records / 3, "a third of the records");
  const early = first.peakMegabytes();
  await delivered(url, sent.records, 2);
  const late = residentMegabytes(first);
  expect(await siem()).toMatchObject({ held: false, last_error: expect.stringContaining("ECONNREFUSED") });
  await outage;
  const before = Number((await siem()).delivered);
  await opensearch.restart();

  await eventually(async () => Number((await siem()).delivered) > before, "more documents", 240_000);
  const peaks = [first.peakMegabytes()];
  await first.stop("SIGKILL");
  expect(Number((await siem()).delivered)).toBeLessThan(STEPS);
  const second = start();
  await delivered(url, sent.records, 3);
  peaks.push(second.peakMegabytes());
  expect(await second.stop()).toBe(0);

  console.log(
    `Worker memory in MB: ${Math.round(early)} early, ${Math.round(late)} late, peaks ${peaks.map(Math.round)}`,
  );
  // A short run is still warming up.
  if (process.env.ACS_TRAIL_TEST_LONG) expect(late - early).toBeLessThan(100);
  expect(Math.max(...peaks)).toBeLessThan(512);
  expect(first.log() + second.log()).not.toContain('"level":"error"');
  const status = (await acsTrail(["status", "--json", ...ledger], { cwd: dataDir })).json;
  expect(status.sinks).toMatchObject(Array(3).fill({ set_aside: 0, held: false, failing_since: null }));

  // Checkpoints go on being made, so their number depends on when each sink stopped.
  const ofCode = (code: string) => ({ term: { "metadata.event_code": code } });
  const expected = { step: STEPS, decision: STEPS, handshake: sent.handshakes };
  const count = (filter: object) => countDocuments(opensearch.url, "acs-trail-*", filter);
  for (const [code, documents] of Object.entries(expected)) expect(await count(ofCode(code)), code).toBe(documents);
  expect(await count({ bool: { must_not: ofCode("checkpoint") } })).toBe(2 * STEPS + sent.handshakes);

  let lines = 0;
  for await (const { metadata } of jsonLines(ocsfFile)) if (metadata.event_code !== "checkpoint") lines++;
  expect(lines).toBe(2 * STEPS + sent.handshakes);
  const spans = new Set();
  for await (const { traceId, spanId, name } of spansIn(collector.file)) {
    if (name !== "acs.session.spawned") spans.add(traceId + spanId);
  }
  expect(spans.size).toBe(STEPS - sent.wrapped);
});
