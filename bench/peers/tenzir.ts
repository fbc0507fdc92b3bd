// Tenzir, mapping each step to its two OCSF events. It checks and stores nothing.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { cached } from "../../scripts/services/cache.js";
import { scratch } from "../../test/support/cli.js";
import { run } from "../../test/support/services.js";
import { checkCounts, checkSameEvents, type Sample } from "../events.js";
import { runToEnd } from "../usage.js";
import type { Workload } from "../workload.js";
import { tqlPipeline } from "./tql.js";

const REQUIREMENTS = join(import.meta.dirname, "requirements.txt");
/** In a network namespace of its own, it can contact no host. */
const OFFLINE = ["unshare", "--map-root-user", "--net"];

/** The program inside the package, which starts sooner than the Python wrapper around it. */
async function installTenzir(): Promise<string> {
  const cwd = await cached("tenzir", REQUIREMENTS, async (venv) => {
    await run("python3", ["-m", "venv", venv]);
    await run(join(venv, "bin", "pip"), ["install", "--no-deps", "--requirement", REQUIREMENTS]);
  });
  return globSync("lib/*/site-packages/tenzir/bundled/bin/tenzir", { cwd, absolute: true })[0]!;
}

export async function tenzirFromFile({ file, steps }: Workload, ours?: Sample) {
  const pipeline = join(scratch(), "ocsf.tql");
  writeFileSync(pipeline, tqlPipeline(file));
  const { output, ...costs } = await runToEnd(
    [...OFFLINE, await installTenzir(), "--bare-mode", "-f", pipeline],
    steps,
  );
  checkCounts("Tenzir", output, steps);
  if (ours) await checkSameEvents("Tenzir", output, ours);
  rmSync(output);
  return costs;
}
