import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadSecrets } from "../../src/app/checking.js";
import { loadConfig } from "../../src/app/config/load.js";
import { configSchema } from "../../src/app/config/schema.js";
import { scratch } from "../support/cli.js";

function saved(content: string | Buffer) {
  const path = join(scratch(), "file");
  writeFileSync(path, content);
  return path;
}

test("an option wins over a variable, and a variable over the file", async () => {
  const config = saved("data_dir: from-file\nport: 1\nkafka:\n  topic: from-file\n  group: from-file\n");
  const env = { ACS_TRAIL_PORT: "2", ACS_TRAIL_KAFKA_TOPIC: "from-env", ACS_TRAIL_KAFKA_BROKERS: "a:1, b:2" };
  expect(await loadConfig({ config, port: "3" }, env)).toMatchObject({
    data_dir: "from-file",
    port: 3,
    kafka: { topic: "from-env", group: "from-file", brokers: ["a:1", "b:2"] },
  });
});

test.each([
  ["a byte-order mark and CRLF", "\uFEFFdata_dir: here\r\nport: 7\r\n"],
  ["keys with nothing after them", "data_dir: here\nport: 7\nkafka:\nocsf:\n  file:\n"],
  ["a quoted number", "data_dir: here\nport: '7'\n"],
])("a file with %s reads as the clean one", async (_, text) => {
  expect(await loadConfig({ config: saved(text) }, {})).toEqual(configSchema.parse({ data_dir: "here", port: 7 }));
});

test("an empty file, and the variable that Kubernetes sets for a service, change nothing", async () => {
  const config = await loadConfig({ config: saved("# nothing yet\n") }, { ACS_TRAIL_PORT: "tcp://127.0.0.1:80" });
  expect(config).toEqual(configSchema.parse({}));
});

test.each([
  ["dat_dir: x", {}, 'unknown key "dat_dir"'],
  ["dat_dir:", {}, 'unknown key "dat_dir"'],
  ["kafka:\n  sasl:\n    pasword: hunter2", {}, 'unknown key "kafka.sasl.pasword"'],
  ["kafka:\n  brokers: [no-port]", {}, "kafka.brokers: must be host:port"],
  ["- a list", {}, "must hold keys and values"],
  ['database_url: "postgres://user:hunter2@', {}, "not valid YAML at line 1"],
  ["port: 1\nport: 2", {}, "not valid YAML at line 2"],
  ["", { ACS_TRAIL_GRACE_SECONDS: "soon" }, "ACS_TRAIL_GRACE_SECONDS: "],
])("%j is refused with its cause and no secret", async (text, env, cause) => {
  const error = await loadConfig({ config: saved(text) }, env).catch((thrown) => thrown);
  expect(error.message).toContain(cause);
  expect(error.message).not.toMatch(/hunter2|\n/);
});

test("every key is in the manual", () => {
  const manual = readFileSync("docs/configuration.md", "utf8");
  expect(Object.keys(configSchema.shape).filter((key) => !manual.includes(`\`${key}`))).toEqual([]);
});

const SECRET = Buffer.from("0123456789abcdef0123456789abcdef");

test.each([
  ["", SECRET],
  ["", `${SECRET}\r\n`],
  ["hex:", `${SECRET.toString("hex").toUpperCase()}\n`],
  ["base64:", `${SECRET.toString("base64")}\n`],
])("a secret is read from a file as %j", async (encoding, content) => {
  expect((await loadSecrets([`k=${encoding}${saved(content)}`])).get("k")?.[0]).toEqual(SECRET);
});

test("a binary secret that ends in a space keeps it", async () => {
  const secret = Buffer.concat([SECRET.subarray(1), Buffer.from(" ")]);
  expect((await loadSecrets([`k=${saved(secret)}`])).get("k")).toEqual([secret]);
});

test.each([
  ["", "short", "ACS requires 32"],
  ["hex:", "z".repeat(64), "is not hex"],
  ["base64:", "!".repeat(64), "is not base64"],
])("a bad secret (%j, %j) is refused", async (encoding, content, cause) => {
  await expect(loadSecrets([`k=${encoding}${saved(content)}`])).rejects.toThrow(cause);
});
