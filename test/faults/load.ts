import { setTimeout as sleep } from "node:timers/promises";
import { INCIDENT_NAMES, type SimulatedLine, simulate } from "../../src/simulate/traffic.js";
import { kafkaSettings } from "../../src/sources/kafka/settings.js";
import { SingleAttempts } from "../../src/sources/kafka/single-attempts.js";
import { eventually } from "../support/cli.js";
import { KEY } from "../support/ledger.js";

const LINES_AT_ONCE = 8;
const SEND_EVERY_MS = 200;
const REQUEST_BYTES = 1_000_000;

/** Every incident, beside some plain sessions, with the agents' own reports of failures. */
function wave(seed: string): SimulatedLine[] {
  const sessions = INCIDENT_NAMES.length + 6;
  return [...simulate({ seed, key: KEY, sessions, steps: sessions * 20, plant: INCIDENT_NAMES, failureRate: 0.05 })];
}

/** A producer that sends again whatever was not acknowledged, so that Kafka may hold a line twice. */
export function producerTo(brokers: string[], topic: string) {
  const producer = new SingleAttempts(kafkaSettings.parse({ brokers, topic }));
  return {
    async send(lines: SimulatedLine[], isKeyed = true) {
      const messages = lines.map(({ sessionId, text }) => ({ key: isKeyed ? sessionId : undefined, value: text }));
      const isSent = () =>
        producer.send(messages, REQUEST_BYTES).then(
          () => true,
          () => false,
        );
      await eventually(isSent, "Kafka to take the load", 240_000, 500);
    },
    close: () => producer.close(),
  };
}

/** Sends waves of sessions at a steady rate, until it is stopped. */
export class Load {
  readonly sent: SimulatedLine[] = [];
  isKeyed = true;
  #isStopping = false;
  readonly #done: Promise<void>;

  constructor(brokers: string[], topic: string, seed: string) {
    this.#done = this.#run(brokers, topic, seed);
    this.#done.catch(() => {});
  }

  /** Sends the rest of the wave at once. */
  stop(): Promise<void> {
    this.#isStopping = true;
    return this.#done;
  }

  async #run(brokers: string[], topic: string, seed: string): Promise<void> {
    for (let number = 0; !this.#isStopping; number++) {
      for (const lines = wave(`${seed}:${number}`); lines.length > 0; ) {
        // A new producer for each second's lines learns of added partitions.
        const producer = producerTo(brokers, topic);
        for (let round = 0; round < 1000 / SEND_EVERY_MS && lines.length > 0; round++) {
          const some = lines.splice(0, this.#isStopping ? lines.length : LINES_AT_ONCE);
          await producer.send(some, this.isKeyed);
          this.sent.push(...some);
          await sleep(SEND_EVERY_MS);
        }
        producer.close();
      }
    }
  }
}
