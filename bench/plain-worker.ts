// The plain build: the same checks and exports, one message and one transaction at a time.
// It borrows acs-trail's reader and mappings, so that the comparison is of the write path and the batching alone.
import { appendFileSync } from "node:fs";
import kafkajs from "kafkajs";
import pg from "pg";
import { Keyring } from "../src/audit/check/keyring.js";
import { MemoryDesk } from "../src/audit/memory-desk.js";
import { toOcsf } from "../src/map/ocsf.js";
import { toSpans } from "../src/map/spans.js";
import type { Event } from "../src/model/event.js";
import { openOtlpSink } from "../src/sinks/otlp.js";
import { KEY } from "../test/support/pipeline.js";

const { brokers, topic, databaseUrl, ocsfFile, warmUp, messages } = JSON.parse(process.argv[2]!);

const database = new pg.Client(databaseUrl);
await database.connect();
await database.query(`
  create table records (partition integer, position bigint, session_id text, body jsonb, primary key (partition, position));
  create index on records (session_id);
  create table sessions (id text primary key, head text, steps integer);
  create table offsets (partition integer primary key, next bigint)`);

const events: Event[] = [];
const desk = new MemoryDesk((event) => events.push(event));
const keyring = new Keyring({ secrets: new Map([[KEY.id, [KEY.secret]]]) });
const otlp = await openOtlpSink();
const consumer = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING }).consumer({ groupId: databaseUrl });
await consumer.subscribe({ topic, fromBeginning: true });

let [count, steps] = [0, 0];
let warm = { steps, time: 0, cpu: process.cpuUsage() };
await consumer.run({
  autoCommit: false,
  async eachMessage({ partition, message: { offset, value } }) {
    const origin = { stream: `${partition}`, position: Number(offset), sender: "kafka" };
    const [fact] = desk.take({ origin, receivedAt: Date.now(), bytes: value! }, keyring, {}).facts;
    const head = fact?.kind === "exchange" ? fact.answer?.head : undefined;
    const made = events.splice(0);
    appendFileSync(
      ocsfFile,
      made.flatMap((event) => toOcsf(event, { allowClass: 6002 }).map((ocsf) => `${JSON.stringify(ocsf)}\n`)).join(""),
    );
    const spans = made.flatMap(toSpans);
    if (spans.length > 0 && (await otlp.send(spans, undefined)).status !== "delivered") throw new Error("OTLP failed");

    await database.query("begin");
    await database.query("insert into records values ($1, $2, $3, $4)", [
      partition,
      offset,
      fact?.sessionId,
      `${value}`,
    ]);
    await database.query(
      "insert into sessions values ($1, $2, 1) on conflict (id) do update set head = $2, steps = sessions.steps + 1",
      [fact?.sessionId, head],
    );
    await database.query("insert into offsets values ($1, $2) on conflict (partition) do update set next = $2", [
      partition,
      Number(offset) + 1,
    ]);
    await database.query("commit");

    if (head) steps++;
    if (++count === warmUp) warm = { steps, time: performance.now(), cpu: process.cpuUsage() };
    if (count < warmUp + messages) return;
    const { user, system } = process.cpuUsage(warm.cpu);
    const rate = (1000 * (steps - warm.steps)) / (performance.now() - warm.time);
    console.log(JSON.stringify({ steps, rate, cpu: (user + system) / (steps - warm.steps) }));
    process.exit(0);
  },
});
