import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { CUSTODY_NOTICES } from "../../src/evidence/custody.js";
import { eventually, startWorker } from "../support/cli.js";
import { ledgerWithRoles, newRole, roleOf } from "../support/custody.js";
import { fileOf, type Ledger, query, traffic, withDatabase } from "../support/ledger.js";
import { freshTopic, services } from "../support/services.js";

const EVIDENCE = {
  batches: "leaf",
  blocks: "body",
  trails: "entries",
  events: "body",
  quarantine: "bytes",
  findings: "rule",
  log_nodes: "hash",
  checkpoints: "note",
};

let roles: Awaited<ReturnType<typeof ledgerWithRoles>>;
let owner: Ledger;
let worker: Ledger;

beforeAll(async () => {
  roles = await ledgerWithRoles();
  ({ owner, worker } = roles);
  // Rights that the role had before must not survive.
  await query(owner.url, `grant all on all tables in schema ledger to ${roleOf(worker)}`);
  await owner.must("migrate", "--worker-role", roleOf(worker));
});

const refused = async ({ url }: Ledger, statements: string[]) =>
  withDatabase(url, async (database) => {
    for (const text of statements) await expect(database.query(text), text).rejects.toMatchObject({ code: "42501" });
  });

const ERASING = [
  "select ledger.begin_erasure('{a}', '{}', false, 'why', 'who')",
  "select ledger.rewrite_block('a', 1, '')",
  "select ledger.rewrite_events('a', 1, 1, '')",
  "select ledger.rewrite_memory('a', 's', 'part:', '', '')",
  "select ledger.erase_quarantine('a', '{1}', '{0}', 'why', 'who')",
  "select ledger.expire_day('2020-01-01', 1, '{}', 'who')",
];
const HOLDING = "select ledger.set_hold('a', false, 'why', 'who')";
const FORGING = [
  "select ledger.add_custody_notice('session_erased', 'a', '', '{}')",
  ...CUSTODY_NOTICES.map((name) => `insert into ledger.notices values ('x', 0, now(), '${name}', '', 'a', '', '{}')`),
];

test("the worker's role ingests, serves, verifies and bundles, also on a new day", async () => {
  const { lines, ids } = traffic({ sessions: 4, steps: 60, plant: ["unreadable_record", "removed_step", "fail_open"] });
  await worker.ingest(lines.slice(0, 30), "--ocsf-file", fileOf(""));
  const tomorrow = fileOf("const now = Date.now; Date.now = () => now() + 86_400_000;");
  const kafka = ["--kafka-brokers", services.kafkaBrokers.join(), "--kafka-topic", await freshTopic()];
  const serving = startWorker([...worker.args, ...kafka, "--kafka-group", kafka[3]!, "--ocsf-file", fileOf("")], {
    env: { NODE_OPTIONS: `--require ${tomorrow}` },
  });
  await worker.must("simulate", "--sessions", "2", "--seed", "live", "--format", "transcript", ...kafka);
  const live = "select from ledger.sessions where last_stream like 'kafka:%' and verdict = 'verified'";
  await eventually(async () => (await query(worker.url, live)).length === 2, "the live sessions");
  expect(await serving.stop()).toBe(0);
  expect(serving.log()).not.toMatch(/permission denied|could change evidence|"level":"error"/);
  await worker.ingest(lines.slice(30));

  expect(await query(worker.url, "select distinct tableoid from ledger.blocks")).toHaveLength(2);
  const { json } = await worker.run("verify", "--all", "--json");
  expect(json.log.faults).toEqual([]);
  expect(json.sessions.map(({ checks }: any) => checks.anchor)).toEqual(Array(6).fill("verified"));
  await worker.must("bundle", ids[0]!, "-o", "bundle");
});

test("it cannot update, delete, truncate, alter or drop evidence", async () => {
  await query(worker.url, "select ledger.add_partitions('2030-01-01')");
  const statements = [
    ...Object.entries({ ...EVIDENCE, blocks_20300101: "body" }).flatMap(([table, column]) => [
      `update ledger.${table} set ${column} = ${column}`,
      `delete from ledger.${table}`,
      `truncate ledger.${table}`,
      `drop table ledger.${table}`,
      `alter table ledger.${table} drop ${column}`,
    ]),
    "alter table ledger.blocks detach partition ledger.blocks_20300101",
    "delete from ledger.sessions",
    "delete from ledger.log_head",
    "drop schema ledger cascade",
    "create table ledger.other ()",
  ];
  await refused(worker, [...statements, ...ERASING, HOLDING, ...FORGING]);
  const { status, stderr } = await worker.run(
    "erase",
    (await query(worker.url, "table acs.sessions"))[0].session_id,
    "--reason",
    "x",
  );
  expect([status, stderr]).toEqual([2, expect.stringContaining("migrate --eraser-role")]);
});

test("the other roles can write to no table, and call only their own functions", async () => {
  const { reader, eraser, holder } = roles;
  const tables = await query(owner.url, "select tablename as name from pg_tables where schemaname = 'ledger'");
  const writes = tables.flatMap(({ name }) => [
    `insert into ledger.${name} default values`,
    `delete from ledger.${name}`,
    `truncate ledger.${name}`,
  ]);
  const barred = [
    ...writes,
    ...FORGING,
    "update ledger.blocks set body = ''",
    "select ledger.name_ids('', '')",
    "select ledger.add_partitions('2030-01-02')",
    "table ledger.tokens",
  ];
  const content = ["blocks", "events", "quarantine", "sessions", "stream_memory"].map((name) => `table ledger.${name}`);
  await refused(reader, [...barred, ...content, ...ERASING, HOLDING]);
  await refused(holder, [...barred, ...content, ...ERASING]);
  // With no tombstone, the eraser's own functions refuse too.
  await refused(eraser, [...barred, HOLDING, ...ERASING.slice(1, -1)]);
  for (const { name } of await query(owner.url, "select viewname as name from pg_views where schemaname = 'acs'")) {
    await query(reader.url, `table acs.${name}`);
  }
  expect((await reader.run("sessions", "--json")).json).not.toEqual([]);
});

test("migrate refuses a role that grants cannot hold back", async () => {
  const ownerRole = roleOf(owner);
  const options = [
    `in role ${roleOf(roles.eraser)}`,
    "superuser",
    "createrole",
    "in role pg_write_all_data",
    `noinherit in role ${ownerRole}`,
  ];
  for (const role of [ownerRole, ...(await Promise.all(options.map(newRole)))]) {
    const { status, stderr } = await owner.run("migrate", "--worker-role", role);
    expect([status, stderr]).toEqual([2, expect.stringContaining("could change evidence whatever it is granted")]);
  }
  const { stderr } = await owner.run("migrate", "--reader-role", await newRole("in role pg_read_all_data"));
  expect(stderr).toContain("could read content");
});

test("the Compose stack runs its worker under that role", () => {
  const { migrate, worker, postgres } = parse(readFileSync("docker-compose.yml", "utf8")).services;
  const { username, password } = new URL(worker.environment.ACS_TRAIL_DATABASE_URL);
  expect(migrate.command.slice(0, 3)).toEqual(["migrate", "--worker-role", username]);
  expect(worker.depends_on.migrate.condition).toBe("service_completed_successfully");
  const scripts = postgres.volumes.flatMap((volume: string) => /^\.\/[^:]+\.sql/.exec(volume) ?? []);
  expect(scripts.map((path: string) => readFileSync(path, "utf8")).join()).toContain(
    `CREATE ROLE ${username} LOGIN PASSWORD '${password}';`,
  );
});
