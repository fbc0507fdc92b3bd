import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { simulate } from "../../src/simulate/traffic.js";
import { acsTrail, eventually, scratch, startWorker } from "../support/cli.js";
import { expire, remakeTopic } from "../support/kafka/harness.js";
import { delivered, KEY, produce, query, recordsTaken, workerSetup } from "../support/pipeline.js";
import { freshDatabase, freshTopic, services } from "../support/services.js";

let seed = 0;
const messages = (sessions: number) =>
  Array.from(simulate({ key: KEY, seed: ++seed, sessions, steps: sessions * 12 }), ({ sessionId, text }) => ({
    key: sessionId,
    value: text,
  }));

const notices = (url: string) => query(url, "select name, message, details from ledger.notices order by seq");
const exported = (file: string) =>
  readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const errorsOf = (...workers: { log(): string }[]) =>
  workers
    .flatMap(({ log }) => log().split("\n"))
    .flatMap((line) => (line.includes('"error"') ? JSON.parse(line).msg : []));

test("expired offsets and a topic that was made again each raise one alarm, which is logged and exported", async () => {
  const [topic, url] = [await freshTopic(2), await freshDatabase()];
  const { args, env, ledger, ocsfFile } = workerSetup(topic, url);
  const [before, lost, after] = [messages(4), messages(8), messages(24)];
  await produce(topic, before);
  const worker = startWorker(args, { env });
  await delivered(url, before.length, 1);

  process.kill(worker.pid, "SIGSTOP");
  const [{ next }] = await query(url, "select next::integer from ledger.streams where name like '%:0'");
  // The fetch that was under way brings the first of these along.
  for (let round = 0; round < 2; round++) await produce(topic, round === 0 ? before.slice(0, 1) : lost);
  await expire(topic, next + 4);
  process.kill(worker.pid, "SIGCONT");
  const [expired] = await eventually(
    async () => ((await notices(url)).length > 0 ? notices(url) : undefined),
    "the alarm",
  );
  const { offsets, last_offset: last } = JSON.parse(expired.details);
  expect([expired.name, last]).toEqual(["offsets_expired", next + 3]);
  const taken = before.length + 1 + lost.length - offsets;
  await delivered(url, taken, 1);

  const positions = async (): Promise<number[]> =>
    (await query(url, "select next::integer from ledger.streams where next < 1e9 order by name")).map(
      ({ next }) => next,
    );
  const inOldTopic = await positions();
  process.kill(worker.pid, "SIGSTOP");
  await remakeTopic(topic, 2);
  await produce(topic, after);
  process.kill(worker.pid, "SIGCONT");
  await delivered(url, taken + after.length, 1);
  expect(await worker.stop()).toBe(0);
  const hadGrownPast = (await positions()).map((position, partition) => position > inOldTopic[partition]!);
  expect(hadGrownPast).toEqual([true, true]);

  const alarms = await notices(url);
  expect(alarms.map(({ name }) => name)).toEqual(["offsets_expired", "topic_remade"]);
  expect(errorsOf(worker)).toEqual(alarms.map(({ message }) => message));
  const sent = exported(ocsfFile).filter(({ unmapped }) => unmapped?.acs?.notice);
  expect(sent.map((event) => [event.class_uid, event.finding_info.desc])).toEqual(
    alarms.map(({ message }) => [2004, message]),
  );
  expect(await recordsTaken(url)).toBe(taken + after.length);
  expect((await acsTrail(["verify", "--all", "--json", ...ledger])).json.log.faults).toEqual([]);
});

