import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Random } from "../../src/simulate/random.js";
import { startWorker } from "../support/cli.js";
import { fileOf, Ledger, query, storageFaults } from "../support/ledger.js";
import { freshDatabase, freshTopic } from "../support/services.js";
import { type Cluster, PATIENCE, settled, startCluster } from "./cluster.js";
import { type Fault, INTAKE_FAULTS, SINK_FAULTS, SLOW_FAULTS } from "./faults.js";
import { Load, producerTo } from "./load.js";
import { compareRecords, compareSinks, conclusions, difference, NO_DIFFERENCE } from "./outcome.js";

const seed = process.env.FAULTS_SEED || randomBytes(4).toString("hex");
const isShort = Boolean(process.env.FAULTS_SHORT);
const ROUNDS = isShort ? { intake: 1, sinks: 1 } : { intake: 3, sinks: 4 };
const ONCE = isShort ? SLOW_FAULTS.slice(0, 1) : SLOW_FAULTS;
/** Spreads the sinks' faults over the run, so that they overlap the others. */
const LONGEST_CALM_MS = 8000;

const began = Date.now();
const say = (line: string) =>
  process.stdout.write(`${String(Math.round((Date.now() - began) / 1000)).padStart(4)} s  ${line}\n`);

const undos: (() => unknown)[] = [];
const struck: string[] = [];
let cluster: Cluster;
let sent: string[];
let messages: number;
let undisturbed: string[];

function schedule<Item>(random: Random, items: Item[], rounds: number, once: Item[] = []): Item[] {
  const all = [...once, ...Array.from({ length: rounds }, () => items).flat()];
  return all
    .map((item) => ({ item, place: random.fraction() }))
    .sort((a, b) => a.place - b.place)
    .map(({ item }) => item);
}

async function disturb(load: Load): Promise<void> {
  let hasFailed = false;
  async function inTurn(faults: [string, Fault][], random: Random, between: () => Promise<unknown>) {
    for (const [name, fault] of faults) {
      if (hasFailed) return;
      const start = Date.now();
      await fault({ cluster, load, random })
        .then(between)
        .catch((cause) => {
          hasFailed = true;
          throw new Error(`With FAULTS_SEED=${seed}, "${name}" failed.`, { cause });
        });
      say(`${struck.push(name)}. ${name} (${Math.round((Date.now() - start) / 1000)} s)`);
    }
  }
  const [intake, sinks] = [new Random(`${seed}:intake`), new Random(`${seed}:sinks`)];
  const recover = () => cluster.shared().then(cluster.caughtUp);
  await recover();
  await Promise.all([
    inTurn(schedule(intake, INTAKE_FAULTS, ROUNDS.intake, ONCE).flat(), intake, recover),
    inTurn(schedule(sinks, SINK_FAULTS, ROUNDS.sinks), sinks, () => sleep(sinks.integer(0, LONGEST_CALM_MS))),
  ]);
}

/** One worker reads the same lines from one partition, in the order in which they were made. */
async function runUndisturbed({ sent: lines }: Load): Promise<string[]> {
  const { brokers } = cluster.kafka;
  const [topic, ledger] = [await freshTopic(1, { brokers }), new Ledger(await freshDatabase(cluster.postgres.url))];
  const producer = producerTo(brokers, topic);
  await producer.send(lines).finally(producer.close);
  const config = fileOf(JSON.stringify({ ...PATIENCE, kafka: { brokers, topic, group: topic } }));
  const worker = startWorker([...ledger.args, "--config", config]);
  await settled(ledger.url, lines.length).finally(() => worker.stop());
  return conclusions(ledger.url);
}

/** Against every checkpoint that left the database: those in the sink, and each worker's own. */
async function verifyAll() {
  const exported = readFileSync(cluster.disk.file, "utf8")
    .split("\n")
    .filter((line) => line.includes('"checkpoint":'));
  const kept = cluster.workers.map(({ ledger }) => ledger.keptCheckpoint);
  const outside = [fileOf(exported), fileOf(kept.join(""))].flatMap((file) => ["--checkpoint", file]);
  return (await cluster.owner.run("verify", "--all", "--json", ...outside)).json;
}

