import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { signerFromSeeds } from "../../src/evidence/checkpoint.js";
import { formatTrust } from "../../src/evidence/trust.js";
import * as library from "../../src/index.js";
import { simulate } from "../../src/simulate/traffic.js";
import { audit, KEY } from "../support/audit.js";
import { acsTrail, scratch } from "../support/cli.js";
import { bundleOf, framed, trusting } from "../support/fuzz/bundles.js";
import { honest } from "../support/fuzz/logs.js";

const { exchangeRecord, failureRecord, InputError, toOcsf, toOtlp, verifyBundle, verifyFiles, verifyRecords } = library;
const hmacKeys = { [KEY.id]: KEY.secret };
const records = honest();
const lines = records.map((record) => JSON.stringify(record));
const sessionId = records[0].request.params.metadata.session_id;

function fileOf(content: string | Buffer): string {
  const path = join(scratch(), "file");
  writeFileSync(path, content);
  return path;
}

async function all<Item>(items: AsyncIterable<Item>, into: Item[] = []): Promise<Item[]> {
  for await (const item of items) into.push(item);
  return into;
}

test("a misspelt option is refused, and not taken for one that is absent", async () => {
  await expect(verifyRecords(lines, { hmacKeys, requireSignature: true } as any)).rejects.toThrow(/requireSignature/);
  await expect(all(toOtlp(lines, { hmacKey: hmacKeys } as any))).rejects.toThrow(InputError);
  await expect(all(toOcsf(lines, { allowClass: "2004" } as any))).rejects.toThrow(/allowClass/);
});

