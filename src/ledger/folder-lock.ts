import { mkdir, readdir, rm, stat, writeFile } from "node:fs/promises";
import { hostname, uptime } from "node:os";
import { join } from "node:path";
import { UserError } from "../model/errors.js";

/**
 * Admits one process at a time, and outlives none. Each leaves its name and then looks for others, so two that
 * start together can both give way but can never both enter.
 */
export async function lockFolder(folder: string, refusal: string): Promise<() => Promise<void>> {
  const host = encodeURIComponent(hostname());
  const own = `${process.pid}@${host}`;
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(join(folder, own), "");
  const unlock = () => rm(join(folder, own), { force: true });
  for (const name of await readdir(folder)) {
    const [, pid, otherHost] = /^(\d+)@(.*)$/.exec(name) ?? [];
    if (name === own || pid === undefined) continue;
    // After a power cut, another process may well have the old one's id, and a laptop may have another name.
    const takenAt = await stat(join(folder, name)).then(
      ({ mtimeMs }) => mtimeMs,
      () => 0,
    );
    if (takenAt < Date.now() - uptime() * 1000 || (otherHost === host && !isRunning(Number(pid))))
      await rm(join(folder, name), { force: true });
    else {
      await unlock();
      throw new UserError(`${refusal} If process ${pid} on ${otherHost} is gone, delete ${join(folder, name)}.`);
    }
  }
  return unlock;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
