// One run of the whole job: verify, store, anchor, and send to an OCSF file and over OTLP.
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { eventually, scratch, startWorker } from "../test/support/cli.js";
import { keyOption } from "../test/support/pipeline.js";
import { freshDatabase, freshName, services } from "../test/support/services.js";
import { bytesByTable, countIn, type Database, withDatabase } from "./database.js";
import { checkCounts, sampleOf } from "./events.js";
import { agree } from "./measure.js";
import { startSpanReceiver } from "./span-receiver.js";
import { cpuSeconds, kafkaPid, microsecondsEach, watchMemory } from "./usage.js";
import type { Workload } from "./workload.js";

export const LONGEST_RUN_MS = 1_800_000;

/** A ledger that holds steps already. */
export interface Stored {
  database: string;
  dataDir: string;
}

const VERIFIED = "select sum(steps) from ledger.sessions where verdict = 'verified'";
const TAKEN = "select records + quarantined + resent from ledger.head";
const DELIVERED = `${TAKEN} where (select count(*) from ledger.sinks where seq = batches) = 2`;
const SIGNED = "select count(*) from ledger.checkpoints";

export const ledgerOptions = (url: string, dataDir: string) => ["--database-url", url, "--data-dir", dataDir];

/** An empty ledger, with the options that reach it and check the workload's signatures. */
export async function emptyLedger() {
  const [url, dataDir] = [await freshDatabase(), scratch()];
  return { url, dataDir, args: [...ledgerOptions(url, dataDir), ...keyOption()] };
}

export function startJob(load: Workload, topic: string, database: Database, endpoint: string, stored?: Stored) {
  const dataDir = scratch();
  if (stored) cpSync(stored.dataDir, dataDir, { recursive: true });
  const ocsfFile = join(dataDir, "ocsf.jsonl");
  const kafka = ["--kafka-brokers", services.kafkaBrokers.join(), "--kafka-topic", topic, "--kafka-group", freshName()];
  const args = [...ledgerOptions(database.url, dataDir), ...load.keys, ...kafka, "--ocsf-file", ocsfFile];
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, ...JSON.parse(process.env.BENCH_WORKER_ENV ?? "{}") };
  const worker = startWorker(args, { env });
  let hasEnded = false;
  worker.exited.then(() => {
    hasEnded = true;
  });
  const until = (look: () => boolean | Promise<boolean>, what: string) => {
    const lookWhileAlive = () => (hasEnded ? Promise.reject(new Error(`The worker ended:\n${worker.log()}`)) : look());
    return eventually(lookWhileAlive, what, LONGEST_RUN_MS, 50);
  };
  return { worker, ocsfFile, until };
}

/** Timed from the start of the process until both sinks have everything; `warmRate`, from the first quarter on. */
export async function runJob(load: Workload, { stored, sampled }: { stored?: Stored; sampled?: boolean } = {}) {
  const [topic, receiver] = [await load.topic(), await startSpanReceiver()];
  const each = (seconds: number) => microsecondsEach(seconds, load.steps);
  return withDatabase(async (database) => {
    const [verifiedBefore, takenBefore] = [await countIn(database, VERIFIED), await countIn(database, TAKEN)];
    const [postgresBefore, kafkaBefore] = [await database.cpuSeconds(), cpuSeconds(kafkaPid())];
    const [ownBefore, started] = [process.cpuUsage(), performance.now()];
    const { worker, ocsfFile, until } = startJob(load, topic, database, receiver.endpoint, stored);
    const memory = watchMemory(worker.pid);
    const isDelivered = async () =>
      receiver.decisions() >= load.steps - load.wrapped &&
      (await countIn(database, DELIVERED)) >= takenBefore + load.records.length;
    await until(() => receiver.decisions() >= load.steps / 4, "the first quarter");
    const warm = { at: performance.now(), steps: receiver.decisions() };
    await until(isDelivered, "both sinks to have everything");
    const rate = (1000 * load.steps) / (performance.now() - started);
    const warmRate = (1000 * (receiver.decisions() - warm.steps)) / (performance.now() - warm.at);
    const { user, system } = process.cpuUsage(ownBefore);
    const [cpu, kafka] = [each(cpuSeconds(worker.pid)), each(cpuSeconds(kafkaPid()) - kafkaBefore)];
    const { megabytes, growth } = memory();
    await worker.stop();
    const postgres = each((await database.cpuSeconds()) - postgresBefore);

    agree("verified steps", (await countIn(database, VERIFIED)) - verifiedBefore, load.steps);
    agree("spans with a decision", receiver.decisions(), load.steps - load.wrapped);
    checkCounts("acs-trail", ocsfFile, load.steps);
    if ((await countIn(database, SIGNED)) === 0) throw new Error("No checkpoint was signed.");
    const sample = sampled ? sampleOf(ocsfFile) : undefined;
    rmSync(ocsfFile);
    const costs = { cpu, postgres, together: cpu + postgres, kafka, receiver: (user + system) / load.steps };
    return { rate, warmRate, ...costs, megabytes, growth, tables: await bytesByTable(database), sample };
  }, stored?.database).finally(receiver.close);
}

export const JOB_COLUMNS = {
  rate: "Steps/s",
  cpu: "CPU, µs/step",
  postgres: "Postgres, µs/step",
  megabytes: "Peak MB",
};
