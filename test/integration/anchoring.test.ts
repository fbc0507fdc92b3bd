import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Batch } from "../../src/ledger/batch.js";
import type { Database } from "../../src/ledger/database.js";
import { eventually, scratch, startWorker } from "../support/cli.js";
import { rebuildLog, rewriteSession, signWithAnotherKey } from "../support/forger.js";
import { copyDatabase, fileOf, KEY, Ledger, query, traffic, withDatabase } from "../support/ledger.js";
import { freshDatabase, freshTopic, services } from "../support/services.js";

let seed = 0;
const someLines = () => traffic({ sessions: 2, steps: 20, seed: ++seed }).lines;
const keyFile = ({ dataDir }: Ledger) => join(dataDir, "keys.json");
const logHead = async ({ url }: Ledger) => (await query(url, "select * from ledger.log_head"))[0];
const sizeOf = (note: string | null) => Number(note?.split("\n")[1] ?? 0);

async function serve(ledger: Ledger, ...args: string[]) {
  const worker = startWorker([...ledger.args, ...args]);
  await eventually(() => worker.log().includes("The worker is running"), "the worker");
  return worker;
}

/** Another machine with the same keys. */
function withSameKeys(ledger: Ledger): Ledger {
  const other = new Ledger(ledger.url);
  cpSync(keyFile(ledger), keyFile(other));
  return other;
}

/** Commits a batch, and resolves with the milliseconds until a checkpoint covers it. */
async function timeToAnchor(database: Database): Promise<number> {
  const batch = new Batch(Date.now());
  const origin = { stream: "test", position: 0, sender: "test" };
  batch.quarantine(
    { origin, receivedAt: batch.time, bytes: Buffer.from("?") },
    { code: "unknown_format", reason: "A test." },
  );
  const seq = (await database.transaction((sql) => batch.write(sql)))!;
  const start = performance.now();
  const signed = async () => sizeOf((await database.query<any>("select note from ledger.log_head"))[0].note);
  await eventually(async () => (await signed()) > seq, "a checkpoint", 60_000, 10);
  return Math.round(performance.now() - start);
}

test("a live worker anchors each commit promptly, raises no alarm meanwhile, and takes up rotated keys", async () => {
  const ledger = await Ledger.fresh();
  const kafka = ["--kafka-brokers", services.kafkaBrokers.join(), "--kafka-topic", await freshTopic(2)];
  const worker = await serve(ledger, ...kafka, "--kafka-group", kafka[3]!);
  const sending = ledger.must("simulate", "--sessions", "40", "--steps", "2000", ...kafka);
  await eventually(async () => {
    const { json } = await ledger.run("verify", "--all", "--json");
    expect([...json.log.faults, ...json.sessions].filter(({ verdict }) => verdict === "broken")).toEqual([]);
    return json.sessions.filter(({ verdict }: any) => verdict === "verified").length === 40;
  }, "every session to be verified");
  await sending;

  const early = ledger.keptCheckpoint;
  const oldKeys = await ledger.exportKeys();
  await ledger.must("keys", "rotate");
  const waits: number[] = [];
  await withDatabase(ledger.url, async (database) => {
    while (waits.length < 6) waits.push(await timeToAnchor(database));
  });
  console.log(`From commit to checkpoint: ${waits.join(", ")} ms`);
  expect(Math.min(...waits)).toBeLessThan(10_000);
  await worker.stop();

  expect(await ledger.must("verify", "--all", "--checkpoint", fileOf(early))).toContain("40 sessions: 40 verified");
  const stale = await new Ledger(ledger.url).run("verify", "--all", "--trust", oldKeys);
  expect([stale.status, stale.stdout]).toEqual([1, expect.stringContaining("If the keys were rotated")]);
  expect(worker.log()).not.toContain('"level":"error"');
});

test("a worker takes over from one that was killed or frozen while it held the signer's lock", async () => {
  const first = await Ledger.fresh();
  await first.ingest(someLines());
  const [second, third] = [withSameKeys(first), withSameKeys(first)];
  const notes: string[] = [];

  for (const [ledger, signal] of [
    [first, "SIGKILL"],
    [second, "SIGSTOP"],
  ] as const) {
    const worker = await serve(ledger);
    await withDatabase(first.url, async (database) => {
      const heir = await serve(third);
      await timeToAnchor(database);
      process.kill(heir.pid, "SIGSTOP");
      let struckAt = 0;
      // Holding up its write is a sure way to catch the worker inside the lock.
      let waiting: Promise<number> | undefined;
      await database.transaction(async (sql) => {
        await sql.script("lock ledger.log_nodes in share mode");
        waiting = timeToAnchor(database);
        const blocked = `select from pg_locks where relation = 'ledger.log_nodes'::regclass and not granted
          and database = (select oid from pg_database where datname = current_database())`;
        await eventually(async () => (await database.query(blocked)).length > 0, "the signer to block");
        process.kill(worker.pid, signal);
        process.kill(heir.pid, "SIGCONT");
        struckAt = Date.now();
      });
      await waiting;
      console.log(`Another worker signed ${Date.now() - struckAt} ms after ${signal}`);
      if (signal === "SIGSTOP") {
        process.kill(worker.pid, "SIGCONT");
        for (let round = 0; round < 3; round++) await timeToAnchor(database);
        expect(await worker.stop()).toBe(0);
      }
      await heir.stop();
      expect(worker.log() + heir.log()).not.toContain("Signing has stopped");
    });
    notes.push(ledger.keptCheckpoint, third.keptCheckpoint);
  }
  expect(await first.must("verify", "--all", "--checkpoint", fileOf(notes.join("")))).toContain("2 verified");
});

