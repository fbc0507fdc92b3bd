import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { simulate } from "../../src/simulate/traffic.js";
import { acsTrail, eventually, scratch, startWorker } from "../support/cli.js";
import { copyDatabase } from "../support/ledger.js";
import { jsonLines, KEY, keyOption, query } from "../support/pipeline.js";
import { freshDatabase } from "../support/services.js";

const transcript = (sessions: number, steps: number) =>
  Array.from(simulate({ key: KEY, sessions, steps, format: "transcript", concurrency: 1 }), ({ text }) => `${text}\n`);

test("serve --follow resumes from the ledger: after a kill -9, and from one that was restored", async () => {
  const [url, logs] = [await freshDatabase(), scratch()];
  const log = join(logs, "a.jsonl");
  const lines = transcript(20, 3000);
  const local = ["--data-dir", scratch(), ...keyOption()];
  const env = { ACS_TRAIL_CHECKPOINT_ENABLED: "false" };
  const serve = (databaseUrl: string) =>
    startWorker(["--database-url", databaseUrl, ...local, "--follow", logs], { env });
  const stored = (databaseUrl: string, count: number) =>
    eventually(
      async () => (await query(databaseUrl, "select records from ledger.head").catch(() => []))[0]?.records >= count,
      `${count} records`,
      60_000,
      20,
    );

  fs.writeFileSync(log, lines.slice(0, 5001).join(""));
  const first = serve(url);
  await stored(url, 1);
  await first.stop("SIGKILL");
  const backup = await copyDatabase(url);
  fs.renameSync(log, `${log}.1`);
  fs.writeFileSync(log, lines.slice(5001).join(""));

  for (const databaseUrl of [url, backup]) {
    const worker = serve(databaseUrl);
    await stored(databaseUrl, lines.length);
    expect(await worker.stop()).toBe(0);
    const status = (await acsTrail(["status", "--json", "--database-url", databaseUrl, ...local])).json;
    expect(status).toMatchObject({ records: lines.length, quarantined: 0, findings: {}, verdicts: { verified: 20 } });
  }
});

test("serve --follow works on the embedded store, and does not read its own output", async () => {
  const logs = scratch();
  const lines = transcript(2, 40);
  const ledger = ["--data-dir", join(logs, "data"), ...keyOption()];
  const ocsfFile = join(logs, "ocsf.jsonl");
  const steps = async () => {
    let count = 0;
    if (!fs.existsSync(ocsfFile)) return count;
    for await (const { metadata } of jsonLines(ocsfFile)) if (metadata.event_code === "decision") count++;
    return count;
  };
  const worker = startWorker([...ledger, "--ocsf-file", ocsfFile, "--follow", logs]);
  await eventually(() => worker.log().includes("Following"), "the worker to start", 60_000);
  fs.writeFileSync(join(logs, "a.jsonl"), lines.join(""));
  await eventually(async () => (await steps().catch(() => 0)) === 40, "every decision", 60_000);
  expect(await worker.stop()).toBe(0);
  const status = (await acsTrail(["status", "--json", ...ledger])).json;
  expect(status).toMatchObject({ records: lines.length, quarantined: 0, verdicts: { verified: 2 } });
});
