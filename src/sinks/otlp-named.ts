import {
  createEmptyMetadata,
  createInsecureCredentials,
  createSslCredentials,
} from "@opentelemetry/otlp-grpc-exporter-base";
import type { Span } from "../map/spans.js";
import { UserError } from "../model/errors.js";
import type { OtlpSettings } from "./backend-settings.js";
import { connect, type Headers, warnIfExposed } from "./http/client.js";
import { encodingOf, otlpSink } from "./otlp.js";
import { keyValuePairs, TRACES_PATH, usualProtocol } from "./otlp-settings.js";
import { type GrpcOptions, grpcTransport, httpTransport } from "./otlp-transports.js";
import { optionalSecret, type Secret } from "./secrets.js";
import type { Sink, SinkContext } from "./sink.js";
import { readTls } from "./tls.js";

/** An OTLP sink of the configuration. It reads no OTEL_* variable, whose headers are meant for another receiver. */
export function openNamedOtlpSink(name: string, settings: OtlpSettings, { log }: SinkContext): Sink<Span> {
  const protocol = settings.protocol ?? usualProtocol(new URL(settings.url));
  const encoding = encodingOf(protocol);
  const secret = optionalSecret(settings, "headers");
  if (secret) warnIfExposed(name, settings.url, log);
  const headers = () => (secret ? readHeaders(secret) : {});
  const base = settings.url.replace(/\/+$/, "");
  const url = base.endsWith(TRACES_PATH) ? base : base + TRACES_PATH;
  const transport =
    protocol === "grpc"
      ? grpcTransport(grpcOptions(settings, headers))
      : httpTransport(connect({ ...settings, url }, headers), encoding);
  return otlpSink(name, transport, encoding, { "service.name": "acs-trail", ...settings.resource });
}

function readHeaders(secret: Secret): Headers {
  const pairs = keyValuePairs(secret().replace(/\r?\n/g, ","));
  if (pairs.length === 0) throw new UserError("The headers must be written as name=value, one a line.");
  return Object.fromEntries(pairs);
}

function grpcOptions(settings: OtlpSettings, headers: () => Headers): GrpcOptions {
  const { protocol, hostname, port } = new URL(settings.url);
  const isSecure = protocol === "https:";
  const { ca, key, cert } = readTls(settings.url, settings.tls);
  const pems = [ca, key, cert].map((pem) => (pem === undefined ? undefined : Buffer.from(pem)));

  function metadata() {
    const pairs = Object.entries(headers());
    const result = createEmptyMetadata();
    try {
      for (const [name, value] of pairs) result.set(name, value);
    } catch {
      // The library's message quotes the header.
      throw new UserError("A header holds a character that gRPC cannot carry.");
    }
    return result;
  }

  metadata();
  return {
    url: `${hostname}:${port || (isSecure ? 443 : 80)}`,
    metadata,
    credentials: () => (isSecure ? createSslCredentials(...pems) : createInsecureCredentials()),
    compression: settings.gzip ? "gzip" : "none",
    timeoutMillis: settings.timeout_seconds * 1000,
    concurrencyLimit: Number.POSITIVE_INFINITY,
  };
}
