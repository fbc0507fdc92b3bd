import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseKeyFile } from "../../src/app/keys/key-file.js";
import { verifyBundle } from "../../src/app/verify/bundle.js";
import { exitStatus } from "../../src/app/verify/report.js";
import { parseTrust } from "../../src/evidence/trust.js";
import type { Database } from "../../src/ledger/database.js";
import { openEmbedded } from "../../src/ledger/embedded.js";
import { migrate, refuseNewerSchema } from "../../src/ledger/migrate.js";
import { verified, verifiedAfter } from "../support/custody.js";
import { expectUpgrade, fixture, VERSIONS } from "../support/fixtures.js";
import { checkingWith, fileOf } from "../support/ledger.js";

// scripts/make-fixtures.ts makes a version's folder.

const text = (version: string, name: string) => readFileSync(fixture(version, name), "utf8");
let database: Database;
let dataDir: string;

beforeAll(async () => {
  database = await openEmbedded(undefined);
});
afterAll(() => database.close());

describe.each(VERSIONS)("what %s wrote", (version) => {
  test("its store opens, verifies and takes more", async () => {
    await database.query("drop schema if exists ledger, acs cascade");
    dataDir = await expectUpgrade(database, version);
  });

  test("its bundle verifies", async () => {
    const checking = checkingWith(Buffer.from(text(version, "hmac.key")));
    const report = await verifyBundle(
      fixture(version, "session.bundle"),
      parseTrust(text(version, "keys.pub.json")),
      checking,
    );
    expect(report.sessions).toMatchObject([
      { verdict: "anchored", checks: { chain: "verified", signatures: "verified" } },
    ]);
  });
});

describe("what a later release wrote is refused", () => {
  const newer = (name: string) => text("v1", name).replace(/(acs-trail-[a-z-]+)\/1"/, '$1/99", "more": "members"');
  const UPGRADE = /\/99 is newer than .*Upgrade acs-trail/;

  test("a bundle, and both kinds of key file", async () => {
    await expect(verifyBundle(fileOf(newer("session.bundle")), undefined, checkingWith())).rejects.toThrow(UPGRADE);
    expect(() => parseTrust(newer("keys.pub.json"))).toThrow(UPGRADE);
    expect(() => parseKeyFile(newer("keys.json"), "keys.json")).toThrow(UPGRADE);
  });

  test("a batch, unless a checkpoint shows that it was changed to look so", async () => {
    const relabel = "update ledger.batches set leaf = replace(leaf, 'batch/1', 'batch/99') where seq = 1";
    expect(exitStatus(await verifiedAfter(database, dataDir, relabel))).toBe(1);
    await database.query(
      `insert into ledger.batches select 1000, batches, now(), '{"format":"acs-trail-batch/99"}', '', '', '' from ledger.head`,
    );
    await expect(database.snapshot((sql) => verified(sql, dataDir))).rejects.toThrow(UPGRADE);
  });

  test("a schema", async () => {
    await database.query("insert into ledger.migrations values (99, 'later')");
    for (const open of [migrate, refuseNewerSchema])
      await expect(open(database)).rejects.toThrow(/schema version 99.*Upgrade/);
  });
});
