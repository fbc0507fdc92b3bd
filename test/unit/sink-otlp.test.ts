import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import * as grpc from "@grpc/grpc-js";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { toSpans } from "../../src/map/spans.js";
import { UserError } from "../../src/model/errors.js";
import { retryAfterMs } from "../../src/sinks/http/answers.js";
import { openOtlpSink } from "../../src/sinks/otlp.js";
import { sortAnswer } from "../../src/sinks/otlp-answers.js";
import { otlpEnabled, otlpResource, otlpTarget } from "../../src/sinks/otlp-settings.js";
import { certificates } from "../support/backends/certificates.js";
import { serveHttp } from "../support/backends/http.js";
import { openSink, secretFile } from "../support/backends/sinks.js";
import { step } from "../support/map-events.js";

const SPANS = [step(), step("steps/userMessage"), step("steps/turnEnd")].flatMap(toSpans);

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (name.startsWith("OTEL_")) vi.stubEnv(name, undefined);
  return () => vi.unstubAllEnvs();
});

async function open(variables: Record<string, string>) {
  for (const [suffix, value] of Object.entries(variables)) vi.stubEnv(`OTEL_EXPORTER_OTLP_${suffix}`, value);
  const sink = await openOtlpSink();
  onTestFinished(() => sink.close());
  return sink;
}

/** A short length-delimited protobuf field. */
function field(number: number, ...parts: (Buffer | string | number[])[]) {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part as string)));
  return Buffer.concat([Buffer.from([(number << 3) | 2, bytes.length]), bytes]);
}
const PARTIAL_SUCCESS = field(1, [8, 2], field(2, "too old"));
const TWO_REFUSED = {
  status: "delivered",
  refused: { count: 2, reason: "The receiver rejected spans: its log says why" },
};

describe("settings", () => {
  test.each([
    [{}, false],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: " " }, false],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: "x" }, true],
    [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "x" }, true],
    [{ OTEL_TRACES_EXPORTER: "console, otlp" }, true],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: "x", OTEL_TRACES_EXPORTER: "none" }, false],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: "x", OTEL_SDK_DISABLED: "TRUE" }, false],
  ])("%j enables the sink: %s", (env, enabled) => {
    expect(otlpEnabled(env)).toBe(enabled);
  });

  test("the resource", () => {
    const OTEL_RESOURCE_ATTRIBUTES = "service.name=a, team = x%2Cy=z,junk";
    expect(otlpResource({})).toEqual({ "service.name": "acs-trail" });
    expect(otlpResource({ OTEL_RESOURCE_ATTRIBUTES })).toEqual({ "service.name": "a", team: "x,y=z" });
    expect(otlpResource({ OTEL_RESOURCE_ATTRIBUTES, OTEL_SERVICE_NAME: "b" })["service.name"]).toBe("b");
  });

  test.each([
    ["collector:4317", undefined, "grpc"],
    ["https://collector", undefined, "grpc"],
    ["http://collector:4318", undefined, "http/protobuf"],
    ["https://collector/otlp/v1/traces", undefined, "http/protobuf"],
    ["http://collector:4318", "grpc", "grpc"],
    ["http://collector:4317", "http/json", "http/json"],
  ])("%s with protocol %s is %s", (OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_PROTOCOL, protocol) => {
    expect(otlpTarget({ OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_PROTOCOL }).protocol).toBe(protocol);
  });

  test.each<[Record<string, string>, string]>([
    [{ ENDPOINT: "http://a:hunter2@:x" }, "OTLP_ENDPOINT is not a valid endpoint"],
    [{ TRACES_ENDPOINT: "ftp://collector" }, "TRACES_ENDPOINT is not a valid endpoint"],
    [{ ENDPOINT: "collector:4318" }, "such as http://localhost:4318"],
    [{ PROTOCOL: "thrift" }, "PROTOCOL must be one of"],
    [{ CLIENT_KEY: "hunter2" }, "CLIENT_KEY names: ENOENT"],
    [{ CLIENT_KEY: "package.json" }, "must be set together"],
    [{ CLIENT_KEY: "package.json", CLIENT_CERTIFICATE: "package.json" }, "Cannot use the OTLP client certificate"],
    [{ HEADERS: "key=hunter2%0A" }, "HEADERS holds a header that cannot be sent"],
    [{ HEADERS: "key=hunter2%0A", PROTOCOL: "http/json" }, "HEADERS holds a header that cannot be sent"],
  ])("%j is refused at open", async (variables, message) => {
    const error = await open(variables).catch((reason) => reason);
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toContain(message);
    expect(error.message).not.toMatch(/hunter2|\n/);
  });
});

