// What the rules cost an ingest. A rule that is off still counts, so that turning it on is exact; so beside the rates
// with all on and all off, a profile gives the share of all the rules' code.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RULES } from "../src/audit/rules/index.js";
import { CLI, scratch } from "../test/support/cli.js";
import { withDatabase } from "./database.js";
import { ledgerOptions } from "./job.js";
import { compare, inTurns, medianOf, STEPS, under } from "./measure.js";
import { runToEnd } from "./usage.js";
import { SESSIONS, saveWorkload, traffic } from "./workload.js";

const RULES_FILE = /\/audit\/(rules\/.*|findings|tallies|pulse|standing|check\/traits)\.js$|\/ledger\/standing\.js$/;
const RULES_FUNCTION = /^(#tally|observe|refillTallies)$/;

/** Of the main thread's busy time, in per cent. */
function shareOfRules(file: string): number {
  const { nodes, samples, timeDeltas } = JSON.parse(readFileSync(file, "utf8"));
  const byId = new Map<number, any>(nodes.map((node) => [node.id, node]));
  const within = new Set<number>();
  const mark = ({ id, children = [], callFrame: { url, functionName } }, inside: boolean) => {
    const now = inside || RULES_FILE.test(url) || RULES_FUNCTION.test(functionName);
    if (now) within.add(id);
    for (const child of children) mark(byId.get(child), now);
  };
  mark(nodes[0], false);
  const time = (counts: (id: number) => boolean) =>
    samples.reduce((sum, id, index) => sum + (counts(id) ? timeDeltas[index] : 0), 0);
  return (100 * time((id) => within.has(id))) / time((id) => byId.get(id).callFrame.functionName !== "(idle)");
}

export async function rules() {
  const load = saveWorkload(traffic(Math.ceil(STEPS / 4), Math.ceil(SESSIONS / 4), "rules"));
  const folder = scratch();
  const allOff = join(folder, "off.yaml");
  writeFileSync(
    allOff,
    JSON.stringify({ rules: Object.fromEntries(RULES.map(({ name }) => [name, { enabled: false }])) }),
  );
  const ingest = (config: string, flags: string[] = [], env = {}) =>
    withDatabase(({ url }) => {
      const args = ["ingest", load.file, "--config", config, ...ledgerOptions(url, scratch()), ...load.keys];
      return runToEnd([process.execPath, ...flags, CLI, ...args], load.steps, env);
    });
  const allOn = join(process.cwd(), "deploy/rule-of-two.yaml");
  const runs = await inTurns({ "Every rule on": () => ingest(allOn), "Every rule off": () => ingest(allOff) });
  compare(`\`ingest\` of ${load.steps} steps into Postgres`, runs, { rate: "Steps/s", cpu: "CPU, µs/step" });
  const lost = 1 - medianOf(runs["Every rule on"], "rate") / medianOf(runs["Every rule off"], "rate");
  under("% of throughput that the rules cost", 100 * lost, 15);
  await ingest(allOn, ["--cpu-prof", `--cpu-prof-dir=${folder}`, "--cpu-prof-name=profile"], {
    ACS_TRAIL_THREADS: "1",
  });
  under("% of a one-thread ingest that is spent in the rules' code", shareOfRules(join(folder, "profile")), 15);
}