beforeAll(async () => {
  say(`FAULTS_SEED=${seed}${isShort ? " FAULTS_SHORT=1" : ""}`);
  cluster = await startCluster((undo) => undos.push(undo));
  say(`A full disk gives ${cluster.disk.error}.`);
  await Promise.all([cluster.addWorker(), cluster.addWorker(), cluster.addWorker()]);
  const load = new Load(cluster.kafka.brokers, cluster.topic, seed);
  try {
    await disturb(load).finally(() => load.stop());
    messages = await cluster.caughtUp();
    [undisturbed] = await Promise.all([runUndisturbed(load), settled(cluster.owner.url, messages)]);
    // One after another, so that the last delivers what the others' last checkpoints add.
    for (const worker of cluster.workers) expect(await worker.stop()).toBe(0);
  } catch (error) {
    for (const { pid, log } of cluster.everyWorker.slice(-5))
      say(`The log of worker ${pid} ends:\n${log().slice(-5000)}`);
    throw error;
  }
  // What a backend refused for good waits for an operator.
  for (const { name } of await cluster.rows("select name from ledger.sinks where set_aside > 0"))
    await cluster.owner.must("replay", "--sink", name, "--set-aside", "--config", cluster.config);
  sent = load.sent.map(({ text }) => text);
  say(`${struck.length} faults; ${sent.length} lines sent, in ${messages} messages.`);
});

afterAll(async () => {
  for (const undo of undos.reverse()) await undo();
});

describe("after the faults", () => {
  test("every kind has struck, and the workers had no right to change evidence", () => {
    expect(new Set(struck).size).toBe(INTAKE_FAULTS.flat().length + SINK_FAULTS.length + ONCE.length);
    if (!isShort) expect(struck.length).toBeGreaterThanOrEqual(50);
    for (const { log } of cluster.everyWorker) expect(log()).not.toMatch(/could change evidence|Signing has stopped/);
  });

  test("each record is in the ledger exactly once", async () => {
    expect(await compareRecords(cluster.owner.url, sent)).toEqual({ ...NO_DIFFERENCE, repeated: 0 });
    // A message that was read twice would pass for one that its producer sent twice.
    expect(await cluster.rows("select records + resent + quarantined as taken from ledger.head")).toEqual([
      { taken: messages },
    ]);
  });

  test("each sink has each event, and no other", async () => {
    expect(await compareSinks(cluster)).toEqual({ file: NO_DIFFERENCE, siem: NO_DIFFERENCE, traces: NO_DIFFERENCE });
    expect(
      await cluster.rows("select name from ledger.sinks, ledger.head where delivered + filtered <> events"),
    ).toEqual([]);
  });

  test("the findings and verdicts are those of an undisturbed run, and no loss was reported", async () => {
    expect(difference(undisturbed, await conclusions(cluster.owner.url))).toEqual(NO_DIFFERENCE);
    const [{ rules }] = await cluster.rows("select count(distinct rule) as rules from ledger.findings");
    expect(rules).toBeGreaterThanOrEqual(15);
    expect(await cluster.rows("select message from ledger.notices")).toEqual([]);
  });

  test("verify --all finds the ledger intact and every session anchored", async () => {
    const report = await verifyAll();
    expect(storageFaults(report)).toEqual([]);
    expect(new Set(report.sessions.map(({ checks }: any) => checks.anchor))).toEqual(new Set(["verified"]));
    // The planted incidents break some sessions, and they must break no others.
    const verdicts = new Set(undisturbed.map((line) => line.split(" ", 2).join(" ")));
    expect(report.sessions.filter(({ session_id: id, verdict }: any) => !verdicts.has(`${id} ${verdict}`))).toEqual([]);
  });
});

describe("each check fails", () => {
  const tamper = (statement: string) => query(cluster.owner.url, statement);

  test("on an event that a sink lacks, and on one that the ledger lacks", async () => {
    const { disk, receivers } = cluster;
    const spoil = (items: string[]) => items.map((item) => (item === items[9] ? `${item} ` : item));
    writeFileSync(disk.file, spoil(readFileSync(disk.file, "utf8").split("\n")).join("\n"));
    for (const receiver of Object.values(receivers)) receiver.items = spoil(receiver.items);
    for (const { missing, extra } of Object.values(await compareSinks(cluster)))
      expect([missing.length > 0, extra.length > 0]).toEqual([true, true]);
  });

  test("on a finding that is lost", async () => {
    await tamper("delete from ledger.findings where rule = 'deny_violated'");
    expect(difference(undisturbed, await conclusions(cluster.owner.url)).missing).not.toEqual([]);
  });

  test("on a block that is stored in place of another", async () => {
    await tamper(`update ledger.blocks set body = (select body from ledger.blocks order by batch, block limit 1)
      where (batch, block) = (select batch, block from ledger.blocks order by length(body) desc, batch desc limit 1)`);
    const { missing, repeated } = await compareRecords(cluster.owner.url, sent);
    expect([missing.length > 0, repeated > 0]).toEqual([true, true]);
    expect(storageFaults(await verifyAll()).length).toBeGreaterThan(1);
  });
});
