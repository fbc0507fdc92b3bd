// Each fault strikes, waits for proof that it has bitten, and is undone. One that does not bite fails the run.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Random } from "../../src/simulate/random.js";
import { eventually } from "../support/cli.js";
import { withKafkaAdmin } from "../support/services.js";
import { type Cluster, partitionsOf, type Worker } from "./cluster.js";
import type { Load } from "./load.js";
import { storedRecords } from "./outcome.js";
import type { Moment } from "./proxy.js";

export interface Scene {
  cluster: Cluster;
  load: Load;
  random: Random;
}

export type Fault = (scene: Scene) => Promise<unknown>;

const poll = <Found>(look: () => Found | Promise<Found>, what: string) => eventually(look, what, 120_000, 250);

/** Returns a function that waits for `text` in what any of the workers logs from now on. */
function watchLogs(workers: Worker[]) {
  const lengths = workers.map((worker) => worker.log().length);
  return (text: string | RegExp) =>
    poll(() => workers.some(({ log }, at) => log().slice(lengths[at]).match(text)), `${text} in a log`);
}

const readiness = ({ workers }: Cluster, status: number) =>
  Promise.all(
    workers.map((worker) => poll(async () => (await worker.readiness()) === status, `/readyz to be ${status}`)),
  );

/** Resolves with the connection's port once the worker has reached `moment`, and `strike` has been called there. */
async function strikeAt(worker: Worker, moment: Moment, strike: (cut: () => void) => void): Promise<number> {
  let struck: number | undefined;
  worker.proxy.at(moment, ({ cut, port }) => {
    strike(cut);
    struck = port;
  });
  return eventually(() => struck, `a worker to reach "${moment}"`, 120_000, 20);
}

const kill: Fault = async ({ cluster, random }) => {
  const worker = random.pick(cluster.workers);
  await strikeAt(worker, random.pick(["copy", "commit", "committed"]), () => process.kill(worker.pid, "SIGKILL"));
  expect(await cluster.endWorker(worker, "SIGKILL")).toBeNull();
  await cluster.addWorker();
};

const freezeAt =
  (moment: Moment, heldAs?: string): Fault =>
  async ({ cluster, random }) => {
    const worker = random.pick(cluster.workers);
    const [partitions, before] = [partitionsOf(worker), await cluster.positions()];
    const port = await strikeAt(worker, moment, () => process.kill(worker.pid, "SIGSTOP"));
    const states = async () =>
      (await cluster.rows("select state from pg_stat_activity where client_port = $1", [port])).map(
        ({ state }) => state,
      );
    if (heldAs) await poll(async () => (await states()).includes(heldAs), `its connection to be ${heldAs}`);
    await cluster.shared(cluster.workers.filter((other) => other !== worker));
    await poll(async () => {
      const now = await cluster.positions();
      return partitions.every((partition) => now.get(partition)!.epoch > before.get(partition)!.epoch);
    }, "the others to take its streams over");
    await cluster.caughtUp();
    if (heldAs) expect(await states()).toEqual([]);
    const logged = watchLogs([worker]);
    process.kill(worker.pid, "SIGCONT");
    await logged(/The ledger took|assigned to this worker/);
  };

const join4th: Fault = ({ cluster }) => cluster.addWorker();

const leave: Fault = async ({ cluster, random }) => {
  const worker = random.pick(cluster.workers);
  expect(await cluster.endWorker(worker, "SIGTERM")).toBe(0);
  expect(worker.log()).not.toContain("Stopped without finishing");
};

const crashKafka: Fault = async ({ cluster }) => {
  const logged = watchLogs(cluster.workers);
  await cluster.kafka.stop();
  await Promise.all([logged("Reading the Kafka topic"), readiness(cluster, 503)]);
  await cluster.kafka.restart();
  await readiness(cluster, 200);
};

const crashPostgres: Fault = async ({ cluster }) => {
  const recoveries = () =>
    readFileSync(join(cluster.postgres.dir, "output.log"), "utf8").split("automatic recovery").length;
  const [logged, before] = [watchLogs(cluster.workers), recoveries()];
  await cluster.postgres.stop();
  await Promise.all([logged("Cannot write to the ledger"), readiness(cluster, 503)]);
  await cluster.postgres.restart();
  expect(recoveries()).toBe(before + 1);
  await readiness(cluster, 200);
};

const cutAt =
  (moment: Moment, consequence: string): Fault =>
  async ({ cluster, random }) => {
    const worker = random.pick(cluster.workers);
    const logged = watchLogs([worker]);
    await strikeAt(worker, moment, (cut) => cut());
    await logged("Cannot write to the ledger");
    await logged(consequence);
  };

