import { availableParallelism, cpus } from "node:os";
import { cleanUp } from "../test/support/cli.js";
import { useServices } from "../test/support/services.js";
import { api } from "./api.js";
import { bounds } from "./bounds.js";
import { chores } from "./chores.js";
import { dashboards } from "./dashboards.js";
import { convert, files, verify } from "./files.js";
import { formats } from "./formats.js";
import { latency } from "./latency.js";
import { ledger } from "./ledger.js";
import { missedTargets } from "./measure.js";
import { mldsa } from "./ml-dsa.js";
import { job, worker } from "./pipeline.js";
import { quarantine } from "./quarantine.js";
import { queries } from "./queries.js";
import { reports } from "./reports.js";
import { rules } from "./rules.js";
import { scaling } from "./scaling.js";
import { sinks } from "./sinks.js";
import { sources } from "./sources.js";

const SUITES = {
  convert,
  verify,
  job,
  latency,
  scaling,
  mldsa,
  worker,
  files,
  formats,
  sources,
  sinks,
  ledger,
  quarantine,
  chores,
  rules,
  bounds,
  queries,
  api,
  dashboards,
  reports,
};

// `worker` is a part of `job`.
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SUITES).filter((name) => name !== "worker");
const unknown = names.find((name) => !Object.hasOwn(SUITES, name));
if (unknown) throw new Error(`There is no suite ${unknown}. Choose from: ${Object.keys(SUITES).join(", ")}.`);

console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, shared by all services; Node ${process.version}`);
const stopServices = await useServices();
try {
  for (const name of names) await SUITES[name]();
} finally {
  cleanUp();
  await stopServices();
}
process.exitCode = missedTargets().length > 0 ? 1 : 0;
