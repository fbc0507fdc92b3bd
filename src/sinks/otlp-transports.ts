import {
  type convertLegacyOtlpGrpcOptions,
  createOtlpGrpcExportDelegate,
} from "@opentelemetry/otlp-grpc-exporter-base";
import { UserError } from "../model/errors.js";
import { isSuccess } from "./http/answers.js";
import type { HttpClient } from "./http/client.js";
import type { OtlpAnswer } from "./otlp-answers.js";
import { acceptance, type Encoding, JSON_ENCODING, PROTOBUF_ENCODING, retryDelayMs } from "./otlp-encoding.js";

// The SDK's exporters report partial success as success, and its HTTP transport retries by itself and hides the
// status. So gRPC uses the layer below the exporter, and HTTP our own client.

export interface Transport {
  /** Sends one request, once. Never rejects. */
  send(request: Buffer): Promise<OtlpAnswer>;
  close(): Promise<void>;
}

export type GrpcOptions = ReturnType<typeof convertLegacyOtlpGrpcOptions>;

interface GrpcError extends Error {
  code?: number;
  metadata?: { get(key: string): Uint8Array[] };
}

/** The delegate tells only success or failure, so the receiver's bytes are caught on their way to the serialiser. */
function grpcChannel(options: GrpcOptions) {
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

export function grpcTransport(options: GrpcOptions): Transport {
  let channel = grpcChannel(options);
  return {
    async send(request) {
      try {
        const accepted = acceptance(PROTOBUF_ENCODING, await channel.call(request));
        return accepted ?? { kind: "error", message: "The answer is not an OTLP export response" };
      } catch (error) {
        // A channel that has failed waits up to two minutes before it connects again. A new one connects at once.
        await channel.close();
        channel = grpcChannel(options);
        const { code, message, metadata } = error as GrpcError;
        if (typeof code !== "number") {
          return { kind: "error", message: error instanceof UserError ? message : "The gRPC call could not be made" };
        }
        const [status] = metadata?.get("grpc-status-details-bin") ?? [];
        return { kind: "grpc", code, message, retryAfterMs: status && retryDelayMs(status) };
      }
    },
    close: () => channel.close(),
  };
}

export function httpTransport(client: HttpClient, { contentType }: Encoding): Transport {
  return {
    async send(request) {
      const answer = await client.request({ method: "POST", headers: { "content-type": contentType }, body: request });
      if (answer.kind === "error") return answer;
      const { status, body, isCut, retryAfterMs } = answer;
      const type = answer.headers["content-type"] ?? "";
      const encoding = [PROTOBUF_ENCODING, JSON_ENCODING].find((known) => type.startsWith(known.contentType));
      if (!isSuccess(status)) return { kind: "http", status, isOtlp: encoding !== undefined, retryAfterMs };
      // A login page or a web console answers 200 to anything, and stores nothing.
      const isReceiver = !isCut && (encoding !== undefined || (body.length === 0 && !type.startsWith("text/html")));
      const accepted = isReceiver ? acceptance(encoding ?? PROTOBUF_ENCODING, body) : undefined;
      return accepted ?? { kind: "http", status, isOtlp: false };
    },
    close: async () => client.close(),
  };
}
