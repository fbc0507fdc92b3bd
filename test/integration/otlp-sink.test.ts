import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { toOtlpJson } from "../../src/map/otlp-json.js";
import { type Span, toSpans } from "../../src/map/spans.js";
import { openOtlpSink } from "../../src/sinks/otlp.js";
import { openSink } from "../support/backends/sinks.js";
import { answered, eventsAround, payloads, plain, step } from "../support/map-events.js";
import { services } from "../support/services.js";

afterEach(() => vi.unstubAllEnvs());

/** The spans that the Collector has written for one service. */
const received = (service: string): any[] =>
  readFileSync(services.otlpFile, "utf8")
    .split("\n")
    .slice(0, -1)
    .filter((line) => line.includes(service))
    .flatMap((line) => JSON.parse(line).resourceSpans)
    .flatMap(({ scopeSpans }) => scopeSpans[0].spans);

/** Without the flags, which JSON requests do not set, and the empty lists, which the Collector leaves out. */
const comparable = (spans: unknown) =>
  JSON.parse(JSON.stringify(spans), (name, value) =>
    name === "flags" || (value?.length === 0 && name !== "stringValue") ? undefined : value,
  );

describe.each(["grpc", "http/protobuf", "http/json"])("the Collector over %s", (protocol) => {
  async function open(compression: string) {
    const service = randomUUID();
    vi.stubEnv("OTEL_SERVICE_NAME", service);
    vi.stubEnv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", protocol);
    vi.stubEnv("OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", compression);
    vi.stubEnv(
      "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
      protocol === "grpc" ? services.otlpEndpoint : `${services.otlpHttpEndpoint}/v1/traces`,
    );
    const sink = await openOtlpSink();
    onTestFinished(() => sink.close());
    async function deliver(spans: Span[]) {
      expect(await sink.send(spans, undefined)).toEqual({ status: "delivered" });
      await expect.poll(() => received(service).length, { timeout: 30_000, interval: 200 }).toBe(spans.length);
      return received(service);
    }
    return { sink, deliver };
  }

  test("gets every kind of span with its ids, times and types", async () => {
    const sessionId = randomUUID();
    const spans = [
      ...Object.keys(payloads()).flatMap((method) => eventsAround(step(method, { ...answered("deny"), sessionId }))),
      ...[0, 0.25].map((confidence) =>
        step(undefined, { sessionId, answer: { decision: { decision: "ask", metadata: { confidence } } } }),
      ),
      step(undefined, { sessionId, endTime: Date.UTC(2199, 0) }),
    ].flatMap(toSpans);
    const expected = plain(toOtlpJson(spans, {})).resourceSpans[0].scopeSpans[0].spans;
    expect(comparable(await (await open("gzip")).deliver(spans))).toEqual(comparable(expected));
  });

  test("answers a named sink's probe, and gets its spans", async () => {
    const service = randomUUID();
    const url = protocol === "grpc" ? services.otlpEndpoint : services.otlpHttpEndpoint;
    const sink = await openSink({ type: "otlp", url, protocol, resource: { "service.name": service } });
    expect(await sink.probe()).toBeUndefined();
    expect(await sink.send(sink.encode(step()), undefined)).toEqual({ status: "delivered" });
    await expect.poll(() => received(service).length, { timeout: 30_000 }).toBe(1);
  });

  test("takes a request that is as large as the limits allow", async () => {
    const { sink, deliver } = await open("none");
    const answer = { decision: { decision: "deny" as const, reasoning: "€".repeat(4096) } };
    const [span] = sink.encode(step(undefined, { sessionId: randomUUID(), answer }));
    const count = Math.floor(sink.limits.bytes / sink.sizeOf(span!));
    expect(await deliver(Array(count).fill(span))).toHaveLength(count);
  });
});
