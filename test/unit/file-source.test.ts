import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { PassThrough } from "node:stream";
import { setTimeout } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { afterAll, describe, expect, it, vi } from "vitest";
import { UserError } from "../../src/model/errors.js";
import { MAX_RECORD_BYTES } from "../../src/model/raw.js";
import { listFiles } from "../../src/sources/file/list.js";
import { type FileRecord, readRecords } from "../../src/sources/file/records.js";
import { RecordSplitter } from "../../src/sources/file/split.js";

const folder = mkdtempSync(join(tmpdir(), "acs-trail-files-"));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name: string, content: string | Buffer = ""): string {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

function split(content: string | Buffer, chunkSize = 65_536): FileRecord[] {
  const bytes = Buffer.from(content);
  const splitter = new RecordSplitter();
  const batches: FileRecord[][] = [];
  for (let at = 0; at < bytes.length; at += chunkSize) batches.push(splitter.push(bytes.subarray(at, at + chunkSize)));
  return [...batches.flat(), ...splitter.end()];
}

const texts = (records: FileRecord[]) => records.map(({ bytes }) => bytes.toString());
const seeded = { seed: 4, numRuns: 400 };
const chunkSize = fc.constantFrom(1, 2, 7, 64, 65_536);
const awkward = fc.constantFrom(...'"\\{}[],: \né😀a');
const objects = fc.array(
  fc.dictionary(fc.string({ unit: awkward }), fc.jsonValue({ stringUnit: awkward, maxDepth: 3 })),
  {
    minLength: 1,
    maxLength: 5,
  },
);

describe("splitting", () => {
  const compact = (value: unknown) => JSON.stringify(value);
  const pretty = (value: unknown) => JSON.stringify(value, null, 2);
  const layouts: Record<string, (values: unknown[]) => string> = {
    "JSON Lines": (values) => values.map((value) => `${compact(value)}\n`).join(""),
    "no final newline": (values) => values.map(compact).join("\n"),
    "CRLF, blank lines and padding": (values) => values.map((value) => `\r\n \t${compact(value)} \r\n`).join(""),
    "a byte-order mark on each line": (values) => values.map((value) => `\uFEFF${compact(value)}\n`).join(""),
    "pretty values": (values) => values.map(pretty).join("\n"),
    "pretty values with CRLF": (values) => `\uFEFF${values.map(pretty).join("\n").replaceAll("\n", "\r\n")}`,
    "pretty values with no indentation": (values) => values.map(pretty).join("\n").replace(/^ +/gm, ""),
    "a compact array": (values) => `${compact(values)}\n`,
    "a pretty array": (values) => `\uFEFF${pretty(values)}`,
    "an array with an element on each line": (values) => `[\n${values.map(compact).join(",\n")}\n]\n`,
    "an array that starts on its first line": (values) => `[${values.map(compact).join(",\n")}]`,
    "pretty arrays one after another": (values) => values.map((value) => pretty([value])).join("\n"),
  };

  it.each(Object.entries(layouts))("gives the same records from %s", (_name, layOut) => {
    fc.assert(
      fc.property(objects, chunkSize, (values, size) => {
        const content = layOut(values);
        const records = split(content, size);
        expect(texts(records).map((text) => compact(JSON.parse(text)))).toEqual(values.map(compact));
        for (const { bytes, line } of records) {
          const fromItsLine = content.split("\n").slice(line - 1);
          const offset = fromItsLine.join("\n").indexOf(bytes.toString());
          expect(offset >= 0 && offset < fromItsLine[0]!.length).toBe(true);
        }
      }),
      { ...seeded, numRuns: 100 },
    );
  });

  it("loses only the lines that were cut short, wherever they are", () => {
    fc.assert(
      fc.property(objects, objects, fc.infiniteStream(fc.nat(40)), chunkSize, (first, rest, cuts, size) => {
        const lines = [...first, ...rest].map((value) => {
          const cut = cuts.next().value;
          return cut === 0 || cut > 20 ? compact(value) : [...compact(value)].slice(0, cut).join("").trim();
        });
        const records = split(lines.join("\n"), size);
        expect(texts(records)).toEqual(lines);
        expect(records.map(({ line }) => line)).toEqual(lines.map((_, index) => index + 1));
      }),
      { ...seeded, numRuns: 1500 },
    );
  });

  it.each([
    "[",
    "[]",
    "[1,2]",
    '[{"a":1},{"b":2}]',
    '[{"a":1},',
    '[{"a":',
    "[INFO] up",
    '"a":1}',
    "]",
    '{"a":1} x',
    "\0\0",
  ])("keeps the line %j whole among JSON Lines", (odd) => {
    const good = '{"a":[1]}';
    for (const lines of [
      [odd, good],
      [odd, good, good],
      [good, odd, good],
      [good, odd],
    ]) {
      expect(texts(split(`${lines.join("\n")}\n`, 3))).toEqual(lines);
    }
  });

  it("drops nothing but whitespace and array punctuation from any input, however it arrives", () => {
    const noise = fc.string({ unit: fc.constantFrom(...'{}[],:"\\\n\n a', '{"a":', "[\n", "{\n"), maxLength: 30 });
    const substance = (text: string) => text.replace(/[\s[\],]/g, "");
    fc.assert(
      fc.property(noise, (content) => {
        const records = split(content);
        expect(substance(texts(records).join(""))).toBe(substance(content));
        expect(texts(records).filter((text) => text === "" || text !== text.trim())).toEqual([]);
        expect(split(content, 1)).toEqual(records);
      }),
      { ...seeded, numRuns: 5000 },
    );
  });

  it.each([
    ["[]", []],
    ['[\n  {"a":"cut\n  {"b":2},\n  {"c":3}\n]', ['{"a":"cut', '{"b":2}', '{"c":3}']],
    ['[1, "a,]", [2], null]', ["1", '"a,]"', "[2]", "null"]],
    ['[{"a":1},{"b":2},{"c', ['{"a":1}', '{"b":2}', '{"c']],
    ['[\n{"a":1},\n{"b":\n{"c":3}\n]', ['{"a":1}', '{"b":', '{"c":3}']],
    ['[\n{"a":\n{"b":2},\n{"c":3}\n]', ['{"a":', '{"b":2}', '{"c":3}']],
    ['{\n "a":\n{\n "b": 2\n}{\n "c": 3\n}', ["{", '"a":', '{\n "b": 2\n}', '{\n "c": 3\n}']],
  ])("recovers what it can from %j", (content, expected) => {
    expect(texts(split(content))).toEqual(expected);
  });

  it("keeps bytes that are not UTF-8", () => {
    const lines = [Buffer.from([0xef, 0xbb]), Buffer.from([0xff, 0xfe, 0x7b, 0x00, 0x7d, 0x00])];
    const content = Buffer.concat([lines[0]!, Buffer.from("\n"), lines[1]!]);
    expect(split(content, 1).map(({ bytes }) => bytes)).toEqual(lines);
  });

  describe("at the size limit", () => {
    const sized = (size: number, gap = "") => `{${gap}"a":"${"x".repeat(size - 8 - 2 * gap.length)}"${gap}}`;
    const summary = (content: string) =>
      split(content).map(({ bytes, line, oversize }) => ({ size: bytes.length, line, oversize }));
    const refused = (text: string, line: number) => ({
      size: 0,
      line,
      oversize: { bytes: text.length, sha256: createHash("sha256").update(text).digest("hex") },
    });

    it("keeps a record that just fits, whatever surrounds it", () => {
      expect(summary(`{"a":\n${sized(MAX_RECORD_BYTES)}${" ".repeat(200_000)}\r\n{}`)).toEqual([
        { size: 5, line: 1 },
        { size: MAX_RECORD_BYTES, line: 2 },
        { size: 2, line: 3 },
      ]);
    });

    it("gives the size and digest of a larger line, value or element, and reads on", () => {
      const [line, value] = [sized(MAX_RECORD_BYTES + 1), sized(MAX_RECORD_BYTES + 300_000, "\n")];
      expect(summary(`${line} \r\n{}`)).toEqual([refused(line, 1), { size: 2, line: 2 }]);
      expect(summary(`${value}\n{}`)).toEqual([refused(value, 1), { size: 2, line: 4 }]);
      expect(summary(`[${line},{}]`)).toEqual([refused(line, 1), { size: 2, line: 1 }]);
      expect(summary(`[\n${value},\n{}]`)).toEqual([refused(value, 2), { size: 2, line: 5 }]);
    });

    it("streams the elements of a far larger array", () => {
      const splitter = new RecordSplitter();
      const chunk = Buffer.from(`${sized(1023)},`.repeat(1024));
      let count = splitter.push(Buffer.from("[")).length;
      for (let megabytes = 0; megabytes < 40; megabytes++) count += splitter.push(chunk).length;
      expect(count).toBe(40 * 1024);
    });
  });
});

describe("readRecords", () => {
  const lines = Array.from({ length: 30_000 }, (_, index) => JSON.stringify({ index, text: "x".repeat(index % 90) }));
  const content = `${lines.join("\n")}\n`;

  async function read(path: string) {
    const result = { texts: [] as string[], bytes: 0, error: undefined as any };
    try {
      for await (const records of readRecords(path, (count) => (result.bytes += count))) {
        result.texts = result.texts.concat(texts(records));
        // A slow reader lets decompression run ahead into any damage.
        await setTimeout(5);
      }
    } catch (error) {
      result.error = error;
    }
    return result;
  }

  it("reads plain and gzip files, and reports their stored size", async () => {
    const members = Buffer.concat([gzipSync(content.slice(0, 1000)), gzipSync(content.slice(1000))]);
    expect(await read(file("a.jsonl", content))).toEqual({ texts: lines, bytes: content.length });
    expect(await read(file("a.jsonl.gz", members))).toEqual({ texts: lines, bytes: members.length });
    expect(await read(file("empty.jsonl"))).toEqual({ texts: [], bytes: 0 });
  });

  it.each([
    ["cut short", (whole: Buffer) => whole.subarray(0, -4)],
    ["followed by zeros and more", (whole: Buffer) => Buffer.concat([whole, Buffer.alloc(64), whole])],
  ])("gives all that it can of a gzip file %s, and then fails", async (_name, damage) => {
    const { texts, error } = await read(file("damaged.gz", damage(gzipSync(content.trimEnd()))));
    expect(texts).toEqual(lines);
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toMatch(/^Cannot read .*damaged\.gz: damaged gzip data \(.*\)$/);
  });

  it.each([
    [join(folder, "missing.jsonl"), "no such file or directory"],
    [join(folder, "missing.gz"), "no such file or directory"],
    [folder, "it is a folder"],
    [file("plain.gz", "{}\n{}\n"), "damaged gzip data (incorrect header check)"],
  ])("says in one line why it cannot read (%#)", async (path, reason) => {
    expect((await read(path)).error).toStrictEqual(new UserError(`Cannot read ${path}: ${reason}`));
  });

  it("yields each line of standard input as it arrives, also after a damaged one", async () => {
    const pipe = new PassThrough();
    const stdin = vi.spyOn(process, "stdin", "get").mockReturnValue(pipe as any);
    const reader = readRecords("-");
    pipe.write('{"a":1}\n{"b":');
    expect(texts((await reader.next()).value)).toEqual(['{"a":1}']);
    pipe.write('\n{"c":3}\n');
    expect(texts((await reader.next()).value)).toEqual(['{"b":', '{"c":3}']);
    pipe.end();
    expect((await reader.next()).done).toBe(true);
    stdin.mockRestore();
  });
});

describe("listFiles", () => {
  it("expands folders in sorted order, past dot-files, pipes and link loops", async () => {
    const [last, nested, first, named] = ["logs/c", "logs/b/1", "logs/a", "logs/.hidden"].map((name) => file(name));
    const logs = join(folder, "logs");
    file("logs/.git/config");
    symlinkSync(logs, join(logs, "b", "loop"));
    execFileSync("mkfifo", [join(logs, "pipe")]);
    expect(await listFiles([named!, "-", logs])).toEqual([named, "-", first, nested, last]);
  });

  it("fails on a missing path", async () => {
    const missing = join(folder, "absent");
    await expect(listFiles([file("present"), missing])).rejects.toStrictEqual(
      new UserError(`Cannot read ${missing}: no such file or directory`),
    );
  });
});
