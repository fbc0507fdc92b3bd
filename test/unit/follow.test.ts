import * as fs from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { configSchema } from "../../src/app/config/schema.js";
import type { Parcel } from "../../src/app/ship/destination.js";
import { Follower } from "../../src/app/ship/follower.js";
import { ownFiles } from "../../src/app/ship/own-files.js";
import { MAX_RECORD_BYTES } from "../../src/model/raw.js";
import { readRecords } from "../../src/sources/file/records.js";
import { oldestFirst } from "../../src/sources/follow/rotation.js";
import { scratch } from "../support/cli.js";

const record = (n: number, pad = 0) =>
  JSON.stringify({ session_id: "s", request_id: `r${n}`, failure: { class: "timeout" }, pad: "x".repeat(pad) });
const range = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index);
const text = (from: number, to: number) => range(from, to).reduce((all, n) => `${all}${record(n)}\n`, "");
const later = (ms: number) => vi.setSystemTime(Date.now() + ms);
afterEach(() => vi.useRealTimers());

class Crash extends Error {}

/** A follower whose receiver keeps each (stream, position) once, and refuses other bytes for it. */
function rig(patterns = ["a.jsonl"], settings = (_at: (name: string) => string) => ({})) {
  const folder = scratch();
  const at = (name: string) => join(folder, name);
  const entries = new Map<string, string>();
  const stored = new Map<string, Parcel["lines"][0] & Pick<Parcel, "stream" | "file">>();
  const said: string[] = [];
  const say = (message: string) => said.push(message);
  const hooks = { afterSend: async () => {} };
  const start = () =>
    new Follower({
      patterns: patterns.map(at),
      own: ownFiles(configSchema.parse({ data_dir: at("data"), ...settings(at) })),
      log: { info: say, warn: say, error: say },
      host: "laptop",
      labels: {},
      store: {
        entries,
        flush: async () => {},
        async save(changes) {
          for (const [key, json] of changes) json === undefined ? entries.delete(key) : entries.set(key, json);
        },
      },
      async send({ stream, file, lines }) {
        for (const line of lines) {
          const earlier = stored.get(`${stream} ${line.position}`);
          if (earlier) expect(String(line.bytes)).toBe(String(earlier.bytes));
          else stored.set(`${stream} ${line.position}`, { ...line, stream, file });
        }
        await hooks.afterSend();
      },
    });
  let follower = start();
  onTestFinished(() => follower.close());
  const self = {
    at,
    said,
    hooks,
    follower: () => follower,
    lines: () => [...stored.values()],
    texts: () => self.lines().map(({ bytes }) => String(bytes)),
    numbers: () => self.texts().map((line) => Number(/"r(\d+)"/.exec(line)?.[1])),
    streams: () => new Set(self.lines().map(({ stream }) => stream)).size,
    append: (content: string | Buffer, name = "a.jsonl") => fs.appendFileSync(at(name), content),
    write: (content: string | Buffer, name = "a.jsonl") => fs.writeFileSync(at(name), content),
    async round() {
      while (!(await follower.round(new AbortController().signal)));
    },
    async restart() {
      await follower.close();
      follower = start();
    },
    async crashAfterSending() {
      hooks.afterSend = () => Promise.reject(new Crash());
      await self.round().catch((error) => error instanceof Crash || Promise.reject(error));
      hooks.afterSend = async () => {};
      await self.restart();
    },
    rotate(how: "rename" | "copy" = "rename") {
      const numbered = fs.readdirSync(folder).map((name) => /^a\.jsonl\.(\d+)(\.gz)?$/.exec(name) ?? []);
      for (const [name, n, gz = ""] of numbered.filter(([name]) => name).sort((a, b) => +b[1] - +a[1])) {
        fs.renameSync(at(name!), at(`a.jsonl.${+n + 1}${gz}`));
      }
      (how === "rename" ? fs.renameSync : fs.copyFileSync)(at("a.jsonl"), at("a.jsonl.1"));
      self.write("");
    },
    compress(name: string) {
      self.write(gzipSync(fs.readFileSync(at(name))), `${name}.gz`);
      fs.rmSync(at(name));
    },
  };
  return self;
}

