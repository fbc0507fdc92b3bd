import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { convertLegacyHttpOptions } from "@opentelemetry/otlp-exporter-base/node-http";
import { convertLegacyOtlpGrpcOptions } from "@opentelemetry/otlp-grpc-exporter-base";
import { type Span, toSpans } from "../map/spans.js";
import { reasonOf, UserError } from "../model/errors.js";
import { checked, HttpClient } from "./http/client.js";
import { sortAnswer } from "./otlp-answers.js";
import { type Encoding, JSON_ENCODING, PROTOBUF_ENCODING, sizeOf } from "./otlp-encoding.js";
import { type Environment, exporterVariable, otlpResource, otlpTarget, type Protocol } from "./otlp-settings.js";
import { grpcTransport, httpTransport, type Transport } from "./otlp-transports.js";
import type { Sink } from "./sink.js";

/** Receivers commonly stop at 4 MiB. The rest is room for the resource. */
const LIMITS = { items: 2048, bytes: 3.5 * 1024 * 1024 };

export const encodingOf = (protocol: Protocol): Encoding =>
  protocol === "http/json" ? JSON_ENCODING : PROTOBUF_ENCODING;

export function otlpSink(
  name: string,
  transport: Transport,
  encoding: Encoding,
  resource: Record<string, string>,
): Sink<Span> {
  const send = async (spans: Span[]) =>
    sortAnswer(await transport.send(encoding.request(spans, resource)), spans.length);
  return {
    name,
    limits: LIMITS,
    encode: (event) => toSpans(event),
    sizeOf: (span) => sizeOf(span, encoding),
    send,
    async probe() {
      const result = await send([]);
      return result.status === "delivered" ? undefined : result.reason;
    },
    close: () => transport.close(),
  };
}

/** Exports spans to the receiver that the OTEL_* variables name. Connects on the first `send`. */
export async function openOtlpSink(): Promise<Sink<Span>> {
  const { env } = process;
  const { protocol, url } = otlpTarget(env);
  checkTlsFiles(env);
  const encoding = encodingOf(protocol);
  try {
    const transport =
      protocol === "grpc"
        ? grpcTransport(convertLegacyOtlpGrpcOptions({}, "TRACES"))
        : httpTransport(await clientFromVariables(url), encoding);
    return otlpSink("otlp", transport, encoding, otlpResource(env));
  } catch {
    // All else has been checked, and the library's message quotes the header.
    throw new UserError(`${exporterVariable(env, "HEADERS")?.name} holds a header that cannot be sent`);
  }
}

/** The SDK's option reader takes the endpoint, headers, compression, timeout and TLS files from the variables. */
async function clientFromVariables(url: string | undefined): Promise<HttpClient> {
  const options = convertLegacyHttpOptions({ url }, "TRACES", "v1/traces", {});
  const headers = checked(await options.headers());
  return new HttpClient({
    url: options.url,
    agent: await options.agentFactory(new URL(options.url).protocol),
    gzip: options.compression === "gzip",
    timeoutMs: options.timeoutMillis,
    headers: () => headers,
  });
}

/** The exporter would go on without a file that it cannot read, and fail later for no visible reason. */
function checkTlsFiles(env: Environment): void {
  const [ca, cert, key] = ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"].map((suffix) => {
    const variable = exporterVariable(env, suffix);
    try {
      return variable && readFileSync(variable.value);
    } catch (error) {
      // The path is not repeated: a common mistake is to put the key itself in the variable.
      throw new UserError(
        `Cannot read the file that ${variable?.name} names: ${(error as NodeJS.ErrnoException).code}`,
      );
    }
  });
  if ((cert === undefined) !== (key === undefined)) {
    throw new UserError("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY must be set together");
  }
  try {
    createSecureContext({ ca, cert, key });
  } catch (error) {
    throw new UserError(`Cannot use the OTLP client certificate and key: ${reasonOf(error)}`);
  }
}
