import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import { createClient } from "./client.js";
import { explain, failFast, isMissingTopic } from "./problems.js";
import { type OutgoingMessage, requests } from "./requests.js";
import type { KafkaSettings } from "./settings.js";
import { SingleAttempts } from "./single-attempts.js";

export interface Producer {
  /**
   * Resolves once every in-sync replica has the messages. Those of one key keep their order, also across calls.
   * A retry can store messages twice. After a failure, later calls fail too, so that none can overtake.
   */
  send(messages: OutgoingMessage[]): Promise<void>;
  /** Waits for the calls under way. */
  close(): Promise<void>;
}

/** Under the broker's default `message.max.bytes`, which limits a partition's share of a request. */
const MAX_REQUEST_BYTES = 1_000_000;
const MAX_RETRIES = 10;
/** Time enough for the brokers to create it, if they will. */
const MAX_RETRIES_FOR_TOPIC = 6;

/** The brokers create the topic at the first message, if `auto.create.topics.enable` and the ACLs allow. */
export async function openProducer(settings: KafkaSettings, log: Log): Promise<Producer> {
  const client = createClient(settings);
  // A listener that wants SASL lets a client without it connect, and hangs up at the first real request.
  const admin = client.kafka.admin();
  await failFast(
    settings,
    admin.connect().then(() => admin.describeCluster()),
  ).finally(() => client.destroy());
  log.info(`Writing to the Kafka topic ${settings.topic}.`);
  const producer = new SingleAttempts(settings);

  async function sendWhole(request: OutgoingMessage[], retries = 0): Promise<void> {
    try {
      await producer.send(request, MAX_REQUEST_BYTES);
    } catch (error) {
      if (retries >= (isMissingTopic(error) ? MAX_RETRIES_FOR_TOPIC : MAX_RETRIES) || !isPassing(error)) throw error;
      await sleep(Math.min(100 * 2 ** retries, 5000));
      await sendWhole(request, retries + 1);
    }
  }

  async function sendInOrder(messages: OutgoingMessage[]): Promise<void> {
    try {
      for (const request of requests(messages, MAX_REQUEST_BYTES)) await sendWhole(request);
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
      producer.close();
    },
  };
}

/** kafkajs wraps an error that it would have retried. */
const isPassing = (error: unknown): boolean =>
  error instanceof Error && (("retriable" in error && error.retriable === true) || isPassing(error.cause));
