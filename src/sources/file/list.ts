import type { Stats } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { STANDARD_INPUT } from "./records.js";
import { unreadable } from "./unreadable.js";

/** The paths in the order given, with each folder replaced by the files under it, sorted, less dot-files. */
export async function listFiles(paths: string[]): Promise<string[]> {
  const files: string[] = [];
  for (const path of paths) {
    if (path === STANDARD_INPUT) files.push(path);
    else await collect(path, [], files);
  }
  return files;
}

async function collect(path: string, ancestors: Stats[], files: string[]): Promise<void> {
  const refuse = (error: unknown): never => {
    throw unreadable(path, error);
  };
  const stats = await stat(path).catch(refuse);
  if (!stats.isDirectory()) {
    // A pipe is read when it is named, but one that lies in a folder would block for ever.
    if (stats.isFile() || ancestors.length === 0) files.push(path);
    return;
  }
  const isLinkBack = ancestors.some(({ dev, ino }) => dev === stats.dev && ino === stats.ino);
  if (isLinkBack) return;
  for (const name of (await readdir(path).catch(refuse)).sort()) {
    if (!name.startsWith(".")) await collect(join(path, name), [...ancestors, stats], files);
  }
}
