import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, onTestFinished, test } from "vitest";
import type { Intake } from "../../src/model/intake.js";
import { StreamMemory } from "../../src/model/stream-memory.js";
import {
  consume,
  eventually,
  expire,
  gate,
  numbers,
  produce,
  producerFor,
  remakeTopic,
} from "../support/kafka/harness.js";
import { MemoryIntake } from "../support/kafka/memory-intake.js";
import { freshName, freshTopic, startKafka, withKafkaAdmin } from "../support/services.js";

const sorted = (values: string[]) => values.toSorted((a, b) => Number(a) - Number(b));

const membersOf = (group: string) =>
  withKafkaAdmin(async (admin) => (await admin.describeGroups([group])).groups[0]!.members.map((m) => m.memberId));

test.each(["a later write", "no later write"])(
  "reads again what a lost stream had not committed, with %s",
  async (kind) => {
    const topic = await freshTopic();
    const intake = new MemoryIntake();
    await consume({ topic }, intake);
    await produce({ topic }, numbers(0, 10));
    await eventually(() => expect(intake.records).toHaveLength(10));

    const commits = gate();
    intake.committing = commits.opened;
    await produce({ topic }, numbers(10, 20));
    await eventually(() => expect(intake.accepted).toBe(20));
    intake.fence(`kafka:${topic}:0`);
    commits.open();
    const total = kind === "a later write" ? 30 : 20;
    await produce({ topic }, numbers(20, total));

    await eventually(() => expect(intake.values()).toEqual(numbers(0, total)));
    expect(intake.opened).toHaveLength(2);
  },
);

test("two workers share the partitions and hand them over under load, with each message stored once", async () => {
  const topic = await freshTopic(4);
  const intake = new MemoryIntake();
  const producer = await producerFor({ topic });
  let sent = 0;
  let isSending = true;
  const sending = (async () => {
    while (isSending) {
      await producer.send(numbers(sent, sent + 20).map((value) => ({ key: value, value })));
      sent += 20;
      await sleep(5);
    }
  })();

  const first = await consume({ topic }, intake);
  await eventually(() => expect(intake.records.length).toBeGreaterThan(100));
  const second = await consume({ topic }, intake);
  await eventually(() => {
    for (const { lines } of [first, second]) expect(lines.info.at(-1)).toMatch(/worker: \d, \d\.$/);
  });
  expect((await second.ends()).size).toBe(4);
  await sleep(500);
  await first.stop();
  await eventually(() => expect(second.lines.info.at(-1)).toMatch(/worker: 0, 1, 2, 3\.$/));
  isSending = false;
  await sending;

  await eventually(() => expect(intake.records.length).toBe(sent));
  expect(sorted(intake.values())).toEqual(numbers(0, sent));
});

test.each(["open", "write"])("stays in the group while %s waits past the session timeout", async (call) => {
  const topic = await freshTopic();
  const intake = new MemoryIntake();
  const ledger = gate();
  if (call === "open") intake.available = ledger.opened;
  const source = await consume({ topic, session_timeout_ms: 2000 }, intake);
  await eventually(() => expect(source.lines.info).toHaveLength(1));
  intake.available = ledger.opened;
  await produce({ topic }, numbers(0, 10));
  const members = await membersOf(topic);
  onTestFinished(ledger.open);

  await sleep(5000);
  expect(members).toHaveLength(1);
  expect(await membersOf(topic)).toEqual(members);
  expect(intake.accepted).toBe(0);
  ledger.open();
  await eventually(() => expect(intake.values()).toEqual(numbers(0, 10)));
  expect(intake.opened).toHaveLength(1);
});

test("a worker whose write is waiting still takes part in a rebalance", async () => {
  const topic = await freshTopic(2);
  const intake = new MemoryIntake();
  const first = await consume({ topic }, intake);
  await eventually(() => expect(intake.opened).toHaveLength(2));
  const ledger = gate();
  intake.available = ledger.opened;
  await produce({ topic }, numbers(0, 100));
  const second = await consume({ topic }, intake);
  onTestFinished(ledger.open);

  await eventually(() => {
    for (const { lines } of [first, second]) expect(lines.info.at(-1)).toMatch(/worker: \d\.$/);
  });
  ledger.open();
  await eventually(() => expect(sorted(intake.values())).toEqual(numbers(0, 100)));
});

