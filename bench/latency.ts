// From Kafka to each sink, at half the top rate.
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { isWrappedMcp, SESSION_START, TURN_START } from "../src/acs/protocol.js";
import { openProducer } from "../src/sources/kafka/producer.js";
import { kafkaSettings } from "../src/sources/kafka/settings.js";
import { services } from "../test/support/services.js";
import { withDatabase } from "./database.js";
import { checkCounts } from "./events.js";
import { startJob } from "./job.js";
import { compare, inTurns, medianOf, under } from "./measure.js";
import { topRate } from "./pipeline.js";
import { startSpanReceiver } from "./span-receiver.js";
import { tail } from "./tail.js";
import { emptyTopic, type Workload, workload } from "./workload.js";

const SECONDS = 12;
const TICK_MS = 20;
const WARM_UP_SHARE = 0.05;
/** A step is known by the head that its decision publishes, which both formats hold as text. */
const HEAD = /(?:"|acs\.)chain_hash.{3,4}?([\da-f]{64})/gs;
const QUIET = { info() {}, warn() {}, error() {} };

export async function latency() {
  const [load, rate] = [workload(), (await topRate()) / 2];
  const { runs } = await inTurns({ runs: () => runPaced(load, rate) });
  const bySink = { "OCSF file": runs.map(({ ocsf }) => ocsf), OTLP: runs.map(({ otlp }) => otlp) };
  const title = `From being due at the producer to the sink, at ${Math.round(rate)} steps/s, half the top rate`;
  compare(title, bySink, { p50: "p50, ms", p99: "p99, ms", most: "Longest, ms" });
  under("p99 in ms, in the slower sink", Math.max(...Object.values(bySink).map((own) => medianOf(own, "p99"))), 1000);
}

type Sent = Workload["records"][number];

/** A session's and a turn's span leave when they end, and a wrapped MCP step has none. */
const hasPromptSpan = ({ method = "" }: Sent) =>
  method !== SESSION_START && method !== TURN_START && !isWrappedMcp(method);

/** When each step that a sink is to have reaches it. */
function arrivals(isMeantFor: (record: Sent) => boolean) {
  const awaited = new Map<string, number | undefined>();
  const delays: number[] = [];
  return {
    /** A step with no time at which it is due is awaited, but not timed. */
    expect(record: Sent, due?: number) {
      if (record.head && isMeantFor(record)) awaited.set(record.head, due);
    },
    note(bytes: Buffer) {
      const now = performance.now();
      for (const [, head = ""] of bytes.toString("latin1").matchAll(HEAD)) {
        const due = awaited.get(head);
        if (due !== undefined) delays.push(now - due);
        awaited.delete(head);
      }
    },
    isComplete: () => awaited.size === 0,
    percentiles() {
      const sorted = delays.toSorted((left, right) => left - right);
      return { p50: sorted[sorted.length >> 1]!, p99: sorted[Math.floor(sorted.length * 0.99)]!, most: sorted.at(-1)! };
    },
  };
}

async function runPaced(load: Workload, rate: number) {
  const warmUp = Math.ceil(load.records.length * WARM_UP_SHARE);
  const perMs = (rate * load.records.length) / load.steps / 1000;
  const records = load.records.slice(0, warmUp + Math.ceil(perMs * SECONDS * 1000));
  const [ocsf, otlp, topic] = [arrivals(() => true), arrivals(hasPromptSpan), await emptyTopic()];
  const receiver = await startSpanReceiver(otlp.note);
  const producer = await openProducer(kafkaSettings.parse({ brokers: services.kafkaBrokers, topic }), QUIET);
  const messages = load.messages();
  let sent = 0;
  function sendUpTo(end: number, start?: number) {
    const batch = [];
    for (; sent < end; sent++) {
      // Counted from when a step was due, so that a producer that falls behind hides no delay.
      for (const sink of [ocsf, otlp]) sink.expect(records[sent]!, start && start + (sent - warmUp) / perMs);
      batch.push(messages.next().value!);
    }
    return producer.send(batch);
  }

  await withDatabase(async (database) => {
    const { worker, ocsfFile, until } = startJob(load, topic, database, receiver.endpoint);
    const gained = tail(ocsfFile);
    const timer = setInterval(() => {
      for (const chunk of gained()) ocsf.note(chunk);
    }, TICK_MS).unref();
    const allArrived = () => until(() => ocsf.isComplete() && otlp.isComplete(), "the steps to arrive");
    await sendUpTo(warmUp);
    await allArrived();
    for (const start = performance.now(); sent < records.length; ) {
      const due = Math.min(records.length, warmUp + Math.floor((performance.now() - start) * perMs));
      await Promise.all([sendUpTo(due, start), sleep(TICK_MS)]);
    }
    await allArrived();
    clearInterval(timer);
    await worker.stop();
    checkCounts("acs-trail", ocsfFile, records.filter(({ head }) => head).length);
    rmSync(ocsfFile);
  }).finally(() => Promise.all([receiver.close(), producer.close(), messages.return()]));
  return { ocsf: ocsf.percentiles(), otlp: otlp.percentiles() };
}