describe("rotation", () => {
  it.each(["rename", "copy"] as const)("by %s keeps one stream, also when it happens during a stop", async (how) => {
    const log = rig();
    log.write(text(0, 30));
    await log.round();
    log.append(text(30, 40));
    log.rotate(how);
    log.append(text(40, 90));
    await log.round();
    await log.restart();
    for (const n of [90, 100, 110]) {
      log.append(text(n, n + 10));
      log.rotate(how);
    }
    log.compress("a.jsonl.3");
    log.append(text(120, 130));
    await log.round();
    expect(log.numbers()).toEqual(range(0, 130));
    expect(log.lines().map(({ position }) => position)).toEqual(range(0, 130));
    expect(log.lines().at(-1)).toMatchObject({ file: log.at("a.jsonl"), line: 10 });
  });

  it("lines that the writer adds to the old file after the new one has begun are sent", async () => {
    const log = rig();
    log.write(text(0, 2));
    log.rotate();
    log.append(text(2, 4));
    await log.round();
    log.append(text(4, 6), "a.jsonl.1");
    await log.crashAfterSending();
    log.append(text(6, 8));
    await log.round();
    expect(log.numbers()).toEqual(range(0, 8));
  });

  it("a copy or a compressed copy that is under way is not sent", async () => {
    const log = rig();
    log.write(text(0, 300));
    await log.round();
    for (const length of [10, 200, 5000]) {
      log.write(text(0, 300).slice(0, length), "a.jsonl.1");
      log.write(gzipSync(text(0, 300)).subarray(0, length), "a.jsonl.2.gz");
      await log.round();
    }
    expect(log.numbers()).toEqual(range(0, 300));
  });

  it("a copy that lacks the last lines sent adds nothing", async () => {
    const log = rig();
    log.write(text(0, 50));
    await log.round();
    log.write(text(0, 48), "a.jsonl.1");
    log.write(text(50, 60));
    await log.round();
    expect([log.numbers(), log.streams()]).toEqual([range(0, 60), 1]);
  });

  it("a file that is rotated, compressed and deleted between two looks is not sent again", async () => {
    const log = rig();
    log.write(text(0, 30));
    await log.round();
    log.append(text(30, 40));
    log.rotate();
    log.compress("a.jsonl.1");
    log.append(text(40, 50));
    for (const ms of [0, 6000, 61_000, 61_000]) {
      later(ms);
      await log.round();
    }
    expect([log.numbers(), log.streams()]).toEqual([range(0, 50), 1]);
  });

  it("finds a file that was given an unforeseen name during a stop", async () => {
    const log = rig();
    log.write(text(0, 2));
    await log.round();
    await log.restart();
    log.append(text(2, 4));
    fs.renameSync(log.at("a.jsonl"), log.at("old"));
    log.write(text(4, 6));
    await log.round();
    expect([log.numbers(), log.streams()]).toEqual([range(0, 6), 1]);
  });

  it("files that rotation deletes while a parcel is held up are still sent", async () => {
    const log = rig();
    log.write(text(0, 10));
    log.hooks.afterSend = async () => {
      log.hooks.afterSend = async () => {};
      for (const n of [10, 20, 30]) {
        log.append(text(n, n + 10));
        log.rotate();
        await log.follower().look();
        fs.rmSync(log.at("a.jsonl.1"));
      }
    };
    await log.round();
    await log.round();
    expect(log.numbers()).toEqual(range(0, 40));
  });

  it.each([
    [["a.jsonl.10.gz", "a.jsonl.9", "a.jsonl.1", "a.jsonl"]],
    [["a.jsonl-20270101.gz", "a.jsonl-20270102", "a.jsonl"]],
    [["a-2027-01-02T09-59-59.999.jsonl", "a-2027-01-02T10-00-00.000.jsonl", "a.jsonl"]],
    [["a.jsonl.20270102T095959Z", "a.jsonl.20270102T100000Z", "a.jsonl"]],
  ])("%j go in this order", async (names) => {
    expect(names.toReversed().sort((a, b) => oldestFirst("a.jsonl", a, b))).toEqual(names);
    const log = rig();
    for (const [n, name] of names.entries()) log.write(name.endsWith(".gz") ? gzipSync(record(n)) : record(n), name);
    await log.round();
    expect([log.numbers(), log.streams()]).toEqual([range(0, names.length), 1]);
  });

  it("any mix of writes, rotations, stops and crashes sends each line once and in order", async () => {
    const step = fc.constantFrom(
      "line",
      "lines",
      "half",
      "rename",
      "copy",
      "compress",
      "round",
      "restart",
      "crash",
      "wait",
    );
    const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 40 }), async (steps) => {
      const log = rig();
      let [written, rest] = [0, ""];
      const add = (count: number, keptBack = 0) => {
        const all = rest + text(written, written + count);
        written += count;
        log.append(all.slice(0, all.length - keptBack));
        rest = all.slice(all.length - keptBack);
      };
      add(0);
      for (const name of steps) {
        if (name === "line" || name === "lines") add(name === "line" ? 1 : 25);
        else if (name === "half") add(1, 20);
        else if (name === "round") await log.round();
        else if (name === "wait") later(61_000);
        else if (name === "restart") await log.restart();
        else if (name === "crash") await log.crashAfterSending();
        else if (name === "compress") fs.existsSync(log.at("a.jsonl.1")) && log.compress("a.jsonl.1");
        else {
          add(0);
          log.rotate(name);
        }
      }
      add(0);
      await log.round();
      await log.follower().close();
      expect(log.numbers()).toEqual(range(0, written));
    });
    await fc.assert(property, { numRuns: 100 });
  });
});

