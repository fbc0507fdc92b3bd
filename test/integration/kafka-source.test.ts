import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { MAX_RECORD_BYTES, type Raw } from "../../src/model/raw.js";
import { createClient } from "../../src/sources/kafka/client.js";
import { kafkaSettings } from "../../src/sources/kafka/settings.js";
import { consume, eventually, numbers, produce, producerFor, produceWithJava } from "../support/kafka/harness.js";
import { MemoryIntake } from "../support/kafka/memory-intake.js";
import { freshName, freshTopic, services, withKafkaAdmin } from "../support/services.js";

async function plainProducer(options = {}) {
  const client = createClient(kafkaSettings.parse({ brokers: services.kafkaBrokers }));
  onTestFinished(client.destroy);
  const producer = client.kafka.producer({ retry: { retries: 10 }, ...options });
  await producer.connect();
  return producer;
}

test("hands over each message with its origin, and a tombstone as no bytes", async () => {
  const topic = await freshTopic(2);
  const messages = [
    { partition: 1, key: "session", value: Buffer.from([0xff, 0x00]) },
    { partition: 1, value: null },
  ];
  await (await plainProducer()).send({ topic, messages });
  const intake = new MemoryIntake();
  const source = await consume({ topic }, intake);

  const origin = { stream: `kafka:${topic}:1`, sender: `kafka:${topic}` };
  const common = { receivedAt: expect.closeTo(Date.now(), -5.5), resendable: true };
  await eventually(() =>
    expect(intake.records).toEqual([
      { origin: { ...origin, position: 0, key: "session" }, bytes: Buffer.from([0xff, 0x00]), ...common },
      { origin: { ...origin, position: 1 }, bytes: Buffer.alloc(0), ...common },
    ]),
  );
  expect(await source.ends()).toEqual(new Map([[origin.stream, 2]]));
  await source.stop();
  await expect(source.done).resolves.toBeUndefined();
  expect([...source.lines.warn, ...source.lines.error]).toEqual([]);
});

test("reads the Java client's batches in every codec, also from the middle of one", async () => {
  const topic = await freshTopic(5);
  await produceWithJava(topic, "codecs");
  const streams = numbers(0, 5).map((partition) => `kafka:${topic}:${partition}`);
  const intake = new MemoryIntake(Object.fromEntries(streams.map((stream) => [stream, 7])));
  await consume({ topic }, intake);

  await eventually(() => expect(intake.records.length).toBe(5 * 993));
  for (const stream of streams)
    expect(intake.values(stream)).toEqual(numbers(7, 1000).map((i) => `${i}é `.repeat(200)));
});

test("expands highly compressed batches a few at a time", async () => {
  const topic = await freshTopic(4);
  await produceWithJava(topic, "compressible");
  const before = process.memoryUsage.rss();
  let [peak, bytes] = [before, 0];
  class CountingIntake extends MemoryIntake {
    protected override store(records: Raw[]) {
      for (const raw of records) bytes += raw.bytes.length;
      peak = Math.max(peak, process.memoryUsage.rss());
    }
  }
  await consume({ topic }, new CountingIntake());

  await eventually(() => expect(bytes).toBe(600 << 20));
  expect(peak - before).toBeLessThan(256 << 20);
});

test("reads a batch of 200,000 messages", async () => {
  const topic = await freshTopic();
  await produceWithJava(topic, "crowded");
  const intake = new MemoryIntake();
  await consume({ topic }, intake);

  await eventually(() => expect(intake.records.length).toBe(200_000));
});

test("passes on a message above the record limit, and the one after it", async () => {
  const topic = await freshTopic(1, { config: { "max.message.bytes": String(2 * MAX_RECORD_BYTES) } });
  const sizes = [1, MAX_RECORD_BYTES + 1, 2];
  await (await producerFor({ topic })).send(sizes.map((size) => ({ value: Buffer.alloc(size, "x") })));
  const intake = new MemoryIntake();
  await consume({ topic }, intake);

  await eventually(() => expect(intake.records.map((raw) => raw.bytes.length)).toEqual(sizes));
});

test("leaves out aborted transactions from any starting offset, and moves past them", async () => {
  const topic = await freshTopic();
  const stream = `kafka:${topic}:0`;
  await produceWithJava(topic, "transactions");
  const committed = [0, 6, 9].map((offset, i) => ({ offset, value: `committed ${i + 1}` }));

  await Promise.all(
    numbers(0, 13).map(async (start) => {
      const intake = new MemoryIntake({ [stream]: Number(start) });
      const source = await consume({ topic, group: freshName() }, intake);
      await eventually(() => expect(intake.committed(stream)).toBe(13));
      expect(intake.values()).toEqual(committed.filter(({ offset }) => offset >= Number(start)).map((c) => c.value));
      expect(await source.ends()).toEqual(new Map([[stream, 13]]));
    }),
  );
});

test("stops before an open transaction, as ends() does", async () => {
  const topic = await freshTopic();
  const stream = `kafka:${topic}:0`;
  await produce({ topic }, ["before"]);
  const transaction = await (await plainProducer({ transactionalId: topic })).transaction();
  await transaction.send({ topic, messages: [{ value: "inside" }] });
  await produce({ topic }, ["after"]);
  const intake = new MemoryIntake();
  const source = await consume({ topic }, intake);

  await eventually(() => expect(intake.values()).toEqual(["before"]));
  expect(await source.ends()).toEqual(new Map([[stream, 1]]));
  await transaction.commit();
  await eventually(() => expect(intake.committed(stream)).toBe(4));
  expect(intake.values()).toEqual(["before", "inside", "after"]);
});

test.each([
  { ledger: 40, group: 90 },
  { ledger: 40, group: 10 },
  { ledger: undefined, group: 90 },
])("resumes from the ledger's $ledger, not the group's $group, and mirrors the result", async ({ ledger, group }) => {
  const topic = await freshTopic();
  const groupOffset = () =>
    withKafkaAdmin(async (admin) => {
      const [offsets] = await admin.fetchOffsets({ groupId: topic, topics: [topic] });
      return Number(offsets?.partitions[0]?.offset);
    });
  await produce({ topic }, numbers(0, group));
  const otherLedger = new MemoryIntake();
  const earlier = await consume({ topic }, otherLedger);
  await eventually(() => expect(otherLedger.records).toHaveLength(group));
  await earlier.stop();
  expect(await groupOffset()).toBe(group);
  await produce({ topic }, numbers(group, 100));
  const intake = new MemoryIntake(ledger ? { [`kafka:${topic}:0`]: ledger } : {});
  await consume({ topic }, intake);

  await eventually(() => expect(intake.values()).toEqual(numbers(ledger ?? 0, 100)));
  await eventually(async () => expect(await groupOffset()).toBe(100));
});

test("sets few timers while idle", async () => {
  const intake = new MemoryIntake();
  await consume({ topic: await freshTopic() }, intake);
  await eventually(() => expect(intake.opened).toHaveLength(1));
  const timers = vi.spyOn(globalThis, "setTimeout");
  onTestFinished(() => timers.mockRestore());

  await sleep(1500);
  expect(timers.mock.calls.length).toBeLessThan(50);
  expect(timers.mock.calls.filter(([, delay = 0]) => delay < 0)).toEqual([]);
});
