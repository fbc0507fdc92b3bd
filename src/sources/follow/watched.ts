import type { BigIntStats } from "node:fs";
import { dirname } from "node:path";
import { Listing } from "./list.js";
import { LogFile } from "./log-file.js";
import type { Notices } from "./notices.js";
import type { Place } from "./places.js";

/** Beyond this many, files are open only while they are read. */
const MAX_OPEN = 512;
const MAX_LOOKS = 4;

/** The files that the patterns lead to, and those that they led to and that are still open. */
export class Watched {
  /** By inode, in the order in which they were found. */
  readonly files = new Map<string, LogFile>();
  /** The patterns that stand for nothing yet. */
  missing: string[] = [];
  #listing: Listing | undefined;
  readonly #held = new Set<LogFile>();

  constructor(
    private readonly patterns: string[],
    private readonly isOwnFolder: (stats: BigIntStats) => boolean,
    private readonly notices: Notices,
  ) {}

  wasAskedFor(family: string): boolean {
    return this.#listing?.families.has(family) ?? false;
  }

  /** A listing can miss a file that is being renamed, so it is repeated until it shows nothing new. */
  async refresh(): Promise<void> {
    for (let looks = 1; (await this.#look()) && looks < MAX_LOOKS; looks++);
  }

  /** Picks up the files that were renamed, while nothing followed them, to names that no pattern leads to. */
  async findRenamed(places: Iterable<Place>): Promise<void> {
    for (const { inode, family } of places) {
      if (inode === undefined || this.files.has(inode) || !this.wasAskedFor(family)) continue;
      const listed = await this.#listing?.findIn(dirname(family), inode);
      if (!listed) continue;
      const file = new LogFile(listed);
      file.isListed = false;
      file.isStray = true;
      this.files.set(inode, file);
      await this.#hold(file);
    }
  }

  /** Keeps the file open if there is room, so that deleting it takes nothing away. */
  async release(file: LogFile): Promise<void> {
    if (this.#held.has(file) || !file.isOpen) return;
    if (this.#held.size < MAX_OPEN || !file.isListed) this.#held.add(file);
    else await file.close();
  }

  /** Closes the files that have been quiet longest, so that there is room for those that need holding. */
  async makeRoom(isDone: (file: LogFile) => boolean): Promise<void> {
    const excess = this.#held.size - MAX_OPEN / 2;
    if (excess <= 0) return;
    const idle = [...this.#held].filter((file) => file.isListed && isDone(file));
    for (const file of idle.sort((a, b) => a.modifiedAt - b.modifiedAt).slice(0, excess)) await this.letGo(file);
  }

  async letGo(file: LogFile): Promise<void> {
    this.#held.delete(file);
    await file.close();
  }

  async drop(file: LogFile): Promise<void> {
    this.files.delete(file.inode);
    await this.letGo(file);
  }

  async close(): Promise<void> {
    for (const file of this.files.values()) await this.drop(file);
  }

  async #look(): Promise<boolean> {
    const listing = await Listing.of(this.patterns, this.isOwnFolder);
    this.#listing = listing;
    this.missing = listing.missing;
    for (const [path, error] of listing.failures) this.notices.fail(path, error);

    for (const file of this.files.values()) {
      if (listing.files.has(file.inode)) continue;
      if (file.isListed) file.changedAt = Date.now();
      file.isListed = false;
      if (file.isOpen) await this.#hold(file);
      else this.files.delete(file.inode);
    }
    let isNew = false;
    for (const [inode, listed] of listing.files) {
      const known = this.files.get(inode);
      // Once a file is closed, its inode can be another's.
      const file = known && (known.isOpen || known.path === listed.path) ? known : new LogFile(listed);
      const hasChanged = file.update(listed.stats) || file !== known;
      isNew ||= file !== known || file.path !== listed.path;
      file.path = listed.path;
      file.isNamed ||= listed.isNamed;
      file.isListed = true;
      file.isStray = false;
      this.files.set(inode, file);
      if (hasChanged && !file.isOpen && this.#held.size < MAX_OPEN) await this.#hold(file);
    }
    return isNew;
  }

  async #hold(file: LogFile): Promise<void> {
    await file.look().catch((error) => this.notices.fail(file.path, error));
    if (file.isOpen) this.#held.add(file);
  }
}
