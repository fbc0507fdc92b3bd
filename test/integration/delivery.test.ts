import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeEach, expect, test } from "vitest";
import { Delivery } from "../../src/app/deliver.js";
import { Leases } from "../../src/app/delivery/leases.js";
import { Replayer } from "../../src/app/delivery/replay.js";
import { Trouble } from "../../src/app/delivery/trouble.js";
import { EventFeed } from "../../src/app/event-feed.js";
import { Batch } from "../../src/ledger/batch.js";
import { ensurePartition } from "../../src/ledger/blocks.js";
import { LEASE_MS } from "../../src/ledger/cursors.js";
import type { Database } from "../../src/ledger/database.js";
import { migrate } from "../../src/ledger/migrate.js";
import { connectPostgres } from "../../src/ledger/postgres.js";
import { readStatus } from "../../src/ledger/status.js";
import type { ConfiguredSink } from "../../src/sinks/policy.js";
import type { SendResult } from "../../src/sinks/sink.js";
import { eventually } from "../support/cli.js";
import { step } from "../support/map-events.js";
import { freshDatabase } from "../support/services.js";

// Events are numbered. Every fifth gives no item, and the others give two.

let database: Database;
let offered: number;
let logged: string[];
let workers: { stop(): Promise<unknown> }[];
const note = (line: string) => void logged.push(line);
const log = { info: note, warn: note, error: note };

beforeEach(async () => {
  database = await connectPostgres(await freshDatabase());
  await migrate(database);
  [offered, logged, workers] = [0, [], []];
});

afterEach(async () => {
  await Promise.all(workers.map((worker) => worker.stop()));
  await database.close();
});

async function offer(batches: number, eventsEach: number) {
  for (let n = 0; n < batches; n++) {
    const batch = new Batch(Date.now());
    await ensurePartition(database, batch.time);
    while (batch.events.length < eventsEach) batch.events.push(step("system/ping", { key: String(offered++) }));
    await database.transaction((sql) => batch.write(sql));
  }
}

const wanted = (count = offered) => Array.from({ length: count }, (_, n) => n).filter((n) => n % 5 !== 0);
const distinct = (numbers: number[]) => [...new Set(numbers)].sort((a, b) => a - b);

type Answer = (items: number[]) => SendResult | undefined | Promise<SendResult | undefined>;

function backend(answer: Answer = () => undefined, changes: Partial<ConfiguredSink> = {}) {
  const sink = {
    name: "siem",
    answer,
    got: [] as number[],
    requests: 0,
    limits: { items: 40, bytes: 1000 },
    encode: ({ key }: any) => (key % 5 === 0 ? [] : [Number(key), Number(key)]),
    sizeOf: () => 1,
    async send(items: any[]): Promise<SendResult> {
      sink.requests++;
      const result = (await sink.answer(items)) ?? { status: "delivered" };
      if (result.status === "delivered")
        sink.got.push(...items.filter((_, at) => !result.refused?.indexes?.includes(at)));
      return result;
    },
    probe: async () => undefined,
    close: async () => {},
    ...changes,
  };
  return sink;
}

async function work(sinks: ConfiguredSink[], through = database) {
  const around = { database: through, feed: new EventFeed(through), leases: new Leases(through, true), log };
  const deliveries = sinks.map((sink) => new Delivery(sink, around));
  for (const sink of sinks) await new Delivery(sink, { ...around, database }).register();
  const stopping = new AbortController();
  const loops = Promise.all(deliveries.map((delivery) => delivery.run(stopping.signal)));
  const stop = () => {
    stopping.abort();
    return loops;
  };
  workers.push({ stop });
  return { deliveries, stop, holder: around.leases.holder };
}

const statusOf = async (name = "siem") => (await readStatus(database)).sinks.find((sink) => sink.name === name)!;
const until = (holds: (status: Awaited<ReturnType<typeof statusOf>>) => unknown, name = "siem") =>
  eventually(
    () => statusOf(name).then((status) => holds(status) && status),
    `the sink ${name}`,
    60_000,
    30,
  ) as ReturnType<typeof statusOf>;
