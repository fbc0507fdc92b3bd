import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import http2 from "node:http2";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { toSpans } from "../../src/map/spans.js";
import { openOtlpSink } from "../../src/sinks/otlp.js";
import { step } from "../support/map-events.js";
import { startCollector } from "../support/services.js";

afterEach(() => vi.unstubAllEnvs());

async function open(variables: Record<string, string>) {
  for (const [suffix, value] of Object.entries(variables)) vi.stubEnv(`OTEL_EXPORTER_OTLP_TRACES_${suffix}`, value);
  const sink = await openOtlpSink();
  onTestFinished(() => sink.close());
  return async () => (await sink.send(toSpans(step()), undefined)).status;
}

test("delivers as soon as a Collector that was killed is back", async () => {
  const collector = await startCollector();
  onTestFinished(() => collector.remove());
  const senders = [
    await open({ PROTOCOL: "grpc", ENDPOINT: collector.endpoint }),
    await open({ PROTOCOL: "http/protobuf", ENDPOINT: `${collector.httpEndpoint}/v1/traces` }),
  ];
  const send = () => Promise.all(senders.map((sender) => sender()));
  expect(await send()).toEqual(["delivered", "delivered"]);
  await collector.stop();
  // Long enough for gRPC's own back-off to reach several seconds.
  for (let second = 0; second < 6; second++) {
    expect(await send()).toEqual(["retry", "retry"]);
    await sleep(1000);
  }
  await collector.restart();
  expect(await send()).toEqual(["delivered", "delivered"]);
});

test.each(["grpc", "http/protobuf"])("holds over %s until the TLS files are given", async (PROTOCOL) => {
  const folder = mkdtempSync(join(tmpdir(), "acs-trail-otlp-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const request =
    "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=localhost -addext subjectAltName=DNS:localhost";
  execFileSync("openssl", request.split(" "), { cwd: folder, stdio: "ignore" });
  const [key, cert] = [join(folder, "key"), join(folder, "cert")];
  const tls = { key: readFileSync(key), cert: readFileSync(cert), ca: readFileSync(cert), requestCert: true };

  const server = http2.createSecureServer({ ...tls, allowHTTP1: true }, (request, response) => {
    request.resume().on("end", () => {
      if (PROTOCOL !== "grpc") return response.end();
      response.setHeader("content-type", "application/grpc");
      response.addTrailers({ "grpc-status": "0" });
      // The frame of an empty message.
      response.end(Buffer.alloc(5));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const ENDPOINT = `https://localhost:${(server.address() as AddressInfo).port}`;

  expect(await (await open({ PROTOCOL, ENDPOINT }))()).toBe("hold");
  expect(await (await open({ CERTIFICATE: cert, CLIENT_CERTIFICATE: cert, CLIENT_KEY: key }))()).toBe("delivered");
});
