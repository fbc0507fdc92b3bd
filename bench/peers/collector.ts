// The OpenTelemetry Collector, mapping each step to its two OCSF events. It checks and stores nothing.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { buildCollector } from "../../scripts/services/collector.js";
import { eventually, scratch } from "../../test/support/cli.js";
import { freshName, services } from "../../test/support/services.js";
import { checkCounts, checkSameEvents, eventMark, type Sample } from "../events.js";
import { LONGEST_RUN_MS } from "../job.js";
import { occurrences, tail } from "../tail.js";
import { cpuSeconds, kafkaPid, microsecondsEach, watchMemory } from "../usage.js";
import type { Workload } from "../workload.js";
import { logStatements } from "./ottl.js";

const MANIFEST = join(import.meta.dirname, "collector-builder.yaml");
/** It trades memory for fewer garbage collections. */
const GO_RUNTIME = { GOGC: "400" };

export async function collectorFromKafka(load: Workload, ours?: Sample) {
  const kafka = {
    brokers: services.kafkaBrokers,
    logs: { topics: [await load.topic()], encoding: "json" },
    group_id: freshName(),
    initial_offset: "earliest",
    max_fetch_size: 16 << 20,
    max_partition_fetch_size: 2 << 20,
    partition_processing: { independent: true, max_prefetch: { batches: 2 } },
  };
  const before = cpuSeconds(kafkaPid());
  // Each partition is mapped on a goroutine of its own. Batching first would put them all on one.
  const run = await runCollector({ kafka }, ["transform", "batch"], load, ours);
  return { ...run, kafka: microsecondsEach(cpuSeconds(kafkaPid()) - before, load.steps) };
}

export function collectorFromFile(load: Workload, ours?: Sample) {
  const file_log = {
    include: [load.file],
    start_at: "beginning",
    include_file_name: false,
    poll_interval: "10ms",
    initial_buffer_size: "1MiB",
    max_log_size: "4MiB",
    operators: [{ type: "json_parser", parse_to: "body" }],
  };
  // One goroutine reads and parses the file. Batching first puts the mapping on a second.
  return runCollector({ file_log }, ["batch", "transform"], load, ours);
}

/** Timed from the start of the process until its file has every event. */
async function runCollector(receivers: object, processors: string[], { steps }: Workload, ours?: Sample) {
  const [binary, folder] = [await buildCollector("peer-collector", MANIFEST), scratch()];
  const [config, output, log] = ["config.yaml", "output", "log"].map((name) => join(folder, name));
  const settings = {
    receivers,
    processors: {
      batch: { send_batch_size: 200, timeout: "20ms" },
      transform: { error_mode: "propagate", log_statements: logStatements() },
    },
    // Its cheapest format: the events' lines lie unescaped between the bytes of OTLP protobuf.
    exporters: { file: { path: output, format: "proto", flush_interval: "50ms" } },
    service: {
      telemetry: { metrics: { level: "none" }, logs: { level: "warn" } },
      pipelines: { logs: { receivers: Object.keys(receivers), processors, exporters: ["file"] } },
    },
  };
  writeFileSync(config, stringify(settings, { lineWidth: 0 }));

  const [errors, started] = [openSync(log, "w"), performance.now()];
  const child = spawn(binary, ["--config", config], { env: GO_RUNTIME, stdio: ["ignore", errors, errors] });
  const [exited, memory, gained] = [once(child, "exit"), watchMemory(child.pid!), tail(output)];
  let decisions = 0;
  const isDone = () => {
    const printed = readFileSync(log, "utf8");
    if (child.exitCode !== null || /\terror\t/.test(printed))
      throw new Error(`The Collector: ${printed.slice(0, 4000)}`);
    decisions += occurrences(gained(), eventMark("decision"));
    return decisions >= steps;
  };
  const run = await eventually(isDone, "the Collector's events", LONGEST_RUN_MS, 50)
    .then(() => ({
      rate: (1000 * steps) / (performance.now() - started),
      cpu: microsecondsEach(cpuSeconds(child.pid!), steps),
      megabytes: memory().megabytes,
    }))
    .finally(() => {
      child.kill();
      closeSync(errors);
      return exited;
    });
  checkCounts("the Collector", output, steps);
  if (ours) await checkSameEvents("Collector", output, ours);
  rmSync(output);
  return run;
}
