import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { load } from "../../scripts/fixtures/dump.js";
import { exitStatus } from "../../src/app/verify/report.js";
import { listHolds } from "../../src/ledger/custody.js";
import type { Database } from "../../src/ledger/database.js";
import { migrate } from "../../src/ledger/migrate.js";
import { scratch } from "./cli.js";
import { store, verified } from "./custody.js";
import { checkingWith } from "./ledger.js";

export const VERSIONS = readdirSync("test/fixtures").filter((name) => /^v\d+$/.test(name));
export const fixture = (version: string, name: string) => join("test/fixtures", version, name);

/** Loads a released store into an empty database, upgrades it, verifies it, and goes on with it. */
export async function expectUpgrade(database: Database, version: string): Promise<string> {
  const read = (name: string) => readFileSync(fixture(version, name));
  const expected = JSON.parse(String(read("expected.json")));
  const dataDir = scratch();
  for (const name of ["keys.json", "checkpoint"]) writeFileSync(join(dataDir, name), read(name), { mode: 0o600 });
  const checking = checkingWith(read("hmac.key"));
  const outside = [{ note: String(read("checkpoint")), source: "the fixture" }];
  const verify = () => database.snapshot((sql) => verified(sql, dataDir, { checking, outside }));

  await load(database, read("store.json.gz"));
  await migrate(database);
  const before = await verify();
  expect([before.log!.faults, before.verdicts]).toEqual([[], expected.verdicts]);
  expect(await listHolds(database)).toMatchObject([{ session_id: expected.held }]);
  expect(await database.query("select rule from acs.findings")).toContainEqual({ rule: "deny_violated" });

  await store(database, dataDir, [String(read("more.jsonl")).trimEnd().split("\n")], { checking });
  const after = await verify();
  expect([exitStatus(after), after.verdicts]).toEqual([0, { ...expected.verdicts, ...expected.after_more }]);
  return dataDir;
}