const caughtUp = (name?: string) => until(({ waiting }) => waiting <= 0, name);

const refusing =
  (isBad: (n: number) => boolean): Answer =>
  (items) =>
    items.some(isBad) ? { status: "refused", reason: "bad" } : undefined;

test("counts each event once under two workers, refusals, retries and commits that fail or seem to", async () => {
  await offer(20, 53);
  let queries = 0;
  const flaky: Database = {
    ...database,
    async query(text, values) {
      const turn = ++queries % 23;
      if (turn === 7) throw new Error("connection lost before");
      const rows: any = await database.query(text, values);
      if (turn === 15) throw new Error("connection lost after");
      return rows;
    },
  };
  const isBad = (n: number) => n % 101 === 3;
  const sink = backend((items) =>
    sink.requests % 31 === 0 ? { status: "retry", reason: "busy" } : refusing(isBad)(items),
  );
  // Stands for a lease that ran out under a frozen worker: both believe that they have the sink.
  await Promise.all([work([sink], { ...flaky, embedded: true }), work([sink], { ...flaky, embedded: true })]);

  const bad = wanted().filter(isBad);
  const status = await caughtUp();
  expect(status).toMatchObject({
    offered,
    waiting: 0,
    filtered: offered / 5,
    set_aside: bad.length,
    delivered: wanted().length - bad.length,
  });
  expect(status.items).toBe(2 * status.delivered);
  expect(distinct(sink.got)).toEqual(wanted().filter((n) => !isBad(n)));
  expect(await database.query("select from ledger.set_aside")).toHaveLength(bad.length);
});

test("workers share the sinks, and a send that outlasts the lease is not repeated", async () => {
  await offer(1, 10);
  const slow = backend(() => sleep(LEASE_MS + 2000, undefined), { name: "slow" });
  const sinks = [slow, ...["a", "b", "c"].map((name) => backend(undefined, { name }))];
  const first = await work(sinks);
  await caughtUp("c");
  await work(sinks);
  await caughtUp("slow");
  expect(slow.requests).toBe(1);

  slow.answer = () => undefined;
  const held = () => database.query("select from ledger.sinks where holder = $1", [first.holder]);
  await eventually(async () => (await held()).length === 2, "two sinks each", 60_000);
  await offer(3, 10);
  for (const sink of sinks) {
    await caughtUp(sink.name);
    expect(sink.got).toEqual(wanted().flatMap((n) => [n, n]));
  }
});

test("a dead sink delays only itself, reads no further, and is reported to a command beside its worker", async () => {
  await offer(5, 100);
  let encoded = 0;
  const dead = backend(() => ({ status: "hold", reason: "wrong token" }), { encode: () => [encoded++] });
  await work([dead, backend(undefined, { name: "live" })]);
  await until(({ held }) => held);
  const before = encoded;
  await offer(20, 100);
  await caughtUp("live");
  expect(await statusOf()).toMatchObject({ waiting: offered, active: true, last_error: "wrong token" });
  expect(encoded).toBe(before);
  expect(logged.filter((line) => line.includes("wrong token"))).toHaveLength(1);

  // Either worker may end up with the lease, so both must encode alike.
  const { deliveries } = await work([backend(undefined, { encode: dead.encode })]);
  expect(await deliveries[0]!.reach(25, 60_000)).toBe("wrong token");
  dead.answer = () => undefined;
  expect(await caughtUp()).toMatchObject({ delivered: offered, held: false, failing_since: null });
});

test.each<[string, Answer]>([
  ["whole requests", () => ({ status: "refused", reason: "no" })],
  [
    "each item",
    (items) => ({ status: "delivered", refused: { count: items.length, reason: "no", indexes: [...items.keys()] } }),
  ],
])("a backend that refuses everything, as %s, holds", async (_, answer) => {
  await offer(2, 200);
  const sink = backend(answer);
  await work([sink]);
  expect(await until(({ held }) => held)).toMatchObject({
    set_aside: 0,
    waiting: offered,
    last_error: "It refuses every event: no",
  });
  sink.answer = () => undefined;
  expect(await caughtUp()).toMatchObject({ set_aside: 0, delivered: wanted().length });
});