describe("other content at the same place starts a new stream", () => {
  const changes = {
    truncated: (log) => log.write(text(100, 102)),
    "truncated and grown past the old end": (log) => log.write(text(100, 300)),
    "edited in the middle": (log) => log.write(text(0, 100).replace('"r50"', '"r05"')),
    "deleted and made again": (log) => {
      fs.rmSync(log.at("a.jsonl"));
      log.write(text(100, 300));
    },
  };
  it.each(Object.keys(changes).flatMap((name) => [[name, false] as const, [name, true] as const]))(
    "%s (during a stop: %s)",
    async (name, isStopped) => {
      const log = rig();
      log.write(text(0, 100));
      await log.round();
      if (isStopped) await log.restart();
      changes[name](log);
      fs.utimesSync(log.at("a.jsonl"), 1, 1);
      await log.round();
      expect(`${log.texts().join("\n")}\n`).toBe(text(0, 100) + fs.readFileSync(log.at("a.jsonl")));
      expect(log.streams()).toBe(2);
    },
  );

  it("also where only lines that were not acknowledged changed", async () => {
    const log = rig();
    log.write(text(0, 2));
    await log.round();
    log.append(text(2, 4));
    await log.crashAfterSending();
    log.write(text(0, 2) + text(4, 6));
    await log.round();
    expect([log.numbers(), log.streams()]).toEqual([[0, 1, 2, 3, 0, 1, 4, 5], 2]);
  });

  it("a writer that goes on at its old offset is read behind the hole", async () => {
    const log = rig();
    log.write(text(0, 50));
    await log.round();
    log.write(Buffer.concat([Buffer.alloc(3_000_000), Buffer.from(text(50, 52))]));
    await log.round();
    expect(log.texts()).toEqual(range(0, 52).map((n) => record(n)));
  });

  it("but a longer copy that replaces the file adds only the rest", async () => {
    const log = rig();
    log.write(text(0, 50));
    await log.round();
    log.write(text(0, 60), "draft");
    fs.renameSync(log.at("draft"), log.at("a.jsonl"));
    await log.round();
    await log.round();
    expect([log.numbers(), log.streams()]).toEqual([range(0, 60), 1]);
  });
});

