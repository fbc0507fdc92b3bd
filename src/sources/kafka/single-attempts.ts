import { setTimeout as sleep } from "node:timers/promises";
import kafkajs, { type ICustomPartitioner, type Producer } from "kafkajs";
import { type Client, createClient } from "./client.js";
import { errorType } from "./problems.js";
import { type OutgoingMessage, requests } from "./requests.js";
import type { KafkaSettings } from "./settings.js";

const ALL_REPLICAS = -1;

/** A topic that the brokers create for its first message takes a moment to appear. */
const NEW_TOPIC = /UNKNOWN_TOPIC_OR_PARTITION|LEADER_NOT_AVAILABLE|NOT_LEADER/;
const NEW_TOPIC_LOOKS = 10;
const NEW_TOPIC_PAUSE_MS = 300;

export interface LineMessage extends OutgoingMessage {
  value: Buffer;
  /** Goes to the partition of the message before it, even if partitions have been added since. */
  followsLast?: boolean;
}

/**
 * A producer that leaves retrying to its caller. kafkajs's own retry skips the brokers that have answered, and so
 * loses the messages of a partition whose leader has just moved to one of those.
 */
export class SingleAttempts {
  #connection: { client: Client; producer: Producer } | undefined;
  #hasSent = false;
  #isClosed = false;

  constructor(private readonly settings: KafkaSettings) {}

  /** Resolves once every in-sync replica has the messages. After a failure, the next call connects afresh. */
  async send(messages: OutgoingMessage[], requestBytes: number): Promise<void> {
    for (let looks = 1; ; looks++) {
      try {
        return await this.#attempt(messages, requestBytes);
      } catch (error) {
        this.#disconnect();
        if (this.#hasSent || looks === NEW_TOPIC_LOOKS || !NEW_TOPIC.test(errorType(error) ?? "")) throw error;
        await sleep(NEW_TOPIC_PAUSE_MS);
      }
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#disconnect();
  }

  async #attempt(messages: OutgoingMessage[], requestBytes: number): Promise<void> {
    const { topic } = this.settings;
    const producer = this.#connection?.producer ?? (await this.#connect());
    for (const request of requests(messages, requestBytes)) {
      await producer.send({ topic, acks: ALL_REPLICAS, messages: request });
    }
    this.#hasSent = true;
  }

  async #connect(): Promise<Producer> {
    if (this.#isClosed) throw new Error("the producer is closed");
    const client = createClient(this.settings);
    const producer = client.kafka.producer({ createPartitioner, allowAutoTopicCreation: true, retry: { retries: 0 } });
    this.#connection = { client, producer };
    await producer.connect();
    return producer;
  }

  #disconnect(): void {
    this.#connection?.client.destroy();
    this.#connection = undefined;
  }
}

const createPartitioner: ICustomPartitioner = () => {
  // murmur2, as in the Java client.
  const byKey = kafkajs.Partitioners.DefaultPartitioner();
  let last = 0;
  return (placing) => {
    if (!(placing.message as LineMessage).followsLast) last = byKey(placing);
    return last;
  };
};
