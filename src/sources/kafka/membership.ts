import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Consumer } from "kafkajs";
import type { Log } from "../../model/log.js";
import { createClient, METADATA_MAX_AGE_MS } from "./client.js";
import { Outage } from "./problems.js";
import type { KafkaSettings } from "./settings.js";

const REJOIN_DELAY_MS = 1000;
/** Leaving and committing are courtesies: a silent broker must not hold up a shutdown for them. */
const COURTESY_TIMEOUT_MS = 3000;

/**
 * Keeps this worker in the consumer group. The kafkajs consumer is paused and fetches nothing: it heartbeats and
 * rejoins only between batches, so it could do neither while a batch waited for the ledger.
 */
export class Membership {
  private consumer: Consumer | undefined;
  private readonly leaving = new AbortController();
  private readonly outage: Outage;
  private readonly left: Promise<void>;

  constructor(
    private readonly settings: KafkaSettings,
    private readonly onAssignment: (partitions: number[]) => void,
    log: Log,
  ) {
    this.outage = new Outage(`Membership of the Kafka consumer group ${settings.group}`, settings, log);
    this.left = this.stayJoined();
  }

  /** Sets the group's offsets, which only lag monitors read. A call that fails is made good by the next. */
  async mirror(positions: Map<number, number>): Promise<void> {
    const { topic } = this.settings;
    const offsets = [...positions].map(([partition, position]) => ({ topic, partition, offset: String(position) }));
    if (this.consumer && offsets.length > 0) await tryBriefly(this.consumer.commitOffsets(offsets));
  }

  leave(): Promise<void> {
    this.leaving.abort();
    return this.left;
  }

  private async stayJoined(): Promise<void> {
    const { signal } = this.leaving;
    while (!signal.aborted) {
      try {
        await this.joinUntilLeaving();
      } catch (error) {
        this.outage.failed(error);
        this.onAssignment([]);
        await sleep(REJOIN_DELAY_MS, undefined, { signal }).catch(() => {});
      }
    }
  }

  private async joinUntilLeaving(): Promise<void> {
    const { topic, group, session_timeout_ms: sessionTimeout } = this.settings;
    const client = createClient(this.settings);
    const consumer = client.kafka.consumer({
      groupId: group,
      sessionTimeout,
      rebalanceTimeout: sessionTimeout,
      heartbeatInterval: Math.min(1000, sessionTimeout / 4),
      // How long the paused consumer sleeps between looks at the clock.
      maxWaitTimeInMs: 200,
      metadataMaxAge: METADATA_MAX_AGE_MS,
      allowAutoTopicCreation: false,
      retry: { retries: Math.max(5, this.settings.brokers.length), restartOnFailure: async () => false },
    });
    const finished = new AbortController();
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
      consumer.pause([{ topic }]);
      if (finished.signal.aborted) return;
      this.consumer = consumer;
      this.outage.ended();
      this.onAssignment(payload.memberAssignment[topic] ?? []);
    });
    const running = (async () => {
      await consumer.connect();
      await consumer.subscribe({ topics: [topic] });
      await consumer.run({ autoCommit: false });
    })();
    const failed = new Promise((_, reject) => {
      running.catch(reject);
      consumer.on(consumer.events.CRASH, ({ payload }) => reject(payload.error));
    });
    try {
      await Promise.race([failed, once(this.leaving.signal, "abort", { signal: finished.signal })]);
    } finally {
      finished.abort();
      this.consumer = undefined;
      // A join under way has to finish first, or the group would wait out the session of a member that is gone.
      await tryBriefly(running.then(() => consumer.disconnect()));
      client.destroy();
    }
  }
}

async function tryBriefly(work: Promise<unknown>): Promise<void> {
  await Promise.race([work.catch(() => {}), sleep(COURTESY_TIMEOUT_MS, undefined, { ref: false })]);
}