describe("sortAnswer", () => {
  test("gRPC codes", () => {
    const codes = Array.from({ length: 17 }, (_, index) => index + 1);
    const sorted = (status: string) =>
      codes.filter((code) => sortAnswer({ kind: "grpc", code, message: "" }, 1).status === status);
    expect(["retry", "refused", "hold"].map(sorted)).toEqual([
      [1, 4, 10, 11, 14, 15],
      [3],
      [2, 5, 6, 7, 8, 9, 12, 13, 16, 17],
    ]);
    expect(sortAnswer({ kind: "grpc", code: 8, message: "received message larger than max" }, 1).status).toBe(
      "refused",
    );
    expect(sortAnswer({ kind: "grpc", code: 14, message: "self-signed certificate" }, 1).status).toBe("hold");
  });

  test("HTTP statuses", () => {
    const statuses = [301, 400, 401, 403, 404, 413, 415, 429, 500, 502, 503, 504];
    const sorted = (wanted: string) =>
      statuses.filter((status) => sortAnswer({ kind: "http", status, isOtlp: true }, 1).status === wanted);
    expect(["retry", "refused", "hold"].map(sorted)).toEqual([
      [429, 502, 503, 504],
      [400, 413],
      [301, 401, 403, 404, 415, 500],
    ]);
  });

  test("a warning refuses nothing, and a count cannot exceed what was sent", () => {
    expect(sortAnswer({ kind: "accepted", rejectedSpans: 0 }, 3)).toEqual({
      status: "delivered",
    });
    expect(sortAnswer({ kind: "accepted", rejectedSpans: 9 }, 2)).toEqual(TWO_REFUSED);
  });

  test("Retry-After", () => {
    expect(["7", "Thu, 01 Jan 1970 00:00:09 GMT", "soon", "86400"].map((header) => retryAfterMs(header, 1000))).toEqual(
      [7000, 8000, undefined, 900_000],
    );
  });
});

