// Each sink's encoding and sending, through its real client, against how fast the same steps are ingested.
import { fork } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { EventFeed } from "../src/app/event-feed.js";
import { connectPostgres } from "../src/ledger/postgres.js";
import { toOcsf } from "../src/map/ocsf.js";
import { toSpans } from "../src/map/spans.js";
import type { Event } from "../src/model/event.js";
import { backendSettings, openBackend } from "../src/sinks/backends.js";
import type { Sink } from "../src/sinks/sink.js";
import { kafkaSettings } from "../src/sources/kafka/settings.js";
import { scratch } from "../test/support/cli.js";
import { fileOf } from "../test/support/ledger.js";
import { keyOption } from "../test/support/pipeline.js";
import { freshDatabase, freshTopic, services, withKafkaAdmin } from "../test/support/services.js";
import { eventMark } from "./events.js";
import { ledgerOptions } from "./job.js";
import { agree, median, ROUNDS, spread, table, target, timed } from "./measure.js";
import { occurrences, tail } from "./tail.js";

const STEPS = 50_000;
const OCSF = { allowClass: 6002 } as const;

/** A sink's settings for one round, and how to count what arrived. */
type Setup = () => Promise<{ settings: { type: string }; count(): Promise<number> }>;

export async function sinks() {
  const { rates: ingestRates, events, url } = await ingest();
  const total = (items: (event: Event) => unknown[]) => events.reduce((sum, event) => sum + items(event).length, 0);
  const [documents, spans] = [total((event) => toOcsf(event, OCSF)), total(toSpans)];

  const receiver = fork(new URL("../test/support/backends/counting-receiver.ts", import.meta.url), {
    execArgv: ["--import", "tsx"],
  });
  const measured = new Map<string, number[]>();
  try {
    for (const [name, setUp] of Object.entries(await setups(receiver))) {
      measured.set(name, []);
      for (let round = 0; round < ROUNDS; round++) {
        const { settings, count } = await setUp();
        measured.get(name)!.push(STEPS / (await secondsToDeliver(settings, events)));
        agree(`items that ${name} received`, await count(), settings.type === "otlp" ? spans : documents);
      }
    }
  } finally {
    receiver.kill();
  }
  for (const mode of ["include", "hash"])
    measured.set(`\`replay\` to files, content \`${mode}\``, await withContent(url, mode));

  const times = (rates: number[]) => median(rates) / median(ingestRates);
  table(`Sinks: ${STEPS} steps, as ${documents} OCSF events or ${spans} spans, one request at a time`, [
    ["Sink", "Steps/s", "Times ingest"],
    ["(ingest into Postgres, no sink)", spread(ingestRates), 1],
    ...[...measured].map(([name, rates]) => [name, spread(rates), times(rates)]),
  ]);
  const slowest = Math.min(...[...measured.values()].map(times));
  target("times ingest for the slowest sink, at least 1", slowest, slowest >= 1);
}

/** Content is read from the ledger as it is sent, so this goes through the command, start-up included. */
async function withContent(url: string, mode: string): Promise<number[]> {
  const rates: number[] = [];
  while (rates.length < ROUNDS) {
    const folder = scratch();
    const content = { mode, key_file: mode === "hash" ? fileOf("a secret for the benchmark's content") : undefined };
    const config = fileOf(JSON.stringify({ sinks: { files: { type: "file", path: join(folder, "ocsf"), content } } }));
    const args = ["replay", "--all", "--sink", "files", "--config", config, ...ledgerOptions(url, scratch())];
    rates.push(STEPS / (await timed(args)).seconds);
    const count = (text: string) =>
      readdirSync(folder).reduce((sum, name) => sum + occurrences(tail(join(folder, name))(), text), 0);
    agree("steps replayed with content", count(eventMark("step")), STEPS);
    agree("steps whose content was not found", count("not_in_ledger"), 0);
    if (count('"content":{"form"') === 0) throw new Error("No content was exported.");
    rmSync(folder, { recursive: true });
  }
  return rates;
}

