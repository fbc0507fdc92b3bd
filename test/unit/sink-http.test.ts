import { rmSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { UserError } from "../../src/model/errors.js";
import { certificates } from "../support/backends/certificates.js";
import { type Reply, serveHttp } from "../support/backends/http.js";
import { APPLICATION } from "../support/backends/sentinel.js";
import { DELIVERED, itemsOf, openSink, secretFile, steps } from "../support/backends/sinks.js";
import { SESSION } from "../support/map-events.js";

const token_file = secretFile("swordfish");
const SUCCESS = { status: 200, json: { text: "Success", code: 0 } };
const send = (sink) => sink.send(itemsOf(sink, steps(3)), undefined);
const openSplunk = (url: string, more = {}) => openSink({ type: "splunk", url, token_file, ...more });

describe.each(["opensearch", "elasticsearch", "splunk", "sentinel", "otlp"])("%s", (type) => {
  async function open(url: string) {
    if (type === "otlp")
      return openSink({ type, url, protocol: "http/protobuf", headers_file: secretFile("k=swordfish") });
    if (type !== "sentinel") return openSink({ type, url, token_file });
    const entra = await serveHttp(() => ({ status: 200, json: { access_token: "swordfish", expires_in: 3599 } }));
    return openSink({ type, url, ...APPLICATION, authority_url: entra.url, client_secret_file: token_file });
  }

  test.each<[string, Reply]>([
    ["a login page", { status: 200, headers: { "content-type": "text/html" }, text: "<html>Sign in</html>" }],
    ["a plain OK", { status: 200, text: "OK" }],
    ["a huge answer", { status: 200, json: { text: "x".repeat(9 << 20), code: 0 } }],
    ["a proxy's 400", { status: 400, text: "The plain HTTP request was sent to HTTPS port" }],
  ])("%s holds the data", async (_, reply) => {
    const sink = await open((await serveHttp(() => reply)).url);
    expect((await send(sink)).status).toBe("hold");
    expect(await sink.probe()).toContain(`HTTP ${reply.status}`);
  });

  test("a redirect is not followed", async () => {
    const elsewhere = await serveHttp(() => SUCCESS);
    const sink = await open((await serveHttp(() => ({ status: 307, headers: { location: elsewhere.url } }))).url);
    expect((await send(sink)).status).toBe("hold");
    expect(elsewhere.requests).toEqual([]);
  });

  test.each([400, 401, 500])("nothing that a %i quotes is repeated", async (status) => {
    const { url } = await serveHttp(({ headers, body }) => {
      const echo = JSON.stringify(headers) + body;
      const error = { type: "swordfish", code: "swordfish", reason: echo, message: echo };
      return { status, json: { error, code: 6, text: echo, message: echo } };
    });
    const sink = await open(url);
    const said = JSON.stringify([await send(sink), await sink.probe(), sink.logged]);
    expect(said).toContain(`HTTP ${status}`);
    expect(said).not.toMatch(new RegExp(`swordfish|${SESSION}`));
  });

  test("throttling and an outage are retried", async () => {
    const { url, stop } = await serveHttp(() => ({ status: 429, headers: { "retry-after": "3" } }));
    const sink = await open(url);
    expect(await send(sink)).toMatchObject({ status: "retry", afterMs: 3000 });
    stop();
    expect(await send(sink)).toMatchObject({ status: "retry", reason: expect.stringMatching(/ECONN/) });
  });
});

test("requests share a connection, and are compressed unless that is turned off", async () => {
  const { url, requests } = await serveHttp(() => SUCCESS);
  const sink = await openSplunk(`${url}/behind/proxy/`);
  for (const each of [sink, sink, await openSplunk(`${url}/services/collector`, { gzip: false })]) await send(each);
  expect(requests[1]!.port).toBe(requests[0]!.port);
  expect(requests.map(({ path, headers }) => [path, headers["content-encoding"]]).slice(1)).toEqual([
    ["/behind/proxy/services/collector/event", "gzip"],
    ["/services/collector/event", undefined],
  ]);
});

test("a server that never answers is retried", async () => {
  const sink = await openSplunk((await serveHttp(() => undefined)).url, { timeout_seconds: 0.05 });
  expect(await send(sink)).toEqual({ status: "retry", reason: "No answer within the timeout" });
});

describe("TLS", () => {
  let made: Awaited<ReturnType<typeof certificates>>;
  beforeAll(async () => {
    made = await certificates();
  });

  test("a private authority and a client certificate with a passphrase", async () => {
    const { url, requests } = await serveHttp(() => SUCCESS, made.server);
    const attempt = async (tls: object) => send(await openSplunk(url, { tls }));
    expect(await attempt({})).toMatchObject({
      status: "hold",
      reason: expect.stringMatching(/not from a trusted authority/),
    });
    expect(await attempt({ ...made.client, server_name: "other.test" })).toMatchObject({
      reason: expect.stringMatching(/another name/),
    });
    expect((await attempt({ ca_file: made.client.ca_file })).status).not.toBe("delivered");
    expect(requests).toEqual([]);
    expect(await attempt(made.client)).toEqual(DELIVERED);
  });

  test("wrong files are named at the start", async () => {
    const { url } = await serveHttp(() => SUCCESS, made.server);
    const open = (changes: object) => openSplunk(url, { tls: { ...made.client, ...changes } });
    await expect(open({ key_passphrase_file: token_file })).rejects.toThrow("passphrase is missing or wrong");
    await expect(open({ key_file: made.file("server.key") })).rejects.toThrow("not the key of tls.cert_file");
    await expect(open({ ca_file: token_file })).rejects.toThrow("tls.ca_file is not a PEM certificate");
    await expect(open({ cert_file: undefined })).rejects.toThrow("Set both");
    await expect(openSplunk(url.replace("https", "http"), { tls: made.client })).rejects.toThrow("tls is set");
  });
});

describe("secrets", () => {
  test.each([
    [{ token_file: "swordfish" }, "Cannot read the file that token_file names: ENOENT"],
    [{ token_file: undefined, token_env: "swordfish" }, "variable that token_env names is unset"],
    [{ token_file: undefined }, "Set token_file or token_env"],
    [{ token_env: "HOME" }, "not both"],
    [{ token_file: secretFile("") }, "is empty"],
    [{ token_file: secretFile("sword\nfish") }, "line break"],
  ])("mistake %# is reported at the start, without the value", async (settings, message) => {
    const error = await openSplunk((await serveHttp(() => SUCCESS)).url, settings).catch((reason) => reason);
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toContain(message);
    expect(error.message).not.toContain("sword");
  });

  test("a file that disappears holds the data", async () => {
    const file = secretFile("swordfish");
    const sink = await openSplunk((await serveHttp(() => SUCCESS)).url, { token_file: file });
    rmSync(file);
    expect(await send(sink)).toMatchObject({ status: "hold", reason: expect.stringMatching(/token_file/) });
  });

  test("a URL may not hold one, and sending one in the clear draws a warning", async () => {
    await expect(openSplunk("https://me:swordfish@splunk.invalid")).rejects.toThrow("must hold no user");
    expect((await openSplunk("http://splunk.invalid")).logged).toEqual([expect.stringContaining("without TLS")]);
  });
});
