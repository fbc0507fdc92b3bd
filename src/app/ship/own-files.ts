import { realpathSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import { inodeOf } from "../../sources/follow/list.js";
import { rotatedName } from "../../sources/follow/rotation.js";
import type { Config } from "../config/schema.js";
import { keyFilePath } from "../keys/key-store.js";
import type { OwnFiles } from "./follower.js";

export const stateFolder = (dataDir: string): string => join(dataDir, "ship");

/** Our state, our output and the secrets that the configuration names, under any name that leads to them. */
export function ownFiles(config: Config): OwnFiles {
  const { data_dir: dataDir } = config;
  const folders = [stateFolder(dataDir), join(dataDir, "ledger")];
  const files = [
    "acs-trail.yaml",
    keyFilePath(dataDir),
    join(dataDir, "checkpoint"),
    ...config.hmac_key.map((key) => key.replace(/^[^=]+=((base64|hex):)?/, "")),
    ...filesNamedIn(config),
  ];
  return {
    isOwnFolder: (stats) => folders.some((folder) => inodeAt(folder) === inodeOf(stats)),
    isOwnFile(file) {
      if (files.some((path) => inodeAt(path) === file.inode)) return true;
      const path = real(file.path);
      const { family } = rotatedName(path);
      return folders.some((own) => path.startsWith(real(own) + sep)) || files.some((own) => real(own) === family);
    },
  };
}

function filesNamedIn(settings: object): string[] {
  return Object.entries(settings).flatMap(([key, value]) => {
    if (typeof value === "string") return /(^|_)file$/.test(key) ? [value] : [];
    return typeof value === "object" && value !== null && key !== "label" ? filesNamedIn(value) : [];
  });
}

function real(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}

function inodeAt(path: string): string | undefined {
  try {
    const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
    return stats && inodeOf(stats);
  } catch {
    return undefined;
  }
}
