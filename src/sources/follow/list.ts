import type { BigIntStats } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { rotatedName } from "./rotation.js";

export interface Listed {
  path: string;
  stats: BigIntStats;
  /** The operator gave this very name, so the file is sent whatever it holds. */
  isNamed: boolean;
}

export const inodeOf = ({ dev, ino }: BigIntStats): string => `${dev}:${ino}`;

/** One look at what files, folders and globs stand for, with the rotated files of each. */
export class Listing {
  /** By inode, so that a file with several names is there once. */
  readonly files = new Map<string, Listed>();
  /** The patterns that stand for nothing yet. */
  readonly missing: string[] = [];
  readonly failures = new Map<string, unknown>();
  /** The names of the logs that were asked for, whether or not they exist. */
  readonly families = new Set<string>();
  readonly #folders = new Set<string>();

  private constructor(private readonly isOwnFolder: (stats: BigIntStats) => boolean) {}

  static async of(patterns: string[], isOwnFolder: (stats: BigIntStats) => boolean): Promise<Listing> {
    const listing = new Listing(isOwnFolder);
    for (const pattern of patterns) await listing.#addPattern(pattern);
    for (const folder of new Set(Array.from(listing.families, (family) => dirname(family)))) {
      for (const path of await listing.#pathsIn(folder)) {
        const { family } = rotatedName(path);
        if (family !== path && listing.families.has(family)) listing.#addFile(path, await listing.#stat(path));
      }
    }
    return listing;
  }

  /** Finds a file that was given another name in its folder. */
  async findIn(folder: string, inode: string): Promise<Listed | undefined> {
    for (const path of await this.#pathsIn(folder)) {
      const stats = await this.#stat(path);
      if (stats?.isFile() && inodeOf(stats) === inode) return { path, stats, isNamed: false };
    }
    return undefined;
  }

  async #addPattern(pattern: string): Promise<void> {
    const path = resolve(pattern);
    const stats = await this.#stat(path);
    if (stats?.isDirectory()) return this.#addFolder(path, stats);
    if (!stats && (await import("tinyglobby")).isDynamicPattern(pattern)) return this.#addMatches(pattern);
    this.families.add(path);
    if (stats?.isFile()) this.files.set(inodeOf(stats), { path, stats, isNamed: true });
    else if (stats) this.failures.set(path, new Error("it is not a regular file"));
    else if (!this.failures.has(path)) this.missing.push(pattern);
  }

  async #addMatches(pattern: string): Promise<void> {
    const { glob } = await import("tinyglobby");
    const matches = await glob(pattern, { absolute: true, onlyFiles: false, expandDirectories: false });
    if (matches.length === 0) this.missing.push(pattern);
    const paths = matches.map((match) => resolve(match)).sort();
    for (const path of paths) this.families.add(path);
    await this.#addAll(paths);
  }

  async #addFolder(folder: string, stats: BigIntStats): Promise<void> {
    if (this.#folders.has(inodeOf(stats)) || this.isOwnFolder(stats)) return;
    this.#folders.add(inodeOf(stats));
    await this.#addAll(await this.#pathsIn(folder, (name) => !name.startsWith(".")));
  }

  async #addAll(paths: string[]): Promise<void> {
    const found = await Promise.all(paths.map(async (path) => ({ path, stats: await this.#stat(path) })));
    for (const { path, stats } of found) {
      if (stats?.isDirectory()) await this.#addFolder(path, stats);
      else this.#addFile(path, stats);
    }
  }

  #addFile(path: string, stats: BigIntStats | undefined): void {
    if (stats?.isFile() && !this.files.has(inodeOf(stats))) {
      this.files.set(inodeOf(stats), { path, stats, isNamed: false });
    }
  }

  async #pathsIn(folder: string, isWanted = (_name: string) => true): Promise<string[]> {
    const names = (await readdir(folder).catch((error) => this.#note(folder, error))) ?? [];
    return names
      .filter(isWanted)
      .sort()
      .map((name) => join(folder, name));
  }

  #stat(path: string): Promise<BigIntStats | undefined> {
    return stat(path, { bigint: true }).catch((error) => this.#note(path, error));
  }

  #note(path: string, error: NodeJS.ErrnoException): undefined {
    if (error.code !== "ENOENT") this.failures.set(path, error);
    return undefined;
  }
}
