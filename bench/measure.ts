import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { CLI, peakMegabytesIn, scratch } from "../test/support/cli.js";

export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1]!;

const figure = (value: number) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

/** The median, with the least and the most. */
export const spread = (values: number[]) =>
  values.length === 1
    ? figure(values[0]!)
    : `${figure(median(values))} (${figure(Math.min(...values))}–${figure(Math.max(...values))})`;

export function table(title: string, rows: (string | number)[][]) {
  const line = (cells) => `| ${cells.map((cell) => (typeof cell === "number" ? figure(cell) : cell)).join(" | ")} |`;
  const [head = [], ...body] = rows;
  console.log([`\n${title}\n`, line(head), line(head.map(() => "---")), ...body.map(line), ""].join("\n"));
}

const missed: string[] = [];

export function target(what: string, value: number, met: boolean) {
  console.log(`- ${met ? "met" : "MISSED"}: ${what}: ${figure(value)}`);
  if (!met) missed.push(what);
}

export const missedTargets = () => missed;

/** Runs a command to its end, start-up included. Only the start of its output is kept. */
export async function timed(args: string[], { env = {}, expectStatus = 0, keep = 4_000_000 } = {}) {
  const usageFile = join(scratch(), "usage");
  // Not `resourceUsage`, whose peak starts from that of this process.
  const report = `process.on("exit",()=>fs.writeFileSync(${JSON.stringify(usageFile)},fs.readFileSync("/proc/self/status")))`;
  const hook = `data:text/javascript,${encodeURIComponent(`import fs from "node:fs";${report}`)}`;
  const started = performance.now();
  // With this variable Node reads a file of certificates as it starts, which takes 35 ms and which no command here needs.
  const { NODE_EXTRA_CA_CERTS: _, ...inherited } = process.env;
  const child = spawn(process.execPath, ["--import", hook, CLI, ...args], { env: { ...inherited, ...env } });
  let [stdout, stderr] = ["", ""];
  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    if (stdout.length < keep) stdout += chunk;
  });
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  const [status] = await once(child, "close");
  const seconds = (performance.now() - started) / 1000;
  if (status !== expectStatus) throw new Error(`acs-trail ${args.join(" ")} exited with ${status}: ${stderr}`);
  return { seconds, stdout, megabytes: peakMegabytesIn(usageFile) };
}

export function agree(what: string, found: number, expected: number) {
  if (found !== expected) throw new Error(`${what}: found ${found}, expected ${expected}`);
}

/** The size of the workload. Every other size of the comparison with peers is a multiple of it. */
export const STEPS = Number(process.env.BENCH_STEPS ?? 100_000);

/** Runs each contestant once a round, so that a slow spell of the machine falls on all alike. */
export async function inTurns<Name extends string, Run>(contestants: Record<Name, (round: number) => Promise<Run>>) {
  const names = Object.keys(contestants) as Name[];
  const runs = Object.fromEntries(names.map((name) => [name, []])) as Record<Name, Run[]>;
  for (let round = 0; round < ROUNDS; round++) {
    for (const name of names) runs[name].push(await contestants[name](round));
  }
  return runs;
}

export const medianOf = (runs: object[], measure: string) => median(runs.map((run) => run[measure]));

/** A row for each contestant. `columns` gives the heading of each measure; one that a run lacks is left blank. */
export function compare(title: string, runs: Record<string, object[]>, columns: Record<string, string>) {
  const cell = (own: object[], measure: string) => (measure in own[0]! ? spread(own.map((run) => run[measure])) : "");
  table(title, [
    ["", ...Object.values(columns)],
    ...Object.entries(runs).map(([name, own]) => [name, ...Object.keys(columns).map((measure) => cell(own, measure))]),
  ]);
}

export const atLeast = (what: string, value: number, least: number) =>
  target(`${what}, at least ${least}`, value, value >= least);
export const under = (what: string, value: number, limit: number) =>
  target(`${what}, under ${limit}`, value, value < limit);

export function lazily<Result>(make: () => Result): () => Result {
  let made: { result: Result } | undefined;
  return () => {
    made ??= { result: make() };
    return made.result;
  };
}
