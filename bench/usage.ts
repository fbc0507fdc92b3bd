// What processes cost, from Linux's /proc, in the same way for every contestant.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../test/support/cli.js";
import { services } from "../test/support/services.js";
import { lazily } from "./measure.js";

const TICKS_PER_SECOND = 100;

/** Empty once the process has ended. */
function procFile(pid: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

const allPids = () => readdirSync("/proc").map(Number).filter(Number.isInteger);

function statOf(pid: number) {
  const text = procFile(pid, "stat");
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  const seconds = (at: number) => (Number(fields[at] ?? 0) + Number(fields[at + 1] ?? 0)) / TICKS_PER_SECOND;
  return { parent: Number(fields[1]), own: seconds(11), ofEndedChildren: seconds(13) };
}

export const parentOf = (pid: number) => statOf(pid).parent;

/** User and system time of all threads, and of the children, running or ended. */
export function cpuSeconds(pid: number): number {
  const family = [
    statOf(pid),
    ...allPids()
      .map(statOf)
      .filter(({ parent }) => parent === pid),
  ];
  return family.reduce((sum, { own, ofEndedChildren }) => sum + own + ofEndedChildren, 0);
}

export const kafkaPid = lazily(() => {
  const pid = allPids().find((candidate) => {
    const [main, config = ""] = procFile(candidate, "cmdline").split("\0").slice(-3);
    return main === "kafka.Kafka" && readFileSync(config, "utf8").includes(services.kafkaBrokers[0]!);
  });
  if (pid === undefined) throw new Error("Kafka's CPU time can be measured only if it runs on this machine.");
  return pid;
});

/** Samples a process's memory until the function returned is called. */
export function watchMemory(pid: number) {
  const resident: number[] = [];
  let peak = 0;
  const sample = () => {
    const status = procFile(pid, "status");
    const megabytes = (name: string) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)?.[1] ?? 0) / 1024;
    resident.push(megabytes("VmRSS"));
    peak = Math.max(peak, megabytes("VmHWM"));
  };
  const timer = setInterval(sample, 50).unref();
  return () => {
    clearInterval(timer);
    sample();
    const third = Math.ceil(resident.length / 3);
    const [middle, last] = [resident.slice(-2 * third, -third), resident.slice(-third)];
    // The first third is warming up.
    return { megabytes: peak, growth: 100 * (Math.max(...last) / Math.max(...middle) - 1) };
  };
}

export const microsecondsEach = (seconds: number, steps: number) => (seconds * 1e6) / steps;

/** Runs a program over `steps` steps, start-up included, with its standard output in the file `output`. */
export async function runToEnd(command: string[], steps: number, env: Record<string, string> = {}) {
  const folder = scratch();
  const [output, errors] = [join(folder, "output"), join(folder, "errors")];
  const files = [output, errors].map((path) => openSync(path, "w"));
  const [cpuBefore, started] = [statOf(process.pid).ofEndedChildren, performance.now()];
  const stdio = ["ignore" as const, ...files];
  const child = spawn(command[0]!, command.slice(1), { cwd: folder, env: { ...process.env, ...env }, stdio });
  const memory = watchMemory(child.pid!);
  const [status] = await once(child, "exit");
  const rate = (1000 * steps) / (performance.now() - started);
  const cpu = microsecondsEach(statOf(process.pid).ofEndedChildren - cpuBefore, steps);
  files.forEach(closeSync);
  if (status !== 0) throw new Error(`${command.join(" ")} exited with ${status}: ${readFileSync(errors, "utf8")}`);
  return { rate, cpu, megabytes: memory().megabytes, output };
}
