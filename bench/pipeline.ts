// The whole job from Kafka, against the plain build, and what anchoring costs of it.
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { anchorHash, groupRoots } from "../src/evidence/anchor.js";
import { signCheckpoint, signerFromSeeds } from "../src/evidence/checkpoint.js";
import { digestOf, EMPTY_TRAIL, extendTrail } from "../src/evidence/frame.js";
import { rootOf } from "../src/evidence/merkle.js";
import { startWorker } from "../test/support/cli.js";
import { delivered, jsonLines, produceTraffic, query, spansIn, workerSetup } from "../test/support/pipeline.js";
import { freshDatabase, freshTopic, services, startCollector } from "../test/support/services.js";
import { agree, median, ROUNDS, spread, table, target } from "./measure.js";

const TRAFFIC = { sessions: 1000, steps: 100_000, seed: "bench" };
/** The plain build's rate is flat, so it is timed on a part of the topic, after warming up. */
const PLAIN = { warmUp: 1000, messages: 8000 };

type WorkerRun = Awaited<ReturnType<typeof runWorker>>;

export async function pipeline() {
  const topic = await freshTopic(6);
  const sent = await produceTraffic(topic, TRAFFIC);
  const whole: WorkerRun[] = [];
  const unsigned: WorkerRun[] = [];
  const plain: { rate: number }[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    whole.push(await runWorker(topic, sent, {}));
    plain.push(await runPlain(topic));
    unsigned.push(await runWorker(topic, sent, { ACS_TRAIL_CHECKPOINT_ENABLED: "false" }));
  }

  const column = (runs, name) => runs.map((run) => run[name]);
  const row = (name, runs) => [
    name,
    ...["rate", "megabytes", "stored"].map((one) => (one in runs[0] ? spread(column(runs, one)) : "")),
  ];
  table(`Kafka to Postgres, OCSF and OTLP: ${TRAFFIC.steps} steps of ${Math.round(sent.bytes / sent.steps)} bytes`, [
    ["Build", "Steps/s", "Peak MB", "Stored bytes/step"],
    row("acs-trail", whole),
    row("acs-trail, checkpoints off", unsigned),
    row("Plain build", plain),
  ]);
  const rate = (runs) => median(column(runs, "rate"));
  const peak = Math.max(...column(whole, "megabytes"));
  const signing = 100 * (1 - rate(whole) / rate(unsigned));
  const evidence = 100 * median(whole.map((run) => evidenceSeconds(run, sent) / run.seconds));
  target("times the plain build, at least 5", rate(whole) / rate(plain), rate(whole) >= 5 * rate(plain));
  target("peak MB of the worker, under 512", peak, peak < 512);
  target("% of throughput lost to checkpoints, under 10", signing, signing < 10);
  target("% of the run that all digests, trails, anchors and signing take alone, under 10", evidence, evidence < 10);
}

/** From starting the process until both sinks have everything. */
async function runWorker(topic: string, sent, extra: Record<string, string>) {
  const [url, collector] = [await freshDatabase(), await startCollector()];
  const { args, env, ocsfFile } = workerSetup(topic, url, collector.endpoint);
  try {
    const started = performance.now();
    const worker = startWorker(args, { env: { ...env, ...extra } });
    await delivered(url, sent.records, 2);
    const seconds = (performance.now() - started) / 1000;
    const megabytes = worker.peakMegabytes();
    await worker.stop();

    await sleep(300);
    let [decisions, spans] = [0, 0];
    for await (const { metadata } of jsonLines(ocsfFile)) if (metadata.event_code === "decision") decisions++;
    for await (const { events } of spansIn(collector.file)) if (events?.length > 0) spans++;
    const [stored] = await query(
      url,
      `select (select sum(steps)::int from ledger.sessions where verdict = 'verified') as steps,
         (select sum(length(session_tags) / 8)::int from ledger.batches) as anchors,
         (select count(*)::int from ledger.batches) as batches,
         (select sum(pg_total_relation_size(oid))::float8 from pg_class where relnamespace = 'ledger'::regnamespace and relkind = 'r') as bytes`,
    );
    agree("verified steps", stored.steps, sent.steps);
    agree("OCSF decisions", decisions, sent.steps);
    agree("spans with a decision", spans, sent.steps - sent.wrapped);
    return { ...stored, seconds, megabytes, rate: sent.steps / seconds, stored: stored.bytes / sent.steps };
  } finally {
    rmSync(ocsfFile, { force: true });
    await collector.remove();
  }
}

async function runPlain(topic: string) {
  const [databaseUrl, collector] = [await freshDatabase(), await startCollector()];
  const { ocsfFile, env } = workerSetup(topic, databaseUrl, collector.endpoint);
  const settings = JSON.stringify({ brokers: services.kafkaBrokers, topic, databaseUrl, ocsfFile, ...PLAIN });
  const script = fileURLToPath(new URL("plain-worker.ts", import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", script, settings], {
    env: { ...process.env, ...env },
  }).finally(() => collector.remove());
  const { steps, seconds } = JSON.parse(stdout);
  return { rate: steps / seconds };
}

/** Trails and anchors cannot be turned off, so a run's hashing and signing are done again here, by themselves. */
function evidenceSeconds({ anchors, batches, seconds }, { records, bytes }) {
  const frame = randomBytes(Math.round(bytes / records) + 200);
  const signer = signerFromSeeds("bench", { ed25519: randomBytes(32), mlDsa65: randomBytes(32) });
  const started = performance.now();
  let trail = EMPTY_TRAIL;
  for (let record = 0; record < records; record++) trail = extendTrail(trail, digestOf(frame));
  let root: Buffer = randomBytes(32);
  for (let batch = 0; batch < batches; batch++) {
    const anchor = (_, index) => anchorHash({ session_id: trail, records: index, trail, head: trail, sealed: false });
    root = rootOf(groupRoots(Array.from({ length: Math.ceil(anchors / batches) }, anchor)));
  }
  for (let size = 1; size <= seconds * 2; size++) signCheckpoint({ origin: "bench", size, root }, signer);
  return (performance.now() - started) / 1000;
}
