import { markOf } from "../../model/mark.js";
import type { Origin } from "../../model/raw.js";
import type { StreamMemory } from "../../model/stream-memory.js";

const PREFIX = "shipped:";
const PAGE_POSITIONS = 256;
/** Several parcels' worth, though `ship` has only one unacknowledged. */
const PAGES_PER_STREAM = 16;
const MAX_PAGES = 16_384;
const DIGEST_LENGTH = 10;

interface Page {
  /** Orders the pages by when they were last written. */
  age: number;
  lines: string;
}

/**
 * The latest lines of each shipped stream, by position and digest. A high-water mark would be smaller, but would
 * drop lines that were never stored: after partitions are added, from a cloned machine, or behind a forged position.
 * Forgetting can only store a line twice.
 */
export class Resends {
  /** The pages' keys, and each stream's. The one that was written longest ago is first. */
  readonly #pages = new Set<string>();
  readonly #streams = new Map<string, Set<string>>();
  #age = 0;
  #latest = { stream: "", prefix: "" };

  constructor(private readonly memory: StreamMemory) {
    for (const [key, { age }] of memory.entries<Page>(PREFIX).sort(([, a], [, b]) => a.age - b.age)) {
      this.#touch(key);
      this.#age = age;
    }
  }

  has(origin: Origin, sha256: string): boolean {
    return this.memory.get<Page>(this.#keyOf(origin))?.lines.includes(entryOf(origin, sha256)) ?? false;
  }

  add(origin: Origin, sha256: string): void {
    const key = this.#keyOf(origin);
    const lines = (this.memory.get<Page>(key)?.lines ?? "") + entryOf(origin, sha256);
    // Room for every position twice over bounds a page that is sent ever new content.
    const kept = lines.slice(-2 * PAGE_POSITIONS * (DIGEST_LENGTH + 3));
    this.memory.set(key, { age: ++this.#age, lines: kept } satisfies Page);
    const own = this.#touch(key);
    if (own.size > PAGES_PER_STREAM) this.#forgetFirst(own);
    if (this.#pages.size > MAX_PAGES) this.#forgetFirst(this.#pages);
  }

  #keyOf({ stream, position }: Origin): string {
    if (stream !== this.#latest.stream) this.#latest = { stream, prefix: `${PREFIX}${markOf(stream)}:` };
    return this.#latest.prefix + Math.floor(position / PAGE_POSITIONS);
  }

  #touch(key: string): Set<string> {
    const own = this.#streams.get(streamOf(key)) ?? new Set();
    this.#streams.set(streamOf(key), own);
    for (const keys of [own, this.#pages]) {
      keys.delete(key);
      keys.add(key);
    }
    return own;
  }

  #forgetFirst([key = ""]: Set<string>): void {
    const own = this.#streams.get(streamOf(key));
    own?.delete(key);
    if (own?.size === 0) this.#streams.delete(streamOf(key));
    this.#pages.delete(key);
    this.memory.delete(key);
  }
}

const streamOf = (key: string) => key.slice(0, key.lastIndexOf(":"));

const entryOf = ({ position }: Origin, sha256: string) =>
  ` ${(position % PAGE_POSITIONS).toString(16).padStart(2, "0")}${sha256.slice(0, DIGEST_LENGTH)}`;
