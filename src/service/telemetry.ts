import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-grpc";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { otlpTarget } from "../sinks/otlp-settings.js";

/** The worker's own spans, one for each commit. They may be dropped under load, so ACS spans never go this way. */
export function startTelemetry(): NodeSDK {
  // With no protocol named the SDK would choose HTTP, where the OTLP sink chooses gRPC.
  const traceExporter = otlpTarget(process.env).protocol === "grpc" ? new OTLPTraceExporter() : undefined;
  const sdk = new NodeSDK({
    serviceName: "acs-trail-worker",
    traceExporter,
    // The process detector would export the command line, and with it any password in --database-url.
    autoDetectResources: false,
    metricReaders: [],
    logRecordProcessors: [],
  });
  sdk.start();
  return sdk;
}
