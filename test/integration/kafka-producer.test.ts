import { expect, test } from "vitest";
import { UserError } from "../../src/model/errors.js";
import { consume, eventually, numbers, produce, producerFor, produceWithJava } from "../support/kafka/harness.js";
import { MemoryIntake } from "../support/kafka/memory-intake.js";
import { freshName, freshTopic, javaArguments, run, services } from "../support/services.js";

test("puts each key in the partition that the Java client chooses", async () => {
  const topic = await freshTopic(12);
  await produceWithJava(topic, "keys");
  await (await producerFor({ topic })).send(numbers(0, 100).map((i) => ({ key: `séssion-${i}`, value: "node" })));
  const intake = new MemoryIntake();
  await consume({ topic }, intake);

  await eventually(() => expect(intake.records).toHaveLength(200));
  const placesOf = (client: string) =>
    new Map(intake.records.filter((raw) => `${raw.bytes}` === client).map(({ origin }) => [origin.key, origin.stream]));
  expect(placesOf("node")).toEqual(placesOf("java"));
  expect(new Set(placesOf("node").values()).size).toBe(12);
});

test("splits large calls under the broker's limit, and keeps the order of calls that overlap", async () => {
  const topic = await freshTopic();
  const producer = await producerFor({ topic });
  const headers = { label: "y".repeat(500) };
  const call = (from: number, to: number) =>
    producer.send(numbers(from, to).map((i) => ({ key: "session", value: i.padEnd(1000), headers })));
  await Promise.all([call(0, 3000), call(3000, 3001), call(3001, 3001), call(3001, 5000)]);
  const intake = new MemoryIntake();
  await consume({ topic }, intake);

  await eventually(() => expect(intake.records).toHaveLength(5000));
  expect(intake.values().map((value) => value.trim())).toEqual(numbers(0, 5000));
});

test("creates a missing topic, and writes what Kafka's console consumer reads", async () => {
  const topic = freshName();
  await (await producerFor({ topic })).send([{ key: "k", value: "v", headers: { host: "laptop" } }]);

  const printed = await run("java", [
    ...(await javaArguments()),
    "org.apache.kafka.tools.consumer.ConsoleConsumer",
    ...`--bootstrap-server ${services.kafkaBrokers} --topic ${topic} --from-beginning --max-messages 1`.split(" "),
    ..."--formatter-property print.key=true --formatter-property print.headers=true".split(" "),
  ]);
  expect(printed).toContain("host:laptop\tk\tv\n");
});

test("says so in one line when a message is above the topic's limit", async () => {
  const topic = await freshTopic();
  const producer = await producerFor({ topic });

  const error = await producer.send([{ value: Buffer.alloc(2 << 20) }]).catch((error) => error);
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toMatch(/^Cannot write to Kafka at .*: a message is larger than max.message.bytes.*\.$/);
  await expect(producer.send([{ value: "would overtake" }])).rejects.toBe(error);
  await produce({ topic }, ["a new producer works"]);
});
