import { appendFileSync, mkdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { configSchema } from "../../src/app/config/schema.js";
import { Arrivals } from "../../src/app/ship/arrivals.js";
import type { Parcel } from "../../src/app/ship/destination.js";
import { messagesOf } from "../../src/app/ship/kafka-destination.js";
import { shipFiles } from "../../src/app/ship/ship.js";
import { StateFile } from "../../src/app/ship/state-file.js";
import { UserError } from "../../src/model/errors.js";
import { StreamMemory } from "../../src/model/stream-memory.js";
import { sizeOf } from "../../src/sources/kafka/requests.js";
import { asShipped, HEADERS } from "../../src/sources/kafka/shipped.js";
import { acsTrail, scratch } from "../support/cli.js";

const parcelOf = (texts: string[], first = 0, stream = "abc"): Parcel => ({
  stream,
  host: "laptop-7",
  labels: { team: "red" },
  file: "/var/log/é.jsonl",
  lines: texts.map((text, index) => ({
    position: first + index,
    line: first + index + 1,
    bytes: Buffer.from(text),
    key: "s",
    context: { answers: [3], jumpedFrom: 7 },
  })),
});

function received({ key, value, headers }: ReturnType<typeof messagesOf>[0], changes = {}) {
  const origin = { stream: "kafka:t:0", position: 9, sender: "kafka:t", key };
  const all = Object.entries({ ...headers, ...changes });
  const bytes = Object.fromEntries(
    all.map(([name, text]) => [name, typeof text === "string" ? Buffer.from(text) : text]),
  );
  return asShipped({ origin, receivedAt: 1, bytes: value, resendable: true }, bytes);
}

/** A worker that is restarted before each delivery. */
function worker() {
  const stored = new Map<string, string>();
  const self = {
    stored,
    resent: 0,
    take(messages: ReturnType<typeof messagesOf>) {
      const memory = new StreamMemory(stored);
      const arrivals = new Arrivals(memory);
      const lines = messages.flatMap((message) => arrivals.admit(received(message)));
      for (const [key, json] of memory.takeChanges()) json === undefined ? stored.delete(key) : stored.set(key, json);
      self.resent += arrivals.takeResent();
      return lines.map(({ bytes }) => String(bytes));
    },
  };
  return self;
}

describe("headers", () => {
  const [message] = messagesOf(parcelOf(["{}"], 4), 1e6);

  it("give the line its origin, and leave the sender and the offset to the transport", () => {
    expect(received(message)).toEqual({
      origin: {
        ...{ stream: "ship:abc", position: 4, sender: "kafka:t", key: "s" },
        ...{ file: "/var/log/é.jsonl", line: 5, host: "laptop-7", labels: { team: "red" } },
      },
      via: { stream: "kafka:t:0", position: 9 },
      receivedAt: 1,
      bytes: Buffer.from("{}"),
      context: { answers: [3], jumpedFrom: 7 },
    });
  });

  const sha256 = "0".repeat(64);
  it.each([
    ["stream", "kafka:t:1"],
    ["stream", [Buffer.from("a"), Buffer.from("b")]],
    ["position", "-1"],
    ["position", "1e30"],
    ["position", undefined],
    ["host", "a\0b"],
    ["host", "h".repeat(300)],
    ["file", null],
    ["line", "1e15"],
    ["labels", '{"a":1}'],
    ["labels", "{"],
    ["context", '{"answers":"all"}'],
    ["context", '{"session":"\\ud800"}'],
    ["part", JSON.stringify({ offset: 0, bytes: 2 ** 30, sha256 })],
    ["part", JSON.stringify({ offset: 9, bytes: 10, sha256 })],
    ["oversize", JSON.stringify({ bytes: 2 ** 30, sha256 })],
  ])("a message whose %s is %j is an ordinary one", (field, value) => {
    expect(received(message, { [HEADERS[field]]: value })).toEqual({
      origin: { stream: "kafka:t:0", position: 9, sender: "kafka:t", key: "s" },
      receivedAt: 1,
      bytes: Buffer.from("{}"),
      resendable: true,
    });
  });
});

describe("arrivals", () => {
  const messages = (...args: Parameters<typeof parcelOf>) => messagesOf(parcelOf(...args), 20_000);
  const long = (letter: string) => Array.from({ length: 20_000 }, (_, n) => letter + n).join();

  it("a line that comes again is left out, and no other line is", () => {
    const one = worker();
    expect(one.take(messages(["a", "a", "c"], 5))).toEqual(["a", "a", "c"]);
    expect(one.take(messages(["a", "c", "d"], 6))).toEqual(["d"]);
    expect(one.take(messages(["far ahead"], 2 ** 40))).toEqual(["far ahead"]);
    expect(one.take(messages(["earlier", "other bytes"], 4))).toEqual(["earlier", "other bytes"]);
    expect(one.take(messages(["a"], 5, "another"))).toEqual(["a"]);
    expect(one.resent).toBe(2);
  });

  it("a busy stream takes bounded memory, and does not push out a quiet one", () => {
    const one = worker();
    one.take(messages(["quiet"], 0, "quiet"));
    for (let first = 0; first < 20_000; first += 1000) one.take(messages(Array(1000).fill("x"), first));
    expect(one.stored.size).toBe(17);
    expect(one.take([...messages(["quiet"], 0, "quiet"), ...messages(Array(2000).fill("x"), 18_000)])).toEqual([]);
  });

  it("long lines arrive whole and once, when they interleave and one starts over in other parts", () => {
    const one = worker();
    const [first, second] = [messages([long("a")]), messages([long("b")], 0, "other")];
    expect(Math.max(...first.map(sizeOf))).toBeLessThanOrEqual(20_000);
    const again = messagesOf(parcelOf([long("a")]), 17_000);
    const order = [...first.slice(0, 3), ...second.slice(0, 2), ...again, ...second.slice(2), ...first];
    expect(order.flatMap((message) => one.take([message]))).toEqual([long("a"), long("b")]);
    expect([one.resent, [...one.stored.keys()].filter((key) => key.startsWith("part"))]).toEqual([1, []]);
  });

  it("a part whose start is missing is passed on", () => {
    const [, second] = messages([long("a")]);
    expect(worker().take([second])).toEqual([String(second.value)]);
  });
});

describe("the state file", () => {
  it("drops a save that a crash cut off, stays small, and refuses damage", async () => {
    const folder = scratch();
    const path = join(folder, "state.jsonl");
    const state = await StateFile.open(folder);
    await state.save(new Map(Object.entries({ kept: "1", gone: "2" })));
    for (let n = 0; n < 40; n++) await state.save(new Map([["gone", `"${"x".repeat(100_000)}"`]]));
    await state.save(new Map([["gone", undefined]]));
    await state.close();
    expect(statSync(path).size).toBeLessThan(1_500_000);
    appendFileSync(path, '[["kept","3"]]');
    const reopened = await StateFile.open(folder);
    await reopened.close();
    expect([...reopened.entries]).toEqual([["kept", "1"]]);
    writeFileSync(path, readFileSync(path, "utf8").replace("[[", "["));
    await expect(StateFile.open(folder)).rejects.toThrow("is damaged");
  });

  it("is locked by a running process, but not by one of the same id from before the machine started", async () => {
    const folder = scratch();
    const lock = join(folder, "lock", `${process.ppid}@${encodeURIComponent(hostname())}`);
    mkdirSync(join(folder, "lock"));
    writeFileSync(lock, "");
    await expect(StateFile.open(folder)).rejects.toThrow("Another ship");
    utimesSync(lock, 1, 1);
    await expect(StateFile.open(folder).then((state) => state.close())).resolves.toBeUndefined();
  });
});

describe("retrying", () => {
  function shipping(failures: Error[]) {
    const folder = scratch();
    writeFileSync(join(folder, "a.jsonl"), "one\ntwo\n");
    const attempts: Parcel[] = [];
    const send = async (parcel: Parcel) => {
      attempts.push(parcel);
      if (failures[0]) throw failures.shift();
    };
    const options = {
      patterns: [join(folder, "a.jsonl")],
      once: true,
      config: configSchema.parse({ data_dir: join(folder, "data") }),
      destination: { name: "the test", send, close: async () => {} },
      log: { info() {}, warn() {}, error() {} },
    };
    return { attempts, run: () => shipFiles(options, new AbortController().signal) };
  }

  it("a refusal ends it with its place unmoved, and an outage is waited out", async () => {
    const { attempts, run } = shipping([new UserError("wrong token"), new Error("down"), new Error("down")]);
    await expect(run()).rejects.toThrow("wrong token");
    expect(await run()).toMatchObject({ records: 2, complete: true });
    expect(await run()).toMatchObject({ records: 0, complete: true });
    expect(attempts).toEqual(Array(4).fill(attempts[0]));
  });
});

it.each([
  [["a"], "Say where to send the lines"],
  [["--kafka-brokers", "127.0.0.1:1"], "Name the files"],
  [["a", "--to", "http://127.0.0.1:1"], "needs a token"],
  [["a", "--label", "9=x"], "a label's name"],
  [["a", "--once", "--kafka-brokers", "127.0.0.1:1"], "Cannot read a: there is no such file."],
])("ship %j is refused in one line", async (args, complaint) => {
  const { status, stderr } = await acsTrail(["ship", ...args]);
  expect([status, stderr.trimEnd().split("\n")]).toEqual([2, [expect.stringContaining(complaint)]]);
});
