import { cpSync } from "node:fs";
import { join } from "node:path";
import { eventually, scratch, startWorker } from "../support/cli.js";
import { fileOf, Ledger, query } from "../support/ledger.js";
import {
  freePorts,
  freshDatabase,
  freshTopic,
  startKafka,
  startPostgres,
  withKafkaAdmin,
} from "../support/services.js";
import { makeDisk } from "./disk.js";
import { startProxy } from "./proxy.js";
import { startReceiver } from "./receiver.js";

/** Short, so that outages outlast them: gaps are raised and taken back, and sessions close and go on. */
export const PATIENCE = { grace_seconds: 2, idle_seconds: 4 };
const SESSION_TIMEOUT_MS = 4000;
const FIRST_PARTITIONS = 4;

export type Worker = ReturnType<typeof startWorker> & {
  proxy: Awaited<ReturnType<typeof startProxy>>;
  ledger: Ledger;
  readiness(): Promise<number | undefined>;
};

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** What the group last gave the worker, by its own log. */
export const partitionsOf = (worker: Worker): number[] =>
  [...worker.log().matchAll(/assigned to this worker: ([^.]*)/g)].at(-1)?.[1]?.match(/\d+/g)?.map(Number) ?? [];

/** A Kafka, a Postgres and three sinks of its own. `onEnd` is given each thing that must be undone, as it is done. */
export async function startCluster(onEnd: (undo: () => unknown) => void) {
  const startingKafka = startKafka();
  onEnd(async () => (await startingKafka).remove());
  const postgres = await startPostgres();
  onEnd(postgres.remove);
  const disk = await makeDisk();
  onEnd(disk.remove);
  const receivers = { siem: await startReceiver("splunk"), traces: await startReceiver("otlp") };
  for (const { stop } of Object.values(receivers)) onEnd(stop);

  const owner = new Ledger(await freshDatabase(postgres.url));
  await query(owner.url, "create role worker login");
  await owner.must("migrate", "--worker-role", "worker");
  await owner.must("keys", "init");
  const kafka = await startingKafka;
  const { brokers } = kafka;
  const topic = await freshTopic(FIRST_PARTITIONS, { brokers });

  const connection = { gzip: false, timeout_seconds: 2 };
  const config = fileOf(
    JSON.stringify({
      ...PATIENCE,
      kafka: { brokers, topic, session_timeout_ms: SESSION_TIMEOUT_MS },
      checkpoint: { send_every_seconds: 10 },
      sinks: {
        file: { type: "file", path: disk.file },
        siem: { type: "splunk", url: receivers.siem.url, token_file: fileOf("token"), ...connection },
        traces: { type: "otlp", url: receivers.traces.url, protocol: "http/json", ...connection },
      },
    }),
  );

  const cluster = {
    kafka,
    postgres,
    disk,
    receivers,
    topic,
    config,
    owner,
    partitions: FIRST_PARTITIONS,
    /** Those that should be running. */
    workers: [] as Worker[],
    everyWorker: [] as Worker[],

    /** No rows while Postgres is down. */
    rows: (text: string, values?: unknown[]) => query(owner.url, text, values).catch(() => []),

    /** Each has a data folder of its own, as on a machine of its own. */
    async addWorker(): Promise<Worker> {
      const proxy = await startProxy(owner.url.replace("postgres@", "worker@"));
      const ledger = new Ledger(proxy.url, scratch());
      cpSync(join(owner.dataDir, "keys.json"), join(ledger.dataDir, "keys.json"));
      const { port } = await freePorts("port");
      const started = startWorker([...ledger.args, "--config", config, "--port", String(port)]);
      onEnd(() => started.stop("SIGKILL").finally(proxy.close));
      const readiness = () =>
        fetch(`http://127.0.0.1:${port}/readyz`).then(
          ({ status }) => status,
          () => undefined,
        );
      const worker = { ...started, proxy, ledger, readiness };
      cluster.workers.push(worker);
      cluster.everyWorker.push(worker);
      await eventually(() => worker.log().includes("The worker is running"), "a worker to start");
      return worker;
    },

    async endWorker(worker: Worker, signal: NodeJS.Signals) {
      cluster.workers = cluster.workers.filter((other) => other !== worker);
      return worker.stop(signal);
    },

    /** Waits until these workers have all the partitions between them, and each has some. */
    shared: (workers: Worker[] = cluster.workers): Promise<unknown> =>
      eventually(() => {
        const shares = workers.map(partitionsOf);
        const counts = [shares.flat().length, new Set(shares.flat()).size];
        return shares.every(({ length }) => length > 0) && counts.every((count) => count === cluster.partitions);
      }, "the workers to share the partitions"),

    /** Waits until the ledger has all that the topic holds now, and resolves with how many messages that is. */
    async caughtUp(): Promise<number> {
      const listEnds = () => withKafkaAdmin((admin) => admin.fetchTopicOffsets(topic), brokers).catch(() => undefined);
      const ends = await eventually(listEnds, "Kafka");
      await eventually(
        async () => {
          const positions = await cluster.positions();
          return ends.every(({ partition, high }) => (positions.get(partition)?.next ?? -1) >= Number(high));
        },
        "the ledger to catch up",
        120_000,
        250,
      );
      return ends.reduce((sum, { high }) => sum + Number(high), 0);
    },

    async positions(): Promise<Map<number, { next: number; epoch: number }>> {
      const streams = await cluster.rows("select name, next, epoch from ledger.streams");
      return new Map(streams.map((stream) => [Number(stream.name.split(":")[2]), stream]));
    },
  };
  return cluster;
}

/** Waits until time has nothing left to change, and every sink has every event. */
export const settled = (url: string, messages: number) =>
  eventually(
    () =>
      query(
        url,
        `select from ledger.head where records + resent + quarantined >= $1
           and not exists (select from ledger.sessions where due_at is not null)
           and not exists (select from ledger.sinks where seq < batches)`,
        [messages],
      ).then(
        ({ length }) => length > 0,
        () => false,
      ),
    "the ledger to settle",
    180_000,
    500,
  );
