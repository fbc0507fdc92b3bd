import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { eventually, startWorker } from "../support/cli.js";
import { fileOf, Ledger, query, traffic } from "../support/ledger.js";
import { freshName, freshTopic, services } from "../support/services.js";

const EVIDENCE = {
  batches: "leaf",
  blocks: "body",
  records: "digest",
  events: "body",
  quarantine: "bytes",
  findings: "rule",
  log_nodes: "hash",
  checkpoints: "note",
};

const asSuperuser = (text: string) => query(services.databaseUrl, text);

async function newRole(options = "") {
  const name = freshName();
  await asSuperuser(`create role ${name} login password '${name}' ${options}`);
  return name;
}

const as = (role: string, url: string) => Object.assign(new URL(url), { username: role, password: role }).href;

let ownerRole: string;
let workerRole: string;
let owner: Ledger;
let worker: Ledger;

beforeAll(async () => {
  [ownerRole, workerRole] = [await newRole(), await newRole()];
  const { url } = await Ledger.fresh();
  await asSuperuser(`alter database ${new URL(url).pathname.slice(1)} owner to ${ownerRole}`);
  [owner, worker] = [new Ledger(as(ownerRole, url)), new Ledger(as(workerRole, url))];
  await owner.must("migrate");
  // Rights that the role had before must not survive.
  await query(owner.url, `grant all on all tables in schema ledger to ${workerRole}`);
  await owner.must("migrate", "--worker-role", workerRole);
});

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
  await query(worker.url, "select ledger.add_block_partition('2030-01-01')");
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
  for (const text of statements) await expect(query(worker.url, text), text).rejects.toMatchObject({ code: "42501" });
});

test("migrate refuses a role that grants cannot hold back", async () => {
  const options = ["superuser", "createrole", "in role pg_write_all_data", `noinherit in role ${ownerRole}`];
  for (const role of [ownerRole, ...(await Promise.all(options.map(newRole)))]) {
    const { status, stderr } = await owner.run("migrate", "--worker-role", role);
    expect([status, stderr]).toEqual([2, expect.stringContaining("could change evidence whatever it is granted")]);
  }
});

test("the Compose stack runs its worker under that role", () => {
  const { migrate, worker, postgres } = parse(readFileSync("docker-compose.yml", "utf8")).services;
  const { username, password } = new URL(worker.environment.ACS_TRAIL_DATABASE_URL);
  expect(migrate.command).toEqual(["migrate", "--worker-role", username]);
  expect(worker.depends_on.migrate.condition).toBe("service_completed_successfully");
  const scripts = postgres.volumes.flatMap((volume: string) => /^\.\/[^:]+\.sql/.exec(volume) ?? []);
  expect(scripts.map((path: string) => readFileSync(path, "utf8")).join()).toContain(
    `CREATE ROLE ${username} LOGIN PASSWORD '${password}';`,
  );
});