const addPartition: Fault = async ({ cluster }) => {
  const { topic, kafka } = cluster;
  const added = cluster.partitions++;
  await withKafkaAdmin(
    (admin) => admin.createPartitions({ topicPartitions: [{ topic, count: added + 1 }] }),
    kafka.brokers,
  );
  await poll(async () => (await cluster.positions()).get(added)?.next, "a record from the new partition");
};

const dropKeys: Fault = async ({ cluster, load }) => {
  const since = new Date();
  load.isKeyed = false;
  await poll(async () => {
    const streams = new Map<string, Set<string>>();
    for (const { header, text } of await storedRecords(cluster.owner.url, since)) {
      const session = /"session_id":"([^"]+)"/.exec(text)?.[1];
      if (session && header.key === undefined)
        streams.set(session, (streams.get(session) ?? new Set()).add(header.stream));
    }
    return [...streams.values()].filter(({ size }) => size > 1).length >= 10;
  }, "ten sessions to be spread over partitions");
  load.isKeyed = true;
};

/** Waits until the sink reports trouble. Then it calls `mend`, and waits until the sink moves on. */
async function troubleIn({ rows }: Cluster, sink: string, hasBitten: (error: string) => unknown, mend: () => unknown) {
  const since = new Date();
  const [{ delivered }] = await poll(async () => {
    const [row] = await rows("select delivered, last_error, last_error_at from ledger.sinks where name = $1", [sink]);
    return row && (await hasBitten(row.last_error_at > since ? row.last_error : "")) && [row];
  }, `the sink ${sink} to report trouble`);
  await mend();
  const moved = () => rows("select from ledger.sinks where name = $1 and delivered > $2", [sink, delivered]);
  await poll(async () => (await moved()).length, `the sink ${sink} to deliver again`);
}

const sinkDown: Fault = ({ cluster, random }) => {
  const [name, receiver] = random.pick(Object.entries(cluster.receivers));
  receiver.stop();
  return troubleIn(cluster, name, (error) => /ECONNREFUSED|refused/.test(error), receiver.restart);
};

const sinkThatIs =
  (behaviour: "slow" | number): Fault =>
  ({ cluster, random }) => {
    const [name, receiver] = random.pick(Object.entries(cluster.receivers));
    Object.assign(receiver, { behaviour, mistreated: 0 });
    const mend = () => Object.assign(receiver, { behaviour: "well" });
    return troubleIn(cluster, name, (error) => error !== "" && receiver.mistreated >= 2, mend);
  };

const fillDisk: Fault = ({ cluster }) => {
  const { disk } = cluster;
  const pids = () => cluster.workers.map(({ pid }) => pid);
  const hasBitten = async (error: string) => error.includes(disk.error) || void (await disk.fill(pids()));
  return troubleIn(cluster, "file", hasBitten, () => disk.clear(pids()));
};

type Named = [name: string, fault: Fault];

/** After each, the workers must share the partitions and catch up. Those in one list follow each other. */
export const INTAKE_FAULTS: Named[][] = [
  [["kill -9 while storing", kill]],
  [["a worker frozen past its session timeout", freezeAt("committed")]],
  [
    ["a worker joins", join4th],
    ["a worker leaves", leave],
  ],
  [["Kafka killed and restarted", crashKafka]],
  [["Postgres stopped with -m immediate", crashPostgres]],
  [["a connection cut before Postgres gets COMMIT", cutAt("commit", "The ledger takes writes again")]],
  [["a connection cut after Postgres has committed", cutAt("committed", "The ledger took")]],
  [["a partition added", addPartition]],
  [["unkeyed messages", dropKeys]],
];

/** Each holds its locks for 20 s or more, so a run has each once, and a short run only the first. */
export const SLOW_FAULTS: Named[][] = [
  [["a worker frozen in the middle of a COPY", freezeAt("copy", "active")]],
  [["a worker frozen between two statements", freezeAt("positions", "idle in transaction")]],
];

export const SINK_FAULTS: Named[] = [
  ["a sink down", sinkDown],
  ["a sink that takes events but answers too late", sinkThatIs("slow")],
  ["a sink that is busy (503)", sinkThatIs(503)],
  ["a sink that refuses the token (403)", sinkThatIs(403)],
  ["a sink that refuses every event (400)", sinkThatIs(400)],
  ["a full disk under the file sink", fillDisk],
];
