// The commands that work on a ledger, on a small one and on one of a million steps.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { DAY_MS } from "../src/model/period.js";
import { CLI } from "../test/support/cli.js";
import { serve } from "../test/support/http.js";
import { query } from "../test/support/ledger.js";
import { keyOption } from "../test/support/pipeline.js";
import { checkCounts } from "./events.js";
import { emptyLedger } from "./job.js";
import { agree, median, under } from "./measure.js";
import { Stopwatch, smallAndLarge } from "./stopwatch.js";

const RETENTION_DAYS = 30;
/** So that everything is old enough to expire. */
const CLOCK_SET_BACK = `data:text/javascript,const {now}=Date;Date.now=()=>now()-${(RETENTION_DAYS + 2) * DAY_MS}`;
const REASON = ["--reason", "A benchmark"];

export async function ledger() {
  const [small, large] = [await measure(10, 10_000), await measure(1000, 1_000_000)];
  smallAndLarge("Commands on a ledger of 1,000-step sessions, all interleaved", {
    "10,000 steps": small,
    "1,000,000 steps": large,
  });
  under("seconds for a session of 1,000 steps among a million", median(large.of("`verify --session`").seconds), 1);
  under("peak MB of verify --all on a million steps", large.of("`verify --all`").megabytes, 512);
}

async function filled(sessions: number, steps: number) {
  const ledger = await emptyLedger();
  const sizes = ["--sessions", `${sessions}`, "--steps", `${steps}`];
  const simulator = spawn(process.execPath, [CLI, "simulate", ...sizes, ...keyOption()]);
  const ingest = spawn(process.execPath, ["--import", CLOCK_SET_BACK, CLI, "ingest", "-", ...ledger.args], {
    stdio: [simulator.stdout, "ignore", "ignore"],
  });
  agree("ingest's exit status", (await once(ingest, "exit"))[0], 0);
  return ledger;
}

async function measure(sessions: number, steps: number): Promise<Stopwatch> {
  const { url, args, dataDir } = await filled(sessions, steps);
  const watch = new Stopwatch(args, { ACS_TRAIL_RETENTION_DAYS: `${RETENTION_DAYS}` });
  const [{ id }] = await query(url, "select id from ledger.sessions where steps >= 1000 order by steps limit 1");
  const [bundleFile, ocsfFile] = [join(dataDir, "bundle.jsonl"), join(dataDir, "ocsf.jsonl")];
  const toFile = ["--sink", "ocsf-file", "--ocsf-file", ocsfFile];

  await watch.rounds("`verify --session`", ["verify", "--session", id]);
  const { sessions: all } = JSON.parse(await watch.once("`verify --all`", ["verify", "--all", "--json"]));
  agree(
    "steps verified",
    all.reduce((sum, session) => sum + session.steps, 0),
    steps,
  );
  await watch.rounds("`bundle`", ["bundle", id, "-o", bundleFile]);
  await watch.rounds("`verify --bundle`", ["verify", "--bundle", bundleFile]);
  await watch.once("`replay --all`", ["replay", "--all", ...toFile]);
  checkCounts("the replay", ocsfFile, steps);
  rmSync(ocsfFile);
  await watch.rounds("`replay --session`", ["replay", "--session", id, ...toFile]);
  for (const command of ["status", "checkpoint", "check", "migrate"]) await watch.rounds(`\`${command}\``, [command]);
  await watch.rounds(
    "`hold add`, `list`, `release`",
    ["hold", "add", id, ...REASON],
    ["hold", "list"],
    ["hold", "release", id, ...REASON],
  );
  await watch.time("`serve`, until it runs", async () => {
    const worker = await serve([...args, "--port", "0"]);
    return { megabytes: worker.peakMegabytes(), after: worker.stop };
  });
  await watch.once("`erase`", ["erase", id, ...REASON]);
  await watch.rounds("`expire --dry-run`", ["expire", "--dry-run"]);
  await watch.once("`expire`", ["expire", "--include-active"]);
  agree("blocks left after expiry", (await query(url, "select count(*) from ledger.blocks"))[0].count, 0);
  return watch;
}