test("of workers that start together on a new database, one makes keys, and keeps them private", async () => {
  const url = await freshDatabase();
  const ledgers = [new Ledger(url), new Ledger(url), new Ledger(url)];
  const workers = await Promise.all(ledgers.map((ledger) => serve(ledger)));
  const owners = ledgers.filter((ledger) => existsSync(keyFile(ledger)));
  expect(owners).toHaveLength(1);
  const owner = owners[0]!;
  const ocsf = join(scratch(), "ocsf.jsonl");
  await owner.ingest(someLines(), "--ocsf-file", ocsf);
  const keyless = workers[(ledgers.indexOf(owner) + 1) % 3]!;
  await eventually(() => keyless.log().includes("Copy it from the worker that made it"), "the advice");
  await Promise.all(workers.map((worker) => worker.stop()));

  expect(statSync(keyFile(owner)).mode & 0o777).toBe(0o600);
  const dump = execFileSync("pg_dump", [url], { encoding: "utf8", maxBuffer: 2 ** 28 });
  const seen = [
    dump,
    readFileSync(ocsf),
    await owner.must("keys", "export"),
    ...workers.map(({ log }) => log()),
  ].join();
  expect(dump).toContain(owner.keptCheckpoint.split("\n")[2]);
  const seeds = Object.values<string>(JSON.parse(readFileSync(keyFile(owner), "utf8")).seeds);
  expect(seeds).toHaveLength(2);
  for (const secret of [...seeds.map((text) => Buffer.from(text, "base64")), KEY.secret]) {
    for (const form of [secret.toString("base64"), secret.toString("hex")]) expect(seen.includes(form)).toBe(false);
  }
});

test("after a restore signing stops, and a new log recovers and says what was lost", async () => {
  const original = await Ledger.fresh();
  const ocsf = join(scratch(), "ocsf.jsonl");
  await original.ingest(someLines());
  const beforeBackup = fileOf(original.keptCheckpoint);
  const restored = new Ledger(await copyDatabase(original.url), original.dataDir);
  await original.ingest(someLines(), "--ocsf-file", ocsf);
  const last = original.keptCheckpoint;
  const event = readFileSync(ocsf, "utf8")
    .split("\n")
    .findLast((line) => line.includes('"checkpoint":'))!;
  const fromSiem = [fileOf(event), fileOf(JSON.parse(event).unmapped.acs.checkpoint)];
  for (const copy of fromSiem)
    expect(await original.must("verify", "--all", "--checkpoint", copy)).toContain(`batches in ${copy}`);

  const { note } = await logHead(restored);
  const batches = async () => (await query(restored.url, "select batches from ledger.head"))[0].batches;
  while ((await batches()) <= sizeOf(last)) {
    const { status, stderr } = await restored.run("ingest", fileOf(someLines()));
    expect([status, stderr]).toEqual([2, expect.stringMatching(/gone back behind its last checkpoint.*--new-log/)]);
  }
  const worker = await serve(restored);
  await eventually(() => worker.log().includes("gone back behind its last checkpoint"), "the alarm");
  expect([(await logHead(restored)).note, restored.keptCheckpoint]).toEqual([note, last]);

  const newLog = await restored.must("checkpoint", "--new-log");
  expect(newLog.split("\n")[0]).not.toBe(last.split("\n")[0]);
  await eventually(() => worker.log().includes("Anchoring works again"), "the worker to recover");
  await worker.stop();
  await restored.ingest(someLines());
  expect(
    await restored.must("verify", "--all", "--checkpoint", beforeBackup, "--checkpoint", fileOf(newLog)),
  ).toContain(`citing a checkpoint of ${sizeOf(last)} batches that it does not extend`);
  for (const copy of [...fromSiem, fileOf(last)]) {
    const { status, json } = await restored.run("verify", "--all", "--json", "--checkpoint", copy);
    expect([status, json.log.faults]).toMatchObject([1, [{ code: "log_rolled_back" }]]);
  }
});

test("a worker refuses a log that another, with no memory, has signed along a different history", async () => {
  const original = await Ledger.fresh();
  await original.ingest(someLines());
  const restored = new Ledger(await copyDatabase(original.url), original.dataDir);
  await original.ingest(someLines());
  const forgetful = withSameKeys(restored);
  while (sizeOf((await logHead(restored)).note) <= sizeOf(original.keptCheckpoint)) await forgetful.ingest(someLines());
  expect((await restored.run("ingest", fileOf(someLines()))).stderr).toContain("are not those that were signed");
});

test("after the loss of the keys a new log verifies under the new ones", async () => {
  const ledger = await Ledger.fresh();
  await ledger.ingest(someLines());
  rmSync(keyFile(ledger));
  await ledger.must("checkpoint", "--new-log");
  await ledger.ingest(someLines());
  expect(await ledger.must("verify", "--all")).toMatch(/all of which it still holds.*4 verified/s);
});

test("neither a worker nor a new log signs over a forged checkpoint", async () => {
  const ledger = await Ledger.fresh();
  const { lines, ids } = traffic({ sessions: 1, steps: 10 });
  await ledger.ingest(lines);
  await withDatabase(ledger.url, (database) =>
    database.transaction(async (sql) => {
      await rewriteSession(sql, ids[0]!, (records) => records.slice(0, -1));
      await signWithAnotherKey(sql, await rebuildLog(sql));
    }),
  );
  const before = [readFileSync(keyFile(ledger)), await logHead(ledger)];
  for (const command of [["ingest", fileOf(someLines())], ["checkpoint"], ["checkpoint", "--new-log"]]) {
    const { status, stderr } = await ledger.run(...command);
    expect([status, stderr]).toEqual([2, expect.stringMatching(/checkpoint is not by/)]);
  }
  expect([readFileSync(keyFile(ledger)), await logHead(ledger)]).toEqual(before);
});
