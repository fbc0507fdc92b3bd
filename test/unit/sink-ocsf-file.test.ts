import {
  appendFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, expect, test } from "vitest";
import { UserError } from "../../src/model/errors.js";
import { openOcsfFileSink } from "../../src/sinks/ocsf-file.js";
import { step } from "../support/map-events.js";

let folder: string;
let path: string;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "acs-trail-sink-"));
  path = join(folder, "events.jsonl");
});
afterEach(() => rmSync(folder, { recursive: true }));

const LINES = Array.from({ length: 12 }, (_, index) => Buffer.from(`{"n":${index},"text":"é€"}\n`));
const open = (file = path) => openOcsfFileSink(file, { allowClass: 6002 });
const content = (file = path) => readFileSync(file, "utf8");
const text = (from: number, to: number) => LINES.slice(from, to).join("");

/** Sends through a new sink, as after a restart, and returns the bookmark. */
async function deliver(from: number, to: number, bookmark?: string) {
  const result = await (await open()).send(LINES.slice(from, to), bookmark);
  expect(result.status).toBe("delivered");
  return (result as { bookmark: string }).bookmark;
}

test("appends one line for each OCSF event to a private file", async () => {
  const sink = await open();
  await sink.send(sink.encode(step()), undefined);
  expect(
    content()
      .split("\n")
      .map((line) => line && JSON.parse(line).class_uid),
  ).toEqual([1007, 6002, ""]);
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test.each(["missing/events.jsonl", ".", "new\nline/x"])("rejects the path %j in one line", async (name) => {
  const error = await open(join(folder, name)).catch((reason) => reason);
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toMatch(/^Cannot write OCSF events to [^\n]+$/);
});

test.skipIf(!existsSync("/dev/full"))("holds on a full disk", async () => {
  expect(await (await open("/dev/full")).send(LINES, undefined)).toEqual({
    status: "hold",
    reason: expect.stringContaining("ENOSPC"),
  });
});

test("holds while the folder is gone, then goes on", async () => {
  const sink = await open();
  rmSync(folder, { recursive: true });
  expect((await sink.send(LINES, undefined)).status).toBe("hold");
  mkdirSync(folder);
  await sink.send(LINES, undefined);
  expect(content()).toBe(text(0, 12));
});

test("follows the path when the file is moved away or emptied", async () => {
  const sink = await open();
  const first = await deliver(0, 3);
  renameSync(path, `${path}.1`);
  const second = (await sink.send(LINES.slice(3, 6), first)) as { bookmark: string };
  expect([content(`${path}.1`), content()]).toEqual([text(0, 3), text(3, 6)]);
  truncateSync(path);
  await deliver(6, 8, second.bookmark);
  expect(content()).toBe(text(6, 8));
});

test("writes again what is sent again after its delivery was recorded", async () => {
  await deliver(0, 2, await deliver(0, 2));
  expect(content()).toBe(text(0, 2).repeat(2));
});

test("keeps what others appended, before and after an unrecorded delivery", async () => {
  const bookmark = await deliver(0, 2);
  appendFileSync(path, "before\n");
  await deliver(2, 4, bookmark);
  appendFileSync(path, "after\nunfinished");
  await deliver(2, 6, bookmark);
  expect(content()).toBe(`${text(0, 2)}before\n${text(2, 4)}after\nunfinished\n${text(4, 6)}`);
});

test("finds an unrecorded first delivery at the end of a large file", async () => {
  const earlier = `${"x".repeat(99)}\n`.repeat(200_000);
  writeFileSync(path, earlier + text(0, 3) + LINES[3]!.slice(0, 5));
  await deliver(0, 5);
  expect(content().slice(earlier.length)).toBe(text(0, 5));
});

test("writes each line once, wherever crashes cut the writes and however the chunks change", async () => {
  const attempt = fc.record({ size: fc.integer({ min: 1, max: 6 }), crashAfter: fc.option(fc.nat(160), { freq: 2 }) });
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom("", "earlier\n"),
      fc.array(attempt, { maxLength: 8 }),
      async (earlier, attempts) => {
        writeFileSync(path, earlier);
        let cursor = 0;
        let bookmark: string | undefined;
        for (const { size, crashAfter } of [...attempts, { size: LINES.length, crashAfter: null }]) {
          const before = statSync(path).size;
          const next = await deliver(cursor, cursor + size, bookmark);
          if (crashAfter === null) [cursor, bookmark] = [cursor + size, next];
          else truncateSync(path, Math.min(before + crashAfter, statSync(path).size));
        }
        expect(content()).toBe(earlier + text(0, 12));
      },
    ),
    { seed: 20261120, numRuns: 150 },
  );
});
