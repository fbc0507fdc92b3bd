import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const CLI = process.env.ACS_TRAIL_TEST_CLI ?? fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

const folders: string[] = [];
const workers = new Set<number>();

/** A new empty folder. */
export function scratch(): string {
  folders.push(mkdtempSync(join(tmpdir(), "acs-trail-test-")));
  return folders.at(-1)!;
}

/** Ends the workers that are still running, and removes the scratch folders. */
export function cleanUp() {
  for (const pid of workers) process.kill(pid, "SIGKILL");
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}

export interface RunOptions {
  env?: Record<string, string>;
  cwd?: string;
  input?: string | Buffer;
}

/** The user's own settings must not reach a test. */
const environment = (extra = {}) => ({
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(ACS_TRAIL|OTEL)_/.test(name))),
  ...extra,
});

export async function acsTrail(args: string[], { env, cwd = scratch(), input }: RunOptions = {}) {
  const child = spawn(process.execPath, [CLI, ...args], { env: environment(env), cwd });
  child.stdin.on("error", () => {}).end(input);
  const text = async (stream: NodeJS.ReadableStream) => Buffer.concat(await (stream as any).toArray()).toString();
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  return {
    status: status as number,
    stdout,
    stderr,
    get json() {
      if (stdout === "") throw new Error(`acs-trail ${args[0]} printed nothing: ${stderr}`);
      return JSON.parse(stdout);
    },
  };
}

/** From a process's `status` file, or a copy of it. */
export const peakMegabytesIn = (statusFile: string) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(statusFile, "utf8"))![1]) / 1024;

/** Runs `serve`, or with `command` another one that does not end by itself. */
export function startWorker(args: string[], { env, cwd = scratch() }: RunOptions = {}, command = "serve") {
  const logFile = join(scratch(), "worker.log");
  const output = openSync(logFile, "a");
  const stdio = ["ignore", output, output] as const;
  const child = spawn(process.execPath, [CLI, command, ...args], { env: environment(env), cwd, stdio: [...stdio] });
  const pid = child.pid!;
  workers.add(pid);
  const exited = once(child, "exit").then(([status]) => {
    workers.delete(pid);
    return status as number | null;
  });
  return {
    pid,
    exited,
    log: () => readFileSync(logFile, "utf8"),
    /** Linux only. */
    peakMegabytes: () => peakMegabytesIn(`/proc/${pid}/status`),
    stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      return exited;
    },
  };
}

/** Resolves with the first truthy result. */
export async function eventually<T>(look: () => T | Promise<T>, what: string, limitMs = 120_000, everyMs = 100) {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline; await sleep(everyMs)) {
    const found = await look();
    if (found) return found as NonNullable<T>;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}
