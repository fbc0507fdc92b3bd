import { createReadStream, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import pg from "pg";
import { simulate } from "../../src/simulate/traffic.js";
import { openProducer } from "../../src/sources/kafka/producer.js";
import { kafkaSettings } from "../../src/sources/kafka/settings.js";
import { eventually, scratch } from "./cli.js";
import { freshName, services } from "./services.js";

export const KEY = { id: "test", secret: Buffer.from("a-secret-for-tests-0123456789abcdef0123456789") };

/** The option that gives a command `KEY`. */
export function keyOption() {
  const file = join(scratch(), "hmac.key");
  writeFileSync(file, KEY.secret);
  return ["--hmac-key", `${KEY.id}=${file}`];
}

const quiet = { info() {}, warn() {}, error() {} };

export async function produce(topic: string, messages: Iterable<{ key?: string; value: string | Buffer }>) {
  const producer = await openProducer(kafkaSettings.parse({ brokers: services.kafkaBrokers, topic }), quiet);
  let chunk = [];
  for (const message of messages) {
    if (chunk.push(message) < 1000) continue;
    await producer.send(chunk);
    chunk = [];
  }
  await producer.send(chunk);
  await producer.close();
}

/** Sends simulated traffic, keyed by session, and counts it by reading the text alone. */
export async function produceTraffic(topic: string, options) {
  const sent = {
    records: 0,
    bytes: 0,
    steps: 0,
    handshakes: 0,
    turns: 0,
    wrapped: 0,
    heads: new Map<string, string>(),
  };
  function* messages() {
    for (const { sessionId, text } of simulate({ key: KEY, ...options })) {
      const { request, response } = JSON.parse(text);
      const head = response?.result?.chain_hash;
      sent.records++;
      sent.bytes += Buffer.byteLength(text);
      if (head) sent.heads.set(sessionId, head);
      if (head) sent.steps++;
      if (request?.method === "handshake/hello") sent.handshakes++;
      if (request?.method === "steps/turnStart") sent.turns++;
      if (/^(protocols\/|wrapped:)/.test(request?.method)) sent.wrapped++;
      yield { key: sessionId, value: text };
    }
  }
  await produce(topic, messages());
  return sent;
}

export async function query(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** Records stored, quarantined or recognised as resent; 0 until a worker has made the tables. */
export const recordsTaken = (url: string) =>
  query(url, "select records + quarantined + resent as n from ledger.head").then(
    ([{ n }]) => Number(n),
    () => 0,
  );

/** Waits until the ledger has taken this many records and each of `sinks` sinks has had all their events. */
export const delivered = (url: string, records: number, sinks: number, limitMs = 240_000) =>
  eventually(
    async () => {
      const [row] = await query(
        url,
        `select records + quarantined + resent >= $1 and (select count(*) from ledger.sinks where seq = batches) = $2 as done
         from ledger.head`,
        [records, sinks],
      ).catch(() => []);
      return row?.done;
    },
    `${records} records to be delivered`,
    limitMs,
    250,
  );

export async function* jsonLines(file: string) {
  for await (const line of createInterface({ input: createReadStream(file) })) yield JSON.parse(line);
}

export async function* spansIn(collectorFile: string) {
  for await (const { resourceSpans } of jsonLines(collectorFile)) {
    for (const { scopeSpans } of resourceSpans) for (const { spans } of scopeSpans) yield* spans;
  }
}

/** A worker's options for reading `topic` into `databaseUrl`, and the places where it writes. */
export function workerSetup(topic: string, databaseUrl: string, otlpEndpoint?: string) {
  const dataDir = scratch();
  const ocsfFile = join(dataDir, "ocsf.jsonl");
  const ledger = ["--database-url", databaseUrl, "--data-dir", dataDir, ...keyOption()];
  const kafka = ["--kafka-brokers", services.kafkaBrokers.join(), "--kafka-topic", topic, "--kafka-group", freshName()];
  const env: Record<string, string> = { ACS_TRAIL_KAFKA_SESSION_TIMEOUT_MS: "6000" };
  if (otlpEndpoint) env.OTEL_EXPORTER_OTLP_ENDPOINT = otlpEndpoint;
  return { dataDir, ocsfFile, ledger, args: [...ledger, ...kafka, "--ocsf-file", ocsfFile], env };
}
