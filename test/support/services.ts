import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import kafkajs, { type Admin } from "kafkajs";
import pg from "pg";

export { installCollector, startCollector } from "../../scripts/services/collector.js";
export { default as useServices } from "../../scripts/services/global-setup.js";
export { javaArguments, startKafka } from "../../scripts/services/kafka.js";
export { startOpenSearch } from "../../scripts/services/opensearch.js";
export { startPostgres } from "../../scripts/services/postgres.js";
export { freePorts, run } from "../../scripts/services/process.js";

function variable(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set. Run npm run test:integration, or call useServices() first.`);
  return value;
}

/** The shared services. A test that stops a service starts its own, with `startKafka` and the like. */
export const services = {
  get kafkaBrokers() {
    return variable("ACS_TRAIL_TEST_KAFKA_BROKERS").split(",");
  },
  get databaseUrl() {
    return variable("ACS_TRAIL_TEST_DATABASE_URL");
  },
  /** OTLP/gRPC. */
  get otlpEndpoint() {
    return variable("ACS_TRAIL_TEST_OTLP_ENDPOINT");
  },
  /** OTLP/HTTP, without `/v1/traces`. */
  get otlpHttpEndpoint() {
    return variable("ACS_TRAIL_TEST_OTLP_HTTP_ENDPOINT");
  },
  /** Every test's spans, as lines of OTLP/JSON. The last line may be half written. */
  get otlpFile() {
    return variable("ACS_TRAIL_TEST_OTLP_FILE");
  },
};

export const freshName = () => `acs_trail_test_${randomBytes(6).toString("hex")}`;

/** Creates an empty database and returns its URL. */
export async function freshDatabase(serverUrl = services.databaseUrl): Promise<string> {
  const name = freshName();
  const client = new pg.Client(serverUrl);
  await client.connect();
  await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
  const url = new URL(serverUrl);
  url.pathname = name;
  return url.href;
}

export async function withKafkaAdmin<T>(use: (admin: Admin) => Promise<T>, brokers = services.kafkaBrokers) {
  const retry = { retries: 10, initialRetryTime: 100 };
  const admin = new kafkajs.Kafka({ brokers, retry, logLevel: kafkajs.logLevel.NOTHING }).admin();
  await admin.connect();
  return use(admin).finally(() => admin.disconnect());
}

/** Creates an empty topic and returns its name once every partition can be read. */
export async function freshTopic(
  partitions = 1,
  options: { brokers?: string[]; name?: string; replicas?: number; config?: Record<string, string> } = {},
): Promise<string> {
  const topic = options.name ?? freshName();
  const configEntries = Object.entries(options.config ?? {}).map(([name, value]) => ({ name, value }));
  await withKafkaAdmin(async (admin) => {
    // kafkajs's own wait gives up when the broker has not yet heard of the topic from the controller.
    await admin.createTopics({
      topics: [{ topic, numPartitions: partitions, replicationFactor: options.replicas, configEntries }],
      waitForLeaders: false,
    });
    for (let attempt = 1; ; attempt++) {
      try {
        return await admin.fetchTopicOffsets(topic);
      } catch (error) {
        if (attempt === 200) throw error;
        await sleep(50);
      }
    }
  }, options.brokers);
  return topic;
}
