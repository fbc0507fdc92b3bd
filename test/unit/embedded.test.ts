import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { openEmbedded } from "../../src/ledger/embedded.js";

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
