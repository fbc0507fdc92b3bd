import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type ExpiryRequest, expire } from "../../src/app/custody/expire.js";
import { exitStatus } from "../../src/app/verify/report.js";
import { dayOf } from "../../src/evidence/custody.js";
import { deferExpiry } from "../../src/ledger/custody.js";
import type { Database } from "../../src/ledger/database.js";
import { expireDay } from "../../src/ledger/expiry.js";
import { connectPostgres } from "../../src/ledger/postgres.js";
import {
  DAY_MS,
  ended,
  ledgerWithRoles,
  linesOf,
  marked,
  store,
  tablesWith,
  verified,
  verifiedAfter,
} from "../support/custody.js";
import { editBlocks, withoutRecord } from "../support/forger.js";
import { fileOf, storageFaults } from "../support/ledger.js";

const [old, held, straddling, fresh] = ["OUTDATED", "HELD", "STRADDLING", "FRESH"].map((canary) =>
  ended(marked(canary)),
);
const active = marked("ACTIVE");
const began = Date.now();
const ago = (days: number) => dayOf(began - days * DAY_MS);

let roles: Awaited<ReturnType<typeof ledgerWithRoles>>;
let root: Database;
let asEraser: Database;

/** By the time at which the file began, so that midnight cannot move a day. */
const ingest = (days: number, ...files: string[][]) =>
  store(root, roles.worker.dataDir, files, {
    daysAgo: days && (Date.now() - Date.parse(`${ago(days)}T12:00Z`)) / DAY_MS,
  });
const verify = (sessionIds?: string[]) => root.snapshot((sql) => verified(sql, roles.worker.dataDir, { sessionIds }));
const expireNow = (more: Partial<ExpiryRequest> = {}) =>
  expire(asEraser, { days: 30, ignoredSinks: [], includeActive: false, dryRun: false, by: "cron", ...more });
const claims = ({ kept }: any) =>
  kept.map(({ day, claims }: any) => [day, ...claims.map(({ kind, name }: any) => `${kind} ${name}`)]);

beforeAll(async () => {
  roles = await ledgerWithRoles();
  [root, asEraser] = [await connectPostgres(roles.url), await connectPostgres(roles.eraser.url)];
  await ingest(60, [...linesOf(old!), "OUTDATED junk"], linesOf(straddling!).slice(0, 4));
  await ingest(50, linesOf(held!));
  await ingest(40, linesOf(active).slice(0, 3));
  await ingest(0, linesOf(fresh!), linesOf(straddling!).slice(4), linesOf(active).slice(3));
  await root.query("select ledger.set_hold($1, true, 'case 12', 'counsel')", [held!.sessionId]);
});
afterAll(() => Promise.all([root.close(), asEraser.close()]));

test("nothing expires by default, in a dry run, within the period, or before a sink has had it", async () => {
  expect(await roles.eraser.must("expire")).toContain("kept forever");
  expect((await expireNow({ dryRun: true })).expired).toMatchObject([{ day: ago(60) }]);
  expect(await expireNow({ days: 61 })).toEqual({ expired: [], kept: [] });

  await root.query("insert into ledger.sinks (name) values ('siem')");
  expect(claims(await expireNow())[0]).toEqual([ago(60), "sink siem"]);
  // The database holds an eraser to the same.
  await expect(expireDay(asEraser, ago(60), 30, [], "")).rejects.toThrow('sink "siem"');
  await expect(expireDay(asEraser, ago(50), 30, ["siem", held!.sessionId], "")).rejects.toThrow("hold");
  await expect(expireDay(asEraser, ago(0), 0, ["siem"], "")).rejects.toThrow("within the retention period");
  await root.query("update ledger.sinks set seq = (select batches from ledger.head)");
  await root.query("insert into ledger.set_aside (sink, seq, event, count, reason) values ('siem', 0, 0, 1, '')");
  expect(claims(await expireNow())[0]).toEqual([ago(60), "set_aside siem"]);
  expect(await tablesWith(root, "OUTDATED junk")).toEqual(["quarantine"]);
});

test("expiry gives way to a verification that is under way", async () => {
  await root.snapshot(async (sql) => {
    await deferExpiry(sql);
    await expect(expireDay(asEraser, ago(60), 30, ["siem"], "")).rejects.toMatchObject({ code: "55P03" });
  });
});

test("a day goes with one tombstone, unless a hold or an active session needs it", async () => {
  const rows = () =>
    Promise.all(
      ["steps", "findings", "sessions"].map((view) => root.query(`select t::text from acs.${view} t order by 1`)),
    );
  const before = await rows();
  const config = ["--config", fileOf("retention: {days: 30}")];
  const { json } = await roles.eraser.run("expire", "--ignore-sink", "siem", "--json", ...config);
  expect(json).toMatchObject({ expired: [{ day: ago(60) }], signed: false });
  expect(claims(json)).toEqual([
    [ago(50), `hold ${held!.sessionId}`],
    [ago(40), `active_session ${active.sessionId}`],
  ]);
  expect(await root.query("select from ledger.notices where name = 'content_expired'")).toHaveLength(1);
  expect((await tablesWith(root, "OUTDATED")).filter((table) => /blocks|events|quarantine/.test(table))).toEqual([]);
  expect(await tablesWith(root, "OUTDATED is not allowed")).toEqual([]);
  expect(await rows()).toEqual(before);

  await ingest(0);
  const all = await verify();
  expect(all.verdicts).toEqual({
    [old!.sessionId]: "expired",
    [straddling!.sessionId]: "expired",
    [held!.sessionId]: "verified",
    [fresh!.sessionId]: "verified",
    [active.sessionId]: "incomplete",
  });
  expect([exitStatus(all, ["anchor"]), exitStatus(await verify([straddling!.sessionId]))]).toEqual([0, 3]);
});

