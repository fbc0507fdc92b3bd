import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { convertLegacyHttpOptions } from "@opentelemetry/otlp-exporter-base/node-http";
import { convertLegacyOtlpGrpcOptions, createOtlpGrpcExportDelegate } from "@opentelemetry/otlp-grpc-exporter-base";
import { type OtlpAnswer, retryAfterMs } from "./otlp-answers.js";
import { acceptance, type Encoding, PROTOBUF_ENCODING, retryDelayMs, statusMessage } from "./otlp-encoding.js";

// The SDK's exporters report partial success as success, so these use the layer below them. Its option readers take
// the endpoint, headers, compression, timeout and TLS files from the OTEL_* variables.

export interface Transport {
  /** Sends one request, once. Rejects when there is no answer. */
  send(request: Buffer): Promise<OtlpAnswer>;
  close(): Promise<void>;
}

interface GrpcError extends Error {
  code?: number;
  metadata?: { get(key: string): Uint8Array[] };
}

/** The delegate tells only success or failure, so the receiver's bytes are caught on their way to the serialiser. */
function grpcChannel(options: ReturnType<typeof convertLegacyOtlpGrpcOptions>) {
  let response: Uint8Array = new Uint8Array();
  const delegate = createOtlpGrpcExportDelegate<Buffer, object>(
    options,
    {
      serializeRequest: (request) => request,
      deserializeResponse(body) {
        response = body;
        return {};
      },
    },
    "otlp_grpc_span_exporter",
    { name: "span", countItems: () => 0 },
    undefined,
    "TraceExportService",
    "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
  );
  return {
    call: (request: Buffer) =>
      new Promise<Uint8Array>((resolve, reject) =>
        delegate.export(request, ({ error }) => (error ? reject(error) : resolve(response))),
      ),
    close: () => delegate.shutdown(),
  };
}

export function grpcTransport(): Transport {
  const options = convertLegacyOtlpGrpcOptions({}, "TRACES");
  let channel = grpcChannel(options);
  return {
    async send(request) {
      try {
        return acceptance(PROTOBUF_ENCODING, await channel.call(request));
      } catch (error) {
        // A channel that has failed waits up to two minutes before it connects again. A new one connects at once.
        await channel.close();
        channel = grpcChannel(options);
        const { code, message, metadata } = error as GrpcError;
        if (typeof code !== "number") throw error;
        const [status] = metadata?.get("grpc-status-details-bin") ?? [];
        return { kind: "grpc", code, message, retryAfterMs: status && retryDelayMs(status) };
      }
    },
    close: () => channel.close(),
  };
}

const MAX_RESPONSE_BYTES = 64 * 1024;
const OTLP_CONTENT_TYPE = /^application\/(x-protobuf|json)/;

/** The SDK's HTTP transport retries by itself and hides the status and `Retry-After`, so it is not used. */
export async function httpTransport(url: string | undefined, encoding: Encoding): Promise<Transport> {
  const options = convertLegacyHttpOptions({ url }, "TRACES", "v1/traces", { "Content-Type": encoding.contentType });
  const target = new URL(options.url);
  const agent = await options.agentFactory(target.protocol);
  const compress = options.compression === "gzip";
  const headers = { ...(await options.headers()), ...(compress && { "Content-Encoding": "gzip" }) };
  for (const [name, value] of Object.entries(headers)) {
    http.validateHeaderName(name);
    http.validateHeaderValue(name, value);
  }

  const post = (body: Buffer) =>
    new Promise<IncomingMessage>((resolve, reject) => {
      const signal = AbortSignal.timeout(Math.ceil(options.timeoutMillis));
      const client = target.protocol === "https:" ? https : http;
      client.request(target, { method: "POST", agent, headers, signal }, resolve).on("error", reject).end(body);
    });

  return {
    async send(request) {
      const response = await post(compress ? await promisify(gzip)(request) : request);
      const body = await readStart(response);
      const {
        statusCode: status = 0,
        headers: { "content-type": type = "", "retry-after": retryAfter },
      } = response;
      // A login page or a web console answers 200 to anything, and stores nothing.
      const isPage = type.startsWith("text/html");
      if (status >= 200 && status < 300 && !isPage) return acceptance(encoding, body);
      const isOtlp = OTLP_CONTENT_TYPE.test(type);
      const detail = isPage ? "with a web page" : isOtlp ? statusMessage(encoding, body) : body.toString();
      const message = detail?.trim() || (response.statusMessage ?? "");
      return { kind: "http", status, message, isOtlp, retryAfterMs: retryAfterMs(retryAfter, Date.now()) };
    },
    close: async () => agent.destroy(),
  };
}

async function readStart(response: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of response) {
    chunks.push(chunk);
    length += chunk.length;
    if (length > MAX_RESPONSE_BYTES) break;
  }
  return Buffer.concat(chunks);
}