test("stop waits until what was read is durable, mirrors it and leaves the group", async () => {
  const topic = await freshTopic();
  await produce({ topic }, numbers(0, 10));
  const intake = new MemoryIntake();
  const source = await consume({ topic }, intake);
  const commits = gate();
  intake.committing = commits.opened;
  await eventually(() => expect(intake.accepted).toBe(10));

  const stopped = source.stop();
  expect(await Promise.race([stopped, sleep(1000, "waiting")])).toBe("waiting");
  commits.open();
  await stopped;
  expect(intake.records).toHaveLength(10);
  expect(await membersOf(topic)).toEqual([]);
  const [offsets] = await withKafkaAdmin((admin) => admin.fetchOffsets({ groupId: topic, topics: [topic] }));
  expect(offsets?.partitions[0]?.offset).toBe("10");
});

test("fails for good when the intake does", async () => {
  const topic = await freshTopic();
  await produce({ topic }, ["1"]);
  const refuse = () => Promise.reject(new Error("the schema is newer"));
  const writer = { committed: undefined, memory: new StreamMemory(), write: refuse, skip: refuse, flush: refuse };
  const intake: Intake = { open: async () => writer };
  const source = await consume({ topic }, intake);

  await expect(source.done).rejects.toThrow("the schema is newer");
});

test("names the offsets that expired before they were stored, and goes on", async () => {
  const topic = await freshTopic();
  const stream = `kafka:${topic}:0`;
  await produce({ topic }, numbers(0, 100));
  await expire(topic, 60);
  const [behind, fresh] = [new MemoryIntake({ [stream]: 20 }), new MemoryIntake()];
  await consume({ topic }, behind);
  const first = await consume({ topic, group: freshName() }, fresh);

  for (const intake of [behind, fresh]) await eventually(() => expect(intake.values()).toEqual(numbers(60, 100)));
  expect(behind.alarms).toMatchObject([
    { name: "offsets_expired", details: { stream, first_offset: 20, last_offset: 59 } },
  ]);
  expect([...first.lines.warn, ...fresh.alarms]).toEqual([]);
});

test("tells the loss of a partition's first messages from the expiry of messages that were stored", async () => {
  const topic = await freshTopic();
  const intake = new MemoryIntake();
  async function readUpTo(position: number) {
    const source = await consume({ topic }, intake);
    await eventually(() => expect(intake.committed(`kafka:${topic}:0`)).toBe(position));
    await source.stop();
  }
  await readUpTo(0);
  await produce({ topic }, numbers(0, 20));
  await expire(topic, 5);
  await readUpTo(20);
  await expire(topic, 20);
  await produce({ topic }, numbers(20, 30));
  await readUpTo(30);
  expect(intake.values()).toEqual(numbers(5, 30));
  expect(intake.alarms.map(({ details }) => details)).toMatchObject([{ first_offset: 0, last_offset: 4 }]);
});

test.each([
  { case: "is shorter", length: 10 },
  { case: "has grown past the ledger's position", length: 80 },
])("reads a partition again that no longer holds what was read, and $case", async ({ length }) => {
  const topic = await freshTopic();
  const stream = `kafka:${topic}:0`;
  await produce({ topic }, numbers(0, 50));
  const intake = new MemoryIntake();
  const source = await consume({ topic }, intake);
  await eventually(() => expect(intake.records).toHaveLength(50));
  await source.stop();

  // With no id to go by, a new topic looks just like one that a failover has cut short.
  intake.forget(stream, "kafka:topic-id");
  await remakeTopic(topic, 1);
  await produce({ topic }, numbers(50, 50 + length));
  await consume({ topic }, intake);
  await eventually(() => expect(intake.values()).toEqual(numbers(0, 50 + length)));
  expect(intake.alarms).toMatchObject([{ name: "partition_rewound", details: { stream, position: 50 } }]);
});

test("reads a topic that was made again as a new stream, also after a restart", async () => {
  const topic = await freshTopic();
  const successor = `kafka:${topic}:0:2`;
  await produce({ topic }, numbers(0, 50));
  const intake = new MemoryIntake();
  const source = await consume({ topic }, intake);
  await eventually(() => expect(intake.records).toHaveLength(50));

  await remakeTopic(topic, 1);
  await produce({ topic }, numbers(50, 60));
  await eventually(() => expect(intake.values(successor)).toEqual(numbers(50, 60)));
  expect(await source.ends()).toEqual(new Map([[`kafka:${topic}:0`, 10]]));

  await source.stop();
  await produce({ topic }, numbers(60, 150));
  await consume({ topic }, intake);
  await eventually(() => expect(intake.values()).toEqual(numbers(0, 150)));
  expect(intake.alarms).toMatchObject([{ name: "topic_remade" }]);
});

