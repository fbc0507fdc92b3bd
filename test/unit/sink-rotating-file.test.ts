import { readdirSync, readFileSync, statSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { itemsOf, openSink, steps } from "../support/backends/sinks.js";
import { scratch } from "../support/cli.js";

const SMALL = { rotate_megabytes: 4000 / 1024 / 1024 };

async function setUp(settings: object) {
  const dir = scratch();
  const path = join(dir, "ocsf.jsonl");
  const sink = await openSink({ type: "file", path, ...settings });
  let bookmark: string | undefined;
  return {
    dir,
    path,
    sink,
    lines: itemsOf(sink, steps(20)),
    /** Oldest first. */
    contents: () =>
      readdirSync(dir)
        .sort()
        .map((name) => readFileSync(join(dir, name), "utf8")),
    async deliver(lines: Buffer[], { isRecorded = true } = {}) {
      const result: any = await sink.send(lines, bookmark);
      expect(result.status).toBe("delivered");
      if (isRecorded) bookmark = result.bookmark;
    },
  };
}

test("by size: no file is too large, and none is deleted", async () => {
  const { lines, deliver, contents } = await setUp(SMALL);
  for (const line of lines) await deliver([line]);
  expect(contents().join("")).toBe(lines.join(""));
  expect(Math.max(...contents().map(({ length }) => length))).toBeLessThanOrEqual(4000);
});

test("by day: a file is named after its last write", async () => {
  const { dir, path, lines, deliver, contents } = await setUp({ rotate_daily: true });
  await deliver([lines[0]]);
  utimesSync(path, new Date(), new Date("2020-03-04T23:59:58Z"));
  await deliver([lines[1]]);
  expect(readdirSync(dir).sort()).toEqual(["ocsf-2020-03-04T23-59-58.000Z.jsonl", "ocsf.jsonl"]);
  expect(contents()).toEqual(lines.slice(0, 2).map(String));
});

test("a delivery that a crash tore is finished once, wherever a rotation falls", async () => {
  const { path, lines, deliver, contents } = await setUp(SMALL);
  for (const line of lines) {
    await deliver([line], { isRecorded: false });
    truncateSync(path, statSync(path).size - 100);
    await deliver([line]);
  }
  expect(contents().length).toBeGreaterThan(3);
  expect(contents().join("")).toBe(lines.join(""));
});

test("keep_files deletes the oldest of its own files, and no other", async () => {
  const { dir, lines, deliver, contents } = await setUp({ rotate_megabytes: 0.0001, keep_files: 2 });
  for (const name of ["abcd-2020-03-04T23-59-58.000Z.jsonl", "ocsf-1.jsonl"]) writeFileSync(join(dir, name), "other");
  for (const line of lines) await deliver([line]);
  expect(contents()).toEqual(["other", "other", ...lines.slice(-3).map(String)]);
});

test("the probe writes nothing, and mistakes are reported at the start", async () => {
  const { dir, sink, contents } = await setUp({});
  expect([await sink.probe(), contents()]).toEqual([undefined, [""]]);
  await expect(setUp({ keep_files: 1 })).rejects.toThrow("keep_files needs");
  await expect(setUp({ path: join(dir, "missing/ocsf.jsonl") })).rejects.toThrow("sinks.siem: Cannot write");
});