test("a send that outlasts a restore does not move the cursor past the batches that took its numbers", async () => {
  await offer(2, 3);
  const sink = backend(async () => {
    sink.answer = () => undefined;
    await database.query("delete from ledger.batches");
    await database.query("update ledger.head set batches = 0, events = 0");
    await offer(2, 3);
    return undefined;
  });
  await work([sink]);
  await eventually(() => offered === 12, "the restore");
  await caughtUp();
  expect(distinct(sink.got)).toEqual(wanted());
});

test("a backend that starts to refuse a trickle holds after a few", async () => {
  await offer(1, 5);
  const sink = backend();
  await work([sink]);
  await caughtUp();
  sink.answer = refusing(() => true);
  for (let round = 0; round < 6; round++) {
    await offer(1, 5);
    await until(({ waiting, held }) => waiting === 0 || held);
  }
  expect(await statusOf()).toMatchObject({ held: true, set_aside: 12 });
});

test("a long run of bad events is set aside once the backend takes another", async () => {
  await offer(1, 100);
  await work([backend(refusing((n) => n < 100))]);
  await until(({ held }) => held);
  await offer(4, 5);
  expect(await caughtUp()).toMatchObject({ set_aside: 80, delivered: 16, filtered: 24, held: false });
});

test("an event that cannot be encoded is set aside, and its error is not quoted", async () => {
  await offer(1, 10);
  await work([backend(undefined, { encode: ({ key }: any) => (key === "3" ? JSON.parse("CANARY") : [key]) })]);
  const status = await caughtUp();
  expect(status).toMatchObject({ delivered: 9, set_aside: 1, last_error: expect.stringContaining("SyntaxError") });
  expect(JSON.stringify([status, logged])).not.toContain("CANARY");
});

test("a Retry-After is honoured up to five minutes", () => {
  const waitFor = (afterMs: number) => new Trouble("siem", log).note({ status: "retry", reason: "", afterMs }).waitMs;
  expect([30_000, 1e12, Number.POSITIVE_INFINITY].map(waitFor)).toEqual([30_000, 300_000, 300_000]);
  expect(waitFor(Number.NaN)).toBeGreaterThan(0);
});

test("start: now passes over the past once, and counts it as filtered", async () => {
  await offer(2, 10);
  const sink = backend(undefined, { policy: { startsNow: true } });
  await (await work([sink])).stop();
  await offer(1, 10);
  await work([sink]);
  expect(await caughtUp()).toMatchObject({ filtered: 22, delivered: 8, waiting: 0 });
  expect(distinct(sink.got)).toEqual(wanted().filter((n) => n >= 20));
});

test.each<[string, (isBad: (n: number) => boolean) => Answer]>([
  ["names them", refusing],
  [
    "only counts them",
    (isBad) => (items) => ({ status: "delivered", refused: { count: items.filter(isBad).length / 2, reason: "bad" } }),
  ],
])("replaying what a backend refused, when it %s, corrects the counts once", async (_, answerTo) => {
  await offer(6, 30);
  const sink = backend(answerTo((n) => [7, 8, 61, 142].includes(n)));
  await work([sink]);
  expect(await caughtUp()).toMatchObject({ set_aside: 4, delivered: 140 });
  const replay = async () => {
    const replayer = new Replayer(sink, database, log);
    await replayer.sendSetAside();
    return replayer.totals;
  };

  sink.answer = answerTo((n) => n === 61);
  sink.got.length = 0;
  expect(await replay()).toMatchObject({ delivered: 3, refused: 1, last_refusal: "bad" });
  expect(sink.got).toEqual(expect.arrayContaining([7, 8, 142]));
  expect(await statusOf()).toMatchObject({ set_aside: 1, delivered: 143, waiting: 0 });

  sink.answer = () => sleep(50, undefined);
  await Promise.all([replay(), replay()]);
  expect(await statusOf()).toMatchObject({ set_aside: 0, delivered: 144, filtered: 36, waiting: 0 });
  expect(await replay()).toMatchObject({ delivered: 0, refused: 0 });
});
