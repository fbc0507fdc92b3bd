import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { mask } from "../map/mask.js";
import { type Span, toSpans } from "../map/spans.js";
import { reasonOf, UserError } from "../model/errors.js";
import { label, printable } from "../model/text.js";
import { type OtlpAnswer, sortAnswer } from "./otlp-answers.js";
import { JSON_ENCODING, PROTOBUF_ENCODING, sizeOf } from "./otlp-encoding.js";
import { type Environment, exporterVariable, keyValuePairs, otlpResource, otlpTarget } from "./otlp-settings.js";
import { grpcTransport, httpTransport, type Transport } from "./otlp-transports.js";
import type { Sink } from "./sink.js";

/** Receivers commonly stop at 4 MiB. The rest is room for the resource. */
const LIMITS = { items: 2048, bytes: 3.5 * 1024 * 1024 };
const MAX_REASON_LENGTH = 512;

/** Exports spans to the receiver that the OTEL_* variables name. Connects on the first `send`. */
export async function openOtlpSink(): Promise<Sink<Span>> {
  const { env } = process;
  const { protocol, url } = otlpTarget(env);
  checkTlsFiles(env);
  const encoding = protocol === "http/json" ? JSON_ENCODING : PROTOBUF_ENCODING;
  const resource = otlpResource(env);
  const clean = reasonCleaner(env);

  let transport: Transport;
  try {
    transport = protocol === "grpc" ? grpcTransport() : await httpTransport(url, encoding);
  } catch {
    // All else has been checked, and the library's message quotes the header.
    throw new UserError(`${exporterVariable(env, "HEADERS")?.name} holds a header that cannot be sent`);
  }

  async function exportSpans(spans: Span[]): Promise<OtlpAnswer> {
    try {
      return await transport.send(encoding.request(spans, resource));
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      return { kind: "error", code, message: code === "ABORT_ERR" ? "No answer within the timeout" : reasonOf(error) };
    }
  }

  return {
    name: "otlp",
    limits: LIMITS,
    encode: toSpans,
    sizeOf: (span) => sizeOf(span, encoding),
    async send(spans) {
      const result = sortAnswer(await exportSpans(spans), spans.length);
      if (result.status !== "delivered") result.reason = clean(result.reason);
      else if (result.refused) result.refused.reason = clean(result.refused.reason);
      return result;
    },
    close: () => transport.close(),
  };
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

/** A receiver may quote the token that it refused, whole or without its scheme. */
function reasonCleaner(env: Environment): (reason: string) => string {
  const secrets = [env.OTEL_EXPORTER_OTLP_TRACES_HEADERS, env.OTEL_EXPORTER_OTLP_HEADERS]
    .flatMap((list) => keyValuePairs(list))
    .flatMap(([, value]) => [value, value.slice(value.indexOf(" ") + 1)])
    .filter((secret) => secret !== "")
    .sort((a, b) => b.length - a.length);
  return (reason) => {
    const hidden = secrets.reduce((text, secret) => text.replaceAll(secret, "[REDACTED]"), reason);
    return printable(label(mask(hidden), MAX_REASON_LENGTH));
  };
}
