import { randomUUID } from "node:crypto";
import { link, open, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

/** Makes the names in a folder survive a power cut. */
export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}

/** The file is whole, on disk and closed to others before it gets its name. */
async function publish(path: string, text: string, giveName: typeof rename): Promise<void> {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, text, { flag: "wx", mode: 0o600, flush: true });
    await giveName(draft, path);
  } finally {
    await rm(draft, { force: true });
    await syncFolder(dirname(path));
  }
}

/** False if the file exists: unlike a rename, a link never replaces one. */
export async function createPrivateFile(path: string, text: string): Promise<boolean> {
  try {
    await publish(path, text, link);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}

export const replacePrivateFile = (path: string, text: string): Promise<void> => publish(path, text, rename);
