import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { loadTrust } from "../../src/app/trust.js";
import { verifyBundle } from "../../src/app/verify/bundle.js";
import { exitStatus, type Report } from "../../src/app/verify/report.js";
import { MAX_BUNDLE_BYTES, MAX_LINE_BYTES } from "../../src/evidence/bundle.js";
import { digestOf, frameLength, writeFrame } from "../../src/evidence/frame.js";
import type { Trust } from "../../src/evidence/trust.js";
import { UserError } from "../../src/model/errors.js";
import { acsTrail, scratch } from "../support/cli.js";
import { verifyFromDocs } from "../support/doc-verifier.js";
import { checkingWith, fileOf, KEY, traffic } from "../support/ledger.js";

const { ids, linesOf, lines: all } = traffic({ sessions: 3, steps: 18 });
const id = ids[0]!;
let bundle: string;
let lines: string[];
let keys: string;
let trust: Trust;
let honest: Report;
let changedFile: string;

beforeAll(async () => {
  const cwd = scratch();
  const early = linesOf(id).slice(0, 3);
  await acsTrail(["ingest", fileOf(early)], { cwd });
  await acsTrail(["ingest", fileOf(all.filter((line) => !early.includes(line)))], { cwd });
  await acsTrail(["bundle", id, "-o", "bundle"], { cwd });
  bundle = readFileSync(join(cwd, "bundle"), "utf8");
  lines = bundle.trimEnd().split("\n");
  keys = (await acsTrail(["keys", "export"], { cwd })).stdout;
  trust = (await loadTrust(join(cwd, ".acs-trail")))!;
  changedFile = fileOf(bundle);
  honest = await verifyBundle(changedFile, trust, checkingWith());
});

function verifyText(content: string | Buffer): Promise<Report> {
  writeFileSync(changedFile, content);
  return verifyBundle(changedFile, trust, checkingWith());
}

async function expectFailsOrSame(content: string | Buffer) {
  const report = await verifyText(content).catch((error) =>
    error instanceof UserError ? undefined : Promise.reject(error),
  );
  if (report && exitStatus(report) === 0) expect(report).toEqual(honest);
}

const verify = (path: string, keyFile = fileOf(keys), ...args: string[]) =>
  acsTrail(["verify", "--bundle", path, "--trust", keyFile, ...args]);

test("a bundle from the embedded store is anchored, also for a verifier written from the docs", () => {
  const records = linesOf(id).length;
  expect(honest.sessions).toMatchObject([
    { session_id: id, verdict: "anchored", coverage: { records, anchored: records } },
  ]);
  expect(verifyFromDocs(bundle, keys)).toEqual({ [id]: records });
  expect(() => verifyFromDocs(bundle.replace("allow", "deny"), keys)).toThrow();
});

test("any change to the bytes fails, or changes nothing that is reported", async () => {
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('0123456789abcdef"\\,:{}[] \n-.')));
  const place = fc.noBias(fc.nat(2 ** 30));
  await fc.assert(
    // By line, so that the short ones are hit as often as the long.
    fc.asyncProperty(place, place, fc.nat(2), fc.array(byte, { maxLength: 2 }), (line, offset, removed, added) => {
      const parts = lines.map((text) => Buffer.from(`${text}\n`));
      const target = parts[line % parts.length]!;
      const at = offset % target.length;
      parts[line % parts.length] = Buffer.concat([
        target.subarray(0, at),
        Buffer.from(added),
        target.subarray(at + removed),
      ]);
      return expectFailsOrSame(Buffer.concat(parts));
    }),
    { seed: 1, numRuns: 800 },
  );
});

test("so does removing, repeating or swapping lines, or giving a member another value", async () => {
  for (const [at, line] of lines.entries()) {
    const variants = [
      lines.toSpliced(at, 1),
      lines.toSpliced(at, 0, line),
      lines.toSpliced(at, 2, ...lines.slice(at, at + 2).reverse()),
    ];
    for (const name of Object.keys(JSON.parse(line))) {
      for (const value of [undefined, null, 1, 2 ** 53 - 1, "", "null", []]) {
        variants.push(lines.with(at, JSON.stringify({ ...JSON.parse(line), [name]: value })));
      }
    }
    for (const variant of variants) await expectFailsOrSame(variant.join("\n"));
  }
});

