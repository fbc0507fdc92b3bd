// The whole job with ten times the sessions, and with ten times the steps already stored.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { CLI, scratch } from "../test/support/cli.js";
import { withDatabase } from "./database.js";
import { JOB_COLUMNS, ledgerOptions, runJob, type Stored } from "./job.js";
import { agree, compare, inTurns, medianOf, STEPS, under } from "./measure.js";
import { startSpanReceiver } from "./span-receiver.js";
import { described, SESSIONS, saveWorkload, traffic, workload } from "./workload.js";

const STORED_SHARE = 0.15;

export async function scaling() {
  const load = workload();
  const crowded = described("Ten times the sessions", saveWorkload(traffic(STEPS, 10 * SESSIONS, "crowded")));
  const name = (sessions: number, share: number) =>
    `${sessions.toLocaleString("en-US")} sessions, ${Math.ceil(share * STEPS).toLocaleString("en-US")} steps stored`;
  const runs = await withStored(STORED_SHARE, (few) =>
    withStored(10 * STORED_SHARE, (many) =>
      inTurns({
        [name(SESSIONS, STORED_SHARE)]: () => runJob(load, { stored: few }),
        [name(10 * SESSIONS, STORED_SHARE)]: () => runJob(crowded, { stored: few }),
        [name(SESSIONS, 10 * STORED_SHARE)]: () => runJob(load, { stored: many }),
      }),
    ),
  );
  compare("The whole job, into a ledger that holds steps already; start-up included", runs, JOB_COLUMNS);
  const [base, sessions, stored] = Object.values(runs).map((own) => medianOf(own, "rate"));
  under("% of throughput lost to 10 times the sessions", 100 * (1 - sessions! / base!), 20);
  under("% of throughput lost to 10 times the stored steps", 100 * (1 - stored! / base!), 20);
}

/** A ledger of other sessions, whose sinks have had all its events. `share` is its size against the workload's. */
function withStored<Result>(share: number, use: (stored: Stored) => Promise<Result>) {
  return withDatabase(async ({ name, url, client }) => {
    const [dataDir, receiver] = [scratch(), await startSpanReceiver()];
    const ocsfFile = join(dataDir, "ocsf.jsonl");
    const args = [CLI, "ingest", "-", ...ledgerOptions(url, dataDir), ...workload().keys, "--ocsf-file", ocsfFile];
    const env = { ...process.env, OTEL_EXPORTER_OTLP_ENDPOINT: receiver.endpoint };
    const ingest = spawn(process.execPath, args, { env, stdio: ["pipe", "ignore", "ignore"] });
    function* lines() {
      for (const text of traffic(Math.ceil(share * STEPS), Math.ceil(share * SESSIONS), "stored")) yield `${text}\n`;
    }
    const [[status]] = await Promise.all([once(ingest, "exit"), pipeline(Readable.from(lines()), ingest.stdin)]);
    receiver.close();
    agree("ingest's exit status", status, 0);
    rmSync(ocsfFile);
    // As autovacuum leaves a ledger that has grown over time.
    await client.query("vacuum analyze");
    // A database is copied only while nobody is connected to it.
    await client.end();
    return use({ database: name, dataDir });
  });
}
