import { rm } from "node:fs/promises";
import { startCollector } from "./collector.js";
import { startKafka } from "./kafka.js";
import { startPostgres, stopPostgres } from "./postgres.js";
import { stopDaemon } from "./process.js";

const stoppers = { kafka: stopDaemon, postgres: stopPostgres, collector: stopDaemon };

/** Kafka, PostgreSQL and the Collector. It is plain data, so that another process can stop what this one started. */
export interface ServiceSet {
  /** The variables that name the services started. */
  env: Record<string, string>;
  started: { name: keyof typeof stoppers; dir: string }[];
}

/** Starts each service that the environment does not already name, installing it first if need be. */
export async function startSet(): Promise<ServiceSet> {
  const set: ServiceSet = { env: {}, started: [] };
  const add = (name: keyof typeof stoppers, dir: string, env: Record<string, string>) => {
    set.started.push({ name, dir });
    Object.assign(set.env, env);
  };
  const results = await Promise.allSettled([
    process.env.ACS_TRAIL_TEST_KAFKA_BROKERS ||
      startKafka().then(({ dir, brokers }) => add("kafka", dir, { ACS_TRAIL_TEST_KAFKA_BROKERS: brokers.join(",") })),
    process.env.ACS_TRAIL_TEST_DATABASE_URL ||
      startPostgres().then(({ dir, url }) => add("postgres", dir, { ACS_TRAIL_TEST_DATABASE_URL: url })),
    process.env.ACS_TRAIL_TEST_OTLP_ENDPOINT ||
      startCollector().then(({ dir, endpoint, httpEndpoint, file }) =>
        add("collector", dir, {
          ACS_TRAIL_TEST_OTLP_ENDPOINT: endpoint,
          ACS_TRAIL_TEST_OTLP_HTTP_ENDPOINT: httpEndpoint,
          ACS_TRAIL_TEST_OTLP_FILE: file,
        }),
      ),
  ]);
  const failure = results.find((result) => result.status === "rejected");
  if (failure) {
    await stopSet(set);
    throw failure.reason;
  }
  return set;
}

/** Stops what `startSet` started, and deletes its data. */
export async function stopSet(set: ServiceSet): Promise<void> {
  await Promise.all(
    set.started.map(async ({ name, dir }) => {
      await stoppers[name](dir);
      await rm(dir, { recursive: true, force: true });
    }),
  );
}
