import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { tracing } from "@opentelemetry/sdk-node";
import protobufjs from "protobufjs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { simulate } from "../../src/simulate/traffic.js";
import { freshLedger, type Ledger, report, type serve } from "../support/http.js";
import { delivered, KEY, query } from "../support/pipeline.js";
import { freePorts } from "../support/services.js";

let ledger: Ledger;
let worker: Awaited<ReturnType<typeof serve>>;
let token: string;

// The worker's OTLP sink points at its own intake throughout.
beforeAll(async () => {
  ledger = await freshLedger();
  token = await ledger.token("agent");
  const { port } = await freePorts("port");
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${port}/v1/traces`,
    OTEL_EXPORTER_OTLP_HEADERS: `authorization=Bearer%20${await ledger.token("itself")}`,
  };
  worker = await ledger.serve(env, port);
});
afterAll(() => worker.stop());

/** Sends one span as an instrumented agent would. Rejects if the exporter reports a failure. */
async function exportSpan(Exporter, compression: string, name: string, session?: string) {
  const finished = new tracing.InMemorySpanExporter();
  const provider = new tracing.BasicTracerProvider({ spanProcessors: [new tracing.SimpleSpanProcessor(finished)] });
  const span = provider.getTracer("an-agent").startSpan(name, { attributes: { "gen_ai.prompt": "CANARY" } });
  if (session) {
    span.setAttributes({ "acs.session.id": session, "acs.request_id": "r1", "gen_ai.tool.name": "Bash" });
    span.addEvent("acs.decision.failure", {
      "acs.failure.class": "unreachable",
      "acs.failure.posture": "fail_open",
      "acs.failure.reported_by": "observed_agent",
    });
  }
  span.end();
  await provider.forceFlush();
  const exporter = new Exporter({
    url: `${worker.url}/v1/traces`,
    headers: { authorization: `Bearer ${token}` },
    compression,
  });
  const result = await new Promise((resolve) => exporter.export(finished.getFinishedSpans(), resolve));
  await exporter.shutdown();
  expect(result).toEqual({ code: 0 });
}

test.each([
  ["protobuf", "none"],
  ["protobuf", "gzip"],
  ["JSON", "none"],
  ["JSON", "gzip"],
])("an agent's failure arrives from the OpenTelemetry exporter as %s, compression %s", async (format, compression) => {
  const session = `${format}-${compression}`;
  await exportSpan(format === "JSON" ? JsonExporter : ProtobufExporter, compression, "gen_ai.tool.call", session);
  const { sessions } = (await ledger.run("verify", "--session", session, "--json")).json;
  expect(sessions).toMatchObject([{ verdict: "unverifiable", outcomes: { failed_open: 1 } }]);
  expect((await ledger.storedFrom("agent")).at(-1).encoding).toBe(format === "JSON" ? undefined : "otlp_protobuf");
});

test("a request with no ACS span is accepted and leaves nothing", async () => {
  const { records, quarantined } = await ledger.totals();
  await exportSpan(ProtobufExporter, "none", "chat");
  expect(await ledger.totals()).toMatchObject({ records, quarantined });
});

test("answers are in the request's encoding", async () => {
  const Status = protobufjs
    .parse('syntax = "proto3"; message Status { string message = 2; }')
    .root.lookupType("Status");
  const send = async (type: string, body: string | Buffer, bearer = token) => {
    const response = await worker.post(bearer, body, { "content-type": type }, "/v1/traces");
    const bytes = Buffer.from(await response.arrayBuffer());
    const status = type.endsWith("protobuf") ? Status.toObject(Status.decode(bytes)) : JSON.parse(`${bytes}`);
    return [response.status, response.headers.get("content-type"), status.message];
  };
  const [protobuf, json] = ["application/x-protobuf", "application/json"];
  const notOtlp = "The body is not an OTLP trace export request.";
  expect(await send(protobuf, "")).toEqual([200, protobuf, undefined]);
  expect(await send(`${json}; charset=utf-8`, "{}")).toEqual([200, json, undefined]);
  expect(await send(protobuf, Buffer.from([0x0a, 0x7f, 1]))).toEqual([400, protobuf, notOtlp]);
  expect(await send(json, report())).toEqual([400, json, notOtlp]);
  expect(await send(protobuf, "", "wrong")).toEqual([401, protobuf, "The token is unknown or revoked."]);
  expect(await send(protobuf, "\n\0".repeat(1_000_001))).toEqual([413, protobuf, expect.stringContaining("fields")]);
  expect(await send("text/plain", "{}")).toEqual([415, json, expect.any(String)]);
  expect(await send(protobuf, Buffer.alloc(16 * 1024 * 1024 + 1))).toEqual([413, protobuf, expect.any(String)]);
});

test("a worker that exports to its own intake comes to rest", async () => {
  const lines = Array.from(simulate({ key: KEY, sessions: 3, steps: 60, failureRate: 0.1 }), ({ text }) => text);
  const records = (await ledger.totals()).records + lines.length;
  await worker.post(token, lines.join("\n"));
  await delivered(ledger.url, records, 1, 30_000);
  const [sink] = await query(ledger.url, "select items::int, set_aside::int from ledger.sinks");
  expect(sink.items).toBeGreaterThan(50);
  expect(sink.set_aside).toBe(0);
  expect(await ledger.totals()).toMatchObject({ records, quarantined: 0, resent: 0 });
  expect(await ledger.storedFrom("itself")).toEqual([]);
  expect((await ledger.run("verify", "--all", "--json")).status).toBe(3);
});
