// The whole job from Kafka, against the Collector only mapping, the plain build, the least job and the floor.
import { runFloor, runLeast, runPlain } from "./baselines.js";
import type { Sample } from "./events.js";
import { JOB_COLUMNS, runJob } from "./job.js";
import { atLeast, compare, inTurns, median, medianOf, spread, table, under } from "./measure.js";
import { collectorFromKafka } from "./peers/collector.js";
import { type Workload, workload } from "./workload.js";

const COLLECTOR = "Collector, mapping only";
/** Tables under this share of the ledger are added up in one row. */
const SMALL_SHARE = 0.01;

let measuredRate: number | undefined;

/** Steps a second of the whole job: as the suite `job` found it, else from one run. */
export const topRate = async () => measuredRate ?? (await runJob(workload())).rate;

export async function job() {
  const load = workload();
  let ours: Sample | undefined;
  const runs = await inTurns<string, any>({
    "acs-trail": async (round) => {
      const { sample, ...run } = await runJob(load, { sampled: round === 0 });
      ours = sample;
      return run;
    },
    [COLLECTOR]: () => collectorFromKafka(load, ours),
    "Plain build": () => runPlain(load),
    "Least job": () => runLeast(load),
    Floor: () => runFloor(load),
  });
  compare("The whole job from Kafka; start-up included, but for the last three", runs, {
    ...JOB_COLUMNS,
    warmRate: "Steps/s after the first quarter",
    kafka: "Kafka, µs/step",
    receiver: "OTLP receiver, µs/step",
  });
  const whole = runs["acs-trail"]!;
  const storedShare = storage(whole, load);
  measuredRate = medianOf(whole, "rate");
  const times = (name: string, rate = "rate") => medianOf(whole, rate) / medianOf(runs[name]!, rate);
  atLeast("times the Collector's steps/s (the goal is 2)", times(COLLECTOR), 1);
  atLeast("times the plain build's steps/s, both after warming up", times("Plain build", "warmRate"), 10);
  const cost = (name: string) => medianOf(runs[name]!, "together") / medianOf(runs.Floor!, "cpu");
  under("times the floor's CPU, worker and Postgres together (the goal is 2)", cost("acs-trail"), 3);
  console.log(`  (the least job takes ${cost("Least job").toFixed(2)} times)`);
  under("stored size, % of the input (the goal is 40)", storedShare, 60);
  under("peak MB of the worker", Math.max(...whole.map((run) => run.megabytes)), 512);
  under("% that its memory grew from the middle third of a run to the last", medianOf(whole, "growth"), 10);
}

/** The whole job alone, for tuning it. */
export async function worker() {
  const load = workload();
  const runs = await inTurns({ "acs-trail": () => runJob(load) });
  compare("The whole job from Kafka; start-up included", runs, { ...JOB_COLUMNS, growth: "Growth, %" });
  storage(runs["acs-trail"], load);
}

/** Prints the size of each table, and gives the ledger's as a percentage of the input. */
function storage(runs: { tables: Record<string, number> }[], { steps, bytes }: Workload): number {
  const all = Object.keys(runs[0]!.tables);
  const sizes = (names: string[]) => runs.map(({ tables }) => names.reduce((sum, name) => sum + tables[name]!, 0));
  const share = (names: string[]) => (100 * median(sizes(names))) / bytes;
  const row = (label: string, names: string[]) => [
    label,
    spread(sizes(names).map((size) => size / steps)),
    share(names),
  ];
  const large = all.filter((name) => share([name]) >= SMALL_SHARE * share(all));
  const small = all.filter((name) => !large.includes(name));
  table("Stored size, with indexes, without WAL", [
    ["Table", "Bytes/step", "% of the input"],
    ...large.map((name) => row(`\`${name}\``, [name])),
    row("The others", small),
    row("All", all),
  ]);
  return share(all);
}
