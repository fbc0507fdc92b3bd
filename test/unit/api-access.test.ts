import { statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { configSchema } from "../../src/app/config/schema.js";
import { tokenFile } from "../../src/app/token-file.js";
import { createToken, revokeToken } from "../../src/app/tokens.js";
import { RIGHTS } from "../../src/model/answers/access.js";
import { addRoutes, createGuardedServer } from "../../src/service/server.js";
import { bearing } from "../support/api.js";
import { scratch } from "../support/cli.js";

const OPEN = ["/", "/assets/*", "/failures", "/findings", "/healthz", "/readyz", "/sessions", "/sessions/*"];
const PUBLIC_URL = "https://soc.example/tools/acs";

const dataDir = scratch();
const store = tokenFile(dataDir);
const routes = [];
const logged: string[] = [];
const only: Record<string, string> = {};
const allBut: Record<string, string> = {};
let [server, revoked]: any[] = [];
let tokensReadable = true;

beforeAll(async () => {
  for (const right of RIGHTS) {
    only[right] = await createToken(store, right, [right]);
    const others = RIGHTS.filter((other) => other !== right);
    allBut[right] = await createToken(store, `not-${right}`, others);
  }
  revoked = await createToken(store, "revoked", [...RIGHTS]);
  await revokeToken(store, "revoked");

  const broken = () => Promise.reject(new Error("CANARY in a database error"));
  const say = (message: string) => void logged.push(message);
  const options = {
    config: configSchema.parse({ data_dir: dataDir, public_url: PUBLIC_URL }),
    database: { embedded: false, query: broken, snapshot: broken, transaction: broken, close: broken },
    tokens: { live: () => (tokensReadable ? store.live() : broken()) },
    metrics: { contentType: "text/plain" as never, scrape: async () => "up 1" },
    isReady: broken,
    log: { info: say, warn: say, error: say },
  };
  server = await createGuardedServer(options);
  server.addHook("onRoute", (route) => void routes.push(route));
  await addRoutes(server, options);
  server.get("/forgot-its-right", async () => "CANARY");
  await server.ready();
});
afterAll(async () => {
  await server.close();
  expect(logged.join()).not.toMatch(/CANARY|acst_/);
});

const guarded = () =>
  routes
    .filter(({ url }) => !OPEN.includes(url))
    .flatMap(({ method, url, config }) => [method].flat().map((one) => ({ method: one, url, right: config?.right })));
const get = (url: string, token: string) => server.inject({ url, ...bearing(token) });

test("every route but the probes and the page refuses a missing, wrong, revoked or under-privileged token", async () => {
  expect(guarded().length).toBeGreaterThan(20);
  // At once, as an unknown token waits for the tokens to be read again.
  const checks = guarded().map(async ({ method, url, right }) => {
    const statusWith = async (request: object) => {
      const { statusCode, body } = await server.inject({ method, url, ...request });
      expect(body).not.toMatch(/CANARY|acst_/);
      return [method, url, statusCode];
    };
    const token = only[right] ?? only.read;
    const elsewhere = {
      query: { token, access_token: token },
      headers: { cookie: `token=${token}`, authorization: `Basic ${btoa(`a:${token}`)}` },
    };
    for (const request of [{}, elsewhere, bearing(revoked)]) {
      expect(await statusWith(request)).toEqual([method, url, 401]);
    }
    expect(await statusWith(bearing("acst_CANARY"))).toEqual([method, url, 401]);
    if (right !== "any") expect(await statusWith(bearing(allBut[right] ?? token))).toEqual([method, url, 403]);
    if (right !== undefined) expect([401, 403]).not.toContain((await statusWith(bearing(token)))[2]);
  });
  await Promise.all(checks);
});

test("the document names every route under /v1, with its right", async () => {
  const { paths, servers } = (await get("/v1/openapi.json", only.ingest)).json();
  const listed = Object.entries<any>(paths).flatMap(([url, methods]) =>
    Object.entries<any>(methods).map(([method, { security }]) => `${method} ${url} ${security[0].token[0] ?? "any"}`),
  );
  const served = guarded().filter(({ url, method }) => url.startsWith("/v1/") && method !== "HEAD");
  expect(listed.sort()).toEqual(
    served.map(({ method, url, right }) => `${method.toLowerCase()} ${url.replace(/:(\w+)/g, "{$1}")} ${right}`).sort(),
  );
  expect(listed.filter((route) => !route.endsWith(" read"))).toEqual([
    "get /v1/bundle content",
    "get /v1/content content",
    "get /v1/openapi.json any",
    "get /v1/sessions/{session}/bundle content",
    "get /v1/sessions/{session}/steps/{request}/content content",
    "get /v1/whoami any",
    "post /v1/parcels ingest",
    "post /v1/records ingest",
    "post /v1/traces ingest",
  ]);
  expect(servers).toEqual([{ url: PUBLIC_URL }]);
});

test("no answer lets another site in, or is kept, sniffed or framed", async () => {
  const headers = { origin: "https://other.example", "access-control-request-method": "GET" };
  for (const [method, url] of [
    ["GET", "/"],
    ["GET", "/v1/whoami"],
    ["GET", "/v1/status"],
    ["GET", "/%zz"],
    ["OPTIONS", "/v1/sessions"],
  ]) {
    const answer = await server.inject({ method, url, headers: { ...headers, ...bearing(only.read).headers } });
    expect(Object.keys(answer.headers).filter((name) => /^(access-control|set-cookie)/.test(name))).toEqual([]);
    expect(answer.headers).toMatchObject({
      "cache-control": "no-store",
      "x-content-type-options": "nosniff",
      "referrer-policy": "no-referrer",
      "content-security-policy": expect.stringMatching(/^default-src 'none'.*frame-ancestors 'none'.*trusted-types/),
    });
    expect(answer.headers["content-security-policy"]).not.toMatch(/unsafe|\*|:/);
  }
});

test("behind a proxy, the public path may be passed on or taken off", async () => {
  for (const path of ["/tools/acs", "/tools/acs?x", "/tools/acs/sessions/a%2F..%25b?step=1", "/", "/findings"]) {
    expect((await server.inject(path)).body, path).toContain('<base href="/tools/acs/"');
  }
  const script = /src="\.(\/assets\/[^"]+)"/.exec((await server.inject("/")).body)![1];
  expect((await server.inject(`/tools/acs${script}`)).statusCode).toBe(200);
  expect((await get("/tools/acs/v1/whoami", only.read)).json()).toEqual({ name: "read", rights: ["read"] });
  expect((await server.inject("/tools/acs/v1/whoami")).statusCode).toBe(401);
  expect((await server.inject("/tools/acsx")).statusCode).toBe(404);
});

