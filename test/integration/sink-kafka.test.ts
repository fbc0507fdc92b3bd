import kafkajs from "kafkajs";
import { expect, onTestFinished, test } from "vitest";
import { kafkaSettings } from "../../src/sources/kafka/settings.js";
import { DELIVERED, fullLoad, itemsOf, openSink, secretFile, steps } from "../support/backends/sinks.js";
import { eventually } from "../support/cli.js";
import { freePorts, freshName, freshTopic, services } from "../support/services.js";

const open = (settings: object, source = {}) =>
  openSink(
    { type: "kafka", ...settings },
    { kafka: kafkaSettings.parse({ brokers: services.kafkaBrokers, ...source }) },
  );

async function read(topic: string, count: number) {
  const kafka = new kafkajs.Kafka({ brokers: services.kafkaBrokers, logLevel: kafkajs.logLevel.NOTHING });
  const consumer = kafka.consumer({ groupId: freshName(), maxWaitTimeInMs: 100 });
  onTestFinished(() => consumer.disconnect());
  const messages: { partition: number; key: string; event: any }[] = [];
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({
    async eachMessage({ partition, message }) {
      messages.push({ partition, key: String(message.key), event: JSON.parse(String(message.value)) });
    },
  });
  await eventually(() => messages.length >= count, `${count} messages`);
  return messages;
}

test("a full load arrives keyed by session, in each session's order", async () => {
  const topic = await freshTopic(3);
  const sink = await open({ topic });
  const items = fullLoad(
    sink,
    steps(2000, "").map((event, at) => ({ ...event, sessionId: `s${at % 7}` })),
  );
  expect(await sink.probe()).toBeUndefined();
  expect(await sink.send(items, undefined)).toEqual(DELIVERED);
  const messages = await read(topic, items.length);
  expect(messages).toHaveLength(items.length);
  for (let session = 0; session < 7; session++) {
    const own = messages.filter(({ key }) => key === `s${session}`);
    expect(new Set(own.map(({ partition }) => partition)).size).toBe(1);
    expect(own.map(({ event }) => Number(event.unmapped.acs.request_id))).toEqual(
      [...items.keys()].filter((at) => at % 7 === session),
    );
  }
});

test("a message above the topic's limit is refused, and the next one is delivered", async () => {
  const sink = await open({ topic: await freshTopic(1, { config: { "max.message.bytes": "5000" } }) });
  expect((await sink.send(itemsOf(sink, steps(1, "x".repeat(5000))), undefined)).status).toBe("refused");
  expect(await sink.send(itemsOf(sink, steps(1)), undefined)).toEqual(DELIVERED);
});

test("an outage is retried, and a login that the broker does not take holds the data", async () => {
  const topic = await freshTopic();
  const down = await open({ topic, brokers: [`127.0.0.1:${(await freePorts("port")).port}`] });
  expect((await down.send(itemsOf(down, steps(1)), undefined)).status).toBe("retry");
  const sink = await open({
    topic,
    sasl: { mechanism: "plain", username: "me", password_file: secretFile("swordfish") },
  });
  const result = await sink.send(itemsOf(sink, steps(1)), undefined);
  expect(result.status).toBe("hold");
  expect(JSON.stringify(result)).not.toContain("swordfish");
});

test("brokers of its own get none of the worker's credentials", async () => {
  const source = { sasl: { mechanism: "plain", username: "me", password: "swordfish" } };
  const topic = await freshTopic();
  expect(await (await open({ topic }, source)).probe()).toMatch(/SASL|sasl/);
  expect(await (await open({ topic, brokers: services.kafkaBrokers }, source)).probe()).toBeUndefined();
});

test("the probe names a missing topic, and the worker's own topic is refused", async () => {
  expect(await (await open({ topic: freshName() })).probe()).toContain("does not exist");
  await expect(open({ topic: "acs.decisions" })).rejects.toThrow("The worker reads the topic acs.decisions");
});
