import type { Intake, LiveSource } from "../../model/intake.js";
import type { Log } from "../../model/log.js";
import { streamName } from "./claim.js";
import { Claims } from "./claims.js";
import { Membership } from "./membership.js";
import { explain, failFast, isMissingTopic, Outage } from "./problems.js";
import { Reader } from "./reader.js";
import type { KafkaSettings } from "./settings.js";
import { Topic } from "./topic.js";

const UPKEEP_INTERVAL_MS = 2000;

/**
 * Reads the topic as a member of its consumer group, from the positions that the ledger holds.
 * Rejects with a `UserError` if Kafka cannot be used now. Later outages are logged and waited out.
 */
export async function startKafkaSource(settings: KafkaSettings, intake: Intake, log: Log): Promise<LiveSource> {
  const topic = new Topic(settings);
  await failFast(settings, topic.checkAccess()).catch((error: unknown) => {
    topic.close();
    throw error;
  });

  let finish: { resolve(): void; reject(error: unknown): void };
  const done = new Promise<void>((resolve, reject) => {
    finish = { resolve, reject };
  });
  // The source can fail before its caller has looked at `done`.
  done.catch(() => {});

  const claims: Claims = new Claims(settings.topic, intake, log, {
    opened: () => reader.wake(),
    failed(error) {
      finish.reject(error);
      void stop();
    },
  });
  const reader = new Reader(topic, claims, new Outage(`Reading the Kafka topic ${settings.topic}`, settings, log));
  const membership = new Membership(settings, (partitions) => claims.assign(partitions), log);

  function mirror(): Promise<void> {
    const positions = new Map<number, number>();
    for (const { partition, committed } of claims.held)
      if (committed !== undefined) positions.set(partition, committed);
    return membership.mirror(positions);
  }

  const upkeep = setInterval(() => {
    claims.watchQuiet();
    reader.wake();
    void mirror();
  }, UPKEEP_INTERVAL_MS);

  let stopping: Promise<void> | undefined;
  function stop(): Promise<void> {
    stopping ??= (async () => {
      clearInterval(upkeep);
      reader.stop();
      topic.close();
      // The group is left last, so that the next owner starts after what was read here.
      await claims.close();
      await mirror();
      await membership.leave();
      finish.resolve();
    })();
    return stopping;
  }

  async function ends(): Promise<Map<string, number>> {
    const ranges = await topic.ranges().catch((error: unknown) => {
      if (isMissingTopic(error)) return [];
      throw new Error(`Cannot list the offsets of the Kafka topic ${settings.topic}: ${explain(error, settings)}.`);
    });
    return new Map(
      [...ranges]
        .filter(([, { start, end }]) => start < end)
        .map(([partition, { end }]) => [streamName(settings.topic, partition), end]),
    );
  }

  void reader.run();
  return { ends, done, stop };
}
