import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { beforeAll, describe, expect, it } from "vitest";
import { MAX_RECORD_BYTES } from "../../src/model/raw.js";
import { simulate } from "../../src/simulate/traffic.js";
import { scripted, transcript } from "../support/audit.js";
import { acsTrail, scratch } from "../support/cli.js";
import { KEY, keyOption } from "../support/pipeline.js";
import { auditLine, chainLog, envelopeLog, hostLine, withoutHeads } from "../support/producer-logs.js";

const lines = (options = {}) =>
  Array.from(simulate({ sessions: 2, steps: 30, key: KEY, ...options }), ({ text }) => text);
const jsonl = (records: any[]) =>
  records.map((one) => `${typeof one === "string" ? one : JSON.stringify(one)}\n`).join("");

function saved(content: string | Buffer, name = "log.jsonl", folder = scratch()) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

let key: string[];
beforeAll(() => {
  key = keyOption();
});

describe("verify", () => {
  it.each([
    ["an honest file", jsonl(lines()), true, [], 0],
    ["a changed decision", jsonl(lines({ plant: ["tampered_decision"] })), true, [], 1],
    [
      "a changed decision, whatever is required",
      jsonl(lines({ plant: ["tampered_decision"] })),
      true,
      ["--require", "chain"],
      1,
    ],
    ["a file with no key", jsonl(lines()), false, [], 3],
    ["a file with no key, if the chain is enough", jsonl(lines()), false, ["--require", "chain,seal"], 0],
    ["a file, if an anchor is required", jsonl(lines()), true, ["--require", "anchor"], 3],
    ["a file without its last exchange", jsonl(lines().slice(0, -1)), true, [], 3],
    ["a file with an unreadable line", jsonl([...lines(), "{"]), true, [], 3],
    ["an empty file", "", true, [], 3],
  ])("exits on %s as documented", async (_, text, keyed, options, status) => {
    const cwd = scratch();
    const run = await acsTrail(["verify", saved(text), "--json", ...(keyed ? key : []), ...options], { cwd });
    expect([run.status, run.stderr, readdirSync(cwd)]).toEqual([status, "", []]);
    expect(run.json).toMatchObject({ sessions: expect.any(Array), unreadable: expect.any(Number) });
  });

  it("names the first fault's line and request", async () => {
    const all = lines({ plant: ["tampered_decision"] });
    const run = await acsTrail(["verify", "-", "--json", ...key], { input: jsonl(all) });
    const [fault] = run.json.sessions.flatMap(({ faults }) => faults);
    expect(fault.code).toBe("signature_invalid");
    expect(JSON.parse(all[fault.line - 1]!).response.result).toMatchObject({
      request_id: fault.request_id,
      decision: "allow",
    });
  });

  it("shows an agent's escape codes as text", async () => {
    const { records } = scripted(undefined, {
      sessionId: "s\x1b[2J\u202e",
      metadata: { agent_id: "a\x9b\x07\nSession x: verified" },
    });
    for (const options of [[], ["--json"]]) {
      const { stdout } = await acsTrail(["verify", saved(jsonl(records)), ...options]);
      expect([...stdout].filter((mark) => mark !== "\n" && /[\p{Cc}\p{Cf}]/u.test(mark))).toEqual([]);
      expect(stdout).not.toMatch(/^Session x/m);
    }
  });
});

