import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { opensearchSettings } from "../../src/sinks/backend-settings.js";
import { sortBulk } from "../../src/sinks/search/answers.js";
import { indexFor } from "../../src/sinks/search/indices.js";
import { serveHttp } from "../support/backends/http.js";
import { DELIVERED, itemsOf, openSink, secretFile, steps } from "../support/backends/sinks.js";

const answer = (json: object) => ({
  kind: "http" as const,
  status: 200,
  headers: {},
  body: Buffer.from(JSON.stringify(json)),
});
const failed = (status: number, type: string, more = {}) => ({ status, error: { type, reason: "CANARY", ...more } });

test.each([
  [{ status: 201 }, "delivered"],
  [failed(409, "version_conflict_engine_exception"), "delivered"],
  [failed(409, "other_exception"), "hold"],
  [failed(429, "es_rejected_execution_exception"), "retry"],
  [failed(429, "circuit_breaking_exception"), "retry"],
  [failed(503, "unavailable_shards_exception"), "retry"],
  [failed(503, "cluster_block_exception"), "retry"],
  [failed(429, "cluster_block_exception"), "hold"],
  [failed(403, "security_exception"), "hold"],
  [failed(400, "validation_exception"), "hold"],
  [failed(400, "illegal_argument_exception"), "hold"],
  [failed(400, "strict_dynamic_mapping_exception"), "hold"],
  [failed(400, "document_parsing_exception", { caused_by: { reason: "Limit of total fields [1000]" } }), "hold"],
  [failed(400, "document_parsing_exception"), "refused"],
  [failed(400, "mapper_parsing_exception"), "refused"],
  [{}, "hold"],
])("the item %j is %s", (create, status) => {
  const result = sortBulk(answer({ errors: true, items: [{ create }] }), 1);
  expect(result).toMatchObject({ verdicts: [{ status }] });
  expect(JSON.stringify(result)).not.toContain("CANARY");
});

test.each([{}, { errors: false }, { errors: false, items: [{ create: { status: 201 } }] }])(
  "%j does not account for two documents",
  (json) => expect(sortBulk(answer(json), 2).status).toBe("hold"),
);

test("no choice of times makes more indices than there are months since first_month", () => {
  const settings = opensearchSettings.parse({
    type: "opensearch",
    url: "http://search.invalid",
    first_month: "2026-11",
  });
  const indices = new Set<string>();
  for (let time = Date.UTC(1974, 0); time < Date.UTC(2200, 0); time += 10 * 86_400_000) {
    indices.add(indexFor(time, settings, Date.UTC(2027, 0, 15)));
  }
  expect([...indices]).toEqual(["outliers", "2026.11", "2026.12", "2027.01"].map((end) => `acs-trail-${end}`));
});

test("the two templates differ only in the flat type", () => {
  const read = (engine: string) =>
    JSON.parse(readFileSync(`dashboards/${engine}/index-template.json`, "utf8"), (_, value) =>
      value?.type === { opensearch: "flat_object", elasticsearch: "flattened" }[engine] ? "flat" : value,
    );
  expect(read("elasticsearch")).toEqual(read("opensearch"));
});

/** Elasticsearch, for a key with rights on the indices alone. `statuses` are those of the next items. */
async function serveRestricted(statuses: object[] = []) {
  let mappings: object | undefined;
  return serveHttp(({ method, path, headers, body }) => {
    const fail = (status: number, type: string) => ({ status, json: failed(status, type) });
    if (headers.authorization !== "ApiKey swordfish") return fail(401, "security_exception");
    if (path.startsWith("/_index_template")) return fail(403, "security_exception");
    if (method === "GET")
      return mappings ? { status: 200, json: { index: { mappings } } } : fail(404, "index_not_found_exception");
    if (method === "PUT") {
      mappings = JSON.parse(body).mappings;
      return { status: 200, json: { acknowledged: true } };
    }
    const items = body.match(/^{"create"/gm)!.map(() => ({ create: statuses.shift() ?? { status: 201 } }));
    return { status: 200, json: { errors: true, items } };
  });
}
const open = (url: string, key = "swordfish") =>
  openSink({ type: "elasticsearch", url, api_key_file: secretFile(key) });

test("without the right to install the template, the index is created with the mapping", async () => {
  const { url, requests } = await serveRestricted();
  const sink = await open(url);
  expect(await sink.send(itemsOf(sink, steps(2)), undefined)).toEqual(DELIVERED);
  expect(requests.find(({ method }) => method === "PUT")!.body).toContain('"flattened"');
  expect(sink.logged).toEqual([expect.stringContaining("may not install the index template")]);
});

test("only the items that were throttled are sent again", async () => {
  const throttled = failed(429, "es_rejected_execution_exception");
  const { url, requests } = await serveRestricted([
    { status: 201 },
    throttled,
    failed(400, "document_parsing_exception"),
  ]);
  const sink = await open(url);
  const items = itemsOf(sink, steps(4));
  expect((await sink.send(items, undefined)).status).toBe("retry");
  expect(await sink.send(items, undefined)).toMatchObject({ status: "delivered", refused: { count: 1, indexes: [2] } });
  expect(requests.at(-1)!.body.match(/"request_id":"\w+"/g)).toEqual(['"request_id":"r1"']);
});

test("a wrong key and a missing right hold the data, and the probe finds both", async () => {
  const denied = failed(403, "security_exception");
  const { url } = await serveRestricted([denied, denied]);
  for (const sink of [await open(url, "wrong"), await open(url)]) {
    const reason = await sink.probe();
    expect(reason).toContain("security_exception: check the credentials");
    expect(await sink.send(itemsOf(sink, steps(1)), undefined)).toEqual({ status: "hold", reason });
  }
});

test("a user name and a password are sent as basic authentication", async () => {
  const { url, requests } = await serveRestricted();
  await (await openSink({ type: "opensearch", url, username: "me", password_file: secretFile("pä:ss") })).probe();
  expect(requests[0]!.headers.authorization).toBe("Basic bWU6cMOkOnNz");
  await expect(openSink({ type: "opensearch", url, username: "me" })).rejects.toThrow("Set username together with");
});
