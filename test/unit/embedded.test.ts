import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openEmbedded } from "../../src/ledger/embedded.js";
import { acsTrail, scratch } from "../support/cli.js";
import { linesOf, marked } from "../support/custody.js";
import { fileOf } from "../support/ledger.js";

const MEGABYTE = 1024 * 1024;

test("the embedded store's WAL does not grow with what is written", async () => {
  const database = await openEmbedded(undefined);
  await database.query("create table filler (bytes bytea)");
  for (let written = 0; written < 100; written += 4) {
    await database.transaction((sql) => sql.query("insert into filler values ($1)", [randomBytes(4 * MEGABYTE)]));
  }
  const [{ bytes }] = await database.query<any>("select sum(size)::float8 as bytes from pg_ls_waldir()");
  await database.close();
  expect(bytes).toBeLessThanOrEqual(48 * MEGABYTE);
}, 60_000);

test("WAL files are never kept for reuse, not even by crash recovery, which runs before any statement", async () => {
  const database = await openEmbedded(scratch());
  const settings = await database.query("select setting, source from pg_settings where name = 'wal_recycle'");
  await database.close();
  expect(settings).toEqual([{ setting: "off", source: "configuration file" }]);
}, 60_000);

test("no file of the embedded store holds anything of its only session once that is erased", async () => {
  const session = marked("CANARY");
  const unanswered = [1, 2, 3].map(() => ({ request: session.request("steps/userMessage", { content: [] }) }));
  const torn = `CANARY wrote to ${session.sessionId}`;
  const file = fileOf([...linesOf(session), ...unanswered.map((record) => JSON.stringify(record)), torn]);
  const folder = scratch();
  const holders = () =>
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes("CANARY"))
      .map(({ name }) => name);

  await acsTrail(["ingest", file, "--data-dir", folder]);
  // A query has the tables analysed.
  await acsTrail(["sessions", "--data-dir", folder]);
  expect(holders()).not.toEqual([]);
  expect((await acsTrail(["erase", session.sessionId, "--reason", "A test", "--data-dir", folder])).status).toBe(0);
  expect(holders()).toEqual([]);
}, 60_000);
