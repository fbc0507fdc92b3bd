import { EventEmitter } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { configSchema } from "../../src/app/config/schema.js";
import { Reads } from "../../src/service/api/reads.js";

afterEach(() => void vi.useRealTimers());

function setUp(embedded: boolean, http = {}) {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  const sql = { query: async () => [] };
  const database: any = { embedded, snapshot: (work) => work(sql) };
  const reads = new Reads(database, configSchema.parse({ http }).http, console);
  const started: (() => void)[] = [];
  const held = () => new Promise<void>((finish) => started.push(finish));
  function ask(kind: "query" | "evidence", job: any = held) {
    const socket = new EventEmitter();
    const status = reads.run(kind, { raw: new EventEmitter(), request: { socket } } as any, job).then(
      () => 200,
      (refusal) => refusal.status,
    );
    return { status, goAway: () => socket.emit("close") };
  }
  return { ask, started };
}

test("a few run, more wait in order, and the rest are refused at once", async () => {
  const { ask, started } = setUp(false);
  const asked = Array.from({ length: 19 }, () => ask("evidence"));
  expect(await asked[18].status).toBe(503);
  expect(started).toHaveLength(2);
  expect(await ask("query", async () => {}).status).toBe(200);

  asked[2].goAway();
  started[0]();
  await nextTurn();
  started[2]();
  expect(await Promise.all([0, 2, 3].map((index) => asked[index].status))).toEqual([200, 499, 200]);
});

test("a job that hangs is answered on time, and keeps its place until it ends", async () => {
  const { ask, started } = setUp(false, { max_queries: 1, query_timeout_seconds: 5 });
  const hanging = ask("query");
  await vi.advanceTimersByTimeAsync(5000);
  expect(await hanging.status).toBe(504);
  ask("query");
  await nextTurn();
  expect(started).toHaveLength(1);
  started[0]();
  await nextTurn();
  expect(started).toHaveLength(2);
});

test("on the embedded store, a read lets other work run and stops when its client goes", async () => {
  const { ask } = setUp(true);
  const ended = vi.fn();
  const endless = ask("query", (database) =>
    database
      .snapshot(async (sql) => {
        for (;;) await sql.query("select");
      })
      .finally(ended),
  );
  await nextTurn();
  endless.goAway();
  expect(await ask("query", async () => {}).status).toBe(200);
  expect(ended).toHaveBeenCalled();
});

test("on the embedded store, a long read is followed by as long a rest", async () => {
  const { ask, started } = setUp(true);
  ask("evidence");
  ask("evidence");
  await vi.advanceTimersByTimeAsync(4000);
  // The rest is on the real clock.
  started[0]();
  await nextTurn();
  await nextTurn();
  expect(started).toHaveLength(1);
});
