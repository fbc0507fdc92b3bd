import { readdir, rm, stat } from "node:fs/promises";
import { uptime } from "node:os";
import { join } from "node:path";
import { lockFolder } from "../../ledger/folder-lock.js";

/** After a power cut, another process may well have the old one's id, and a laptop may have another name. */
export async function lockSinceBoot(folder: string, refusal: string): Promise<() => Promise<void>> {
  const bootedAt = Date.now() - uptime() * 1000;
  for (const name of await readdir(folder).catch(() => [])) {
    const stats = await stat(join(folder, name)).catch(() => undefined);
    if (stats && stats.mtimeMs < bootedAt) await rm(join(folder, name), { force: true });
  }
  return lockFolder(folder, refusal);
}