test("a session goes on after its start has expired, and what is left of it can be bundled and exported", async () => {
  await expireNow({ includeActive: true });
  await ingest(0, linesOf(ended(active)).slice(-1));
  expect(await root.query("select verdict from ledger.sessions where id = $1", [active.sessionId])).toEqual([
    { verdict: "verified" },
  ]);
  const all = await verify();
  expect([exitStatus(all), all.verdicts[active.sessionId]]).toEqual([0, "expired"]);

  const bundle = fileOf("");
  await roles.worker.must("bundle", active.sessionId, "-o", bundle);
  const { status, json } = await roles.worker.run("verify", "--bundle", bundle, "--json");
  expect([status, json.sessions[0].checks.anchor]).toEqual([3, "verified"]);
  expect((await roles.worker.run("bundle", old!.sessionId, "-o", bundle)).stderr).toContain("has expired");

  const sent = fileOf("");
  await roles.worker.ingest(linesOf(fresh!), "--ocsf-file", sent);
  expect(readFileSync(sent, "utf8")).toMatch(/HELD-tool.*FRESH-tool.*content_expired/s);
  expect(await root.query("select from ledger.sinks, ledger.head where delivered + filtered = events")).toHaveLength(1);
});

const dropped = (day: string) =>
  ["blocks", "events", "quarantine"].map((table) => `drop table ledger.${table}_${day.replaceAll("-", "")};`).join("");

test.each<[string, any, string, typeof fresh]>([
  ["a day dropped with no tombstone", dropped(ago(50)), "record_missing", held],
  [
    "a tombstone widened to it",
    `${dropped(ago(50))} update ledger.notices set details = replace(details, '${ago(60)}', '${ago(50)}')`,
    "notice_altered",
    held,
  ],
  [
    "its batches dated into an expired day",
    `${dropped(ago(50))} update ledger.batches set received_at = received_at - interval '10 days' where received_at::date = '${ago(50)}'`,
    "record_missing",
    held,
  ],
  [
    "a tombstone written against a hold",
    `${dropped(ago(50))} set local session_replication_role = replica; select ledger.add_custody_notice('content_expired', null, '', '{"day": "${ago(50)}"}')`,
    "record_missing",
    held,
  ],
  [
    "a change to what is left of a session",
    (sql: any) => editBlocks(sql, (frame) => frame.replace("STRADDLING", "STRADDLINg")),
    "record_altered",
    straddling,
  ],
  ["an expired record's digest removed", withoutRecord(2), "record_missing", old],
])("%s is broken", async (_, tamper, fault, session) => {
  for (const sessionIds of [undefined, [session!.sessionId]]) {
    const report = await verifiedAfter(root, roles.worker.dataDir, tamper, { sessionIds });
    expect([report.verdicts[session!.sessionId], storageFaults(report)]).toEqual([
      "broken",
      expect.arrayContaining([fault]),
    ]);
  }
});

test("a tombstone that no checkpoint covers is no pass, even if only events are gone", async () => {
  const unsigned = `delete from ledger.events where (batch_at at time zone 'UTC')::date = '${ago(50)}';
    set local session_replication_role = replica;
    select ledger.add_custody_notice('content_expired', null, '', '{"day": "${ago(50)}"}')`;
  expect(exitStatus(await verify())).toBe(0);
  const report = await verifiedAfter(root, roles.worker.dataDir, unsigned);
  expect([exitStatus(report), report.log!.faults.map(({ code }) => code)]).toEqual([3, ["tombstone_unsigned"]]);
});

test("a released day expires, and an expired session can still be erased", async () => {
  await roles.holder.must("hold", "release", held!.sessionId, "--reason", "closed");
  expect((await expireNow()).expired).toMatchObject([{ day: ago(50) }]);
  const { json } = await roles.eraser.run("erase", old!.sessionId, "--reason", "asked for", "--json");
  expect(json.sessions).toMatchObject([{ verdict: "verified" }]);
  expect(await tablesWith(root, "OUTDATED")).toEqual([]);
  await ingest(0);
  const all = await verify();
  expect([exitStatus(all), all.verdicts[old!.sessionId], all.verdicts[held!.sessionId]]).toEqual([
    0,
    "erased",
    "expired",
  ]);
});

test("expiring a day reads that day's batches, and not the whole log", async () => {
  const BATCHES = 40_000;
  const read = await root.transaction(async (sql) => {
    await sql.script(`savepoint honest; delete from ledger.sinks;
      insert into ledger.batches select n + 1000, n + 1000, '${ago(140)}'::timestamptz + n * interval '1 minute', '', '', '', ''
      from generate_series(1, ${BATCHES}) n;
      analyze ledger.batches; select ledger.add_partitions('${ago(130)}')`);
    const soFar = async () =>
      (await sql.query<any>("select * from pg_stat_xact_user_tables where relid = 'ledger.batches'::regclass")).map(
        (row) => row.seq_tup_read + row.idx_tup_fetch,
      )[0];
    const before = await soFar();
    await sql.query("select ledger.expire_day($1, 30, '{}', '')", [ago(130)]);
    return soFar()
      .then((after) => after - before)
      .finally(() => sql.script("rollback to honest"));
  });
  expect(read).toBeLessThan(BATCHES / 4);
});