describe("files as people hand them over", () => {
  const clean = lines();
  const values = clean.map((line) => JSON.parse(line));
  it.each<[string, string | Buffer, string?]>([
    ["CRLF and a byte-order mark", `\uFEFF${clean.join("\r\n")}\r\n`],
    ["blank lines and no final newline", `\n${clean.join("\n \n")}`],
    ["gzip", gzipSync(jsonl(clean)), "log.jsonl.gz"],
    ["an array", JSON.stringify(values)],
    ["an array of many small records", JSON.stringify([...Array(25_000).fill({ resourceSpans: [] }), ...values])],
    ["a pretty-printed array", JSON.stringify(values, null, 2)],
    ["pretty-printed records", values.map((value) => JSON.stringify(value, null, "\t")).join("\n")],
  ])("%s gives the clean file's events", async (_, content, name) => {
    const convert = (path: string) => acsTrail(["convert", path, "--to", "ocsf", ...key]);
    const [expected, run] = await Promise.all([convert(saved(jsonl(clean))), convert(saved(content, name))]);
    expect(expected.stdout.split("\n").length).toBeGreaterThan(60);
    expect([run.status, run.stdout]).toEqual([0, expected.stdout]);
  });

  it("a folder of mixed logs gives one result in any order, and its other files are listed", async () => {
    const folder = scratch();
    const records = withoutHeads(scripted(undefined, { key: undefined, entries: "none" }).records);
    const { metadata, request_id } = records[2].request.params;
    const paths = [
      saved(
        jsonl([hostLine({ session_id: metadata.session_id, request_id, failure: { kind: "timeout" } })]),
        "a",
        folder,
      ),
      saved(
        jsonl([auditLine("fail_open_bypass", { session_id: "other", request_id: "r", cause: "transport_failure" })]),
        "b",
        folder,
      ),
      saved(jsonl(chainLog(records)), "c", folder),
      saved(jsonl(envelopeLog(records)), "d", folder),
      saved(jsonl(transcript(scripted(undefined, { seed: 2, entries: "none" }).records)), "e", folder),
    ];
    const others = [saved("# Notes\n", "notes.md", folder), saved('{"request": {"url": "/"}}', "other.json", folder)];
    const outputs = await Promise.all(
      [paths, paths.toReversed(), [folder]].map((args) => acsTrail(["convert", "--to", "otlp", ...args])),
    );
    expect(outputs.map(({ status, stdout }) => [status, stdout])).toEqual(outputs.map(() => [0, outputs[0]!.stdout]));
    expect((await acsTrail(["verify", folder, "--json"])).json).toMatchObject({
      sessions: { length: 3 },
      unreadable: 0,
      skipped: others,
    });
  });

  it("past the limits, a record is refused by name and the rest is read", async () => {
    const deep = (levels: number) =>
      scripted(
        (session) =>
          session.send("steps/memoryStore", {
            content: { value: JSON.parse("[".repeat(levels) + "]".repeat(levels)) },
          }),
        { key: undefined, seed: levels },
      );
    const text = jsonl([
      ...deep(490).records,
      "[".repeat(100_000),
      `[${"1,".repeat(2_000_001)}1]`,
      JSON.stringify({ request: Array(50_001).fill({ id: 1 }) }),
      `"${"x".repeat(MAX_RECORD_BYTES)}"`,
      ...clean,
    ]);
    const { json } = await acsTrail(["verify", saved(text), "--json", ...key]);
    expect(json.unreadable_records).toMatchObject([
      { line: 5, code: "too_deep" },
      { line: 6, code: "too_dense" },
      { line: 7, code: "too_dense" },
      { line: 8, code: "oversize" },
    ]);
    expect(json.sessions.map(({ checks }) => checks.chain)).toEqual(["verified", "verified", "verified"]);
  });
});

it.each([
  [["verify", "nowhere.jsonl"], "Cannot read nowhere.jsonl"],
  [["verify"], "Say what to verify"],
  [["verify", "-", "--hmac-key", "k=nowhere.key"], "nowhere.key"],
  [["verify", "-", "--hmac-key", "nowhere.key"], "must be KEY_ID=FILE"],
  [["verify", "-", "--require", "luck"], "The checks are"],
  [["convert", "-", "--to", "csv"], "ocsf, otlp"],
  [["status"], "There is no ledger"],
  [["status", "--config", "nowhere.yaml"], "nowhere.yaml"],
  [["status", "--database-url", "mysql://user:hunter2@127.0.0.1/db"], "must look like postgres://"],
  [["serve", "--kafka-brokers", "127.0.0.1:1"], "needs --database-url"],
  [["serve", "--kafka-brokers", "no-port"], "--kafka-brokers: must be host:port"],
  [["ingest", "-", "--ocsf-file", "no/such/folder/out.jsonl"], "no/such/folder"],
  [["simulate", "--plant", "gremlins"], "Unknown incident"],
])("%j is one clear line and exit 2", async (args, cause) => {
  const { status, stdout, stderr } = await acsTrail(args, { input: "" });
  expect([status, stdout, stderr.trimEnd().split("\n")]).toEqual([2, "", [expect.stringContaining(cause)]]);
  expect(stderr).not.toContain("hunter2");
});