test("a record that the holder withholds leaves no check passed but the anchor", async () => {
  const at = lines.findLastIndex((line) => line.includes('"type":"record"')) - 1;
  const { salt, header, text } = JSON.parse(lines[at]!);
  const parts = { salt: Buffer.from(salt, "hex"), header, bytes: Buffer.from(text) };
  const digest = digestOf(writeFrame(Buffer.alloc(frameLength(parts)), parts));
  writeFileSync(changedFile, lines.with(at, JSON.stringify({ type: "withheld_record", digest })).join("\n"));
  const report = await verifyBundle(changedFile, trust, checkingWith(KEY.secret));
  expect(report.sessions).toMatchObject([
    {
      verdict: "incomplete",
      checks: { chain: "incomplete", signatures: "incomplete", seal: "incomplete", anchor: "verified" },
    },
  ]);
});

test("other keys, even of the same origin, or no keys prove nothing", async () => {
  const cwd = scratch();
  await acsTrail(["keys", "init", "--origin", trust.keys[0]!.origin], { cwd });
  const other = await verify(fileOf(bundle), fileOf((await acsTrail(["keys", "export"], { cwd })).stdout), "--json");
  const none = await acsTrail(["verify", "--bundle", fileOf(bundle), "--json"]);
  const coverage = { anchored: 0, last_anchored_at: null };
  expect([other.status, other.json.sessions]).toMatchObject([1, [{ verdict: "broken", coverage }]]);
  expect([none.status, none.json.sessions]).toMatchObject([3, [{ verdict: "unverifiable", coverage }]]);
});

function sized(bytes: number): string {
  const path = fileOf("");
  truncateSync(path, bytes);
  return path;
}

test.each([
  ["an empty bundle", () => verify(fileOf("")), "does not start with a checkpoint"],
  ["a bundle cut within a line", () => verify(fileOf(bundle.slice(0, -200))), "not a whole acs-trail bundle: line"],
  ["a bundle cut after a line", () => verify(fileOf(lines.slice(0, -1))), "it is cut short"],
  ["two bundles in one file", () => verify(fileOf(bundle + bundle)), "goes on after its end"],
  [
    "a bundle that brings keys",
    () => verify(fileOf(bundle.replace("{", `{"keys":${JSON.stringify(keys)},`))),
    "line 1 has the wrong members",
  ],
  ["a newer format", () => verify(fileOf(bundle.replace("bundle/1", "bundle/2"))), "Upgrade acs-trail"],
  ["an oversized bundle", () => verify(sized(MAX_BUNDLE_BYTES + 1)), "larger than a bundle may be"],
  ["an oversized line", () => verify(sized(MAX_LINE_BYTES + 1)), "line 1 is longer than"],
  ["a folder", () => verify(scratch()), "it is a folder"],
  ["a key file cut short", () => verify(fileOf(bundle), fileOf(keys.slice(0, 500))), "damaged, cut short"],
  [
    "a damaged key",
    () => verify(fileOf(bundle), fileOf(keys.replace(/(?<="ed25519": "[^+]+\+)./, "x"))),
    "damaged ed25519",
  ],
  ["an oversized key file", () => verify(fileOf(bundle), sized(2 ** 30)), "larger than 4 MB"],
  ["a bundle for a key file", () => verify(fileOf(bundle), fileOf(bundle)), "another kind of file"],
  ["an output that is no file", () => acsTrail(["bundle", id, "-o", scratch()]), "name a regular file"],
])("%s gives one clear line and exit 2", async (_, run, says) => {
  const { status, stdout, stderr } = await run();
  expect([status, stdout, stderr.split("\n")]).toEqual([2, "", [expect.stringContaining(says), ""]]);
});