describe("records", () => {
  const values = range(0, 2500).map((n) => JSON.parse(record(n, 500)));
  const lines = values.map((value) => JSON.stringify(value));
  const forms = {
    "crlf.jsonl": `\uFEFF${lines.join("\r\n\r\n")}`,
    "lines.jsonl.gz": gzipSync(lines.join("\n")),
    "array.json": JSON.stringify(values),
    "pretty-array.json": `${JSON.stringify(values, null, 2)}\n`,
    "one-a-line.json": `[\n${lines.join(",\n")}\n]`,
    "pretty.json": values.map((value) => JSON.stringify(value, null, 2)).join("\n"),
    "damaged.jsonl": `${lines.slice(0, 9).join("\n")}\n{"torn":\nnot json\n[1,2]\n${lines.slice(9).join("\n")}\n`,
  };
  it.each(Object.keys(forms))("%s gives the records of an import, with a crash after each parcel", async (name) => {
    const log = rig([name]);
    log.write(forms[name], name);
    for (let crashes = 0; crashes < 6; crashes++) {
      let sent = 0;
      log.hooks.afterSend = async () => (++sent === 2 ? Promise.reject(new Crash()) : undefined);
      await log.round().catch((error) => error instanceof Crash || Promise.reject(error));
      await log.restart();
    }
    const imported = [];
    for await (const records of readRecords(log.at(name))) imported.push(...records);
    const brief = ({ line, bytes }) => `${line} ${bytes}`;
    expect(log.lines().map(brief)).toEqual(imported.map(brief));
  });

  it.each([
    ["lines", `${text(0, 2)}ACS_AUDIT {"a":{"b":1}}\n[{"a":1},{"b":2}]\n${text(2, 3)}`],
    ["an array", JSON.stringify([{ a: [1] }, { b: { c: 2 } }, { d: 3 }], null, 2)],
    ["pretty objects", `${JSON.stringify({ a: { b: 1 } }, null, 2)}\n`.repeat(3)],
  ])("%s, written a byte at a time, are never sent in halves", async (_, content) => {
    const log = rig();
    for (const byte of content) {
      log.append(byte);
      await log.round();
    }
    const imported = [];
    for await (const records of readRecords(log.at("a.jsonl"))) imported.push(...records);
    expect(log.lines().map(({ line, bytes }) => ({ line, bytes }))).toEqual(imported);
  });

  it("a half-written line is sent as it is once its file has been rotated or deleted", async () => {
    const log = rig(["a.jsonl", "b.jsonl"]);
    log.write(`${text(0, 1)}{"a`);
    log.write(`${text(1, 2)}{"b`, "b.jsonl");
    await log.round();
    log.rotate();
    log.append(text(2, 3));
    fs.rmSync(log.at("b.jsonl"));
    await log.round();
    expect(log.numbers()).toEqual([0, 1, 2]);
    later(61_000);
    await log.round();
    expect(log.texts().slice(3).sort()).toEqual(['{"a', '{"b']);
  });

  it("of a line above the limit, the size and digest are sent", async () => {
    const log = rig();
    const long = record(1, MAX_RECORD_BYTES);
    log.write(`${text(0, 1)}${long}\n${text(2, 3)}`);
    await log.round();
    expect(log.lines().map(({ line, oversize }) => [line, oversize?.bytes])).toEqual([
      [1, undefined],
      [2, long.length],
      [3, undefined],
    ]);
  });

  it("an answer takes its request's key and position across a rotation and a restart", async () => {
    const log = rig();
    const logged = (seq: number, direction: string, id: number, envelope: object) =>
      `${JSON.stringify({ seq, direction, rpc_id: id, envelope: { jsonrpc: "2.0", id, ...envelope } })}\n`;
    const asks = (id: number) => ({
      method: "steps/toolCallRequest",
      params: { request_id: `r${id}`, metadata: { session_id: `session-${id}` } },
    });
    log.write(logged(1, "request", 1, asks(1)) + logged(2, "request", 2, asks(2)));
    await log.round();
    await log.restart();
    log.rotate();
    log.append(`${logged(3, "response", 1, { result: { decision: "allow" } })}nonsense\n`);
    await log.round();
    const [{ stream }, , answer] = log.lines();
    expect(log.lines().map(({ key }) => key)).toEqual(["session-1", "session-2", "session-1", stream]);
    expect(answer.context.answers).toEqual([0]);
  });
});

describe("which files", () => {
  it.each([["logs"], ["logs/**/*"], ["l*"]])("%s: new logs are sent, and other files are not", async (pattern) => {
    const log = rig([pattern], (at) => ({ data_dir: at("logs/data"), hmac_key: [`k=${at("logs/hmac")}`] }));
    await log.round();
    expect(log.follower().missing).toEqual([log.at(pattern)]);
    fs.mkdirSync(log.at("logs/data/ship"), { recursive: true });
    for (const [n, name] of ["data/ship/state.jsonl", "data/keys.json", "hmac", ".hidden"].entries()) {
      log.write(text(100 + n, 101 + n), `logs/${name}`);
    }
    fs.symlinkSync(log.at("logs/data/keys.json"), log.at("logs/link"));
    log.write('{"password":"x"}\n', "logs/secret.json");
    log.write(text(0, 2), "logs/a.jsonl");
    await log.round();
    fs.mkdirSync(log.at("logs/new"));
    log.write(text(2, 4), "logs/new/b.jsonl");
    await log.round();
    await log.round();
    expect(log.numbers()).toEqual(range(0, 4));
    expect(log.said.filter((line) => line.includes("secret.json"))).toEqual([
      `Skipped ${log.at("logs/secret.json")}: it is not an ACS log.`,
    ]);
  });

  it("more files than are kept open are all followed", async () => {
    const log = rig(["."]);
    for (const round of [0, 1]) {
      for (const n of range(0, 600)) log.append(`${record(round * 600 + n)}\n`, `${n}.jsonl`);
      await log.round();
    }
    expect([log.numbers().sort((a, b) => a - b), log.streams()]).toEqual([range(0, 1200), 600]);
  });

  it("a damaged compressed file costs only its own rest", async () => {
    const log = rig();
    log.write(gzipSync(text(0, 5000)).subarray(0, 4000), "a.jsonl.1.gz");
    log.write(text(5000, 5002));
    await log.round();
    const sent = log.numbers();
    expect(sent).toEqual([...range(0, sent.length - 2), 5000, 5001]);
    expect(sent.length).toBeGreaterThan(100);
    expect([...log.follower().notices.failed].map((path) => basename(path))).toEqual(["a.jsonl.1.gz"]);
  });
});
