import kafkajs from "kafkajs";
import { UserError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import { createClient } from "./client.js";
import { explain, failFast } from "./problems.js";
import type { KafkaSettings } from "./settings.js";

export interface OutgoingMessage {
  key?: string;
  value: Buffer | string;
  headers?: Record<string, string>;
}

export interface Producer {
  /**
   * Resolves once every in-sync replica has the messages. Those of one key keep their order, also across calls.
   * A retry can store messages twice. After a failure, later calls fail too, so that none can overtake.
   */
  send(messages: OutgoingMessage[]): Promise<void>;
  /** Waits for the calls under way. */
  close(): Promise<void>;
}

export const ALL_REPLICAS = -1;
/** Under the broker's default `message.max.bytes`, which limits a partition's share of a request. */
const MAX_REQUEST_BYTES = 1_000_000;
/** Upper bounds for the lengths, offset and timestamp around a record and a header. */
const RECORD_OVERHEAD_BYTES = 32;
const HEADER_OVERHEAD_BYTES = 10;

/** The brokers create the topic at the first message, if `auto.create.topics.enable` and the ACLs allow. */
export async function openProducer(settings: KafkaSettings, log: Log): Promise<Producer> {
  const { topic } = settings;
  const client = createClient(settings);
  const producer = client.kafka.producer({
    // murmur2, as in the Java client.
    createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
    allowAutoTopicCreation: true,
    retry: { retries: 10 },
  });
  await failFast(settings, firstContact()).catch((error: unknown) => {
    client.destroy();
    throw error;
  });
  log.info(`Writing to the Kafka topic ${topic}.`);

  async function firstContact(): Promise<void> {
    await producer.connect();
    // A listener that wants SASL lets a client without it connect, and hangs up at the first real request.
    const admin = client.kafka.admin();
    await admin.connect();
    await admin.describeCluster();
    await admin.disconnect();
  }

  async function sendInOrder(messages: OutgoingMessage[]): Promise<void> {
    try {
      for (const request of requests(messages)) await producer.send({ topic, acks: ALL_REPLICAS, messages: request });
    } catch (error) {
      throw new UserError(`Cannot write to Kafka at ${settings.brokers.join(",")}: ${explain(error, settings)}.`);
    }
  }

  let last = Promise.resolve();
  return {
    send(messages) {
      last = last.then(() => sendInOrder(messages));
      return last;
    },
    async close() {
      // The failure belongs to the caller of `send`.
      await last.catch(() => {});
      client.destroy();
    },
  };
}

/** A message above the limit goes alone, for the topic may allow more than the default. */
export function* requests<Message extends OutgoingMessage>(
  messages: Message[],
  limit = MAX_REQUEST_BYTES,
): Generator<Message[]> {
  let request: Message[] = [];
  let bytes = 0;
  for (const message of messages) {
    const size = sizeOf(message);
    if (request.length > 0 && bytes + size > limit) {
      yield request;
      request = [];
      bytes = 0;
    }
    request.push(message);
    bytes += size;
  }
  if (request.length > 0) yield request;
}

export function sizeOf({ key = "", value, headers = {} }: OutgoingMessage): number {
  let bytes = RECORD_OVERHEAD_BYTES + Buffer.byteLength(key) + Buffer.byteLength(value);
  for (const header of Object.entries(headers)) bytes += HEADER_OVERHEAD_BYTES + Buffer.byteLength(header.join(""));
  return bytes;
}