describe("over gRPC", () => {
  async function serve(
    handle: grpc.handleUnaryCall<Buffer, Buffer>,
    port = 0,
    credentials = grpc.ServerCredentials.createInsecure(),
  ) {
    const server = new grpc.Server();
    const same = (bytes: Buffer) => bytes;
    server.register("/opentelemetry.proto.collector.trace.v1.TraceService/Export", handle, same, same, "unary");
    const bound = await new Promise<number>((resolve, reject) =>
      server.bindAsync(`127.0.0.1:${port}`, credentials, (error, chosen) => (error ? reject(error) : resolve(chosen))),
    );
    onTestFinished(() => server.forceShutdown());
    return { server, port: bound, ENDPOINT: `http://127.0.0.1:${bound}` };
  }

  test("counts a partial success, and does not carry it over", async () => {
    const answers = [PARTIAL_SUCCESS, Buffer.alloc(0)];
    const { ENDPOINT } = await serve((_call, done) => done(null, answers.shift()));
    const sink = await open({ ENDPOINT });
    expect(await sink.send(SPANS, undefined)).toEqual(TWO_REFUSED);
    expect(await sink.send(SPANS, undefined)).toEqual({ status: "delivered" });
  });

  test("waits as long as RetryInfo asks", async () => {
    const metadata = new grpc.Metadata();
    metadata.set(
      "grpc-status-details-bin",
      field(3, field(1, "type.googleapis.com/google.rpc.RetryInfo"), field(2, field(1, [8, 3]))),
    );
    const { ENDPOINT } = await serve((_call, done) => done({ code: grpc.status.RESOURCE_EXHAUSTED, metadata }));
    expect(await (await open({ ENDPOINT })).send(SPANS, undefined)).toMatchObject({ status: "retry", afterMs: 3000 });
  });

  test("holds on a wrong token, and does not repeat it", async () => {
    const { ENDPOINT } = await serve((call, done) =>
      done({ code: grpc.status.UNAUTHENTICATED, details: `who is ${call.metadata.get("x-team")}?` }),
    );
    const sink = await open({ ENDPOINT, HEADERS: "x-team=swordfish" });
    expect(await sink.send(SPANS, undefined)).toEqual({
      status: "hold",
      reason: "gRPC 16 UNAUTHENTICATED: check the headers that carry the credentials",
    });
  });

  test("a named sink uses its own headers and certificates, and none from the variables", async () => {
    const { file, client } = await certificates();
    const [ca, cert_chain, private_key] = ["ca.crt", "server.crt", "server.key"].map((name) =>
      readFileSync(file(name)),
    );
    const seen: object[] = [];
    const { port } = await serve(
      (call, done) => {
        seen.push(call.metadata.getMap());
        done(null, Buffer.alloc(0));
      },
      0,
      grpc.ServerCredentials.createSsl(ca!, [{ cert_chain: cert_chain!, private_key: private_key! }], true),
    );
    vi.stubEnv("OTEL_EXPORTER_OTLP_HEADERS", "x-other=secret");
    const settings = {
      type: "otlp",
      url: `https://localhost:${port}`,
      headers_file: secretFile("x-team=blue\nx-key=a==\n"),
    };
    expect(await (await openSink({ ...settings, tls: client })).send(SPANS, undefined)).toEqual({
      status: "delivered",
    });
    expect(seen).toMatchObject([{ "x-team": "blue", "x-key": "a==" }]);
    expect(seen[0]).not.toHaveProperty("x-other");
    expect(await (await openSink(settings)).probe()).toContain("TLS failed");
  });

  test("retries when no answer comes in time", async () => {
    const { ENDPOINT } = await serve(() => {});
    expect((await (await open({ ENDPOINT, TIMEOUT: "100" })).send(SPANS, undefined)).status).toBe("retry");
  });

  test("delivers on the first try after an outage", async () => {
    const accept: grpc.handleUnaryCall<Buffer, Buffer> = (_call, done) => done(null, Buffer.alloc(0));
    const { server, port, ENDPOINT } = await serve(accept);
    const sink = await open({ ENDPOINT });
    expect((await sink.send(SPANS, undefined)).status).toBe("delivered");
    await new Promise((resolve) => server.tryShutdown(resolve));
    for (let attempt = 0; attempt < 5; attempt++) expect((await sink.send(SPANS, undefined)).status).toBe("retry");
    await serve(accept, port);
    expect((await sink.send(SPANS, undefined)).status).toBe("delivered");
  });
});

