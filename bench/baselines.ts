// The floor, the least job and the plain build. Each runs in a process of its own, and times itself.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../test/support/cli.js";
import { KEY } from "../test/support/pipeline.js";
import { run, services } from "../test/support/services.js";
import { withDatabase } from "./database.js";
import { checkCounts } from "./events.js";
import { agree } from "./measure.js";
import { startSpanReceiver } from "./span-receiver.js";
import { microsecondsEach } from "./usage.js";
import type { Workload } from "./workload.js";

async function script(name: string, settings: object, env = {}) {
  const args = ["--import", "tsx", join(import.meta.dirname, name), JSON.stringify(settings)];
  return JSON.parse(await run(process.execPath, args, { env: { ...process.env, ...env } }));
}

export async function runFloor({ file, steps }: Workload, publicKey?: string) {
  const { rate, cpu, ...checked } = await script("floor-loop.ts", { file, secret: `${KEY.secret}`, publicKey });
  agree("steps that the floor checked", checked.steps, steps);
  return { rate, cpu };
}

export async function runLeast(load: Workload) {
  const [topic, receiver, ocsfFile] = [await load.topic(), await startSpanReceiver(), join(scratch(), "ocsf.jsonl")];
  const settings = { brokers: services.kafkaBrokers, topic, ocsfFile, records: load.records.length };
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: receiver.endpoint };
  const { steps, cpu, postgres } = await withDatabase(async (database) => {
    const before = await database.cpuSeconds();
    const run = await script("least-job.ts", { ...settings, databaseUrl: database.url }, env);
    return { ...run, postgres: microsecondsEach((await database.cpuSeconds()) - before, load.steps) };
  }).finally(receiver.close);
  agree("steps of the least job", steps, load.steps);
  agree("its spans with a decision", receiver.decisions(), load.steps - load.wrapped);
  checkCounts("the least job", ocsfFile, steps);
  rmSync(ocsfFile);
  return { cpu, postgres, together: cpu + postgres };
}

/**
 * The plain build's rate is flat, so it is timed on a part of the topic, after warming up. It stops at the first export
 * of spans that is not acknowledged.
 */
export async function runPlain(load: Workload) {
  const [topic, receiver, ocsfFile] = [await load.topic(), await startSpanReceiver(), join(scratch(), "ocsf.jsonl")];
  const messages = Math.min(4000, load.steps >> 2);
  const settings = { brokers: services.kafkaBrokers, topic, ocsfFile, messages, warmUp: messages >> 2 };
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: receiver.endpoint };
  const { rate, cpu, steps } = await withDatabase(({ url }) =>
    script("plain-worker.ts", { ...settings, databaseUrl: url }, env),
  ).finally(receiver.close);
  checkCounts("the plain build", ocsfFile, steps);
  return { warmRate: rate, cpu };
}
