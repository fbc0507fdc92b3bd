import type { Trust } from "../evidence/trust.js";
import { loadKeys, readTrustFile } from "./keys/key-store.js";

/** The keys in these files, or with none named, this machine's own. Never keys from the thing being verified. */
export async function loadTrust(dataDir: string, files: string[] = []): Promise<Trust | undefined> {
  if (files.length === 0) return (await loadKeys(dataDir))?.trust;
  return { keys: (await Promise.all(files.map(readTrustFile))).flatMap(({ keys }) => keys) };
}