test("two workers raise one alarm for each time that a source goes quiet, and none for a backlog", async () => {
  const [topic, url] = [await freshTopic(2), await freshDatabase()];
  const { args, env } = workerSetup(topic, url);
  const start = () => startWorker(args, { env: { ...env, ACS_TRAIL_QUIET_SECONDS: "600" } });
  const startEager = () => startWorker(args, { env: { ...env, ACS_TRAIL_QUIET_SECONDS: "2" } });
  const [first, backlog, last] = [messages(2), messages(2), messages(2)];
  await produce(topic, first);
  const earlier = start();
  await delivered(url, first.length, 1);
  await earlier.stop();
  await query(url, "update ledger.streams set updated_at = '2020-01-01'");
  await produce(topic, backlog);

  const workers = [startEager(), startEager()];
  const isRaised = async () => {
    const [{ since }] = await query(url, "select max(updated_at) as since from ledger.streams");
    return (await notices(url)).some(({ details }) => JSON.parse(details).since === since.toISOString());
  };
  await delivered(url, first.length + backlog.length, 1);
  await eventually(isRaised, "the first alarm");
  await produce(topic, last);
  await delivered(url, first.length + backlog.length + last.length, 1);
  await eventually(isRaised, "the second alarm");
  await Promise.all(workers.map((worker) => worker.stop()));

  // A slow machine can pause between partitions for long enough to make a third episode.
  const alarms = await notices(url);
  expect(new Set(alarms.map(({ name, details }) => `${name} ${JSON.parse(details).source}`))).toEqual(
    new Set([`source_quiet kafka:${topic}`]),
  );
  expect(errorsOf(...workers).sort()).toEqual(alarms.map(({ message }) => message));
  expect(JSON.stringify(alarms)).not.toContain("2020-01-01");
});

test("a restored ledger catches up under a running worker and a restarted one, and signs in a new log", async () => {
  const [topic, url] = [await freshTopic(2), await freshDatabase()];
  const { args, env, ledger, dataDir } = workerSetup(topic, url);
  const [early, late] = [messages(3), messages(5)];
  const total = early.length + late.length;
  const backup = join(scratch(), "ledger.dump");
  const nameOf = (databaseUrl: string) => new URL(databaseUrl).pathname.slice(1);
  async function restore() {
    const copy = await freshDatabase();
    execFileSync("pg_restore", ["--exit-on-error", "--dbname", copy, backup]);
    await query(services.databaseUrl, `drop database ${nameOf(url)} with (force)`);
    await query(services.databaseUrl, `alter database ${nameOf(copy)} rename to ${nameOf(url)}`);
  }
  async function catchUpAndSign(worker: ReturnType<typeof startWorker>) {
    await delivered(url, total, 1);
    await eventually(() => /Signing has stopped.*--new-log/.test(worker.log()), "signing to stop");
    const lost = readFileSync(join(dataDir, "checkpoint"), "utf8");
    const newLog = await acsTrail(["checkpoint", "--new-log", ...ledger]);
    expect(newLog.stdout.split("\n")[0]).not.toBe(lost.split("\n")[0]);
    await eventually(() => worker.log().includes("Anchoring works again"), "signing to go on");
    expect(await worker.stop()).toBe(0);
    const { status, json } = await acsTrail(["verify", "--all", "--json", ...ledger]);
    expect([status, json.sessions.length]).toEqual([0, 8]);
    expect(await query(url, "select records::integer, resent::integer from ledger.head")).toEqual([
      { records: total, resent: 0 },
    ]);
    expect(await notices(url)).toEqual([]);
  }

  await produce(topic, early);
  const running = startWorker(args, { env });
  await delivered(url, early.length, 1);
  execFileSync("pg_dump", ["--format=custom", "--file", backup, url]);
  // In several batches, so that the worker's cursor lies beyond where the restored ledger will end.
  for (let sent = 0; sent < late.length; ) {
    await produce(topic, late.slice(sent, sent + 20));
    sent = Math.min(late.length, sent + 20);
    await delivered(url, early.length + sent, 1);
  }
  await eventually(
    async () =>
      (await query(url, "select from ledger.log_head, ledger.head where split_part(note, e'\\n', 2) = batches::text"))
        .length,
    "a checkpoint",
  );
  // Nothing more is sent, so no failed write tells the worker.
  await restore();
  await catchUpAndSign(running);

  await restore();
  await catchUpAndSign(startWorker(args, { env }));
});
