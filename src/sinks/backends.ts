import type { z } from "zod";
import { UserError } from "../model/errors.js";
import {
  elasticsearchSettings,
  fileSettings,
  kafkaSinkSettings,
  opensearchSettings,
  otlpSettings,
  sentinelSettings,
  splunkSettings,
} from "./backend-settings.js";
import type { Sink, SinkContext } from "./sink.js";

export const backendSettings = [
  opensearchSettings,
  elasticsearchSettings,
  splunkSettings,
  sentinelSettings,
  kafkaSinkSettings,
  fileSettings,
  otlpSettings,
] as const;

export type BackendSettings = z.infer<(typeof backendSettings)[number]>;

/** Checks the settings and the files that they name, but connects to nothing: a dead backend must not stop a start. */
export async function openBackend(name: string, settings: BackendSettings, context: SinkContext): Promise<Sink> {
  try {
    return await open(name, settings, context);
  } catch (error) {
    throw error instanceof UserError ? new UserError(`sinks.${name}: ${error.message}`) : error;
  }
}

// Each client is loaded only when it is used, to keep start-up short.
async function open(name: string, settings: BackendSettings, context: SinkContext): Promise<Sink> {
  switch (settings.type) {
    case "opensearch":
    case "elasticsearch":
      return (await import("./search/sink.js")).openSearchSink(name, settings, context);
    case "splunk":
      return (await import("./splunk/sink.js")).openSplunkSink(name, settings, context);
    case "sentinel":
      return (await import("./sentinel/sink.js")).openSentinelSink(name, settings, context);
    case "kafka":
      return (await import("./kafka.js")).openKafkaSink(name, settings, context);
    case "file":
      return (await import("./rotating-file.js")).openFileSink(name, settings, context);
    case "otlp":
      return (await import("./otlp-named.js")).openNamedOtlpSink(name, settings, context);
  }
}
