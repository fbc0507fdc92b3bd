import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { cached } from "./cache.js";
import { freePorts, LOOPBACK, launchDaemon, run, startService, stopDaemon } from "./process.js";

const MANIFEST = join(import.meta.dirname, "collector-builder.yaml");
const BUILDER = "go.opentelemetry.io/collector/cmd/builder@v0.165.0";

/** Returns the path of the Collector's binary. */
export async function buildCollector(name: string, manifest: string): Promise<string> {
  const build = (cwd: string) => run("nice", ["go", "run", BUILDER, "--config", manifest], { cwd });
  return join(await cached(name, manifest, build), "otelcol");
}

export const installCollector = () => buildCollector("collector", MANIFEST);

/** Appends each export request that it receives to `file`, as a line of OTLP/JSON, within 100 ms. */
export async function startCollector() {
  const binary = await installCollector();
  return startService("collector", stopDaemon, async (dir) => {
    const ports = await freePorts("grpc", "http");
    const [grpc, http] = [`${LOOPBACK}:${ports.grpc}`, `${LOOPBACK}:${ports.http}`];
    const file = join(dir, "traces.jsonl");
    const config = join(dir, "collector.yaml");
    await writeFile(
      config,
      stringify({
        receivers: { otlp: { protocols: { grpc: { endpoint: grpc }, http: { endpoint: http } } } },
        exporters: { file: { path: file, append: true, flush_interval: "100ms" } },
        service: {
          // Its own metrics would take a fixed port.
          telemetry: { metrics: { level: "none" } },
          pipelines: { traces: { receivers: ["otlp"], exporters: ["file"] } },
        },
      }),
    );
    return {
      addresses: { endpoint: `http://${grpc}`, httpEndpoint: `http://${http}`, file },
      launch: () => launchDaemon(dir, binary, ["--config", config], "Everything is ready"),
    };
  });
}
