import { statfsSync, statSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../support/cli.js";
import { run } from "../support/services.js";

const ROOMY = "1g";

export interface Disk {
  file: string;
  error: "ENOSPC" | "EFBIG";
  /** Leaves room for part of a line. It is called again and again until a write has failed. */
  fill(pids: number[]): Promise<unknown>;
  clear(pids: number[]): Promise<unknown>;
  remove(): Promise<unknown>;
}

/** A tmpfs that can be shrunk. Where mounting is not allowed, a limit on the size of the workers' files stands in. */
export async function makeDisk(): Promise<Disk> {
  const folder = scratch();
  const file = join(folder, "ocsf.jsonl");
  try {
    await run("mount", ["-t", "tmpfs", "-o", `size=${ROOMY}`, "tmpfs", folder]);
  } catch {
    // A worker may have ended since its id was listed.
    const limit = (pids: number[], bytes: number | string) =>
      Promise.allSettled(pids.map((pid) => run("prlimit", [`--pid=${pid}`, `--fsize=${bytes}:`])));
    return {
      file,
      error: "EFBIG",
      fill: (pids) => limit(pids, statSync(file).size + 100),
      clear: (pids) => limit(pids, "unlimited"),
      remove: async () => {},
    };
  }
  const resize = (size: number | string) => run("mount", ["-o", `remount,size=${size}`, folder]);
  return {
    file,
    error: "ENOSPC",
    fill() {
      const { blocks, bfree, bsize } = statfsSync(folder);
      // Refused if the file has just grown.
      return resize(Math.max(1, blocks - bfree) * bsize).catch(() => {});
    },
    clear: () => resize(ROOMY),
    remove: () => run("umount", ["--lazy", folder]),
  };
}
