// Each way into the ledger, on a few steps and on many, until Postgres has committed them all.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { toSpans } from "../src/map/spans.js";
import { PRODUCT } from "../src/map/tables.js";
import { simulate } from "../src/simulate/traffic.js";
import { type Encoding, JSON_ENCODING, PROTOBUF_ENCODING } from "../src/sinks/otlp-encoding.js";
import { eventually, scratch } from "../test/support/cli.js";
import { serve } from "../test/support/http.js";
import { KEY, keyOption, produce } from "../test/support/pipeline.js";
import { freshName, services } from "../test/support/services.js";
import { countIn, withDatabase } from "./database.js";
import { LONGEST_RUN_MS, ledgerOptions } from "./job.js";
import { agree, compare, inTurns, STEPS, timed } from "./measure.js";
import { cpuSeconds, microsecondsEach, watchMemory } from "./usage.js";
import { emptyTopic, eventsOf, FAILURE_RATE } from "./workload.js";

const VERIFIED = "select sum(steps) from ledger.sessions where verdict = 'verified'";
/** Spans carry no signature, so their sessions cannot verify. */
const DECIDED = "select count(*) from acs.steps where decision is not null";
/** The default of OpenTelemetry's SDKs. */
const SPANS_PER_EXPORT = 512;

function inputOf(steps: number, format: "native" | "transcript") {
  const sessions = Math.ceil(steps / 100);
  // In a transcript a failure leaves a request unanswered, and its session would not verify.
  const failureRate = format === "native" ? FAILURE_RATE : 0;
  const options = { steps, sessions, format, seed: "sources", key: KEY, failureRate };
  const lines = Array.from(simulate(options), ({ text }) => text);
  const file = join(scratch(), "guardian.jsonl");
  writeFileSync(file, `${lines.join("\n")}\n`);
  return { steps, lines, file };
}
type Input = ReturnType<typeof inputOf> & { exports?: Buffer[]; contentType?: string };

/** Our own spans of the traffic under another scope's name, since a worker passes over its own. */
function asTraces(input: Input, encoding: Encoding): Input {
  const spans = eventsOf(input.lines).flatMap(toSpans);
  const exports: Buffer[] = [];
  for (let start = 0; start < spans.length; start += SPANS_PER_EXPORT) {
    const request = encoding.request(spans.slice(start, start + SPANS_PER_EXPORT), {}).toString("latin1");
    exports.push(Buffer.from(request.replace(PRODUCT.name, PRODUCT.name.toUpperCase()), "latin1"));
  }
  // A wrapped MCP step has no span.
  const steps = spans.filter(({ events }) => events.some(({ name }) => name === "acs.decision")).length;
  return { ...input, steps, exports, contentType: encoding.contentType };
}

interface Way {
  format?: "transcript";
  /** The traffic goes as spans, in export requests of this type. */
  traces?: Encoding;
  /** Of the large input's steps. */
  share?: number;
  /** The worker's options. It is running before the time starts. */
  prepare?(): Promise<{ args: string[]; place: string }>;
  send(input: Input, to: { worker: Awaited<ReturnType<typeof serve>>; token: string; place: string }): Promise<unknown>;
}

const posting = (perBody: number, senders: number): Way["send"] => {
  return ({ lines, exports, contentType }, { worker, token }) => {
    const route = contentType ? ([{ "content-type": contentType }, "/v1/traces"] as const) : [];
    let next = 0;
    const sender = async () => {
      while (next < (exports ?? lines).length) {
        next += perBody;
        const body = exports?.[next - perBody] ?? lines.slice(next - perBody, next).join("\n");
        const answer = await worker.post(token, body, ...route);
        if (!answer.ok) throw new Error(`The intake answered ${answer.status}: ${await answer.text()}`);
        await answer.arrayBuffer();
      }
    };
    return Promise.all(Array.from({ length: senders }, sender));
  };
};

const kafkaOptions = (topic: string) => ["--kafka-brokers", services.kafkaBrokers.join(), "--kafka-topic", topic];

