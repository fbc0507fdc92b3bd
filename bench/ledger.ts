// Verifying and bundling, on a small ledger and on one of a million steps.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { CLI, scratch } from "../test/support/cli.js";
import { keyOption, query } from "../test/support/pipeline.js";
import { freshDatabase } from "../test/support/services.js";
import { agree, median, ROUNDS, spread, table, target, timed } from "./measure.js";

export async function ledger() {
  const [small, large] = [await measure(10, 10_000), await measure(1000, 1_000_000)];
  const row = (name: string, pick: (run) => number[]) => [name, spread(pick(small)), spread(pick(large))];
  table("Commands on a ledger of 1,000-step sessions, all interleaved; start-up included", [
    ["Command", "10,000 steps", "1,000,000 steps"],
    row("`verify --session`, s", ({ session }) => session),
    row("`verify --all`, s", ({ all }) => [all.seconds]),
    row("`verify --all`, peak MB", ({ all }) => [all.megabytes]),
    row("`bundle`, s", ({ bundle }) => bundle),
    row("`verify --bundle`, s", ({ offline }) => offline),
    row("`status`, s", ({ status }) => status),
    row("`checkpoint`, s", ({ checkpoint }) => checkpoint),
    row("`check`, s", ({ check }) => check),
    row("`replay --session`, s", ({ replay }) => replay),
    row("`expire --dry-run`, s", ({ expire }) => expire),
    row("`erase`, s", ({ erase }) => erase),
  ]);
  target(
    `seconds for a session of ${large.steps} steps among a million, under 1`,
    median(large.session),
    median(large.session) < 1,
  );
  target("peak MB of verify --all on a million steps, under 512", large.all.megabytes, large.all.megabytes < 512);
}

async function measure(sessions: number, steps: number) {
  const [url, folder, key] = [await freshDatabase(), scratch(), keyOption()];
  const options = ["--database-url", url, "--data-dir", folder, ...key];
  const simulator = spawn(process.execPath, [
    CLI,
    "simulate",
    "--sessions",
    `${sessions}`,
    "--steps",
    `${steps}`,
    ...key,
  ]);
  const ingest = spawn(process.execPath, [CLI, "ingest", "-", ...options], {
    stdio: [simulator.stdout, "ignore", "ignore"],
  });
  agree("ingest's exit status", (await once(ingest, "exit"))[0], 0);

  const [chosen] = await query(url, "select id, steps from ledger.sessions where steps >= 1000 order by steps limit 1");
  const bundleFile = join(folder, "bundle.jsonl");
  const env = { ACS_TRAIL_RETENTION_DAYS: "30" };
  const rounds = async (...args: string[]) => {
    const seconds = [];
    for (let round = 0; round < ROUNDS; round++) seconds.push((await timed([...args, ...options], { env })).seconds);
    return seconds;
  };
  const all = await timed(["verify", "--all", "--json", ...options]);
  agree(
    "steps verified",
    JSON.parse(all.stdout).sessions.reduce((sum, session) => sum + session.steps, 0),
    steps,
  );
  return {
    steps: chosen.steps,
    all,
    session: await rounds("verify", "--session", chosen.id),
    bundle: await rounds("bundle", chosen.id, "-o", bundleFile),
    offline: await rounds("verify", "--bundle", bundleFile),
    status: await rounds("status"),
    checkpoint: await rounds("checkpoint"),
    check: await rounds("check"),
    replay: await rounds("replay", "--session", chosen.id, "--sink", "ocsf-file", "--ocsf-file", join(folder, "ocsf")),
    expire: await rounds("expire", "--dry-run"),
    erase: [(await timed(["erase", chosen.id, "--reason", "A benchmark", ...options])).seconds],
  };
}
