// The commands that take files: against the peers, against the floor, and on a small input and a large one.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI, scratch } from "../test/support/cli.js";
import { runFloor } from "./baselines.js";
import { withDatabase } from "./database.js";
import { checkCounts, type Sample, sampleOf } from "./events.js";
import { JOB_COLUMNS, ledgerOptions } from "./job.js";
import { libraryCalls } from "./library.js";
import { agree, atLeast, compare, inTurns, medianOf, STEPS, under } from "./measure.js";
import { collectorFromFile } from "./peers/collector.js";
import { tenzirFromFile } from "./peers/tenzir.js";
import { linesOf } from "./tail.js";
import { microsecondsEach, runToEnd } from "./usage.js";
import { SESSIONS, saveWorkload, traffic, type Workload, workload } from "./workload.js";

const { postgres: _postgres, ...COLUMNS } = JOB_COLUMNS;

/** `inspect` gets the file that holds the command's output. */
async function command(args: string[], load: Workload, inspect?: (output: string) => void) {
  const { output, ...run } = await runToEnd([process.execPath, CLI, ...args, ...load.keys], load.steps);
  inspect?.(output);
  rmSync(output);
  return run;
}

export async function convert() {
  const load = workload();
  let ours: Sample | undefined;
  const runs = await inTurns({
    "acs-trail": (round) =>
      command(["convert", load.file, "--to", "ocsf"], load, (output) => {
        checkCounts("acs-trail", output, load.steps);
        ours = round === 0 ? sampleOf(output) : undefined;
      }),
    Tenzir: () => tenzirFromFile(load, ours),
    Collector: () => collectorFromFile(load, ours),
  });
  compare(
    "From a file to a file of OCSF; start-up included. Only acs-trail checks hashes and signatures",
    runs,
    COLUMNS,
  );
  const [own, ...peers] = Object.values(runs).map((one) => medianOf(one, "rate"));
  atLeast("times the faster peer's steps/s", own! / Math.max(...peers), 2);
}

const verifying = (args: string[], load: Workload) =>
  command(["verify", ...args, "--json"], load, (output) => {
    const verified = JSON.parse(readFileSync(output, "utf8")).sessions.filter(({ verdict }) => verdict === "verified");
    agree(
      "verified steps",
      verified.reduce((sum, { steps }) => sum + steps, 0),
      load.steps,
    );
  });

export const verifyFile = (load: Workload) => verifying([load.file], load);

export async function verify() {
  const load = workload();
  const runs = await withDatabase(async (database) => {
    const ledger = ledgerOptions(database.url, scratch());
    await command(["ingest", load.file, ...ledger], load);
    await database.client.query("vacuum analyze");
    return inTurns<string, object>({
      "`verify FILE`": () => verifyFile(load),
      "`verify --all`": async () => {
        const before = await database.cpuSeconds();
        const run = await verifying(["--all", ...ledger], load);
        return { ...run, postgres: microsecondsEach((await database.cpuSeconds()) - before, load.steps) };
      },
      Floor: () => runFloor(load),
    });
  });
  compare("Verifying; start-up included, but for the floor", runs, JOB_COLUMNS);
  const { Floor: floor, ...commands } = runs;
  for (const [name, own] of Object.entries(commands)) {
    atLeast(
      `${name}, times the floor's steps/s (the goal is 2)`,
      medianOf(own, "rate") / medianOf(floor!, "rate"),
      1.2,
    );
  }
}

/** A folder that holds the same records. */
function inPieces({ file }: Workload): string {
  const [folder, lines] = [scratch(), [...linesOf(file)]];
  for (let start = 0; start < lines.length; start += 10)
    writeFileSync(join(folder, `${start}.jsonl`), `${lines.slice(start, start + 10).join("\n")}\n`);
  return folder;
}

export async function files() {
  const small = saveWorkload(traffic(20, 1, "small"));
  const large = saveWorkload(traffic(Math.ceil(STEPS / 5), Math.ceil(SESSIONS / 5), "files"));
  const commands: Record<string, (load: Workload) => ReturnType<typeof command>> = {
    "`verify`": verifyFile,
    "`convert --to ocsf`": (load) => command(["convert", load.file, "--to", "ocsf"], load),
    "`convert --to otlp`": (load) => command(["convert", load.file, "--to", "otlp"], load),
    "`ingest`, Postgres": (load) =>
      withDatabase(({ url }) => command(["ingest", load.file, ...ledgerOptions(url, scratch())], load)),
    "`ingest`, new embedded store": (load) => command(["ingest", load.file, "--data-dir", scratch()], load),
    "`findings --from`": (load) => command(["findings", "--from", load.file], load),
    "`verify`, a file for each 10 records": (load) => verifying([inPieces(load)], load),
    "`ingest`, Postgres, a file for each 10 records": (load) =>
      withDatabase(({ url }) => command(["ingest", inPieces(load), ...ledgerOptions(url, scratch())], load)),
    ...libraryCalls,
  };
  const onBoth = Object.entries(commands).map(([name, run]) => [
    name,
    async () => ({ start: small.steps / (await run(small)).rate, ...(await run(large)) }),
  ]);
  const runs = await inTurns<string, object>(Object.fromEntries(onBoth));
  compare(`Each command on 20 steps, and on ${large.steps}; start-up included`, runs, {
    start: "20 steps, s",
    ...COLUMNS,
  });
  const starts = Object.entries(runs).map(([name, own]) => (/verify|convert/.test(name) ? medianOf(own, "start") : 0));
  under("seconds for verify or convert on a small file", Math.max(...starts), 0.5);
}