/** Ingest's rates, less its start-up, and the events that it stored. */
async function ingest() {
  const key = keyOption();
  const [small, large] = [join(scratch(), "small.jsonl"), join(scratch(), "large.jsonl")];
  await timed(["simulate", "--sessions", "1", "--steps", "20", "-o", small, ...key]);
  await timed(["simulate", "--sessions", "1000", "--steps", `${STEPS}`, "--seed", "sinks", "-o", large, ...key]);
  let url = "";
  async function secondsFor(file: string) {
    url = await freshDatabase();
    return (await timed(["ingest", file, "--data-dir", scratch(), "--database-url", url, ...key])).seconds;
  }
  const rates: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const startUp = await secondsFor(small);
    rates.push(STEPS / ((await secondsFor(large)) - startUp));
  }

  const database = await connectPostgres(url);
  const feed = new EventFeed(database);
  const batches: Event[][] = [];
  for (let next = await feed.from(0); next.length > 0; next = await feed.from(batches.length)) batches.push(...next);
  await database.close();
  const events = batches.flat();
  const decisions = events
    .flatMap((event) => toOcsf(event, OCSF))
    .filter(({ metadata }) => metadata.event_code === "decision");
  agree("decisions in the ledger", decisions.length, STEPS);
  return { rates, events, url };
}

async function setups(receiver: ReturnType<typeof fork>): Promise<Record<string, Setup>> {
  const [{ url, grpcUrl }] = await once(receiver, "message");
  const secret = join(scratch(), "secret");
  writeFileSync(secret, "a-secret-for-the-benchmark");
  const counted =
    (settings): Setup =>
    async () => ({
      settings: { url, ...settings },
      async count() {
        receiver.send("count");
        return (await once(receiver, "message"))[0];
      },
    });
  const application = { tenant_id: "bench", client_id: "bench", client_secret_file: secret, authority_url: url };
  return {
    OpenSearch: counted({ type: "opensearch", token_file: secret }),
    Elasticsearch: counted({ type: "elasticsearch", api_key_file: secret }),
    Splunk: counted({ type: "splunk", token_file: secret }),
    "Splunk, acknowledged at once": counted({ type: "splunk", token_file: secret, acknowledge: true }),
    Sentinel: counted({ type: "sentinel", rule_id: `dcr-${"0".repeat(32)}`, ...application }),
    "OTLP, gRPC": counted({ type: "otlp", url: grpcUrl }),
    "OTLP, HTTP protobuf": counted({ type: "otlp", protocol: "http/protobuf" }),
    "OTLP, HTTP JSON": counted({ type: "otlp", protocol: "http/json" }),
    "Kafka, real broker": realTopic,
    "Rotating files, synced": realFiles,
  };
}

async function realTopic() {
  const topic = await freshTopic(6);
  const count = () =>
    withKafkaAdmin(async (admin) => {
      const partitions = await admin.fetchTopicOffsets(topic);
      await admin.deleteTopics({ topics: [topic] });
      return partitions.reduce((sum, { high }) => sum + Number(high), 0);
    });
  return { settings: { type: "kafka", topic, brokers: services.kafkaBrokers }, count };
}

async function realFiles() {
  const dir = scratch();
  async function count() {
    const lines = readdirSync(dir).map((name) => readFileSync(join(dir, name), "utf8").split("\n").length - 1);
    rmSync(dir, { recursive: true });
    return lines.reduce((sum, inFile) => sum + inFile, 0);
  }
  return { settings: { type: "file", path: join(dir, "ocsf.jsonl"), rotate_megabytes: 32 }, count };
}

async function secondsToDeliver(settings: object, events: Event[]): Promise<number> {
  const log = { info() {}, warn: console.error, error: console.error };
  const context = { ocsf: OCSF, kafka: kafkaSettings.parse({}), log };
  const sink: Sink = await openBackend("bench", z.discriminatedUnion("type", backendSettings).parse(settings), context);
  let load = { items: [] as unknown[], bytes: 0 };
  let bookmark: string | undefined;
  async function flush() {
    const result = await sink.send(load.items, bookmark);
    if (result.status !== "delivered" || result.refused) throw new Error(JSON.stringify(result));
    bookmark = result.bookmark;
    load = { items: [], bytes: 0 };
  }

  const started = performance.now();
  for (const event of events) {
    for (const item of sink.encode(event)) {
      const bytes = sink.sizeOf(item);
      if (load.items.length === sink.limits.items || load.bytes + bytes > sink.limits.bytes) await flush();
      load.items.push(item);
      load.bytes += bytes;
    }
  }
  await flush();
  const seconds = (performance.now() - started) / 1000;
  await sink.close();
  return seconds;
}
