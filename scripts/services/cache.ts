import { hash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";

export const cacheDir = process.env.ACS_TRAIL_TEST_CACHE ?? join(homedir(), ".cache", "acs-trail");

/** The folder that `build` fills from `recipe`. It is built once for each content of that file. */
export async function cached(name: string, recipe: string, build: (dir: string) => Promise<unknown>): Promise<string> {
  const dir = join(cacheDir, `${name}-${hash("sha256", readFileSync(recipe)).slice(0, 12)}`);
  if (existsSync(dir)) return dir;
  console.error(`Installing ${name} in ${dir}`);
  await mkdir(cacheDir, { recursive: true });
  // An interrupted build must not pass for a finished one.
  const unfinished = await mkdtemp(`${dir}.unfinished-`);
  try {
    await build(unfinished);
    if (!existsSync(dir)) await rename(unfinished, dir);
  } finally {
    await rm(unfinished, { recursive: true, force: true });
  }
  return dir;
}
