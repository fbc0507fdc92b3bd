import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import type { z } from "zod";
import type { Intake } from "../../../src/model/intake.js";
import type { Log } from "../../../src/model/log.js";
import { openProducer } from "../../../src/sources/kafka/producer.js";
import { kafkaSettings } from "../../../src/sources/kafka/settings.js";
import { startKafkaSource } from "../../../src/sources/kafka/source.js";
import { freshName, freshTopic, javaArguments, run, services, withKafkaAdmin } from "../services.js";

export type Settings = z.input<typeof kafkaSettings>;

export function recordingLog() {
  const lines = { info: [] as string[], warn: [] as string[], error: [] as string[] };
  const log: Log = {
    info: (line) => lines.info.push(line),
    warn: (line) => lines.warn.push(line),
    error: (line) => lines.error.push(line),
  };
  return { log, lines };
}

const complete = (settings: Settings) =>
  kafkaSettings.parse({ brokers: services.kafkaBrokers, group: settings.topic ?? freshName(), ...settings });

/** A source that is stopped when the test ends. Its group is named after the topic. */
export async function consume(settings: Settings, intake: Intake) {
  const { log, lines } = recordingLog();
  const source = await startKafkaSource(complete(settings), intake, log);
  onTestFinished(() => source.stop());
  return { ...source, lines };
}

export async function producerFor(settings: Settings) {
  const producer = await openProducer(complete(settings), recordingLog().log);
  onTestFinished(() => producer.close());
  return producer;
}

/** Sends each value under itself as the key. */
export async function produce(settings: Settings, values: string[]): Promise<void> {
  const producer = await producerFor(settings);
  await producer.send(values.map((value) => ({ key: value, value })));
  await producer.close();
}

export async function produceWithJava(topic: string, scenario: string): Promise<void> {
  const program = join(import.meta.dirname, "Produce.java");
  const args = ["-Dfile.encoding=UTF-8", program, services.kafkaBrokers.join(","), topic, scenario];
  await run("java", [...(await javaArguments()), ...args], { timeout: 120_000 });
}

/** Deletes the first partition's messages below `offset`, as retention would. */
export const expire = (topic: string, offset: number) =>
  withKafkaAdmin(async (admin) => {
    // kafkajs deletes records only of a topic that it has looked up.
    await admin.fetchTopicOffsets(topic);
    await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: String(offset) }] });
  });

export async function remakeTopic(topic: string, partitions: number): Promise<void> {
  await withKafkaAdmin(async (admin) => {
    await admin.deleteTopics({ topics: [topic] });
    await eventually(async () => expect(await admin.listTopics()).not.toContain(topic));
  });
  await freshTopic(partitions, { name: topic });
}

/** The numbers from `from` up to but not including `to`, as text. */
export const numbers = (from: number, to: number) => Array.from({ length: to - from }, (_, i) => String(from + i));

export const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 50 });

/** A promise that is pending until `open` is called, at the latest when the test ends. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  onTestFinished(open);
  return { opened, open };
}