describe("over HTTP", () => {
  async function serve(status: number | undefined, headers: Record<string, string> = {}, body: Buffer | string = "") {
    const requests: { request: IncomingMessage; body: Buffer }[] = [];
    const server = createServer(async (request, response) => {
      requests.push({ request, body: await buffer(request) });
      if (status !== undefined) response.writeHead(status, headers).end(body);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const stop = () => server.close().closeAllConnections();
    onTestFinished(stop);
    return {
      requests,
      stop,
      variables: { ENDPOINT: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, PROTOCOL: "http/protobuf" },
    };
  }

  test("follows the variables", async () => {
    const { requests, variables } = await serve(
      200,
      { "content-type": "application/json" },
      '{"partialSuccess":{"rejectedSpans":"2","errorMessage":"too old"}}',
    );
    const sink = await open({
      ...variables,
      TRACES_PROTOCOL: "http/json",
      COMPRESSION: "gzip",
      HEADERS: "x-team=blue%20sky",
    });
    expect(await sink.send(SPANS, undefined)).toEqual(TWO_REFUSED);
    expect(requests[0]?.request).toMatchObject({
      url: "/v1/traces",
      headers: { "x-team": "blue sky", "content-type": "application/json", "content-encoding": "gzip" },
    });
    expect(JSON.parse(gunzipSync(requests[0]!.body).toString()).resourceSpans[0].scopeSpans[0].spans).toHaveLength(3);
  });

  test("a named sink uses its own headers and resource, and none from the variables", async () => {
    const server = await serveHttp(() => ({ status: 200, json: {} }));
    vi.stubEnv("OTEL_EXPORTER_OTLP_HEADERS", "x-other=secret");
    vi.stubEnv("TEAM_HEADERS", "x-team=blue");
    const settings = { url: `${server.url}/otlp`, protocol: "http/json", headers_env: "TEAM_HEADERS" };
    const sink = await openSink({ type: "otlp", ...settings, resource: { "service.name": "agents" } });
    expect(await sink.send(SPANS, undefined)).toEqual({ status: "delivered" });
    expect(server.requests).toMatchObject([{ path: "/otlp/v1/traces", headers: { "x-team": "blue" } }]);
    expect(server.requests[0]!.headers).not.toHaveProperty("x-other");
    expect(JSON.parse(server.requests[0]!.body).resourceSpans[0].resource.attributes).toEqual([
      { key: "service.name", value: { stringValue: "agents" } },
    ]);
  });

  test("does not add the path to an endpoint that has it", async () => {
    const { requests, variables } = await serve(200);
    await (await open({ ENDPOINT: `${variables.ENDPOINT}/v1/traces` })).send(SPANS, undefined);
    expect(requests[0]?.request.url).toBe("/v1/traces");
  });

  const NOT_OTLP = "not an OTLP answer: check the endpoint and protocol";
  const protobuf = { "content-type": "application/x-protobuf" };
  test.each<[number | undefined, Record<string, string>, Buffer | string, object]>([
    [200, protobuf, PARTIAL_SUCCESS, TWO_REFUSED],
    [200, { "content-type": "text/html" }, "<html>", { status: "hold", reason: `HTTP 200 OK: ${NOT_OTLP}` }],
    [200, { "content-type": "text/plain" }, "OK", { status: "hold", reason: `HTTP 200 OK: ${NOT_OTLP}` }],
    [200, protobuf, "<html>", { status: "hold", reason: `HTTP 200 OK: ${NOT_OTLP}` }],
    [400, protobuf, field(2, "bad span"), { status: "refused", reason: "HTTP 400 Bad Request" }],
    [400, {}, "This port needs TLS", { status: "hold", reason: `HTTP 400 Bad Request: ${NOT_OTLP}` }],
    [
      401,
      {},
      "swordfish\nis wrong",
      { status: "hold", reason: "HTTP 401 Unauthorized: check the headers that carry the credentials" },
    ],
    [429, { "retry-after": "30" }, "", { status: "retry", reason: "HTTP 429 Too Many Requests", afterMs: 30_000 }],
    [undefined, {}, "", { status: "retry", reason: "No answer within the timeout" }],
  ])("sorts %s %j after one request", async (status, headers, body, expected) => {
    const { requests, variables } = await serve(status, headers, body);
    const sink = await open({ ...variables, HEADERS: "authorization=Bearer%20swordfish", TIMEOUT: "2000" });
    expect(await sink.send(SPANS, undefined)).toEqual(expected);
    expect(requests).toHaveLength(1);
  });

  test("retries while the receiver is down", async () => {
    const { stop, variables } = await serve(200);
    stop();
    expect(await (await open(variables)).send(SPANS, undefined)).toMatchObject({
      status: "retry",
      reason: expect.stringContaining("ECONNREFUSED"),
    });
  });
});
