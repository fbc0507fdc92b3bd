import { hash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { messagesOf } from "../../src/app/ship/kafka-destination.js";
import { splitFrame } from "../../src/evidence/frame.js";
import { recordPages, withFrames } from "../../src/ledger/evidence.js";
import { MAX_RECORD_BYTES } from "../../src/model/raw.js";
import { INCIDENT_NAMES, simulate } from "../../src/simulate/traffic.js";
import { acsTrail, eventually, scratch, startWorker } from "../support/cli.js";
import { withDatabase } from "../support/ledger.js";
import {
  delivered,
  jsonLines,
  KEY,
  keyOption,
  produce,
  query,
  recordsTaken,
  spansIn,
  workerSetup,
} from "../support/pipeline.js";
import { auditLine, chainLog, envelopeLines, hostLine, withoutHeads } from "../support/producer-logs.js";
import { hasPublicData, publicData } from "../support/public-data.js";
import { freshDatabase, freshName, freshTopic, services, startKafka } from "../support/services.js";

const traffic = (options) => Array.from(simulate({ key: KEY, ...options }), ({ text }) => `${text}\n`);
const report = (n: number, pad = "") =>
  JSON.stringify({ session_id: "s", request_id: `r${n}`, failure: { class: "timeout", posture: "fail_open" }, pad });

function targetOf(link: string) {
  try {
    return fs.readlinkSync(link);
  } catch {
    return undefined;
  }
}

async function setUp(partitions: number, topicOptions = {}, otlpEndpoint?: string) {
  const [topic, url] = await Promise.all([freshTopic(partitions, topicOptions), freshDatabase()]);
  const logs = scratch();
  const kafka = ["--kafka-brokers", services.kafkaBrokers.join(), "--kafka-topic", topic];
  const setup = workerSetup(topic, url, otlpEndpoint);
  return {
    ...setup,
    topic,
    url,
    logs,
    log: join(logs, "a.jsonl"),
    shipArgs: [...kafka, "--data-dir", scratch()],
    startWorker(more: string[] = []) {
      const worker = startWorker([...setup.args, ...more], { env: setup.env });
      onTestFinished(async () => void (await worker.stop("SIGKILL")));
      return worker;
    },
  };
}

const counts = async (url: string) =>
  (await query(url, "select records::int, quarantined::int, resent::int from ledger.head").catch(() => []))[0];
const stored = (url: string, records: number) =>
  eventually(async () => (await counts(url))?.records >= records, `${records} records`, 60_000);

/** What the ledger holds of each record that a producer wrote. */
async function frames(url: string) {
  const keys = (await query(url, "select key from ledger.sessions")).map(({ key }) => Number(key));
  const found: { header: any; bytes: Buffer }[] = [];
  await withDatabase(url, (database) =>
    database.snapshot(async (sql) => {
      for await (const rows of recordPages(sql, keys)) {
        for await (const [, frame] of withFrames(sql, rows)) {
          const { header, bytes } = splitFrame(frame!)!;
          found.push({ header: JSON.parse(header), bytes });
        }
      }
    }),
  );
  return found.filter(({ header }) => header.stream !== "findings");
}

test("a transcript arrives whole through each kind of rotation, with its host and labels", async () => {
  const { url, log, shipArgs, ledger, ocsfFile, ...setup } = await setUp(4, {}, services.otlpEndpoint);
  const host = freshName();
  const args = [log, ...shipArgs, "--host-name", host, "--label", "team=red"];
  const lines = traffic({ sessions: 8, steps: 200, format: "transcript", concurrency: 1, seed: host });
  let written = 0;
  // An odd count puts a request and its answer on the two sides of a rotation.
  const write = (count = 31) => {
    fs.appendFileSync(log, lines.slice(written, written + count).join(""));
    written += count;
  };
  const rotate = (move: typeof fs.renameSync) => {
    for (const n of [5, 4, 3, 2, 1]) if (fs.existsSync(`${log}.${n}`)) fs.renameSync(`${log}.${n}`, `${log}.${n + 1}`);
    move(log, `${log}.1`);
    fs.writeFileSync(log, "");
  };
  setup.startWorker();
  let ship = startWorker(args, {}, "ship");
  await eventually(() => ship.log().includes("Waiting for"), "ship to wait for the file");
  expect(await acsTrail(["ship", ...args])).toMatchObject({ status: 2, stderr: expect.stringMatching(/Another ship/) });

  for (const move of [fs.renameSync, fs.copyFileSync]) {
    write();
    await stored(url, written);
    write(10);
    rotate(move);
  }
  write();
  await stored(url, written);
  expect(await ship.stop()).toBe(0);
  for (const move of [fs.renameSync, fs.copyFileSync, fs.renameSync]) {
    write();
    rotate(move);
  }
  // What follows a plain truncation is another stream, so it starts with a request.
  write(lines.findIndex((line, index) => index > written && line.includes('"dir":"req"')) - written);
  ship = startWorker(args, {}, "ship");
  await stored(url, written);
  fs.writeFileSync(log, lines[written].slice(0, 40));
  await sleep(600);
  lines[written] = lines[written].slice(40);
  write(lines.length - written);
  await delivered(url, lines.length, 2);

  expect(await counts(url)).toEqual({ records: lines.length, quarantined: 0, resent: 0 });
  const verified = await acsTrail(["verify", "--all", "--json", ...ledger]);
  expect(verified.json.sessions.map(({ verdict }) => verdict)).toEqual(Array(8).fill("verified"));
  const headers = (await frames(url)).map(({ header }) => header);
  expect(new Set(headers.map(({ stream }) => stream)).size).toBe(2);
  for (const header of headers) {
    expect(header).toMatchObject({ host, labels: { team: "red" }, sender: `kafka:${setup.topic}` });
  }
  let steps = 0;
  for await (const event of jsonLines(ocsfFile)) {
    if (event.metadata.event_code !== "step") continue;
    expect(JSON.stringify(event)).toMatch(new RegExp(`(?=.*"${host}")(?=.*team.{1,12}red)`));
    steps++;
  }
  expect(steps).toBe(200);
  const findSpan = async () => {
    for await (const span of spansIn(services.otlpFile)) if (JSON.stringify(span).includes(host)) return span;
  };
  // The collector's last line may be half written.
  const { attributes } = await eventually(() => findSpan().catch(() => undefined), "a span of the host", 30_000);
  expect(attributes).toContainEqual({ key: "host.name", value: { stringValue: host } });
  expect(attributes).toContainEqual({ key: "acs_trail.label.team", value: { stringValue: "red" } });
});

test("each line is stored once, however often ship is killed", async () => {
  const { url, log, shipArgs, ledger, ...setup } = await setUp(3);
  const lines = traffic({ sessions: 40, steps: 6000, format: "transcript", concurrency: 1 });
  const bad = Array.from({ length: 20 }, () => "not JSON\n");
  fs.writeFileSync(log, [...bad, ...lines].join(""));
  const state = join(shipArgs.at(-1)!, "ship", "state.jsonl");
  const saves = () => (fs.existsSync(state) ? fs.readFileSync(state, "utf8").split("\n").slice(0, -1) : []);
  setup.startWorker();
  for (let kills = 0; kills < 4; kills++) {
    const before = saves().at(-1);
    const ship = startWorker([log, ...shipArgs], {}, "ship");
    const hasSent = () => (saves().length >= 4 && saves().at(-1) !== before) || saves().join().includes("sentVersion");
    await eventually(hasSent, "a parcel to be sent", 60_000, 2);
    await ship.stop("SIGKILL");
    // As if the kill had come just before the first acknowledgement was saved.
    if (kills === 0) fs.writeFileSync(state, `${saves().slice(0, 3).join("\n")}\n`);
  }
  expect((await acsTrail(["ship", log, "--once", ...shipArgs])).status).toBe(0);
  expect((await acsTrail(["ship", log, "--once", "--json", ...shipArgs])).json.records).toBe(0);
  await stored(url, lines.length);

  const { resent, ...once } = await eventually(async () => (await counts(url)).resent > 0 && counts(url), "resends");
  expect(once).toEqual({ records: lines.length, quarantined: bad.length });
  expect(resent).toBeGreaterThan(bad.length);
  const status = (await acsTrail(["status", "--json", ...ledger])).json;
  expect(status).toMatchObject({ steps: 6000, findings: {}, verdicts: { verified: 40 } });
});

test("lines above the topic's limit arrive whole, also across a restart of the worker", async () => {
  const { url, log, topic, shipArgs, ...setup } = await setUp(1, { config: { "max.message.bytes": "300000" } });
  const padded = (n: number, bytes: number) => report(n, "é".repeat(bytes / 2));
  const lines = [padded(0, 5_000_000), report(1), padded(2, MAX_RECORD_BYTES - 200), padded(3, MAX_RECORD_BYTES)];
  fs.writeFileSync(log, `${lines.join("\n")}\n`);
  expect(await acsTrail(["ship", log, "--once", ...shipArgs])).toMatchObject({ status: 0, stderr: "" });

  const split = padded(4, 400_000);
  const line = { position: 0, line: 1, key: "s", context: {}, bytes: Buffer.from(split) };
  const parts = messagesOf({ stream: "x", host: "h", labels: {}, file: "f", lines: [line] }, 250_000);
  await produce(topic, [parts[0], { key: "s", value: report(5) }]);
  const first = setup.startWorker();
  await stored(url, 4);
  expect(await first.stop()).toBe(0);
  await produce(topic, parts.slice(1));
  setup.startWorker();
  await stored(url, 5);

  const digest = (bytes: string | Buffer) => hash("sha256", bytes, "hex");
  expect((await frames(url)).map(({ bytes }) => digest(bytes))).toEqual(
    [...lines.slice(0, 3), report(5), split].map(digest),
  );
  const [{ origin, ...refused }, ...others] = await query(
    url,
    "select origin, size::int, encode(sha256, 'hex') as sha256 from ledger.quarantine",
  );
  expect([refused, others]).toEqual([{ size: Buffer.byteLength(lines[3]), sha256: digest(lines[3]) }, []]);
  expect(JSON.parse(origin)).toMatchObject({ file: log, line: 4, position: 3 });
});

test("ship waits for a broker that is down at its start, and for one that goes down later", async () => {
  const broker = await startKafka();
  onTestFinished(broker.remove);
  const { brokers } = broker;
  const { url, log, ledger, env } = await setUp(1);
  const kafka = ["--kafka-brokers", brokers.join(), "--kafka-topic", await freshTopic(2, { brokers })];
  const write = (from: number) => {
    for (let n = from; n < from + 50; n++) fs.appendFileSync(log, `${report(n)}\n`);
  };
  const args = [log, ...kafka, "--data-dir", scratch()];
  write(0);
  const early = startWorker(args, {}, "ship");
  const state = join(args.at(-1)!, "ship", "state.jsonl");
  await eventually(() => fs.existsSync(state) && fs.readFileSync(state, "utf8").includes('position\\":50'), "a parcel");
  await broker.stop();
  write(50);
  await eventually(() => early.log().includes("Trying again"), "a warning");
  expect(await early.stop()).toBe(0);

  const ship = startWorker(args, {}, "ship");
  await eventually(() => ship.log().includes("Trying again"), "a warning");
  fs.rmSync(log);
  write(100);
  // This one comes and goes within the outage.
  const descriptors = `/proc/${ship.pid}/fd`;
  const holdsLog = () => fs.readdirSync(descriptors).some((fd) => targetOf(join(descriptors, fd)) === log);
  await eventually(holdsLog, "ship to open the new file");
  fs.rmSync(log);
  await broker.restart();
  const worker = startWorker([...ledger, ...kafka], { env });
  await stored(url, 150);
  expect([await ship.stop(), await worker.stop()]).toEqual([0, 0]);
  expect(await counts(url)).toMatchObject({ records: 150, quarantined: 0 });
  expect(ship.log().match(/warning|works again/g)).toEqual(["warning", "works again"]);
});

test("a setting that the broker refuses ends ship with one line", async () => {
  const { log, shipArgs } = await setUp(1);
  fs.writeFileSync(log, `${report(0)}\n`);
  const sasl = { MECHANISM: "plain", USERNAME: "u", PASSWORD: "p" };
  const env = Object.fromEntries(Object.entries(sasl).map(([name, value]) => [`ACS_TRAIL_KAFKA_SASL_${name}`, value]));
  const { status, stderr } = await acsTrail(["ship", log, "--once", ...shipArgs], { env });
  expect([status, stderr]).toEqual([2, expect.stringMatching(/^error: Cannot use the Kafka topic .*SASL.*\n$/)]);
});

describe("through ship and Kafka, the results are those of the files", () => {
  const results = ({ sessions }) =>
    sessions
      .map(({ session_id, verdict, steps, outcomes, faults }) => ({
        ...{ session_id, verdict, steps, outcomes },
        faults: faults.map(({ code, request_id, line }) => `${code} ${request_id} ${line}`).sort(),
      }))
      .sort((a, b) => a.session_id.localeCompare(b.session_id));

  async function compare(files: string[], keys: string[] = []) {
    const { url, shipArgs, ledger, ...setup } = await setUp(5);
    const worker = setup.startWorker(keys);
    const shipped = await acsTrail(["ship", ...files, "--once", "--json", ...shipArgs]);
    const direct = (await acsTrail(["verify", ...files, "--json", ...keyOption(), ...keys])).json;
    await eventually(async () => (await recordsTaken(url)) >= shipped.json.records, "every record", 60_000);
    await worker.stop();
    const all = (await acsTrail(["verify", "--all", "--json", ...ledger, ...keys])).json;
    expect(direct.sessions.length).toBeGreaterThan(0);
    expect(results(all)).toEqual(results(direct));
    expect((await counts(url)).quarantined).toBe(direct.unreadable + direct.unpaired);
  }

  test("synthetic traffic with every incident", async () => {
    const file = join(scratch(), "native.jsonl");
    fs.writeFileSync(file, traffic({ sessions: 40, steps: 1500, failureRate: 0.05, plant: INCIDENT_NAMES }).join(""));
    await compare([file]);
  });

  test("synthetic logs of the TypeScript Guardian, with reused ids and a gap, and the toolkit's logs", async () => {
    const folder = scratch();
    const unsigned = simulate({ sessions: 12, steps: 300, entries: "none" });
    const records = withoutHeads(Array.from(unsigned, ({ text }) => JSON.parse(text)));
    const pairs = Array.from({ length: records.length >> 1 }, (_, n) => records.slice(2 * n, 2 * n + 2));
    for (const [n, { request, response }] of records.entries()) request.id = response.id = n % 7 < 2 ? 1 : n;
    const overlapping = pairs.flatMap((pair) =>
      ["request", "response"].flatMap((way) => pair.map((one) => [way, one])),
    );
    const failure = { failure: { kind: "timeout", message: "" } };
    // A folder is sent in the order of its names. This is the order in which `verify` reads these logs.
    const logs = {
      acs: envelopeLines(overlapping as any).toSpliced(200, 3),
      chain: chainLog(records),
      host: [hostLine(failure), hostLine({ ...failure, seq: 5, rpc_id: "call-2", outcome: "blocked" })],
    };
    for (const [name, lines] of Object.entries(logs)) {
      fs.writeFileSync(join(folder, `${name}.jsonl`), lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    }
    fs.writeFileSync(
      join(folder, "audit"),
      auditLine("fail_open_bypass", { session_id: "s", cause: "decision_timeout" }),
    );
    await compare([folder, join(import.meta.dirname, "../fixtures/agt")]);
  });

  test.skipIf(!hasPublicData)("upstream's samples", async () => {
    const [samples, folder] = [publicData("acs/samples"), scratch()];
    const files = fs.readdirSync(samples).flatMap((name) => (name.endsWith(".jsonl") ? join(samples, name) : []));
    const loss = JSON.parse(fs.readFileSync(join(samples, "ts-opencode-proceed-loss.json"), "utf8"));
    for (const name of ["wire_responses", "failure_audit"]) {
      files.push(join(folder, `${name}.json`));
      fs.writeFileSync(files.at(-1)!, JSON.stringify(loss[name], null, 2));
    }
    fs.writeFileSync(join(folder, "lab.key"), "lab-test-secret-0123456789abcdef0123456789abcdef");
    await compare(files, ["--hmac-key", `lab=${join(folder, "lab.key")}`]);
  });
});
