// A worker on the inputs that would most make it grow: its peak memory, and whether its cost stays linear.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import kafkajs from "kafkajs";
import { MAX_CANONICAL_VALUES } from "../src/acs/strict-json.js";
import { MAX_RECORD_BYTES } from "../src/model/raw.js";
import { SessionBuilder } from "../src/simulate/session-builder.js";
import { scratch } from "../test/support/cli.js";
import { KEY, keyOption } from "../test/support/pipeline.js";
import { freshTopic, services } from "../test/support/services.js";
import { countIn, withDatabase } from "./database.js";
import { startJob } from "./job.js";
import { agree, STEPS, table, under } from "./measure.js";
import { startSpanReceiver } from "./span-receiver.js";
import { cpuSeconds, watchMemory } from "./usage.js";
import type { Workload } from "./workload.js";

const MANY = 10 * STEPS;
const LARGE_RECORDS = 12;
const SEND_BYTES = 900_000;
const TAKEN = "select records from ledger.head";
/** Every record is delivered, and every idle session has been closed. */
const SETTLED = `select records from ledger.head where (select count(*) from ledger.sinks where seq = batches) = 2
  and not exists (select from ledger.sessions where due_at is not null)`;

type Message = { key: string; value: string };

const drained = (session: SessionBuilder): Message[] =>
  session.records.splice(0).map((record) => ({ key: session.sessionId, value: JSON.stringify(record) }));

function* openSessions() {
  for (let seed = 0; seed < MANY; seed++) {
    const session = new SessionBuilder({ seed, key: KEY });
    session.start();
    yield* drained(session);
  }
}

/** Its handshake is recorded last, so that every step is judged again. */
function* oneSession(steps: number, payload: (index: number) => object, answer = (_index: number) => ({})) {
  const session = new SessionBuilder({ key: KEY });
  session.hello();
  const hello = drained(session);
  session.start();
  for (let index = 2; index < steps; index++) {
    session.send("steps/toolCallRequest", { tool: { name: "shell" }, ...payload(index) }, answer(index));
    yield* drained(session);
  }
  session.end();
  yield* [...drained(session), ...hello];
}

const valued = (value: unknown) => ({ arguments: { input: { value } } });
const ROOM = MAX_RECORD_BYTES - 4096;

/** Text that does not compress away, and then as many small values as a record may have. */
function largest(index: number) {
  const random = new SessionBuilder({ seed: index }).random;
  if (index % 2 === 0)
    return valued(
      random
        .hex(1 << 16)
        .repeat(128)
        .slice(0, ROOM),
    );
  const members = Array.from({ length: MAX_CANONICAL_VALUES - 100 }, (_, at) => [`member-${at}`, `a-value-${at}`]);
  return valued(Object.fromEntries(members));
}

/** A held call's input is hashed too, and a reason is compared with all of it. */
const halfHeld = (index: number) =>
  index % 4 < 2 ? {} : { result: { decision: "ask", reasoning: "A call with a value of this size needs approval." } };

const CASES: [name: string, messages: () => Iterable<Message>, sessions: number, verified: number][] = [
  [`${MANY.toLocaleString("en-US")} sessions that never end`, openSessions, MANY, 0],
  [`One session of ${MANY.toLocaleString("en-US")} steps`, () => oneSession(MANY, (index) => valued(index)), 1, 1],
  [`${LARGE_RECORDS} records of 16 MB`, () => oneSession(LARGE_RECORDS + 2, largest, halfHeld), 1, 1],
];

async function topicOf(messages: Iterable<Message>) {
  const topic = await freshTopic(6, { config: { "max.message.bytes": String(2 * MAX_RECORD_BYTES) } });
  const kafka = new kafkajs.Kafka({ brokers: services.kafkaBrokers, logLevel: kafkajs.logLevel.NOTHING });
  const producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  await producer.connect();
  let [chunk, bytes, records] = [[] as Message[], 0, 0];
  for (const message of messages) {
    chunk.push(message);
    records++;
    bytes += message.value.length;
    if (bytes < SEND_BYTES) continue;
    await producer.send({ topic, messages: chunk });
    [chunk, bytes] = [[], 0];
  }
  await producer.send({ topic, messages: chunk });
  await producer.disconnect();
  return { topic, records };
}

async function run(messages: Iterable<Message>, sessions: number, verified: number) {
  const [{ topic, records }, receiver] = [await topicOf(messages), await startSpanReceiver()];
  const config = join(scratch(), "impatient.yaml");
  writeFileSync(config, "idle_seconds: 2\ngrace_seconds: 2\n");
  const keys = [...keyOption(), "--config", config];

  return withDatabase(async (database) => {
    const { worker, ocsfFile, until } = startJob({ keys } as Workload, topic, database, receiver.endpoint);
    const memory = watchMemory(worker.pid);
    const marks: { taken: number; cpu: number }[] = [];
    for (const share of [0.1, 0.4, 0.65, 0.95]) {
      await until(async () => (await countIn(database, TAKEN)) >= share * records, "the records to be stored");
      marks.push({
        taken: await countIn(database, TAKEN),
        cpu: cpuSeconds(worker.pid) + (await database.cpuSeconds()),
      });
    }
    await until(async () => (await countIn(database, SETTLED)) === records, "the sessions to be closed");
    const { megabytes } = memory();
    await worker.stop();
    rmSync(ocsfFile);
    agree("sessions", await countIn(database, "select count(*) from ledger.sessions"), sessions);
    agree(
      "verified",
      await countIn(database, "select count(*) from ledger.sessions where verdict = 'verified'"),
      verified,
    );
    const each = (from: number) =>
      (marks[from + 1]!.cpu - marks[from]!.cpu) / (marks[from + 1]!.taken - marks[from]!.taken);
    return { megabytes, slowdown: each(2) / each(0) };
  }).finally(receiver.close);
}

export async function bounds() {
  const results = [];
  for (const [name, messages, sessions, verified] of CASES) {
    if (name.includes(process.env.BENCH_CASE ?? ""))
      results.push({ name, ...(await run(messages(), sessions, verified)) });
  }
  table("One worker, from Kafka to both sinks; one run", [
    ["Input", "Peak MB", "CPU a record, late against early"],
    ...results.map(({ name, megabytes, slowdown }) => [name, megabytes, slowdown]),
  ]);
  under("peak MB of the worker", Math.max(...results.map(({ megabytes }) => megabytes)), 512);
  under("CPU a record late in a run, against early", Math.max(...results.map(({ slowdown }) => slowdown)), 1.5);
}
