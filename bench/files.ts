// The commands that take files, on a small input and a large one.
import { join } from "node:path";
import { scratch } from "../test/support/cli.js";
import { keyOption } from "../test/support/pipeline.js";
import { freshDatabase } from "../test/support/services.js";
import { median, ROUNDS, spread, table, target, timed } from "./measure.js";

const STEPS = 50_000;

export async function files() {
  const key = keyOption();
  const [small, large] = [join(scratch(), "small.jsonl"), join(scratch(), "large.jsonl")];
  await timed(["simulate", "--sessions", "1", "--steps", "20", "-o", small, ...key]);
  await timed([
    "simulate",
    "--sessions",
    "1000",
    "--steps",
    `${STEPS}`,
    "--seed",
    "files",
    "--large-steps",
    "-o",
    large,
    ...key,
  ]);

  const commands: Record<string, () => Promise<string[]>> = {
    verify: async () => ["verify"],
    "convert --to ocsf": async () => ["convert", "--to", "ocsf"],
    "convert --to otlp": async () => ["convert", "--to", "otlp"],
    "ingest, Postgres": async () => ["ingest", "--data-dir", scratch(), "--database-url", await freshDatabase()],
    "ingest, new embedded store": async () => ["ingest", "--data-dir", scratch()],
  };
  const rows = [["Command", "20 steps, s", `${STEPS.toLocaleString("en-US")} steps, steps/s`, "Peak MB"]];
  let slowestStart = 0;
  for (const [name, command] of Object.entries(commands)) {
    const starts: number[] = [];
    const runs: Awaited<ReturnType<typeof timed>>[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      starts.push((await timed([...(await command()), small, ...key])).seconds);
      runs.push(await timed([...(await command()), large, ...key]));
    }
    if (!name.startsWith("ingest")) slowestStart = Math.max(slowestStart, median(starts));
    rows.push([
      name,
      spread(starts),
      spread(runs.map((run) => STEPS / run.seconds)),
      spread(runs.map((run) => run.megabytes)),
    ]);
  }
  table("Files, with a rare tail of steps of up to 1 MB; start-up included", rows);
  target("seconds for verify or convert on a small file, under 0.5", slowestStart, slowestStart < 0.5);
}