test.each([
  ["/v1/step?session=a", /parameter request/],
  ["/v1/step?session=a&session=b&request=c", /parameter session/],
  ["/v1/verification?session=%00", /session.*NUL/],
  ["/v1/checkpoints?limit=0", /parameter limit/],
  ["/v1/sessions?verdict=CANARY", /parameter verdict.*broken/],
  ["/v1/checkpoints?CANARY", /not known.*limit, cursor/],
])("%s is refused, and not quoted", async (url, reason) => {
  const answer = await get(url, only.read);
  expect([answer.statusCode, answer.json().error]).toEqual([400, expect.stringMatching(reason)]);
  expect(answer.body).not.toContain("CANARY");
});

test("an unknown address gets an error that does not repeat it", async () => {
  const answer = await server.inject("/v1/CANARY");
  expect([answer.statusCode, answer.json().error]).toEqual([404, expect.stringContaining("/v1/openapi.json")]);
  expect(answer.body).not.toContain("CANARY");
});

test("the token file keeps hashes, to itself, and frees a revoked name", async () => {
  await expect(createToken(store, "read", ["read"])).rejects.toThrow("already a token");
  await expect(revokeToken(store, "revoked")).rejects.toThrow("No live token");
  expect((await get("/v1/whoami", await createToken(store, "revoked", ["read"]))).statusCode).toBe(200);
  expect(JSON.stringify(await store.all())).not.toContain(only.read.slice(5));
  expect(statSync(join(dataDir, "tokens.json")).mode & 0o077).toBe(0);
});

test("while the tokens cannot be read, only /metrics goes by the last ones", async () => {
  tokensReadable = false;
  await expect.poll(async () => (await get("/v1/whoami", only.read)).statusCode, { timeout: 30_000 }).toBe(503);
  const statuses = [only.read, only.ingest, revoked].map(async (token) => (await get("/metrics", token)).statusCode);
  expect(await Promise.all(statuses)).toEqual([200, 403, 503]);
});
