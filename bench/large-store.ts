// A day of a busy fleet. A fiftieth of it is ingested for real, and its derived rows are then copied in SQL.
import { closeSync, openSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { DAY_MS, MINUTE_MS } from "../src/model/period.js";
import { plantable, type SimulateOptions, simulate } from "../src/simulate/traffic.js";
import { scratch } from "../test/support/cli.js";
import { KEY, Ledger, query, withDatabase } from "../test/support/ledger.js";
import { lazily, timed } from "./measure.js";
import { FAILURE_RATE } from "./workload.js";

const LARGE_STEPS = Number(process.env.BENCH_STORE_STEPS ?? 5_000_000);
const SMALL_STEPS = 5000;
/** More copies of less real traffic are quicker to make. */
const COPIES = Number(process.env.BENCH_STORE_COPIES ?? 50);
const STEPS_PER_SESSION = 50;
const HOSTS = 200;
/** All copies end within a day, and within the last 24 hours for a while after the store is made. */
const COPY_EVERY_MINUTES = 1350 / COPIES;
const SPREAD_MINUTES = 27;
const OUTAGE_MINUTES = 10;
/** The copies that repeat the outage. */
const OUTAGE_COPIES = [20, 21, 22];

export interface Store {
  ledger: Ledger;
  /** What the output should say of it. */
  about: string;
  steps: number;
  /** It has steps from here on, for under a day. */
  since: number;
  /** Sessions whose records are real, so that they can be verified and bundled, and a request of each. */
  usual: { session: string; request: string };
  long: { session: string; request: string };
}

/** Each is made once in a run, whichever suites ask for it. */
export const smallStore = lazily(() => build(SMALL_STEPS, 1));
export const largeStore = lazily(() => build(Math.ceil(LARGE_STEPS / COPIES), COPIES));

async function build(seedSteps: number, copies: number): Promise<Store> {
  const started = performance.now();
  const ledger = await Ledger.fresh();
  const since = Math.floor((Date.now() - DAY_MS) / MINUTE_MS) * MINUTE_MS + 45 * MINUTE_MS;
  const common = { key: KEY, hosts: HOSTS, failureRate: FAILURE_RATE, startTime: since };
  const fleet = (seed: string, steps: number, spread: number) => {
    const sessions = Math.ceil(steps / STEPS_PER_SESSION);
    return { ...common, seed, steps, sessions, spread, concurrency: sessions };
  };
  const plant = plantable(common);
  const usual = await ingest(ledger, { ...fleet("usual", Math.max(seedSteps, 2000), SPREAD_MINUTES), plant });
  const outage = await ingest(ledger, {
    ...fleet("outage", Math.ceil(seedSteps / 3), 1),
    outage: [1, OUTAGE_MINUTES],
    startTime: since + OUTAGE_MINUTES * MINUTE_MS,
  });
  const long = await ingest(ledger, { ...common, seed: "long", sessions: 1, steps: Math.ceil(seedSteps / 2) });
  const [{ real }] = await query(ledger.url, "select count(*) as real from acs.steps where type = 'step'");
  if (copies > 1) await multiply(ledger.url, copies, usual, outage);
  await query(ledger.url, "vacuum analyze");

  const [{ steps }] = await query(
    ledger.url,
    "select sum(steps)::bigint as steps from acs.step_counts('-infinity', 'infinity', '1 day')",
  );
  const [count, made] = [steps, real].map((one) => one.toLocaleString("en-US"));
  const how = copies > 1 ? `${made} were ingested, and the rest are copies of their derived rows` : "all were ingested";
  const seconds = Math.round((performance.now() - started) / 1000);
  return {
    ledger,
    about: `${count} steps of ${HOSTS} hosts within a day: ${how} (made in ${seconds} s)`,
    steps,
    since,
    usual: await lastRequest(ledger.url, Math.floor(usual / 2)),
    long: await lastRequest(ledger.url, long),
  };
}

/** Returns the key of the last session. */
async function ingest(ledger: Ledger, options: SimulateOptions): Promise<number> {
  const path = join(scratch(), "traffic.jsonl");
  const file = openSync(path, "w");
  for (const { text } of simulate(options)) writeSync(file, `${text}\n`);
  closeSync(file);
  await timed(["ingest", path, ...ledger.args]);
  rmSync(path);
  return (await query(ledger.url, "select max(key) as key from ledger.sessions"))[0].key;
}

async function lastRequest(url: string, key: number) {
  const [row] = await query(
    url,
    `select session_id as session, request_id as request from acs.steps
     where session_key = $1 and type = 'step' order by at desc limit 1`,
    [key],
  );
  return row;
}

/** Sessions up to the key `usual` are in every copy, and those from there to `outage` in a few. */
function multiply(url: string, copies: number, usual: number, outage: number): Promise<void> {
  return withDatabase(url, (database) =>
    database.transaction(async (sql) => {
      const [{ stride }] = await sql.query<any>("select max(key) as stride from ledger.sessions");
      const indexes = await sql.query<any>(
        "select indexname, indexdef from pg_indexes where schemaname = 'ledger' and tablename = 'steps'",
      );
      // Building an index at the end is quicker than adding to it, and leaves it somewhat more compact.
      await sql.script(`set local work_mem = '128MB'; set local maintenance_work_mem = '512MB'; set local jit = off;
        ${indexes.map(({ indexname }) => `drop index ledger.${indexname};`).join("")}
        create temp table seed_steps as select * from ledger.steps where session_key <= ${outage} order by at;
        create temp table seed_findings as select * from ledger.findings`);
      for (let copy = 1; copy < copies; copy++) {
        const last = OUTAGE_COPIES.includes(copy) ? outage : usual;
        const later = `+ interval '${copy * COPY_EVERY_MINUTES} minutes'`;
        const key = `+ ${copy * stride}`;
        const renamed = (id: string) => `md5(${id} || '${copy}')::uuid::text`;
        await sql.script(`
          insert into ledger.sessions (key, id, first_at, last_at, revision, records, steps, reported_failures, sealed,
            agent_id, verdict, outcomes, chain_head, trail, last_stream, state) overriding system value
          select key ${key}, ${renamed("id")}, first_at ${later}, last_at ${later}, revision, records, steps,
            reported_failures, sealed, agent_id, verdict, outcomes, chain_head, trail, last_stream, state
          from ledger.sessions where key <= ${last};
          insert into ledger.steps
          select session_key ${key}, at ${later}, kind, agent_key, host_key, elapsed_ms, record, payload_bytes, attempt,
            pair, turn, ref, request_text, turn_text, ref_text, ${renamed("subagent")}, failure, marks, traits, counted, state
          from seed_steps where session_key <= ${last};
          insert into ledger.findings
          select session_key ${key}, record, at ${later}, count, rule, episode, change, severity, request_id, description
          from seed_findings where session_key <= ${last}`);
      }
      await sql.script(`${indexes.map(({ indexdef }) => `${indexdef};`).join("")}
        select setval(pg_get_serial_sequence('ledger.sessions', 'key'), ${copies * stride})`);
    }),
  );
}