describe("gives what the commands give", () => {
  const plant = ["fail_open", "deny_violated", "tampered_decision"] as const;
  const traffic = [...simulate({ sessions: 5, steps: 400, key: KEY, plant })].map(({ text }) => text);
  const path = fileOf(traffic.join("\n"));
  const run = (...args: string[]) => acsTrail([...args, path, "--hmac-key", `${KEY.id}=${fileOf(KEY.secret)}`]);

  test("verify", async () => {
    const { result, ...report } = await verifyFiles(path, { hmacKeys });
    const command = await run("verify", "--json");
    expect([result, report]).toEqual(["broken", command.json]);
    const inMemory = await verifyRecords(traffic, { hmacKeys });
    expect(inMemory.sessions).toMatchObject(JSON.parse(command.stdout.replaceAll(/"file": ?"[^"]*",/g, "")).sessions);
  });

  test.for([
    ["ocsf", toOcsf],
    ["otlp", toOtlp],
  ] as const)("convert --to %s", async ([to, map]) => {
    const mapped = await all<object>(map(traffic, { hmacKeys }));
    expect(mapped.length).toBeGreaterThan(1);
    expect(mapped.map((one) => `${JSON.stringify(one)}\n`).join("")).toBe((await run("convert", "--to", to)).stdout);
  });
});

describe("verifying", () => {
  test("takes text, values, and bytes in a buffer that is used again", async () => {
    async function* reused() {
      const buffer = new Uint8Array(100_000);
      for (const line of lines) yield buffer.subarray(0, new TextEncoder().encodeInto(line, buffer).written);
    }
    for (const input of [[...lines, ""], records, reused()]) {
      expect(await verifyRecords(input, { hmacKeys })).toMatchObject({ result: "passed", sessions: [{ steps: 4 }] });
    }
  });

  test.for([
    ["no records", [], { hmacKeys }, "unproven"],
    ["an unreadable record", [...lines, "{"], { hmacKeys }, "unproven"],
    ["a value that is no JSON", [...lines, undefined], { hmacKeys }, "unproven"],
    ["no key", lines, {}, "unproven"],
    ["no key, where the chain is enough", lines, { require: ["chain"] }, "passed"],
    ["the wrong key", lines, { hmacKeys: { [KEY.id]: "x".repeat(32) }, require: ["chain"] }, "broken"],
    ["a repeated key", lines.with(2, lines[2]!.replace('"decision"', '"decision":"deny",$&')), { hmacKeys }, "broken"],
  ] as any[])("with %s", async ([, input, options, result]) => {
    expect((await verifyRecords(input, options)).result).toBe(result);
  });

  test.for([
    [lines.join("\n"), {}, /list of records/],
    [lines, { require: [] }, /require must list/],
    [lines, { require: ["chains"] }, /require must list/],
    [lines, { recipe: "Python" }, /recipe must be/],
    [lines, { hmacKeys: { lab: undefined } }, /must be text or bytes/],
    [lines, { hmacKeys: { lab: "short" } }, /ACS requires 32/],
    [lines, { guardianKeys: ["{}"] }, /Guardian key document/],
  ] as any[])("refuses bad arguments (%#)", async ([input, options, message]) => {
    const refused = verifyRecords(input, options);
    await expect(refused).rejects.toThrow(InputError);
    await expect(refused).rejects.toThrow(message);
  });

  test("a bundle passes only under its signer's keys", async () => {
    const [signer, other] = [1, 2].map((n) => signerFromSeeds("example.com/log", { ed25519: Buffer.alloc(32, n) }));
    const bundle = bundleOf(sessionId, framed(records), signer!);
    const path = fileOf(bundle.map((line) => JSON.stringify(line)).join("\n"));
    const [ours, theirs] = [formatTrust(trusting(signer!)), formatTrust(trusting(other!))];
    expect((await verifyBundle(path, { trust: [theirs, ours] })).result).toBe("passed");
    expect((await verifyBundle(path, { trust: theirs })).result).toBe("broken");
    await expect(verifyBundle(path, {} as any)).rejects.toThrow(/trust must be/);
  });
});

test("mapping leaves no record out in silence", async () => {
  const input = lines.toSpliced(1, 0, "{");
  const [whole, before, told] = [await all(toOcsf(lines)), [], []];
  await expect(all(toOcsf(input), before)).rejects.toThrow(/Record 2 could not be read/);
  expect(before).toEqual(whole);
  expect(await all(toOcsf(input, { onUnreadable: (one) => told.push(one) }))).toEqual(whole);
  expect(told).toMatchObject([{ line: 2, code: "not_json" }]);
});

describe("building records", () => {
  const failure = { class: "timeout", posture: "fail_open", reported_by: "observed_agent" } as const;

  test("gives lines that verify, under their session's key", async () => {
    const built = records.map(({ request, response, entries }) =>
      exchangeRecord({ request: JSON.stringify(request, null, 2), response, entries }),
    );
    const requestId = records[2].request.params.request_id;
    built.push(failureRecord({ sessionId, requestId, failure }));
    expect(new Set(built.map(({ key }) => key))).toEqual(new Set([sessionId]));
    const values = built.map(({ value }) => value);
    expect((await verifyRecords(values.join("\n").split("\n"), { hmacKeys })).result).toBe("passed");
    expect(audit(values).outcomes(requestId)).toEqual(["failed_open/yes"]);
  });

  test("keeps the text of the wire, and gives no key for no session", () => {
    const request = '{"jsonrpc":"2.0","id":1.0,"id":2}';
    expect(exchangeRecord({ request, failure, observedAt: new Date(0) })).toEqual({
      key: null,
      value: `{"request":${request},"failure":${JSON.stringify(failure)},"observed_at":"1970-01-01T00:00:00.000Z"}`,
    });
  });

  test.for([
    [{ request: '{}, "response": {}' }, /request is not JSON/],
    [{ request: {}, response: Buffer.from("{}") }, /not bytes/],
    [{ request: {}, failure: { ...failure, posture: "closed" } }, /failure.posture must be/],
    [{ request: {}, observedAt: new Date(Number.NaN) }, /observedAt/],
  ] as any[])("refuses what a reader would take wrongly (%#)", ([exchange, message]) => {
    expect(() => exchangeRecord(exchange)).toThrow(message);
  });
});