async function topic() {
  const place = await emptyTopic();
  return { place, args: [...kafkaOptions(place), "--kafka-group", freshName()] };
}

const ship = (file: string, args: string[], env = {}) =>
  timed(["ship", file, "--once", "--data-dir", scratch(), ...args], { env });

const throughKafka: Way = { prepare: topic, send: ({ file }, { place }) => ship(file, kafkaOptions(place)) };

const WAYS: Record<string, Way> = {
  "Kafka, as it is produced": {
    prepare: topic,
    send: ({ lines }, { place }) =>
      produce(
        place,
        lines.map((value) => ({ key: /"session_id":"([^"]+)"/.exec(value)![1], value })),
      ),
  },
  "`ship` to Kafka": throughKafka,
  "`ship` to Kafka, a transcript": { ...throughKafka, format: "transcript" },
  "`ship` to a worker": {
    send: ({ file }, { worker, token }) => ship(file, ["--to", worker.url], { ACS_TRAIL_SHIP_TOKEN: token }),
  },
  "`serve --follow`": {
    async prepare() {
      const place = scratch();
      return { place, args: ["--follow", place] };
    },
    send: async ({ lines }, { place }) => writeFileSync(join(place, "guardian.jsonl"), `${lines.join("\n")}\n`),
  },
  "HTTP, 4 senders of 500 records": { send: posting(500, 4) },
  "OTLP, 4 senders of 512 spans, protobuf": { send: posting(1, 4), traces: PROTOBUF_ENCODING },
  "OTLP, 4 senders of 512 spans, JSON": { send: posting(1, 4), traces: JSON_ENCODING },
  "HTTP, 64 senders of 1 record": { send: posting(1, 64), share: 0.2 },
};

function run(way: Way, input: Input) {
  return withDatabase(async (database) => {
    const ledger = [...ledgerOptions(database.url, scratch()), ...keyOption()];
    const { args = [], place = "" } = (await way.prepare?.()) ?? {};
    const worker = await serve([...ledger, ...args, "--port", "0"], JSON.parse(process.env.BENCH_WORKER_ENV ?? "{}"));
    try {
      const token = (await timed(["tokens", "create", "bench", ...ledger])).stdout.trim();
      const [memory, cpuBefore, started] = [watchMemory(worker.pid), cpuSeconds(worker.pid), performance.now()];
      await way.send(input, { worker, token, place });
      const records = (input.exports ?? input.lines).length;
      const isStored = async () => (await countIn(database, "select records from ledger.head")) >= records;
      await eventually(isStored, "the records to be stored", LONGEST_RUN_MS, 25);
      const rate = (1000 * input.steps) / (performance.now() - started);
      const cpu = microsecondsEach(cpuSeconds(worker.pid) - cpuBefore, input.steps);
      agree("stored steps", await countIn(database, way.traces ? DECIDED : VERIFIED), input.steps);
      return { rate, cpu, megabytes: memory().megabytes };
    } finally {
      await worker.stop();
    }
  });
}

export async function sources() {
  const steps = Math.ceil(STEPS * 0.3);
  const ways = Object.entries(WAYS).filter(([name]) => name.includes(process.env.BENCH_CASE ?? ""));
  const contestants = ways.map(([name, way]) => {
    const [small, large] = [20, Math.ceil(steps * (way.share ?? 1))]
      .map((size): Input => inputOf(size, way.format ?? "native"))
      .map((input) => (way.traces ? asTraces(input, way.traces) : input));
    return [name, async () => ({ start: small.steps / (await run(way, small)).rate, ...(await run(way, large)) })];
  });
  compare(
    `Into a worker that has just started and has no sink, 20 steps and ${steps}; the sender's time included`,
    await inTurns<string, object>(Object.fromEntries(contestants)),
    { start: "20 steps, s", rate: "Steps/s", cpu: "Worker's CPU, µs/step", megabytes: "Peak MB" },
  );
}
