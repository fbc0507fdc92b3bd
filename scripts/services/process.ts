import { type ExecFileOptions, execFile, type SpawnOptions, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const LOOPBACK = "127.0.0.1";

export interface Service {
  /** Holds the service's data, and its output in `output.log`. */
  readonly dir: string;
  /** Ends the process at once, as a crash would. The data stays. */
  stop(): Promise<void>;
  /** Stops it if it runs, then starts it on the same ports and data. */
  restart(): Promise<void>;
  /** Stops it and deletes `dir`. */
  remove(): Promise<void>;
}

/** Makes a service's folder. If `setUp` fails, whatever it left running is stopped and the folder is deleted. */
export async function startService<Addresses>(
  name: string,
  stop: (dir: string) => Promise<void>,
  setUp: (dir: string) => Promise<{ addresses: Addresses; launch(): Promise<unknown> }>,
): Promise<Service & Addresses> {
  const dir = await mkdtemp(join(tmpdir(), `acs-trail-${name}-`));
  const remove = async () => {
    await stop(dir);
    await rm(dir, { recursive: true, force: true });
  };
  try {
    const { addresses, launch } = await setUp(dir);
    await launch();
    const restart = async () => {
      await stop(dir);
      await launch();
    };
    return { ...addresses, dir, stop: () => stop(dir), restart, remove };
  } catch (error) {
    await remove();
    throw error;
  }
}

/** Runs a command to its end and returns its stdout. A failure carries all that it printed. */
export function run(command: string, args: string[], options: ExecFileOptions = {}): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(command, args, { maxBuffer: 64 << 20, ...options, encoding: "utf8" }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
}

/** The account under which root runs a server that refuses root. Undefined for any other user. */
export async function accountOf(user: string): Promise<{ uid: number; gid: number } | undefined> {
  if (process.getuid?.() !== 0) return undefined;
  return { uid: Number(await run("id", ["-u", user])), gid: Number(await run("id", ["-g", user])) };
}

/** One free port for each name. They are held together, so that they differ. */
export async function freePorts<Name extends string>(...names: Name[]): Promise<Record<Name, number>> {
  const servers = names.map(() => createServer().listen(0, LOOPBACK));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server, index) => [names[index], (server.address() as AddressInfo).port]);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return Object.fromEntries(ports);
}

/** Starts a process that can outlive this one, and waits until it prints `ready`. Its command line must name `dir`. */
export async function launchDaemon(
  dir: string,
  command: string,
  args: string[],
  ready: string,
  options: SpawnOptions = {},
): Promise<void> {
  const logFile = join(dir, "output.log");
  const output = openSync(logFile, "a");
  const earlierBytes = readFileSync(logFile).length;
  const child = spawn(command, args, { ...options, cwd: dir, detached: true, stdio: ["ignore", output, output] });
  closeSync(output);
  await once(child, "spawn");
  child.unref();
  writeFileSync(join(dir, "pid"), String(child.pid));

  const deadline = Date.now() + 180_000;
  for (;;) {
    const printed = readFileSync(logFile).subarray(earlierBytes).toString();
    if (printed.includes(ready)) return;
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      throw new Error(`${command} did not start. Its output ends:\n${printed.slice(-4000)}`);
    }
    await sleep(100);
  }
}

export async function stopDaemon(dir: string): Promise<void> {
  const pidFile = join(dir, "pid");
  if (!existsSync(pidFile)) return;
  const pid = readFileSync(pidFile, "utf8");
  // The id may since have been given to a stranger's process.
  const isOurs = () => spawnSync("ps", ["-ww", "-o", "args=", "-p", pid], { encoding: "utf8" }).stdout.includes(dir);
  if (isOurs()) process.kill(Number(pid), "SIGKILL");
  do await sleep(100);
  while (isOurs());
  rmSync(pidFile);
}
