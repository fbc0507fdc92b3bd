import { statSync } from "node:fs";
import { realpath } from "node:fs/promises";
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
  const real = (path: string) => realpath(path).catch(() => path);
  return {
    isOwnFolder: (stats) => folders.some((folder) => inodeAt(folder) === inodeOf(stats)),
    async isOwnFile(file) {
      if (files.some((path) => inodeAt(path) === file.inode)) return true;
      const path = await real(file.path);
      const [ownFolders, own] = [await Promise.all(folders.map(real)), await Promise.all(files.map(real))];
      return ownFolders.some((folder) => path.startsWith(folder + sep)) || own.includes(rotatedName(path).family);
    },
  };
}

function filesNamedIn(settings: object): string[] {
  return Object.entries(settings).flatMap(([key, value]) => {
    if (typeof value === "string") return /(^|_)file$/.test(key) ? [value] : [];
    return typeof value === "object" && value !== null && key !== "label" ? filesNamedIn(value) : [];
  });
}

function inodeAt(path: string): string | undefined {
  try {
    return inodeOf(statSync(path, { bigint: true }));
  } catch {
    return undefined;
  }
}
