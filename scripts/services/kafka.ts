import { randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cached } from "./cache.js";
import { freePorts, LOOPBACK, launchDaemon, run, startService, stopDaemon } from "./process.js";

const POM = join(import.meta.dirname, "kafka-pom.xml");
const COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";

export const installKafka = () =>
  cached("kafka", POM, (dir) => run("mvn", ["-B", "-q", "-f", POM, COPY_JARS, `-DoutputDirectory=${dir}`]));

/** Arguments for `java`, up to the main class or source file, that put Kafka and its tools on the class path. */
export async function javaArguments(): Promise<string[]> {
  // The optimising compiler would take a core from the code under test.
  return ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", join(await installKafka(), "*")];
}

export interface KafkaOptions {
  /** Makes this the second broker of another's cluster. */
  joining?: { clusterId: string; listeners: Record<string, string> };
  /** More listeners: each one's name and security protocol. */
  listeners?: Record<string, "SSL" | "SASL_PLAINTEXT" | "SASL_SSL">;
  properties?: Record<string, string | number | boolean>;
  /** More arguments for `kafka-storage format`, such as `--add-scram`. */
  formatArguments?: string[];
  jvmArguments?: string[];
}

/** One broker that is its own controller. `brokers` is its plaintext listener; `listeners` has the others by name. */
export async function startKafka(options: KafkaOptions = {}) {
  const java = await javaArguments();
  return startService("kafka", stopDaemon, async (dir) => {
    const protocols = { PLAINTEXT: "PLAINTEXT", CONTROLLER: "PLAINTEXT", ...options.listeners };
    const ports = Object.entries(await freePorts(...Object.keys(protocols)));
    const listeners = Object.fromEntries(ports.map(([name, port]) => [name, `${LOOPBACK}:${port}`]));
    const { joining } = options;
    if (joining) delete listeners.CONTROLLER;
    const clusterId = joining?.clusterId ?? randomBytes(16).toString("base64url");
    const urls = joinEntries(listeners, "://", ",");
    const properties = {
      "process.roles": joining ? "broker" : "broker,controller",
      "node.id": joining ? 2 : 1,
      listeners: urls,
      "advertised.listeners": urls,
      "listener.security.protocol.map": joinEntries(protocols, ":", ","),
      "controller.listener.names": "CONTROLLER",
      "controller.quorum.voters": `1@${(joining?.listeners ?? listeners).CONTROLLER}`,
      "inter.broker.listener.name": "PLAINTEXT",
      "log.dirs": join(dir, "data"),
      "offsets.topic.replication.factor": 1,
      "offsets.topic.num.partitions": 1,
      "transaction.state.log.replication.factor": 1,
      "transaction.state.log.min.isr": 1,
      "transaction.state.log.num.partitions": 1,
      "group.initial.rebalance.delay.ms": 0,
      "group.min.session.timeout.ms": 1000,
      // After a crash, the broker may register again only once its old session has expired.
      "broker.session.timeout.ms": 4000,
      "broker.heartbeat.interval.ms": 500,
      "log.cleaner.dedupe.buffer.size": 8 << 20,
      ...options.properties,
    };
    const config = join(dir, "server.properties");
    await writeFile(config, joinEntries(properties, "=", "\n"));
    const format = ["format", `--cluster-id=${clusterId}`, `--config=${config}`];
    const jvm = [...java, ...(options.jvmArguments ?? [])];
    await run("java", [...jvm, "kafka.tools.StorageTool", ...format, ...(options.formatArguments ?? [])]);
    const logTimes = "-Dorg.slf4j.simpleLogger.showDateTime=true";
    return {
      addresses: { brokers: [listeners.PLAINTEXT as string], listeners, clusterId },
      launch: () => launchDaemon(dir, "java", [...jvm, logTimes, "kafka.Kafka", config], "Kafka Server started"),
    };
  });
}

function joinEntries(object: object, inside: string, between: string): string {
  return Object.entries(object)
    .map((entry) => entry.join(inside))
    .join(between);
}