test("waits for a topic that does not exist, says so once, and picks up added partitions", async () => {
  const topic = freshName();
  const intake = new MemoryIntake();
  const source = await consume({ topic }, intake);
  expect(await source.ends()).toEqual(new Map());
  await sleep(2500);
  expect(await withKafkaAdmin((admin) => admin.listTopics())).not.toContain(topic);

  await freshTopic(1, { name: topic });
  await produce({ topic }, numbers(0, 10));
  await eventually(() => expect(intake.values()).toEqual(numbers(0, 10)));
  expect(source.lines.warn).toEqual([`The Kafka topic ${topic} does not exist. Waiting for it.`]);

  await withKafkaAdmin((admin) => admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] }));
  await eventually(() => expect(intake.opened).toHaveLength(2));
  await produce({ topic }, numbers(10, 50));
  await eventually(() => expect(sorted(intake.values())).toEqual(numbers(0, 50)));
  expect(intake.values(`kafka:${topic}:1`)).not.toEqual([]);
});

let ownBroker: Awaited<ReturnType<typeof startKafka>> | undefined;
afterAll(() => ownBroker?.remove());

/** For the tests that crash it. Its first group puts the groups' offsets, which have one replica, on it. */
async function brokerToCrash() {
  if (ownBroker) return ownBroker;
  ownBroker = await startKafka();
  const { brokers } = ownBroker;
  const early = await consume({ brokers, topic: await freshTopic(1, { brokers }) }, new MemoryIntake());
  await eventually(() => expect(early.lines.info.at(-1)).toMatch(/worker: 0\.$/));
  await early.stop();
  return ownBroker;
}

test("follows the leaders when one of two brokers crashes", async () => {
  const first = await brokerToCrash();
  const { brokers } = first;
  const intake = new MemoryIntake();
  const settings = { brokers, topic: freshName() };
  const second = await startKafka({ joining: first });
  onTestFinished(second.remove);
  await freshTopic(4, { brokers, name: settings.topic, replicas: 2 });
  const source = await consume(settings, intake);
  const producer = await producerFor(settings);
  const send = (from: number, to: number) => producer.send(numbers(from, to).map((value) => ({ key: value, value })));
  await send(0, 100);
  await eventually(() => expect(intake.records).toHaveLength(100));

  await second.stop();
  await send(100, 200);
  // The producer's retries can store a message twice.
  await eventually(() => expect(new Set(intake.values())).toEqual(new Set(numbers(0, 200))));
  const ends = [...(await source.ends()).values()];
  await eventually(() => expect(intake.records).toHaveLength(ends.reduce((sum, end) => sum + end)));
  expect(source.lines.warn).toEqual([expect.stringMatching(/^Reading the Kafka topic .* Retrying\.$/)]);
  expect(source.lines.info.at(-1)).toMatch(/works again/);
  expect(intake.alarms).toEqual([]);
});

test("rides out a broker crash with a warning, and stops promptly during one", async () => {
  const broker = await brokerToCrash();
  const { brokers } = broker;
  const settings = { brokers, topic: await freshTopic(2, { brokers }), session_timeout_ms: 3000 };
  const intake = new MemoryIntake();
  const source = await consume(settings, intake);
  await produce(settings, numbers(0, 100));
  await eventually(() => expect(intake.records).toHaveLength(100));

  await broker.stop();
  await eventually(() => expect(source.lines.warn.join("\n")).toMatch(/Membership .* failed: .* Retrying\./));
  await expect(source.ends()).rejects.toThrow("Cannot list the offsets");
  await broker.restart();
  await produce(settings, numbers(100, 200));
  await eventually(() => expect(sorted(intake.values())).toEqual(numbers(0, 200)));
  expect(source.lines.warn.length).toBeLessThanOrEqual(4);
  expect(source.lines.info).toContain(`Reading the Kafka topic ${settings.topic} works again.`);
  expect([...source.lines.error, ...intake.alarms]).toEqual([]);

  await broker.stop();
  expect(await Promise.race([source.stop(), sleep(10_000, "still stopping", { ref: false })])).toBeUndefined();
});
